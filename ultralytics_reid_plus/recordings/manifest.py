"""Which of a folder's files a run wrote. A file is known by its content, since a name says nothing of who made it."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from ..common import paths

LIST = ".reidplus_outputs"  # a JSON line for each file, and a last one if the run finished
WORK = ".first_pass"  # the folder within the results
_FINISHED = "finished"


class Manifest:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._list = folder / LIST
        self._copy = folder / WORK / LIST  # of the list, as the last finished run left it
        self._digests: dict[str, set[str]] = {}  # by name, in any case
        self.finished = False
        content = self._list.read_bytes() if self._list.is_file() else None
        if content == b"" and self._copy.is_file():  # a power cut can leave a file that was just written empty
            content = self._copy.read_bytes()
        for line in (content or b"").splitlines():
            with suppress(ValueError):  # a line that a crash or a full disk cut short
                self._take(json.loads(line))

    def lists(self, path: Path) -> bool:
        return path.name.casefold() in self._digests

    def is_unchanged(self, path: Path) -> bool:
        return self.lists(path) and path.is_file() and _digest(path) in self._digests[path.name.casefold()]

    def files(self) -> list[Path]:
        """Those that are still as they were written."""
        return [path for path in self._folder.iterdir() if self.is_unchanged(path)]

    def begin(self, kept: list[Path], finished: bool) -> None:
        """Start a new list, with the files that are there now."""
        entries: list[object] = [[path.name, _digest(path)] for path in kept]
        if finished:
            entries.append(_FINISHED)
        with paths.written_whole(self._list) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        if finished:
            self._keep_copy()

    def add(self, name: str, content: Path) -> None:
        """List a file before it gets its name, so that no crash leaves one of ours unlisted."""
        self._append([name, _digest(content)])

    def finish(self) -> None:
        self._append(_FINISHED)
        self._keep_copy()

    def _keep_copy(self) -> None:
        with suppress(OSError), paths.written_whole(self._copy, private=True) as partial:  # the results are whole
            partial.write_bytes(self._list.read_bytes())

    def _take(self, entry: object) -> None:
        self.finished = entry == _FINISHED
        if isinstance(entry, list):
            name, digest = entry
            self._digests.setdefault(name.casefold(), set()).add(digest)

    def _append(self, entry: object) -> None:
        with self._list.open("a") as file:
            file.write(json.dumps(entry) + "\n")


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for chunk in iter(lambda: file.read(2**20), b""):
            digest.update(chunk)
    return digest.hexdigest()
