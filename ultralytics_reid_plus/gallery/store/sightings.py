"""The sightings: writing and reading them, and replacing those of a video that is tracked again."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ...core.parameters import Parameters
from ...core.tracklet import Tracklet, pooled
from ...formats.recording import Recording
from . import corrections
from .corrections import VISIBLE
from .database import Database
from .records import Period, VisitReport, pack, unpack

FIRST_FILMED = "COALESCE(began + first_second, filmed, first_seen)"
_LAST_FILMED = "COALESCE(began + last_second, filmed + seconds, last_seen)"
_GROWING = ("id", "own_id", "last_seen", "seconds", "vector", "weight", "last_frame", "last_second")
_FOOTAGE = "file, fingerprint, began, run, first_frame, last_frame, first_second, last_second"


def write(database: Database, id: int, report: VisitReport, own_id: int) -> None:
    """Begin a sighting, or add to it. `own_id` is the tracker's, and `id` what corrections have made of that."""
    statement = "SELECT number, id, own_id, vector, weight FROM reidplus_sightings WHERE token = ?"
    found = database.one(statement, report.token)
    number, *ids, stored, weight = found or (database.count_up("visit"), id, own_id, None, 0.0)
    if report.moved:  # the tracker has changed its mind, which counts unless a correction has moved the visit
        ids = [id if ids[0] == ids[1] else ids[0], own_id]
    for views in report.views:
        earlier = stored and len(stored) == 2 * len(views.mean) and Tracklet(unpack(stored, 1)[0], weight)
        appearance = earlier.then(views) if earlier else views
        stored = pack(appearance.mean)
        weight = appearance.weight
    footage: tuple[object, ...] = (None,) * 8
    if report.span:
        (recording, first_frame, first), (_, last_frame, last) = report.span
        footage = (*recording, first_frame, last_frame, first, last)
    database.run(
        f"INSERT INTO reidplus_sightings (id, own_id, camera, first_seen, last_seen, number, token, first_id, vector, "
        f"weight, trace, filmed, seconds, {_FOOTAGE}) VALUES ({', '.join('?' * 21)}) "
        "ON CONFLICT (number) DO UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in _GROWING),
        *(*ids, report.camera, report.first_seen, report.last_seen, number, report.token),
        *(
            report.first_id,
            stored,
            weight,
            report.trace,
            None if report.span else report.filmed,
            report.seconds,
            *footage,
        ),
    )
    for picture in report.pictures:
        database.run("INSERT INTO reidplus_pictures VALUES (?, ?)", number, picture)
    for token in report.absorbed:
        _absorb(database, number, token, own_id)


def _absorb(database: Database, visit: int, token: str, own_id: int) -> None:
    """Move a sighting's pictures and views to a visit that covers its time. One that a correction names stays."""
    part = numbers(database, [token]).get(token)
    entries = (logged.entry for logged in corrections.read(database))
    if part is None or any(part in entry.visits or part in entry.moves for entry in entries):
        return
    set_appearance(database, visit, appearance_of(database, [visit, part], own_id))
    database.run("UPDATE reidplus_pictures SET number = ? WHERE number = ?", visit, part)
    database.run("DELETE FROM reidplus_sightings WHERE number = ?", part)


def period(database: Database, id: int) -> Period | None:
    """In which an identity's sightings were filmed."""
    statement = f"SELECT MIN({FIRST_FILMED}), MAX({_LAST_FILMED}) FROM reidplus_sightings WHERE id = ?"
    return period_of(*database.one(statement, id))


def period_of(first: float | None, last: float | None) -> Period | None:
    return None if first is None or last is None else Period(first, last)


def never_seen(database: Database, ids: Iterable[int]) -> list[int]:
    """Those among `ids` that have no name, no sighting and no correction."""
    statement = (
        "SELECT 1 FROM reidplus_identities own WHERE id = ? AND name ISNULL "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_sightings WHERE id = own.id) "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_sightings WHERE own_id = own.id) "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_gone WHERE id = own.id) "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_corrections WHERE holder = own.id)"
    )
    return [id for id in ids if database.one(statement, id)]


def visits_of(database: Database, id: int) -> list[int]:
    return [n for (n,) in database.run("SELECT number FROM reidplus_sightings WHERE id = ? ORDER BY number", id)]


def ids_of(database: Database, visits: Iterable[int]) -> dict[int, int]:
    """By visit, of those that exist and are not dropped."""
    statement = f"SELECT number, id FROM reidplus_sightings WHERE number = ? AND {VISIBLE}"
    return dict(row for visit in visits for row in database.run(statement, visit))


def first_shown_as(database: Database, first_id: int) -> dict[int, int]:
    """By visit, the present ids of those that a tracker first showed with some id."""
    return dict(database.run(f"SELECT number, id FROM reidplus_sightings WHERE first_id = ? AND {VISIBLE}", first_id))


def appearance_of(database: Database, visits: Iterable[int], id: int) -> Tracklet | None:
    """Their pooled views, or None if none has a vector from the encoder of the identity `id`."""
    statement = "SELECT vector, weight, camera, COALESCE(own_id, id) FROM reidplus_sightings WHERE number = ?"
    rows = [row for number in visits for row in database.run(statement, number)]
    usable = {own_id for own_id in {row[-1] for row in rows} if corrections.comparable(database, own_id, id)}
    appearances = [
        Tracklet(unpack(blob, 1)[0], weight, camera=camera)
        for blob, weight, camera, own_id in rows
        if blob and own_id in usable
    ]
    return pooled(appearance for appearance in appearances if appearance.mean.shape == appearances[-1].mean.shape)


def set_appearance(database: Database, visit: int, appearance: Tracklet | None) -> None:
    values = (pack(appearance.mean), appearance.weight) if appearance else (None, None)
    database.run("UPDATE reidplus_sightings SET vector = ?, weight = ? WHERE number = ?", *values, visit)


def cameras_of(database: Database, id: int) -> dict[int, str]:
    """By visit whose vector is of an identity's encoder: its own, and those whose own identity no longer exists."""
    orphan = "id = ? AND NOT EXISTS (SELECT 1 FROM reidplus_identities own WHERE own.id = reidplus_sightings.own_id)"
    statement = f"SELECT number, camera FROM reidplus_sightings WHERE own_id = ? OR ({orphan}) ORDER BY number"
    return dict(database.run(statement, id, id))


def hand_over(database: Database, own_id: int) -> None:
    """Before an identity is deleted: leave its visits with those that corrections gave them to."""
    for (id,) in list(database.run("SELECT DISTINCT id FROM reidplus_sightings WHERE own_id = ?", own_id)):
        vector = "" if corrections.comparable(database, own_id, id) else ", vector = NULL, weight = NULL"
        database.run(f"UPDATE reidplus_sightings SET own_id = id{vector} WHERE own_id = ? AND id = ?", own_id, id)


def tracked_between(database: Database, id: int) -> tuple[float | None, float | None]:
    """When an identity was first and last tracked, by the tracking machine's clock."""
    first, last = database.one("SELECT MIN(first_seen), MAX(last_seen) FROM reidplus_sightings WHERE id = ?", id)
    return first, last


def first_picture(database: Database, id: int) -> bytes | None:
    source = "reidplus_pictures JOIN reidplus_sightings USING (number)"
    found = database.one(f"SELECT picture FROM {source} WHERE id = ? ORDER BY number LIMIT 1", id)
    return found[0] if found else None


class Trace(NamedTuple):
    """Where a sighting's object was, so that a run with other settings finds it again. Seconds are its file's."""

    boxes: list[tuple[float, tuple[float, float, float, float]]]  # a second and its box, for each of its live ids
    spans: list[tuple[float, float]]  # in which it had boxes

    def text(self) -> str:
        return json.dumps(self)

    @classmethod
    def read(cls, text: str) -> Trace:
        return cls(*json.loads(text))


class Stored(NamedTuple):
    """A sighting that an earlier pass stored."""

    token: str
    number: int
    id: int
    first_id: int
    first_frame: int
    last_frame: int
    trace: str | None  # a `Trace`, unless a live tracker stored it
    own_id: int  # before any correction
    dropped: bool
    correction: int | None  # the latest that says whose it is

    @property
    def stated(self) -> bool:
        """Whether a correction or a later merge has said whose it is."""
        return self.correction is not None or self.dropped or bool(self.trace and self.first_id != self.own_id)


def former_fingerprints(database: Database, recordings: Sequence[Recording]) -> dict[str, list[str]]:
    """The fingerprints under which release 0.2.0 stored each video, by its present one. No migration has the video.

    They covered the file's name, so each stored name is tried. They are hex digits, and present ones begin with x.
    """
    stored = dict(database.run("SELECT DISTINCT fingerprint, file FROM reidplus_sightings WHERE fingerprint < 'g'"))
    names = {PureWindowsPath(file).name for file in stored.values()}  # which takes either slash
    found = {}
    for recording in recordings:
        path = Path(recording.file)
        if names and path.is_file():
            found[recording.fingerprint] = [one for one in _under_names(path, names) if one in stored]
    return found


def _under_names(path: Path, names: set[str]) -> list[str]:
    size = path.stat().st_size
    with path.open("rb") as file:
        content = hashlib.sha256(file.read(2**20))
    fingerprints = []
    for name in sorted(names):
        digest = content.copy()
        digest.update(ascii((name, size)).encode())
        fingerprints.append(digest.hexdigest()[:32])
    return fingerprints


def stored(database: Database, fingerprints: Sequence[str]) -> list[Stored]:
    columns = f"token, number, id, first_id, first_frame, last_frame, trace, own_id, NOT ({VISIBLE})"
    statement = f"SELECT {columns} FROM reidplus_sightings WHERE fingerprint = ? ORDER BY number"
    rows = [row for fingerprint in fingerprints for row in database.run(statement, fingerprint)]
    entries = [logged.entry for logged in corrections.read(database) if not logged.entry.by_boxes] if rows else []
    latest = {visit: entry.number for entry in entries for visit in (*entry.visits, *entry.moves)}
    return [Stored._make((*row, latest.get(row[1]))) for row in rows]


def forgotten(database: Database, fingerprints: Sequence[str]) -> list[Trace]:
    statement = "SELECT trace FROM reidplus_forgotten WHERE fingerprint = ?"
    return [Trace.read(text) for fingerprint in fingerprints for (text,) in database.run(statement, fingerprint)]


def note_forgotten(database: Database, id: int) -> None:
    """Keep where an identity was in recordings, so that another pass over them doesn't bring it back."""
    own = "SELECT fingerprint, trace FROM reidplus_sightings WHERE id = ? AND trace NOTNULL"
    database.run(f"INSERT INTO reidplus_forgotten {own}", id)


def seen_together(database: Database, visits: Sequence[int], id: int) -> tuple[str, float] | None:
    """A file and a second at which one of some visits is on screen with another of an id, if there is any."""
    statement = (
        "SELECT own.file, own.trace, other.number, other.trace FROM reidplus_sightings own "
        "JOIN reidplus_sightings other ON other.fingerprint = own.fingerprint AND other.id = ? "
        "WHERE own.number = ? AND own.trace NOTNULL AND other.trace NOTNULL"
    )
    rows = (row for visit in visits for row in list(database.run(statement, id, visit)) if row[2] not in visits)
    for file, own, _, other in rows:
        for a, b in itertools.product(Trace.read(own).spans, Trace.read(other).spans):
            if min(a[1], b[1]) - max(a[0], b[0]) > Parameters.same_seconds:
                return file, max(a[0], b[0])
    return None


def numbers(database: Database, tokens: Sequence[str]) -> dict[str, int]:
    rows = {token: database.one("SELECT number FROM reidplus_sightings WHERE token = ?", token) for token in tokens}
    return {token: row[0] for token, row in rows.items() if row}


def corrected(database: Database) -> set[int]:
    """The ids that someone has given visits to."""
    log = corrections.read(database)
    return {holder for entry, holder, _ in log if not entry.by_boxes and entry.kind != "recognised"}


def keep_only(
    database: Database, earlier: Sequence[str], kept: Mapping[str, VisitReport], recording: Recording, camera: str
) -> set[str]:
    """Of a file's `earlier` tokens, take those that are `kept` into its present pass, and delete the others.

    `kept` has each one's present visit. Returns the cameras that they all were of.
    """
    cameras: set[str] = set()
    for token in sorted(earlier, key=lambda token: token in kept):  # a token may pass from one to another
        cameras.update(name for (name,) in database.run("SELECT camera FROM reidplus_sightings WHERE token = ?", token))
        if token in kept:
            columns = "file = ?, fingerprint = ?, began = ?, run = ?, camera = ?, token = ?, trace = ?"
            statement = f"UPDATE reidplus_sightings SET {columns} WHERE token = ?"
            database.run(statement, *recording, camera, kept[token].token, kept[token].trace, token)
        else:
            database.run("DELETE FROM reidplus_sightings WHERE token = ?", token)
    return cameras


def rename_cameras(database: Database, renamed: Mapping[str, str]) -> None:
    """A camera that has no sighting left hands what it has learned to its new name, unless that knows something."""
    seeing = {name for (name,) in database.run("SELECT DISTINCT camera FROM reidplus_sightings")} if renamed else set()
    for old, new in renamed.items():
        if old in seeing:
            continue
        if not database.one("SELECT 1 FROM reidplus_cameras WHERE camera = ?", new):
            database.run("UPDATE reidplus_cameras SET camera = ? WHERE camera = ?", new, old)
        database.run("DELETE FROM reidplus_cameras WHERE camera = ?", old)
