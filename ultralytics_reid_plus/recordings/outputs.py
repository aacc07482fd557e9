"""The output folder, in which nothing is replaced unasked but what an interrupted run left."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .files import Source


class Outputs:
    def __init__(self, folder: Path, sources: Sequence[Source], with_video: bool, overwrite: bool) -> None:
        self._folder, self.work = folder, folder / ".first_pass"
        self._note = self.work / "unfinished.json"
        suffixes = (".txt", ".mp4") if with_video else (".txt",)
        self._names = ["visits.csv", "report.html", *(one.name + suffix for one in sources for suffix in suffixes)]
        inputs = {path.resolve() for one in sources for path in (one.video, one.detections) if path}
        unfinished = json.loads(self._note.read_text()) if self._note.is_file() else {}
        for name, stamp in self._stamps().items():
            if (folder / name).resolve() in inputs:
                raise ValueError(f"The output {folder / name} is also an input. Choose another output folder.")
            if not overwrite and unfinished.get(name) != stamp:
                raise FileExistsError(f"{folder / name} exists. Choose another output folder, or give --overwrite.")
        self.work.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """A path to write to, which becomes the output once it is whole."""
        yield (partial := self.work / f"partial{Path(name).suffix}")
        partial.replace(self._folder / name)
        self._note.write_text(json.dumps(self._stamps()))

    def finish(self) -> None:
        self._note.unlink(missing_ok=True)

    def _stamps(self) -> dict[str, list[int]]:
        files = {name: (self._folder / name).stat() for name in self._names if (self._folder / name).exists()}
        return {name: [file.st_size, file.st_mtime_ns] for name, file in files.items()}
