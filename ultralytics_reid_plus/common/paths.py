"""The check of a path that a user gave, and how a file is replaced."""

from __future__ import annotations

import errno
import os
import reprlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LONGEST_NAME = 255  # of a file or folder, on the usual file systems
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700  # modes, for what holds people's pictures or vectors


def state_folder() -> Path:
    """For what waits to be delivered, which a cleaner of caches must not delete."""
    from platformdirs import user_state_dir

    return Path(os.environ.get("REIDPLUS_CACHE") or user_state_dir("ultralytics-reid-plus", False)).expanduser()


def cache_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("REIDPLUS_CACHE") or user_cache_dir("ultralytics-reid-plus", False)).expanduser()


@contextmanager
def written_whole(output: Path, private: bool = False) -> Iterator[Path]:
    """An empty file to write to, which becomes `output` unless there is an error.

    A file that is rewritten keeps its mode. A new one is for its owner alone if it is `private`.
    """
    output = output.resolve()  # so that a link stays one
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(f".{uuid.uuid4().hex}.part")
    try:
        partial.touch(PRIVATE_FILE if private or output.exists() else 0o666)
        yield partial
        if output.exists():
            shutil.copymode(output, partial)
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)


def too_long(subject: str, path: object) -> str:
    text = str(path)
    return (
        f"{subject} is too long for this system: {reprlib.repr(text)} has {len(text)} characters. Use a shorter path, "
        f"with no name in it over {LONGEST_NAME} bytes."
    )


def check(path: str | os.PathLike[str], subject: str) -> None:
    """Refuse a path at which no file can be. Whether one is there, and a URL, are for its reader to judge."""
    if "://" in str(path):
        return
    try:
        expanded = Path(path).expanduser()
    except RuntimeError:
        raise ValueError(f"{subject} is {reprlib.repr(str(path))}, whose '~' is nobody's home. Write it out.") from None
    if any(len(name) > LONGEST_NAME for name in expanded.parts):
        raise ValueError(too_long(subject, path))
    try:
        expanded.absolute().stat()
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise ValueError(too_long(subject, path)) from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def stamp(path: Path) -> str:
    """A text that changes when a file is replaced or written to. It is empty if there is no such file."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{status.st_ino}.{status.st_mtime_ns}.{status.st_size}"
