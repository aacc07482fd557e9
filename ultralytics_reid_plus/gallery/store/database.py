"""A connection to either kind of database: transactions, the format's version, and what the two do differently."""

from __future__ import annotations

import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...common.arrays import Floats
from ...common.log import redacted
from . import schema
from .records import GalleryError, UnavailableError


class Database(ABC):
    """Statements are written with `?` for their values. After a failure, the next transaction connects again."""

    types: dict[str, str]  # for the schema
    mean_in: str  # SQL that takes `encode_mean`'s value
    mean_out: str  # SQL that gives `decode_mean` its value
    errors: type[Exception]

    def __init__(self, address: str) -> None:
        self.label = redacted(address)
        self.lock = threading.RLock()
        self._connection: Any = None
        self._in_transaction = False
        self.serial = secrets.randbits(62)  # for a gallery that is made now

    def prepare(self, create: bool) -> None:
        """Check the format, and bring it up to date. What isn't ours, or is newer, is not written to."""
        with self.transaction():
            version = self._version()
        if not version and not create:
            raise GalleryError(f"There is no gallery at {self.label}. Enrolling or tracking with it makes one.")
        if version < len(schema.MIGRATIONS):
            with self.transaction(write=True):
                self._lock_schema()
                for statements in schema.MIGRATIONS[self._version() :]:
                    for statement in statements:
                        if callable(statement):
                            statement(self.run)
                        else:
                            self.run(statement.format(**self.types, serial=self.serial))
                self.run("UPDATE reidplus_counters SET value = ? WHERE name = 'format'", len(schema.MIGRATIONS))

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """One that is begun within another is part of that."""
        with self.lock:
            if self._in_transaction:
                yield
                return
            try:
                self._connection = self._connection or self._connect()
                self._begin(write)
                self._in_transaction = True
                try:
                    yield
                except BaseException:
                    with suppress(self.errors):
                        self.run("ROLLBACK")
                    raise
                finally:
                    self._in_transaction = False
                self.run("COMMIT")
            except self.errors as error:
                self.close()
                kind = UnavailableError if self.may_pass(error) else GalleryError
                raise kind(f"The gallery {self.label} can't be used: {self._explain(error)}") from None

    def may_pass(self, error: Exception) -> bool:
        """Whether it is the store that failed, and not the statement. Both drivers use the names of PEP 249."""
        kinds = {kind.__name__ for kind in type(error).mro()}
        return isinstance(error, self.errors) and kinds.isdisjoint({"DataError", "IntegrityError", "ProgrammingError"})

    def run(self, statement: str, *values: object) -> Iterable[Any]:
        rows: Iterable[Any] = self._connection.execute(statement, values)
        return rows

    def one(self, statement: str, *values: object) -> Any:
        return next(iter(list(self.run(statement, *values))), None)

    def count_up(self, counter: str) -> int:
        self.run("UPDATE reidplus_counters SET value = value + 1 WHERE name = ?", counter)
        return int(self.one("SELECT value FROM reidplus_counters WHERE name = ?", counter)[0])

    def close(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def replaced(self) -> bool:
        """Whether what was opened is no longer at its address."""
        return False

    def _version(self) -> int:
        if not self._is_made():
            return 0
        version = int(self.one("SELECT value FROM reidplus_counters WHERE name = 'format'")[0])
        if version > len(schema.MIGRATIONS):
            raise GalleryError(
                f"The gallery {self.label} has format {version}, but this release reads up to "
                f"{len(schema.MIGRATIONS)}. Upgrade ultralytics-reid-plus."
            )
        return version

    @abstractmethod
    def allow_idling(self) -> None:
        """Let the present transaction stay open for as long as other work takes."""

    @abstractmethod
    def encode_mean(self, mean: Floats) -> object: ...

    @abstractmethod
    def decode_mean(self, stored: bytes) -> Floats: ...

    @abstractmethod
    def nearest(self, classes: Sequence[str], query: Floats, count: int) -> list[tuple[int, float]]:
        """The ids whose learned mean is nearest, with their cosines. Exact."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove what was deleted from the disk too."""

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _begin(self, write: bool) -> None: ...

    @abstractmethod
    def _lock_schema(self) -> None:
        """Keep other processes from migrating at the same time."""

    @abstractmethod
    def _is_made(self) -> bool: ...

    @abstractmethod
    def _explain(self, error: Exception) -> str: ...
