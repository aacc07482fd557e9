"""Saying who a visit was or was not, and taking that back. What was said teaches the names."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from ..core.tracklet import Tracklet, pooled
from ..formats.recording import clock_text
from . import conflicts
from .enrolment import clean_name, find, named, new_row
from .store import recordings, sightings
from .store.identities import IdentityRow, Store
from .store.records import Correction, GalleryError, folded, pack, unpack


class _Subject(NamedTuple):
    row: IdentityRow  # that its visits are filed under
    visits: list[int]
    appearance: Tracklet | None
    whole: bool  # it is the identity, and not some of its visits


def name(store: Store, who: str, text: str) -> int:
    """Give a name to an identity or a visit, or rename an identity. Returns the name's id."""
    text = clean_name(text)
    with store.writing() as revision:
        subject = _subject(store, who)
        holder = named(store, text)
        row = subject.row
        if subject.whole and row.name is not None:
            if holder is not None and holder.id != row.id:
                raise GalleryError(f"'{text}' is the name of id {holder.id}. If they are one, merge {row.id} into it.")
            if text != row.name:
                _record(store, _Subject(row, [], None, True), row.id, former=row.name)
                row.name = text
                store.write(row, revision)
            return row.id
        if holder is not None:
            _check_comparable(store, row, holder)
            _check_apart(store, who, subject.visits if holder.id != row.id else [], holder)
        elif subject.appearance is None:
            raise GalleryError(
                f"'{who}' was stored without a vector, so it can't begin a name. Name another visit first."
            )
        if subject.appearance is not None:
            conflicts.warn_of(store, who, subject.appearance, row.cls, text)
        return _give(store, subject, holder or (row if subject.whole else new_row(store, row.cls)), text, revision)


def merge(store: Store, who: str, into: str) -> tuple[int, int]:
    with store.writing() as revision:
        old, new = find(store, who), find(store, into)
        if old.id == new.id:
            raise GalleryError(f"'{who}' and '{into}' are the same identity already.")
        _check_comparable(store, old, new)
        _check_apart(store, who, visits_of(store, old.id), new)
        lesson = _subject(store, str((old if new.name else new).id)) if bool(old.name) != bool(new.name) else None
        store.merge(old.id, new.id, revision)
        if lesson is not None and lesson.appearance is not None:
            _record(store, lesson, new.id)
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
        return _record(store, subject, holder.id, denied.id)


def undo(store: Store, number: int | None) -> Correction:
    """Take back a correction, by default the latest that someone made."""
    with store.writing() as revision:
        (latest,) = store.database.one("SELECT MAX(number) FROM reidplus_corrections WHERE inherited ISNULL")
        done = next((one for one in _listed(store) if one.number == (latest if number is None else number)), None)
        if done is None:
            raise GalleryError(f"There is no correction {number or 'to take back'}. 'gallery corrections' lists them.")
        denied, origin, christened, weight, views = store.database.one(
            "SELECT denied, origin, christened, weight, views FROM reidplus_corrections WHERE number = ?", done.number
        )
        store.database.run("DELETE FROM reidplus_corrections WHERE number = ?", done.number)
        holder = find(store, str(done.id))
        if done.former:
            _rename_back(store, holder, done.former)
        elif christened:
            _unchristen(store, holder, views if weight is None else 0)
        for row in filter(None, (holder, store.read(denied or 0))):
            store.write(row, revision)
        visits = [visit for visit in visits_of(store, holder.id) if visit in done.visits]
        if origin != holder.id and visits:  # an id that was merged away is never used again
            target = store.read(origin) or new_row(store, holder.cls)
            _move(store, _Subject(holder, visits, appearance_of(store, visits), False), target, revision)
    return done


def _rename_back(store: Store, holder: IdentityRow, former: str) -> None:
    other = named(store, former)
    if other is not None and other.id != holder.id:
        raise GalleryError(f"'{former}' is now the name of id {other.id}. Rename that one first.")
    holder.name = former


def _unchristen(store: Store, holder: IdentityRow, enrolled: int) -> None:
    """Photos and visits that were added since then keep the name. Format 2 had `enrolled` the first visit's views."""
    if holder.enrolled is not None:
        holder.enrolled = holder.enrolled[enrolled:] if len(holder.enrolled) > enrolled else None
    (heir,) = store.database.one(
        "SELECT MIN(number) FROM reidplus_corrections WHERE holder = ? AND views > 0", holder.id
    )
    if holder.enrolled is None and heir is None:
        holder.name = None
        store.database.run("DELETE FROM reidplus_corrections WHERE holder = ?", holder.id)
    elif holder.enrolled is None:
        statement = "UPDATE reidplus_corrections SET christened = 1, weight = COALESCE(weight, views) WHERE number = ?"
        store.database.run(statement, heir)


def listed(store: Store) -> list[Correction]:
    with store.database.transaction():
        return _listed(store)


def _listed(store: Store) -> list[Correction]:
    rows = store.database.run(
        "SELECT number, visits, holder, own.name, other.name, former FROM reidplus_corrections "
        "JOIN reidplus_identities own ON own.id = holder LEFT JOIN reidplus_identities other ON other.id = denied "
        "ORDER BY number"
    )
    return [Correction(number, json.loads(visits), *rest) for number, visits, *rest in rows]


def _give(store: Store, subject: _Subject, holder: IdentityRow, text: str, revision: int) -> int:
    row = subject.row
    denied = row.id if row.name else row.seen_as
    christened = holder.name is None
    if christened:
        holder.name = text
        holder.seen_as = None
    store.write(holder, revision)
    if holder.id != row.id:
        if subject.whole:
            store.merge(row.id, holder.id, revision)
        else:
            _move(store, subject, holder, revision)
    return _record(store, subject, holder.id, None if denied == holder.id else denied, christened).id


def _record(
    store: Store,
    subject: _Subject,
    holder: int,
    denied: int | None = None,
    christened: bool = False,
    former: str | None = None,
) -> Correction:
    appearance = subject.appearance
    lesson = (pack(appearance.mean), 1, appearance.camera, appearance.weight) if appearance else (b"", 0, None, None)
    store.database.run(
        "INSERT INTO reidplus_corrections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
        *(store.database.count_up("correction"), holder, denied, subject.row.id, int(christened)),
        *(json.dumps(subject.visits), *lesson, former),
    )
    return _listed(store)[-1]


def _move(store: Store, subject: _Subject, target: IdentityRow, revision: int) -> None:
    """File visits under another identity. What is left of the first is worked out again from its other visits."""
    database = store.database
    source = subject.row
    target.learned = folded(target.learned, filter(None, [subject.appearance]))
    store.write(target, revision)
    for visit in subject.visits:
        database.run("UPDATE reidplus_sightings SET id = ? WHERE number = ?", target.id, visit)
    source.learned = appearance_of(store, visits_of(store, source.id)[-50:])
    for row in (source, target):
        times = "SELECT MIN(first_seen), MAX(last_seen) FROM reidplus_sightings WHERE id = ?"
        row.first_seen, row.last_seen = database.one(times, row.id)
        row.filmed = sightings.period(database, row.id)
        first = "SELECT picture FROM reidplus_pictures JOIN reidplus_sightings USING (number) WHERE id = ? LIMIT 1"
        if row.thumbnail is None or row.enrolled is None:
            (row.thumbnail,) = database.one(first, row.id) or (row.thumbnail,)
        store.write(row, revision)
    if source.name is None and source.last_seen is None:
        store.merge(source.id, target.id, revision)


def _subject(store: Store, who: str) -> _Subject:
    """An id, a name, a visit such as v12, or the id that a visit had until it was recognised."""
    database = store.database
    columns = "SELECT id, number FROM reidplus_sightings"
    visit = re.fullmatch(r"[vV](\d{1,15})", who)
    if visit and named(store, who) is None:
        rows = list(database.run(f"{columns} WHERE number = ?", int(visit[1])))
        if not rows:
            raise GalleryError(f"The gallery has no visit {who}. 'gallery report' shows them.")
    else:
        merged = who.isdecimal() and len(who) < 9 and store.read(int(who)) is None
        rows = list(database.run(f"{columns} WHERE first_id = ? ORDER BY number", int(who))) if merged else []
    row = find(store, str(rows[-1][0]) if rows else who)
    chosen = [number for id, number in rows if id == row.id]
    visits = visits_of(store, row.id)
    if chosen and (row.name is not None or len(chosen) < len(visits)):
        return _Subject(row, chosen, appearance_of(store, chosen), False)
    if row.name is None and row.learned is None:
        raise GalleryError(f"The gallery has no view of '{who}' to learn from. Give another visit.")
    return _Subject(row, visits, row.learned, True)


def visits_of(store: Store, id: int) -> list[int]:
    return [n for (n,) in store.database.run("SELECT number FROM reidplus_sightings WHERE id = ? ORDER BY number", id)]


def appearance_of(store: Store, visits: list[int]) -> Tracklet | None:
    """None where an earlier release stored them without a vector. They can be filed, but teach nothing."""
    statement = "SELECT vector, weight, camera FROM reidplus_sightings WHERE number = ?"
    rows = [row for number in visits for row in store.database.run(statement, number)]
    appearances = [Tracklet(unpack(blob, 1)[0], weight, camera=camera) for blob, weight, camera in rows if blob]
    return pooled(appearance for appearance in appearances if appearance.mean.shape == appearances[-1].mean.shape)


def _check_apart(store: Store, who: str, visits: list[int], other: IdentityRow) -> None:
    together = recordings.seen_together(store.database, visits, other.id)
    if together:
        raise GalleryError(
            f"'{who}' can't be {other.name or f'id {other.id}'}: the two are on screen together in {together[0]}, at "
            f"{clock_text(together[1])}. If that other visit is the wrong one, correct it first."
        )


def _check_comparable(store: Store, one: IdentityRow, other: IdentityRow) -> None:
    first, second = (store.encoders()[row.cls] for row in (one, other))
    if (first.family, first.key) != (second.family, second.key):
        raise GalleryError(f"A {one.cls} can't be merged into a {other.cls}: their vectors can't be compared.")
