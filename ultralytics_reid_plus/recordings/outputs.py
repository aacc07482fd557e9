"""The output folder, in which only an earlier run's results are ever replaced or removed."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..common import log
from .plan import WORK
from .written import Written


class Outputs:
    """Files are written aside with `file`, and get their names with `publish`. Until then the old results stay."""

    def __init__(
        self,
        folder: Path,
        names: Sequence[str],
        inputs: Sequence[Path],
        with_video: bool,
        with_places: bool,
        overwrite: bool,
    ) -> None:
        """`names` are those of the videos' outputs."""
        self._folder = folder
        self.work = folder / WORK
        self._aside = self.work / "partial"
        self._numbers = itertools.count()
        self._waiting: dict[str, Path] = {}
        self._cleared = False
        self._inputs = {_identity(path) for path in inputs if path.exists()}
        self._earlier = Written(folder)
        self._earlier.recognise(list(names))
        self._may_replace = overwrite or not self._earlier.finished
        self._overwrite = overwrite
        suffixes = (".txt", ".mp4") if with_video else (".txt",)
        tables = ["visits.csv", "tracks.csv", "questions.csv", *(["places.csv"] if with_places else [])]
        for name in (*tables, "report.html", *(name + suffix for name in names for suffix in suffixes)):
            self._check(folder / name)
        shutil.rmtree(self._aside, ignore_errors=True)
        self._aside.mkdir(parents=True)

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """A path to write an output to."""
        partial = self._aside / f"{next(self._numbers)}.part"
        try:
            yield partial
        except OSError as error:
            raise OSError(
                f"{self._folder / name} can't be written, so the results are not whole ({error}). "
                "Check the folder's free space, and run the same command again."
            ) from error
        self._waiting[name] = partial

    def publish(self) -> None:
        """Move the files that are whole into the folder. The first call removes the earlier run's."""
        if not self._cleared:
            self._clear()
        for name, partial in self._waiting.items():
            path = self._folder / name
            if path.exists():
                self._check(path)
                self._keep_edited(path)
            self._earlier.add(name, partial)
            partial.replace(path)
        self._waiting.clear()

    def finish(self) -> None:
        self._earlier.finish()

    def close(self) -> None:
        shutil.rmtree(self._aside, ignore_errors=True)

    def _check(self, path: Path) -> None:
        if not path.exists():
            return
        if _identity(path) in self._inputs:
            raise ValueError(f"The output {path} is also an input. Choose another output folder.")
        unchanged = self._earlier.is_unchanged(path)
        edited_text = self._earlier.lists(path) and path.is_file() and path.suffix != ".mp4"
        if not unchanged and not edited_text:
            raise FileExistsError(
                f"{path} exists, and is not a result of an earlier run, so even --overwrite doesn't replace it. "
                "Choose another output folder, or move that file."
            )
        if not (self._may_replace if unchanged else self._overwrite):
            raise FileExistsError(f"{path} exists. Choose another output folder, or give --overwrite.")

    def _clear(self) -> None:
        kept = []
        for path in self._earlier.files():
            if self._may_replace and _identity(path) not in self._inputs:
                path.unlink()
            else:
                kept.append(path)
        self._earlier.begin(kept)
        self._cleared = True

    def _keep_edited(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}.edited{number}") for number in itertools.count(1))
        free = next(name for name in names if not name.exists())
        path.rename(free)
        log.warn(f"{path} was changed after it was written, and is kept as {free.name}.")


def _identity(path: Path) -> object:
    """Equal for the same file under any name: a link, or another case on a disk that ignores it."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
