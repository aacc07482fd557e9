"""The sightings of one video file, which a later pass over it replaces."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ...core.parameters import Parameters
from ...formats.recording import Recording
from .database import Database
from .records import VisitReport


class Trace(NamedTuple):
    """By this a sighting's object is found again in a pass with other settings. Seconds are those of its file."""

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
    trace: str | None  # none from a live tracker, or before format 3
    stated: bool  # someone has said whose it is


def former_fingerprints(database: Database, recordings: Sequence[Recording]) -> dict[str, list[str]]:
    """Those under which release 0.2.0 stored each recording, by its present one.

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
    columns = "token, number, id, first_id, first_frame, last_frame, trace"
    statement = f"SELECT {columns} FROM reidplus_sightings WHERE fingerprint = ? ORDER BY number"
    rows = [Stored._make((*row, False)) for fingerprint in fingerprints for row in database.run(statement, fingerprint)]
    lists = database.run("SELECT visits FROM reidplus_corrections") if rows else ()
    named = {number for (visits,) in lists for number in json.loads(visits)}
    return [row._replace(stated=row.number in named or bool(row.trace and row.first_id != row.id)) for row in rows]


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


def renumber(database: Database, heirs: Mapping[int, Sequence[int]]) -> None:
    """Have the corrections follow visits to the sightings that have replaced them."""
    for number, text in list(database.run("SELECT number, visits FROM reidplus_corrections")):
        visits = json.dumps(sorted({heir for visit in json.loads(text) for heir in heirs.get(visit, [visit])}))
        if visits != text:
            database.run("UPDATE reidplus_corrections SET visits = ? WHERE number = ?", visits, number)


def corrected(database: Database) -> set[int]:
    """The ids that someone has given visits to."""
    return {id for (id,) in database.run("SELECT holder FROM reidplus_corrections")}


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
