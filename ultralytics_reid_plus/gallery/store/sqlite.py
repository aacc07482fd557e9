"""A gallery in a SQLite file, or in memory.

It uses a rollback journal and not a write-ahead log. So the one file is the whole gallery and can be read in a
read-only folder, and several writers can't meet the WAL-reset bug of SQLite before 3.51.3.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from weakref import WeakSet

import numpy as np

from ...common import log, paths
from ...common.arrays import Floats
from ...common.blas import exact_search
from . import schema
from .corrections import VISIBLE
from .database import Database
from .records import GalleryError, UnavailableError, pack

WAIT_SECONDS = 5.0  # for another process's lock
_open: WeakSet[SqliteDatabase] = WeakSet()
_paused: list[SqliteDatabase] = []


class SqliteDatabase(Database):
    mean_in, mean_out = "?", "mean"
    errors = sqlite3.Error

    def __init__(self, path: Path | None) -> None:
        """With no path it lives in memory, until the process ends."""
        super().__init__(str(path or "memory"))
        self.types = {"blob": "BLOB", "vector": "BLOB"}
        self._path = path
        self._file: tuple[int, int] | None = None  # the device and inode that were opened
        _open.add(self)

    def prepare(self, create: bool) -> None:
        if self._path is not None and not self._path.exists():
            if not create:
                raise GalleryError(f"There is no gallery at {self.label}. Enrolling or tracking with it makes one.")
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UnavailableError(f"The gallery {self.label} can't be made: {error}. Check the path.") from None
        elif self._path is not None and self._path.is_file() and self._read_copy(self._path):
            super().prepare(create=False)
            self.run("PRAGMA query_only = ON")
            return
        super().prepare(create)
        self._file = self._file_now()

    def replaced(self) -> bool:
        return self._file != self._file_now()

    def close(self) -> None:
        if self._path is not None:
            super().close()

    def allow_idling(self) -> None:
        """SQLite sets no limit."""

    def encode_mean(self, mean: Floats) -> bytes:
        return pack(mean)

    def decode_mean(self, stored: bytes) -> Floats:
        return np.frombuffer(stored, "<f2")

    def nearest(self, classes: Sequence[str], query: Floats, count: int) -> list[tuple[int, float]]:
        marks = ", ".join("?" * len(classes))
        statement = f"SELECT id, mean FROM reidplus_identities WHERE class IN ({marks}) AND mean NOTNULL AND {VISIBLE}"
        rows = list(self.run(statement, *classes))
        means = np.array([self.decode_mean(mean) for _, mean in rows], np.float32)
        return [(rows[row][0], cosine) for row, cosine in exact_search(means, query, count)]

    def scrub(self) -> None:
        """`secure_delete` has zeroed the pages. A file that another program keeps in WAL mode still has them there."""
        with self.lock:
            self._connection = self._connection or self._connect()
            if self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0]:
                log.warn(f"another program is reading {self.label}, so deleted data stays in its -wal file until then.")

    def _file_now(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return ((status := self._path.stat()).st_dev, status.st_ino) if self._path else None
        return None

    def _read_copy(self, path: Path) -> bool:
        """Take a read-only file into memory, if it would have to be changed to be read. Release 0.1.0 used WAL mode."""
        sidecars = [file for end in ("-wal", "-shm") if (file := path.with_name(path.name + end)).exists()]
        if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
            for file in (file for file in sidecars if not os.access(file, os.W_OK)):  # made while it was read-only
                with suppress(PermissionError):
                    file.chmod(path.stat().st_mode)
            return False
        # Unless it is said to be immutable, reading a file in WAL mode makes those two.
        uri = f"{path.as_uri()}?{'mode=ro' if sidecars else 'immutable=1'}"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, WAIT_SECONDS, uri=True)) as source:
            (version,) = source.execute("SELECT value FROM reidplus_counters WHERE name = 'format'").fetchone()
            if version < len(schema.MIGRATIONS):
                self._path = None
                self._connection = self._connect()
                source.backup(self._connection)
        return self._path is None

    def _connect(self) -> sqlite3.Connection:
        if self._path is not None:
            with suppress(OSError):  # it exists, or SQLite will say why it can't. Its journal gets the same mode
                self._path.touch(paths.PRIVATE_FILE, exist_ok=False)
        connection = sqlite3.connect(
            self._path or ":memory:", WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in ("foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _begin(self, write: bool) -> None:
        if write and self._path and self.one("PRAGMA journal_mode")[0] == "wal":
            with suppress(sqlite3.OperationalError):  # another program has it open; the next write tries again
                self.one("PRAGMA journal_mode = DELETE")
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")

    def _lock_schema(self) -> None:
        """A write transaction is exclusive already."""

    def _is_made(self) -> bool:
        names = {name for (name,) in self.run("SELECT name FROM sqlite_master")}
        # SQLite takes a file of one byte for an empty database, and would overwrite it.
        if "reidplus_counters" not in names and (names or (self._path and self._path.stat().st_size == 1)):
            raise GalleryError(f"{self.label} is not a gallery: it holds something else. Choose another file.")
        if names and self._path and self._path.stat().st_size % self.one("PRAGMA page_size")[0]:
            raise GalleryError(f"{self.label} is cut short, as by a copy that failed. Copy it again, or use a backup.")
        return bool(names)

    def _explain(self, error: Exception) -> str:
        if "not a database" in str(error):
            return "it is not a gallery. Choose another file."
        return f"{error}. Check the path, its permissions, the free space, and what else has it open."


def _pause() -> None:
    """A connection that crosses a fork makes SQLite believe in locks that the child doesn't hold, and loses writes."""
    for database in list(_open):
        database.lock.acquire()
        _paused.append(database)
        database.close()


def _resume() -> None:
    while _paused:
        _paused.pop().lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume)
