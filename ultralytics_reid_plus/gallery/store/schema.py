"""The stored format. Each migration takes it from the version before; a released one is never edited."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...common.classes import family_of
from ...corrections.entries import Statement
from .records import UNKNOWN_CAMERA, UNKNOWN_COSINE, pack, unpack

Run = Callable[..., Iterable[Any]]  # takes a statement and its values, and returns the rows


def _complete_rows(run: Run) -> None:
    """Fill in what formats 1 and 2 left out, and pool the several views that they kept of one appearance."""
    for (cls,) in list(run("SELECT class FROM reidplus_classes WHERE family ISNULL")):
        run("UPDATE reidplus_classes SET family = ? WHERE class = ?", family_of(cls), cls)
    run("UPDATE reidplus_classes SET sample_cosine = ? WHERE sample_cosine ISNULL", UNKNOWN_COSINE)
    run("UPDATE reidplus_identities SET camera = ? WHERE camera ISNULL", UNKNOWN_CAMERA)
    for id, blob, packed in list(run("SELECT id, learned, weights FROM reidplus_views WHERE LENGTH(weights) > 4")):
        weights = np.frombuffer(packed, "<f4")
        mean = np.average(unpack(blob, len(weights)), 0, weights)
        total = weights.sum(keepdims=True).astype("<f4").tobytes()
        run("UPDATE reidplus_views SET learned = ?, weights = ? WHERE id = ?", pack(mean), total, id)


def _log_corrections(run: Run) -> None:
    """Formats 2 and 3 stored only the outcome of corrections. Going back through them gives what trackers had said."""
    own_ids = dict(run("SELECT number, id FROM reidplus_sightings"))
    present_names = dict(run("SELECT id, name FROM reidplus_identities WHERE name NOTNULL"))
    names = dict(present_names)
    photos = dict(run("SELECT id, photos FROM reidplus_views WHERE photos > 0"))
    columns = "number, holder, denied, origin, christened, visits, former, inherited, vectors, views, camera, weight"
    rows = list(run(f"SELECT {columns} FROM reidplus_old_corrections ORDER BY number DESC"))
    insert = "INSERT INTO reidplus_corrections VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    for number, holder, denied, origin, began, text, former, inherited, blob, views, camera, weight in rows:
        visits = tuple(json.loads(text))
        moves = {visit: holder for visit in visits if own_ids.get(visit) == holder and origin != holder}
        own_ids |= dict.fromkeys(moves, origin)
        name = names.get(holder) or (present_names.get(holder) if began or former else None)
        enrolled = views if began and weight is None else 0  # format 2 enrolled the visit that began a name
        entry = Statement(
            number=number,
            kind="learned" if inherited else "name" if name else "reject",
            name=name,
            into=holder,
            visits=visits,
            moves=moves,
            begins=bool(name and (began or former)),
            denied=denied,
            former=former,
            photos=enrolled,
        )
        if former:
            names[holder] = former
        elif began and photos.get(holder, 0) <= enrolled:
            names.pop(holder, None)
        lesson = (pack(unpack(blob, views).mean(axis=0)), 1, camera, weight or views) if views else (b"", 0, None, None)
        run(insert, number, holder, denied, entry.model_dump_json(exclude_defaults=True), *lesson)
    for id, name in names.items():
        run("UPDATE reidplus_identities SET enrolled_name = ? WHERE id = ?", name, id)
    for visit in {visit for row in rows for visit in json.loads(row[5])} & own_ids.keys():
        run("UPDATE reidplus_sightings SET own_id = ? WHERE number = ?", own_ids[visit], visit)
    ((last,),) = run("SELECT value FROM reidplus_counters WHERE name = 'correction'")
    for number in set(range(1, last + 1)) - {row[0] for row in rows}:
        run("INSERT INTO reidplus_undone VALUES (?)", number)
    # Whom format 1 had recognised as a name. These come before all that users said, and take no number of theirs.
    recognised = "SELECT id, seen_as FROM reidplus_identities WHERE seen_as IN (SELECT id FROM reidplus_identities)"
    for id, named in list(run(recognised)):
        entry = Statement(number=-id, kind="recognised", into=id, denied=named)
        run(insert, -id, id, named, entry.model_dump_json(exclude_defaults=True), b"", 0, None, None)


MIGRATIONS: list[list[str | Callable[[Run], None]]] = [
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
    [
        "ALTER TABLE reidplus_classes ADD COLUMN model TEXT",
        "ALTER TABLE reidplus_classes ADD COLUMN family TEXT",
        "ALTER TABLE reidplus_sightings RENAME TO reidplus_old_sightings",
        # `first_seen` and `last_seen` say when it was processed. It was filmed `began + first_second`.
        """CREATE TABLE reidplus_sightings (
            id INTEGER NOT NULL REFERENCES reidplus_identities ON DELETE CASCADE, camera TEXT NOT NULL,
            first_seen DOUBLE PRECISION NOT NULL, last_seen DOUBLE PRECISION NOT NULL,
            number BIGINT NOT NULL, token TEXT, first_id INTEGER, vector {blob}, weight DOUBLE PRECISION,
            file TEXT, fingerprint TEXT, began DOUBLE PRECISION, run TEXT, first_frame INTEGER, last_frame INTEGER,
            first_second DOUBLE PRECISION, last_second DOUBLE PRECISION,
            CONSTRAINT reidplus_sightings_by_number PRIMARY KEY (number))""",
        """INSERT INTO reidplus_sightings (id, camera, first_seen, last_seen, number)
            SELECT *, ROW_NUMBER() OVER (ORDER BY first_seen, id, camera) FROM reidplus_old_sightings""",
        "DROP TABLE reidplus_old_sightings",
        "CREATE INDEX reidplus_sightings_by_id ON reidplus_sightings (id)",
        "CREATE UNIQUE INDEX reidplus_sightings_by_token ON reidplus_sightings (token)",
        "CREATE INDEX reidplus_sightings_by_file ON reidplus_sightings (fingerprint, first_frame)",
        """CREATE TABLE reidplus_pictures (
            number BIGINT NOT NULL REFERENCES reidplus_sightings ON DELETE CASCADE, picture {blob} NOT NULL)""",
        "CREATE INDEX reidplus_pictures_by_number ON reidplus_pictures (number)",
        # Some `visits` were of identity `holder`, and not of `denied`. Until then they were filed under `origin`.
        """CREATE TABLE reidplus_corrections (
            number INTEGER PRIMARY KEY, holder INTEGER NOT NULL REFERENCES reidplus_identities ON DELETE CASCADE,
            denied INTEGER REFERENCES reidplus_identities ON DELETE SET NULL, origin INTEGER,
            christened INTEGER NOT NULL, visits TEXT NOT NULL, vectors {blob} NOT NULL, views INTEGER NOT NULL)""",
        "CREATE INDEX reidplus_corrections_by_holder ON reidplus_corrections (holder)",
        "CREATE INDEX reidplus_corrections_by_denied ON reidplus_corrections (denied)",
        # Format 1 knew a named identity by its learned views too, which count as taught from now on.
        """INSERT INTO reidplus_corrections
            SELECT ROW_NUMBER() OVER (ORDER BY id), id, NULL, id, 0, '[]', learned, LENGTH(weights) / 4
            FROM reidplus_identities JOIN reidplus_views USING (id) WHERE name NOTNULL AND LENGTH(weights) > 0""",
        "INSERT INTO reidplus_counters VALUES ('serial', {serial})",  # tells it from any other gallery
        "INSERT INTO reidplus_counters SELECT 'visit', COUNT(*) FROM reidplus_sightings",
        "INSERT INTO reidplus_counters SELECT 'correction', COUNT(*) FROM reidplus_corrections",
        """CREATE TABLE reidplus_cameras (
            camera TEXT NOT NULL, encoder TEXT NOT NULL, family TEXT NOT NULL, individuals INTEGER NOT NULL,
            tracks INTEGER NOT NULL, freedom DOUBLE PRECISION NOT NULL, total DOUBLE PRECISION NOT NULL,
            mean {blob} NOT NULL, scatter {blob} NOT NULL, PRIMARY KEY (camera, encoder, family))""",
    ],
    [
        "ALTER TABLE reidplus_classes ADD COLUMN sample_cosine DOUBLE PRECISION",
        "CREATE INDEX reidplus_sightings_by_camera ON reidplus_sightings (camera, number)",
        "ALTER TABLE reidplus_sightings ADD COLUMN trace TEXT",  # JSON: where a recording's object was, and when
        "CREATE TABLE reidplus_forgotten (fingerprint TEXT NOT NULL, trace TEXT NOT NULL)",
        "CREATE INDEX reidplus_forgotten_by_file ON reidplus_forgotten (fingerprint)",
        "ALTER TABLE reidplus_identities ADD COLUMN camera TEXT",  # that saw it last
        """UPDATE reidplus_identities SET camera = (
            SELECT camera FROM reidplus_sightings WHERE id = reidplus_identities.id ORDER BY number DESC LIMIT 1)""",
        # The `camera` and `weight` of its vectors. One that only renames has none, but a `former` name.
        "ALTER TABLE reidplus_corrections ADD COLUMN camera TEXT",
        "ALTER TABLE reidplus_corrections ADD COLUMN weight DOUBLE PRECISION",
        "ALTER TABLE reidplus_corrections ADD COLUMN former TEXT",
        "ALTER TABLE reidplus_corrections ADD COLUMN inherited INTEGER",  # from format 1: nobody made it
        "UPDATE reidplus_corrections SET inherited = 1 WHERE visits = '[]' AND christened = 0 AND denied ISNULL",
        """UPDATE reidplus_corrections SET camera = (
            SELECT camera FROM reidplus_identities WHERE id = reidplus_corrections.holder)""",
        "ALTER TABLE reidplus_cameras RENAME TO reidplus_old_cameras",
        """CREATE TABLE reidplus_cameras (
            camera TEXT NOT NULL, encoder TEXT NOT NULL, family TEXT NOT NULL,
            changes DOUBLE PRECISION NOT NULL, total DOUBLE PRECISION NOT NULL, scatter {blob} NOT NULL,
            row_bytes INTEGER NOT NULL, repeats INTEGER NOT NULL, own DOUBLE PRECISION NOT NULL,
            meetings INTEGER NOT NULL, different DOUBLE PRECISION NOT NULL, nearest DOUBLE PRECISION NOT NULL,
            CONSTRAINT reidplus_cameras_by_name PRIMARY KEY (camera, encoder, family))""",
        """INSERT INTO reidplus_cameras
            SELECT camera, encoder, family, freedom, total, scatter, LENGTH(mean), 0, 0, 0, 0, 0
            FROM reidplus_old_cameras""",
        "DROP TABLE reidplus_old_cameras",
    ],
    [
        "ALTER TABLE reidplus_sightings ADD COLUMN filmed DOUBLE PRECISION",  # when it began, by `timestamp=`
        "ALTER TABLE reidplus_sightings ADD COLUMN seconds DOUBLE PRECISION",  # none if the frame rate was a guess
        "UPDATE reidplus_sightings SET seconds = COALESCE(last_second - first_second, last_seen - first_seen)",
        # Matching goes by these footage times. Deleting goes by `last_seen`, which no camera's clock can put wrong.
        "ALTER TABLE reidplus_identities ADD COLUMN first_filmed DOUBLE PRECISION",
        "ALTER TABLE reidplus_identities ADD COLUMN last_filmed DOUBLE PRECISION",
        "UPDATE reidplus_identities SET first_filmed = first_seen, last_filmed = last_seen",
        """UPDATE reidplus_identities SET (first_filmed, last_filmed) = (
            SELECT MIN(COALESCE(began + first_second, own.first_seen)),
                MAX(COALESCE(began + last_second, own.last_seen))
            FROM reidplus_sightings own WHERE own.id = reidplus_identities.id)
            WHERE id IN (SELECT id FROM reidplus_sightings WHERE began NOTNULL)""",
        "CREATE INDEX reidplus_by_last_filmed ON reidplus_identities (last_filmed)",
        _complete_rows,
        # What trackers and enrolment said, before any correction.
        "ALTER TABLE reidplus_sightings ADD COLUMN own_id INTEGER",
        "UPDATE reidplus_sightings SET own_id = id",
        "CREATE INDEX reidplus_sightings_by_own_id ON reidplus_sightings (own_id)",
        "ALTER TABLE reidplus_identities ADD COLUMN enrolled_name TEXT",
        "CREATE INDEX reidplus_gone_by_heir ON reidplus_gone (merged_into)",
        # The `statement` is JSON. It teaches `vectors`, if `views` is 1, as being of `holder` and not of `denied`.
        "ALTER TABLE reidplus_corrections RENAME TO reidplus_old_corrections",
        """CREATE TABLE reidplus_corrections (
            number INTEGER NOT NULL, holder INTEGER NOT NULL REFERENCES reidplus_identities ON DELETE CASCADE,
            denied INTEGER REFERENCES reidplus_identities ON DELETE SET NULL, statement TEXT NOT NULL,
            vectors {blob} NOT NULL, views INTEGER NOT NULL, camera TEXT, weight DOUBLE PRECISION,
            CONSTRAINT reidplus_corrections_by_number PRIMARY KEY (number))""",
        "CREATE TABLE reidplus_undone (number INTEGER PRIMARY KEY)",
        _log_corrections,
        "DROP TABLE reidplus_old_corrections",
        "CREATE INDEX reidplus_corrections_by_holder ON reidplus_corrections (holder)",
        "CREATE INDEX reidplus_corrections_by_denied ON reidplus_corrections (denied)",
        "UPDATE reidplus_identities SET seen_as = NULL",  # SQLite before 3.35 can't drop a column
        # `arrivals` is JSON: by the camera that they came from, a tally of the arrivals at this one.
        "ALTER TABLE reidplus_cameras RENAME TO reidplus_old_cameras",
        """CREATE TABLE reidplus_cameras (
            camera TEXT NOT NULL, encoder TEXT NOT NULL, family TEXT NOT NULL, arrivals TEXT NOT NULL,
            repeats INTEGER NOT NULL, own DOUBLE PRECISION NOT NULL,
            meetings INTEGER NOT NULL, different DOUBLE PRECISION NOT NULL,
            CONSTRAINT reidplus_cameras_by_space PRIMARY KEY (camera, encoder, family))""",
        """INSERT INTO reidplus_cameras
            SELECT camera, encoder, family, '{{}}', repeats, own, meetings, different FROM reidplus_old_cameras""",
        "DROP TABLE reidplus_old_cameras",
    ],
]
# Each comes after those that it refers to.
TABLES = (
    "counters",
    "classes",
    "identities",
    "views",
    "sightings",
    "pictures",
    "corrections",
    "undone",
    "cameras",
    "gone",
    "forgotten",
)
