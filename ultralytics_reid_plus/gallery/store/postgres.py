"""A gallery in PostgreSQL with pgvector, for several machines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...common.arrays import Floats
from ...common.log import redacted
from .corrections import VISIBLE
from .database import Database
from .records import GalleryError

# Unless the URL sets them. Without these, a server that vanishes is waited for for hours.
_PATIENCE = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 15_000}
_SCHEMA_LOCK = 0x52654944


class PostgresDatabase(Database):
    mean_in, mean_out = "?::vector", "vector_send(mean)"

    def __init__(self, url: str) -> None:
        super().__init__(url)
        try:
            import psycopg
        except ImportError:
            raise GalleryError("A PostgreSQL gallery needs psycopg. Install the extra '.[postgres]'.") from None
        self.types, self.errors = {"blob": "BYTEA", "vector": "vector"}, psycopg.Error
        self._url = url

    def run(self, statement: str, *values: object) -> Iterable[Any]:
        rows: Iterable[Any] = self._connection.execute(statement.replace("?", "%s"), values or None, binary=True)
        return rows

    def allow_idling(self) -> None:
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0")

    def encode_mean(self, mean: Floats) -> str:
        return f"[{','.join(map('{:.5g}'.format, mean.tolist()))}]"

    def decode_mean(self, stored: bytes) -> Floats:
        return np.frombuffer(stored, ">f4", offset=4).astype(np.float16)  # after its length and two spare bytes

    def nearest(self, classes: Sequence[str], query: Floats, count: int) -> list[tuple[int, float]]:
        statement = (
            "SELECT id, 1 - (mean <=> ?::vector) FROM reidplus_identities WHERE class = ANY(?) AND mean NOTNULL "
            f"AND {VISIBLE} ORDER BY 2 DESC LIMIT ?"
        )
        return list(self.run(statement, self.encode_mean(query), list(classes), count))

    def scrub(self) -> None:
        with self.lock:
            self.run("VACUUM reidplus_corrections, reidplus_cameras")
            self.run("VACUUM reidplus_identities, reidplus_views, reidplus_sightings, reidplus_pictures")

    def _connect(self) -> Any:
        import psycopg

        try:
            given = psycopg.conninfo.conninfo_to_dict(self._url)
        except psycopg.Error:  # its message quotes the URL
            given = None
        if (
            given is None
            or self._url.partition("://")[2].partition("?")[0].count("@") > 1
            or "@" in str(given.get("dbname"))
        ):
            raise GalleryError(
                f"{self.label} is not a valid URL. In a password, write @ as %40, / as %2F and % as %25."
            )
        options: dict[str, Any] = _PATIENCE | given
        # Nothing outlasts a transaction, neither a prepared statement nor a setting, so a pooler may share the server.
        return psycopg.connect(autocommit=True, prepare_threshold=None, **options)

    def _begin(self, write: bool) -> None:
        # A client that dies holding the revision would stop every other writer.
        timeouts = "SET LOCAL lock_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"
        self._connection.execute(f"BEGIN {'' if write else 'ISOLATION LEVEL REPEATABLE READ READ ONLY'}; {timeouts}")

    def _lock_schema(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)
        self.run("CREATE EXTENSION IF NOT EXISTS vector")

    def _is_made(self) -> bool:
        found = (
            "SELECT 1 FROM pg_tables WHERE tablename = 'reidplus_counters' AND schemaname = ANY(current_schemas(false))"
        )
        return self.one(found) is not None

    def _explain(self, error: Exception) -> str:
        text = redacted(" ".join(str(error).split()))
        password = self._url.partition("://")[2].rpartition("@")[0].partition(":")[2]
        for secret in filter(None, {password, unquote(password)}):
            text = text.replace(secret, "***")
        return f"{text}. Check the URL, that the server runs, and that it has the extension 'vector'."
