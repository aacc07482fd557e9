"""The file in which messages wait for one receiver."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..common import log, paths

MOST_WAITING = 100_000  # beyond which new ones are not kept
MOST_REFUSED = 10_000  # beyond which the oldest are deleted
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, key TEXT UNIQUE, body TEXT, refusal TEXT);
CREATE INDEX IF NOT EXISTS by_refusal ON events (refusal);
"""


def _path(address: str) -> Path:
    return paths.state_folder() / "outbox" / f"{hashlib.sha256(os.fsencode(address)).hexdigest()[:32]}.db"


class Backlog:
    """The messages that wait, and those that were refused. If the file fails, it starts afresh in memory."""

    def __init__(self, address: str) -> None:
        path = _path(address)
        self.path: Path | None = path
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".opening")):  # SQLite doesn't wait its turn to change the journal's mode
                with suppress(FileExistsError):
                    path.touch(0o600, exist_ok=False)
                self._connection = _connect(path)
        except (OSError, sqlite3.Error) as error:
            self._use_memory(error)

    def turn(self) -> AbstractContextManager[object]:
        """A context in which no other process sends. Raises `Timeout` if one does."""
        return FileLock(self.path.with_suffix(".sending"), timeout=0) if self.path else nullcontext()

    def add(self, bodies: Sequence[str]) -> int:
        """Returns how many of them there was room for."""
        kept = bodies[: max(MOST_WAITING - self.count(), 0)]
        self._change("INSERT INTO events (key, body) VALUES (?, ?)", [(str(uuid.uuid4()), body) for body in kept])
        return len(kept)

    def count(self) -> int:
        return int(self._read("SELECT count(*) FROM events WHERE refusal IS NULL")[0])

    def first(self) -> tuple[str, str] | None:
        """The key and the body of the oldest that waits."""
        row: tuple[str, str] | None = self._read(
            "SELECT key, body FROM events WHERE refusal IS NULL ORDER BY number LIMIT 1"
        )
        return row

    def remove(self, key: str) -> None:
        self._change("DELETE FROM events WHERE key = ?", [(key,)])

    def set_aside(self, key: str, refusal: str) -> None:
        self._change("UPDATE events SET refusal = ? WHERE key = ?", [(refusal, key)])
        oldest = "SELECT number FROM events WHERE refusal IS NOT NULL ORDER BY number DESC LIMIT -1 OFFSET ?"
        self._change(f"DELETE FROM events WHERE number IN ({oldest})", [(MOST_REFUSED,)])

    def close(self) -> None:
        self._connection.close()

    def _read(self, query: str) -> Any:
        return self._run(lambda: self._connection.execute(query).fetchone())

    def _change(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        self._run(lambda: self._connection.executemany(statement, rows))

    def _run(self, transaction: Callable[[], Any]) -> Any:
        with self._lock:
            try:
                with self._connection:
                    return transaction()
            except sqlite3.Error as error:
                self._connection.close()
                self._use_memory(error)
            with self._connection:
                return transaction()

    def _use_memory(self, error: Exception) -> None:
        log.warn(
            f"events can't be kept in {self.path} ({error}), so new ones wait in memory and are lost at the end. "
            "Repair that, or set REIDPLUS_CACHE to another folder, and start again."
        )
        self.path = None
        self._connection = _connect(":memory:")


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    connection.executescript(_SCHEMA)
    return connection
