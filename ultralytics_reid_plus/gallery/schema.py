"""The stored format. Each migration takes it from the version before; a released one is never edited."""

from __future__ import annotations

MIGRATIONS: list[list[str]] = [
    [
        "CREATE TABLE reidplus_counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL)",
        "INSERT INTO reidplus_counters VALUES ('format', 0), ('next_id', 1), ('revision', 0)",
        """CREATE TABLE reidplus_classes (
            class TEXT PRIMARY KEY, encoder TEXT NOT NULL, label TEXT NOT NULL,
            patterns INTEGER NOT NULL, signature {blob} NOT NULL)""",
        """CREATE TABLE reidplus_identities (
            id INTEGER PRIMARY KEY, class TEXT NOT NULL, name TEXT, seen_as INTEGER,
            first_seen DOUBLE PRECISION, last_seen DOUBLE PRECISION, revision BIGINT NOT NULL, mean {vector})""",
        "CREATE INDEX reidplus_by_revision ON reidplus_identities (revision)",
        "CREATE INDEX reidplus_by_last_seen ON reidplus_identities (last_seen)",
        "CREATE INDEX reidplus_by_seen_as ON reidplus_identities (seen_as)",
        "CREATE UNIQUE INDEX reidplus_by_name ON reidplus_identities (name)",
        """CREATE TABLE reidplus_views (
            id INTEGER PRIMARY KEY REFERENCES reidplus_identities ON DELETE CASCADE,
            learned {blob}, weights {blob}, clean INTEGER NOT NULL, enrolled {blob}, photos INTEGER NOT NULL,
            thumbnail {blob})""",
        """CREATE TABLE reidplus_sightings (
            id INTEGER NOT NULL REFERENCES reidplus_identities ON DELETE CASCADE, camera TEXT NOT NULL,
            first_seen DOUBLE PRECISION NOT NULL, last_seen DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (id, camera, first_seen))""",
        "CREATE TABLE reidplus_gone (id INTEGER PRIMARY KEY, merged_into INTEGER, revision BIGINT NOT NULL)",
        "CREATE INDEX reidplus_gone_by_revision ON reidplus_gone (revision)",
    ],
]
