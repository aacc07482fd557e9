"""Saying who a visit was or was not, and taking that back. What was said teaches the names."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..core.memory import Appearance, View
from ..core.vectors import unit
from .editing import clean_name, find, named, new_row
from .records import Correction, GalleryError, pack, unpack
from .store import Row, Store


class _Subject(NamedTuple):
    row: Row  # that its visits are filed under
    visits: list[int]
    vectors: Floats
    whole: bool  # it is the identity, and not some of its visits


def name(store: Store, who: str, text: str) -> Correction | int:
    """Give a name to an identity or a visit. Where that only renames one, returns its id."""
    text = clean_name(text)
    with store.writing() as revision:
        subject, holder = _subject(store, who), named(store, text)
        row = subject.row
        if subject.whole and row.name is not None:
            if holder is not None and holder.id != row.id:
                raise GalleryError(f"'{text}' is the name of id {holder.id}. If they are one, merge {row.id} into it.")
            row.name = text
            store.write(row, revision)
            return row.id
        return _give(store, subject, holder or (row if subject.whole else new_row(store, row.cls)), text, revision)


def merge(store: Store, who: str, into: str) -> tuple[int, int]:
    with store.writing() as revision:
        old, new = find(store, who), find(store, into)
        if old.id == new.id:
            raise GalleryError(f"'{who}' and '{into}' are the same identity already.")
        _check_comparable(store, old, new)
        lesson = _subject(store, str((old if new.name else new).id)) if bool(old.name) != bool(new.name) else None
        store.merge(old.id, new.id, revision)
        if lesson is not None and len(lesson.vectors):
            _record(store, lesson, new.id, None, False)
    return old.id, new.id


def reject(store: Store, who: str, text: str | None) -> Correction:
    """Say that an identity or a visit was not of a name, by default the one that it has."""
    with store.writing() as revision:
        subject = _subject(store, who)
        row = holder = subject.row
        if subject.whole and row.name is not None:
            raise GalleryError(f"'{who}' is all of {row.name}. Give one visit, such as v12; the report shows them.")
        denied = find(store, text) if text else store.read(row.id if row.name else row.seen_as or 0)
        if denied is None or denied.name is None:
            raise GalleryError(f"'{text or who}' has no name. Give the name that '{who}' was not.")
        _check_comparable(store, row, denied)
        if denied.id == row.id:
            _move(store, subject, holder := new_row(store, row.cls), revision)
        else:
            row.seen_as = None if row.seen_as == denied.id else row.seen_as
            store.write(row, revision)
            store.write(denied, revision)
        return _record(store, subject, holder.id, denied.id, False)


def undo(store: Store, number: int | None) -> Correction:
    """Take back a correction, by default the latest."""
    with store.writing() as revision:
        done = next((one for one in reversed(_listed(store)) if number in (None, one.number)), None)
        if done is None:
            raise GalleryError(f"There is no correction {number or 'to take back'}. 'gallery corrections' lists them.")
        columns = "holder, denied, origin, christened, vectors, views"
        holder_id, denied, origin, christened, blob, views = store.database.one(
            f"SELECT {columns} FROM reidplus_corrections WHERE number = ?", done.number
        )
        store.database.run("DELETE FROM reidplus_corrections WHERE number = ?", done.number)
        holder, vectors = find(store, str(holder_id)), unpack(blob, views)
        if christened and holder.enrolled is not None:  # photos that were enrolled since then keep the name
            holder.enrolled = holder.enrolled[views:] if len(holder.enrolled) > views else None
            holder.name = None if holder.enrolled is None else holder.name
        for row in filter(None, (holder, store.read(denied or 0))):
            store.write(row, revision)
        visits = [visit for visit in _visits(store, holder.id) if visit in done.visits]
        if origin != holder.id and visits:  # an id that was merged away is never used again
            target = store.read(origin) or new_row(store, holder.cls)
            _move(store, _Subject(holder, visits, vectors, False), target, revision)
    return done


def listed(store: Store) -> list[Correction]:
    with store.database.transaction():
        return _listed(store)


def _listed(store: Store) -> list[Correction]:
    rows = store.database.run(
        "SELECT number, visits, holder, own.name, other.name FROM reidplus_corrections "
        "JOIN reidplus_identities own ON own.id = holder LEFT JOIN reidplus_identities other ON other.id = denied "
        "ORDER BY number"
    )
    return [Correction(number, json.loads(visits), *rest) for number, visits, *rest in rows]


def _give(store: Store, subject: _Subject, holder: Row, text: str, revision: int) -> Correction:
    row, christened = subject.row, holder.name is None
    denied = row.id if row.name else row.seen_as
    if christened:
        holder.name, holder.enrolled, holder.seen_as = text, subject.vectors, None
    else:
        _check_comparable(store, row, holder)
    store.write(holder, revision)
    if holder.id != row.id:
        if subject.whole:
            store.merge(row.id, holder.id, revision)
        else:
            _move(store, subject, holder, revision)
    return _record(store, subject, holder.id, None if denied == holder.id else denied, christened)


def _record(store: Store, subject: _Subject, holder: int, denied: int | None, christened: bool) -> Correction:
    store.database.run(
        "INSERT INTO reidplus_corrections VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(store.database.count_up("correction"), holder, denied, subject.row.id, int(christened)),
        *(json.dumps(subject.visits), pack(subject.vectors), len(subject.vectors)),
    )
    return _listed(store)[-1]


def _move(store: Store, subject: _Subject, target: Row, revision: int) -> None:
    """File visits under another identity. What is left of the first is worked out again from its other visits."""
    database, source = store.database, subject.row
    for vector in subject.vectors:
        target.learned.add(View(vector, 1.0, True))
    store.write(target, revision)
    for visit in subject.visits:
        database.run("UPDATE reidplus_sightings SET id = ? WHERE number = ?", target.id, visit)
    source.learned = Appearance()
    own = "SELECT vector FROM reidplus_sightings WHERE id = ? AND vector NOTNULL ORDER BY number DESC LIMIT 50"
    for (blob,) in list(database.run(own, source.id)):
        source.learned.add(View(_vector(blob), 1.0, True))
    for row in (source, target):
        times = "SELECT MIN(first_seen), MAX(last_seen) FROM reidplus_sightings WHERE id = ?"
        row.first_seen, row.last_seen = database.one(times, row.id)
        first = "SELECT picture FROM reidplus_pictures JOIN reidplus_sightings USING (number) WHERE id = ? LIMIT 1"
        if row.thumbnail is None or row.enrolled is None:
            (row.thumbnail,) = database.one(first, row.id) or (row.thumbnail,)
        store.write(row, revision)
    if source.name is None and source.last_seen is None:
        store.merge(source.id, target.id, revision)


def _subject(store: Store, who: str) -> _Subject:
    """An id, a name, a visit such as v12, or the id that a visit had until it was recognised."""
    database, columns = store.database, "SELECT id, number, vector FROM reidplus_sightings"
    if (visit := re.fullmatch(r"[vV](\d{1,15})", who)) and named(store, who) is None:
        if not (rows := list(database.run(f"{columns} WHERE number = ?", int(visit[1])))):
            raise GalleryError(f"The gallery has no visit {who}. 'gallery report' shows them.")
    else:
        merged = who.isdecimal() and len(who) < 9 and store.read(int(who)) is None
        rows = list(database.run(f"{columns} WHERE first_id = ? ORDER BY number", int(who))) if merged else []
    row = find(store, str(rows[-1][0]) if rows else who)
    rows, visits = [one for one in rows if one[0] == row.id], _visits(store, row.id)
    if not rows or (row.name is None and len(rows) == len(visits)):
        if row.name is None and row.learned.mean is None:
            raise GalleryError(f"The gallery has no view of '{who}' to learn from. Give another visit.")
        return _Subject(row, visits, row.learned.vectors, True)
    if not (vectors := [_vector(blob) for _, _, blob in rows if blob]):
        raise GalleryError(f"'{who}' has no vector of its own, as the visits of format 1 have none. Give another.")
    return _Subject(row, [number for _, number, _ in rows], np.array(vectors), False)


def _visits(store: Store, id: int) -> list[int]:
    return [n for (n,) in store.database.run("SELECT number FROM reidplus_sightings WHERE id = ? ORDER BY number", id)]


def _vector(blob: bytes) -> Floats:
    vector = unpack(blob, 1)[0]
    return vector if (normal := unit(vector)) is None else normal


def _check_comparable(store: Store, one: Row, other: Row) -> None:
    first, second = (store.encoders()[row.cls] for row in (one, other))
    if (first.family, first.key) != (second.family, second.key):
        raise GalleryError(f"A {one.cls} can't be merged into a {other.cls}: their vectors can't be compared.")
