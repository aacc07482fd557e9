"""The output folder, in which only an earlier run's results are ever replaced or removed."""

from __future__ import annotations

import itertools
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...common import log, paths
from ...results.tables import TABLE_FILES
from ..manifest import WORK, Manifest

ASIDE = ".reidplus_partial"  # not in the private `WORK`, whose permissions Windows would hand on to the results


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time reads and changes an output folder. The system frees the lock of one that is killed."""
    (folder / WORK).mkdir(paths.PRIVATE_FOLDER, parents=True, exist_ok=True)
    lock = FileLock(folder / WORK / "lock", mode=paths.PRIVATE_FILE)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        log.warn(f"another command is using {folder}, so this one waits for it to end.")
        held = lock.acquire()
    with held:
        yield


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
        """`names` are those of the videos' outputs. The folder must be `locked`."""
        self._folder = folder
        self._aside = folder / ASIDE
        self._numbers = itertools.count()
        self._waiting: dict[str, Path] = {}
        self._cleared = False
        self.before_each_file: Callable[[], None] | None = None  # which may stop the writing, by an error
        self._inputs = {_identity(path) for path in inputs if path.exists()}
        self._earlier = Manifest(folder)
        self._may_replace = overwrite or not self._earlier.finished
        self._overwrite = overwrite
        suffixes = (".txt", ".mp4") if with_video else (".txt",)
        tables = ["visits.csv", "tracks.csv", "questions.csv", *TABLE_FILES, *(["places.csv"] if with_places else [])]
        for name in (*tables, "report.html", *(name + suffix for name in names for suffix in suffixes)):
            self._check(folder / name)
        self._modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in self._listed()}
        self.check_replaceable()
        shutil.rmtree(self._aside, ignore_errors=True)
        self._aside.mkdir()

    def check_replaceable(self) -> None:
        """Windows refuses to rename a file that a program holds open, even to its own name."""
        for path in self._listed():
            _rename(path, path)

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """A path to write an output to."""
        if self.before_each_file:
            self.before_each_file()
        partial = self._aside / f"{next(self._numbers)}.part"
        try:
            if name in self._modes:
                partial.touch(paths.PRIVATE_FILE)
            yield partial
            if name in self._modes:
                partial.chmod(self._modes[name])
        except OSError as error:
            raise OSError(
                f"{self._folder / name} can't be written, so the results are not whole ({error}). "
                "Check the folder's free space, and run the same command again."
            ) from error
        self._waiting[name] = partial

    def publish(self, finished: bool = False) -> None:
        """Move the files that are whole into the folder, all or none. The first call removes the earlier run's.

        With `finished`, the first call is also the last, and needs no `finish`.
        """
        earlier = [] if self._cleared else self._earlier.files()
        replaced = [path for path in earlier if self._may_replace and _identity(path) not in self._inputs]
        with ExitStack() as undo:
            for path in replaced:
                removed = self._aside / f"{next(self._numbers)}.old"
                _rename(path, removed)
                undo.callback(removed.replace, path)
            edited = {}
            for path in (self._folder / name for name in self._waiting):
                if path.exists():
                    self._check(path)
                    edited[path] = _name_for_edited(path)
                    _rename(path, edited[path])
                    undo.callback(edited[path].replace, path)
            for name, partial in self._waiting.items():
                self._earlier.add(name, partial)
                undo.callback(partial.replace(self._folder / name).unlink)
            if not self._cleared:
                kept = [path for path in earlier if path not in replaced]
                self._earlier.begin([*kept, *(self._folder / name for name in self._waiting)], finished)
            undo.pop_all()
        for path, new_path in edited.items():
            log.warn(f"{path} was changed after it was written, and is kept as {new_path.name}.")
        self._cleared = True
        self._waiting.clear()
        shutil.rmtree(self._aside, ignore_errors=True)  # the removed videos' space may be needed for the new ones
        self._aside.mkdir(exist_ok=True)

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

    def _listed(self) -> list[Path]:
        """The files that have the names of the earlier run's results."""
        return [path for path in self._folder.iterdir() if self._earlier.lists(path) and path.is_file()]


def _rename(path: Path, new: Path) -> None:
    try:
        path.replace(new)
    except PermissionError as error:
        raise PermissionError(
            f"{path} can't be replaced ({error.strerror or error}), so the earlier results stay. Close it in the "
            "program that has it open, such as Excel, or check its permissions. Then run the same command again."
        ) from None


def _name_for_edited(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _identity(path: Path) -> object:
    """Equal for the same file under any name: a link, or another case on a disk that ignores it."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
