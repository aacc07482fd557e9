"""A gallery's log of corrections, the rows that are derived from it, and what it teaches the names.

Trackers and enrolment write a sighting's `own_id` and an identity's `enrolled_name`. The columns `id` and `name`, and a
correction's `holder` and `denied`, are derived. An identity that the log has merged or dropped keeps its rows, and is
hidden by a row in `reidplus_gone`.

A visit has the class of its `id`, so a correction can change that. Its vector stays one of its `own_id`'s encoder.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...common.arrays import Floats
from ...core.identity.matcher import PHOTOS, Known
from ...core.tracklet import Tracklet, of_vectors, pooled
from ...corrections.entries import Statement
from .database import Database
from .records import pack, unpack

MOST_LESSONS = 20  # the latest corrections for a name, and against it, that are matched one by one
VISIBLE = "id NOT IN (SELECT id FROM reidplus_gone)"


class Logged(NamedTuple):
    entry: Statement
    holder: int  # the id that its visits have now
    denied: int | None  # the present id of the identity that they are not


class StoredIds(NamedTuple):
    """What trackers and enrolment have stored, and what was last derived from it."""

    own_ids: dict[int, int]  # by visit
    ids: dict[int, int]  # by visit
    enrolled_names: dict[int, str]  # by id
    names: dict[int, str]  # by id
    identities: set[int]  # the hidden ones too
    gone: dict[int, int | None]  # by id: the one that it became part of, or None if it was dropped or deleted


def read(database: Database) -> list[Logged]:
    rows = database.run("SELECT statement, holder, denied FROM reidplus_corrections ORDER BY number")
    return [Logged(Statement.model_validate_json(text), holder, denied) for text, holder, denied in rows]


def add(database: Database, entry: Statement, appearance: Tracklet | None, after: int = 0) -> Statement:
    """Returns it with its number, which is higher than `after`."""
    database.run("UPDATE reidplus_counters SET value = ? WHERE name = 'correction' AND value < ?", after, after)
    entry = entry.model_copy(update={"number": database.count_up("correction")})
    insert = "INSERT INTO reidplus_corrections (number, holder, statement, vectors, views) VALUES (?, ?, ?, ?, 0)"
    database.run(insert, entry.number, entry.into, entry.model_dump_json(exclude_defaults=True), b"")
    teach(database, entry.number, appearance)
    return entry


def rewrite(database: Database, logged: Logged) -> None:
    entry, holder, denied = logged
    update = "UPDATE reidplus_corrections SET statement = ?, holder = ?, denied = ? WHERE number = ?"
    database.run(update, entry.model_dump_json(exclude_defaults=True), holder, denied, entry.number)


def teach(database: Database, number: int, appearance: Tracklet | None) -> None:
    """Set the appearance that an entry teaches."""
    values = (pack(appearance.mean), 1, appearance.camera, appearance.weight) if appearance else (b"", 0, None, None)
    update = "UPDATE reidplus_corrections SET vectors = ?, views = ?, camera = ?, weight = ? WHERE number = ?"
    database.run(update, *values, number)


def teaching(database: Database) -> set[int]:
    """The numbers of the entries that teach an appearance."""
    return {number for (number,) in database.run("SELECT number FROM reidplus_corrections WHERE views > 0")}


def remove(database: Database, number: int) -> None:
    database.run("DELETE FROM reidplus_corrections WHERE number = ?", number)
    database.run("INSERT INTO reidplus_undone VALUES (?)", number)


def undone(database: Database) -> set[int]:
    """The numbers that `undo` has removed, as opposed to those that were deleted with their identity."""
    return {number for (number,) in database.run("SELECT number FROM reidplus_undone")}


def follow_visits(database: Database, heirs: Mapping[int, Sequence[int]]) -> None:
    """Point the entries at the sightings that have replaced theirs. `heirs` has the new numbers, by the old one."""
    for logged in read(database):
        entry = logged.entry
        visits = tuple(sorted({heir for visit in entry.visits for heir in heirs.get(visit, [visit])}))
        moves = {heir: id for visit, id in entry.moves.items() for heir in heirs.get(visit, [visit])}
        if (visits, moves) != (entry.visits, entry.moves):
            rewrite(database, logged._replace(entry=entry.model_copy(update={"visits": visits, "moves": moves})))


def recognised(database: Database) -> dict[int, int]:
    """By id: the named identity that release 0.1.0 recognised it as, unless a user has said otherwise since."""
    found = {}
    for entry, holder, denied in read(database):
        if entry.kind == "recognised" and denied is not None:
            found[holder] = denied
        elif holder in found and (entry.kind == "name" or found[holder] == denied):
            del found[holder]
    return found


def different(database: Database) -> set[frozenset[int]]:
    """The pairs of ids that were said to be two objects."""
    log = read(database)
    return {frozenset((holder, denied)) for entry, holder, denied in log if entry.kind == "different" and denied}


def tracked(database: Database) -> StoredIds:
    visits = list(database.run("SELECT number, COALESCE(own_id, id), id FROM reidplus_sightings ORDER BY number"))
    identities = list(database.run("SELECT id, enrolled_name, name FROM reidplus_identities"))
    return StoredIds(
        own_ids={number: own_id for number, own_id, _ in visits},
        ids={number: id for number, _, id in visits},
        enrolled_names={id: name for id, name, _ in identities if name},
        names={id: name for id, _, name in identities if name},
        identities={id for id, _, _ in identities},
        gone=dict(database.run("SELECT id, merged_into FROM reidplus_gone")),
    )


def set_ids(database: Database, ids: Mapping[int, int], own: bool = False) -> None:
    """`ids` is by visit. With `own`, they take the place of the tracker's."""
    for visit, id in ids.items():
        database.run(f"UPDATE reidplus_sightings SET {'own_id' if own else 'id'} = ? WHERE number = ?", id, visit)


def set_names(database: Database, names: Mapping[int, str | None]) -> None:
    for id in names:  # first, since a name is unique and may pass from one to another
        database.run("UPDATE reidplus_identities SET name = NULL WHERE id = ?", id)
    for id, name in names.items():
        database.run("UPDATE reidplus_identities SET name = ? WHERE id = ?", name, id)


def show(database: Database, ids: Iterable[int]) -> None:
    for id in ids:
        database.run("DELETE FROM reidplus_gone WHERE id = ?", id)


def hide(database: Database, hidden: Mapping[int, int | None], revision: int) -> None:
    show(database, hidden)
    for id, into in hidden.items():
        database.run("INSERT INTO reidplus_gone VALUES (?, ?, ?)", id, into, revision)


def members(database: Database, id: int) -> list[int]:
    """The hidden identities that are part of one."""
    statement = "SELECT id FROM reidplus_gone JOIN reidplus_identities USING (id) WHERE merged_into = ? ORDER BY id"
    return [member for (member,) in database.run(statement, id)]


def comparable(database: Database, id: int, other: int) -> bool:
    """Whether one encoder made two identities' vectors. A tracker merges an id away only into one with its encoder."""
    source = "reidplus_identities JOIN reidplus_classes USING (class)"
    statement = f"SELECT COUNT(DISTINCT encoder) FROM {source} WHERE id IN (?, ?)"
    return id == other or database.one(statement, id, other)[0] < 2


def known(database: Database, id: int, name: str, enrolled: Floats | None) -> Known | None:
    """What photos and corrections have taught of a name. Of two corrections of the same visits, the later counts."""
    rows = database.run(
        "SELECT statement, holder, camera, weight, vectors FROM reidplus_corrections "
        "WHERE (holder = ? OR denied = ?) AND views > 0 ORDER BY number",
        *(id, id),
    )
    latest = {}
    for text, holder, camera, weight, blob in list(rows):
        entry = Statement.model_validate_json(text)
        if comparable(database, entry.into or id, id):  # else it was merged in from a class with another encoder
            latest[entry.visits or blob] = Tracklet(unpack(blob, 1)[0], weight, camera=camera or PHOTOS, id=holder)
    taught = [lesson for lesson in latest.values() if lesson.id == id]
    denied = [lesson for lesson in latest.values() if lesson.id != id]
    photos = [*appearances_of(enrolled, id)]
    for member in members(database, id):
        blob, count = database.one("SELECT enrolled, photos FROM reidplus_views WHERE id = ?", member)
        photos += appearances_of(unpack(blob, count) if count and comparable(database, member, id) else None, id)
    appearances = (*filter(None, [pooled(photos)]), *_by_camera(taught), *taught[-MOST_LESSONS:])
    return Known(id, name, appearances, tuple(denied[-MOST_LESSONS:])) if appearances else None


def appearances_of(photos: Floats | None, id: int) -> tuple[Tracklet, ...]:
    """`photos` is (photos, width)."""
    return () if photos is None else (of_vectors(photos, PHOTOS, id),)


def _by_camera(taught: list[Tracklet]) -> list[Tracklet]:
    """The visits of each camera that has several, as one in which a long visit counts no more than a short one."""
    cameras = defaultdict(list)
    for lesson in taught:
        cameras[lesson.camera].append(lesson._replace(weight=min(lesson.weight, 2)))
    return [appearance for own in cameras.values() if len(own) > 1 and (appearance := pooled(own))]
