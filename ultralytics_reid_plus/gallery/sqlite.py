"""A gallery in a SQLite file, or in memory."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakSet

import numpy as np

from ..common import log
from ..common.arrays import Floats
from .database import Database
from .records import GalleryError, pack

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
        self._logged_ahead = False
        _open.add(self)

    def prepare(self, create: bool) -> None:
        if self._path is not None and not self._path.exists():
            if not create:
                raise GalleryError(f"There is no gallery at {self.label}. Enrolling or tracking with it makes one.")
            self._path.parent.mkdir(parents=True, exist_ok=True)
        super().prepare(create)

    def close(self) -> None:
        if self._path is not None:
            super().close()

    def encode_mean(self, mean: Floats) -> bytes:
        return pack(mean)

    def decode_mean(self, stored: bytes) -> Floats:
        return np.frombuffer(stored, "<f2")

    def nearest(self, classes: Sequence[str], query: Floats, count: int) -> list[tuple[int, float]]:
        from .index import exact_search

        marks = ", ".join("?" * len(classes))
        rows = list(
            self.run(f"SELECT id, mean FROM reidplus_identities WHERE class IN ({marks}) AND mean NOTNULL", *classes)
        )
        means = np.array([self.decode_mean(mean) for _, mean in rows], np.float32)
        return [(rows[row][0], cosine) for row, cosine in exact_search(means, query, count)]

    def scrub(self) -> None:
        # secure_delete has zeroed the pages, but the write-ahead log still has them as they were.
        with self.lock:
            self._connection = self._connection or self._connect()
            if self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0]:
                log.warn(f"another program is reading {self.label}, so deleted data stays in its -wal file until then.")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path or ":memory:", WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in ("foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _begin(self, write: bool) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while write and not self._logged_ahead:  # only now, since this writes to the file
            try:
                self._logged_ahead = bool(self.one("PRAGMA journal_mode = WAL"))
            except sqlite3.OperationalError:  # for this lock, SQLite doesn't wait by itself
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")

    def _lock_schema(self) -> None:
        """A write transaction is exclusive already."""

    def _is_made(self) -> bool:
        names = {name for (name,) in self.run("SELECT name FROM sqlite_master")}
        # SQLite takes a file of one byte for an empty database, and would overwrite it.
        if "reidplus_counters" not in names and (names or (self._path and self._path.stat().st_size == 1)):
            raise GalleryError(f"{self.label} is not a gallery: it holds something else. Choose another file.")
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
