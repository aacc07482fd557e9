"""What people do to a gallery: enrol, list, name, merge, forget and search."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np

from ..common import limits
from ..common.arrays import Floats
from ..common.classes import family_of
from ..common.settings import suggestion
from ..core.memory import Appearance
from .records import Encoder, GalleryError, Listing, Sighting, check_encoder
from .store import Row, Store


def clean_name(name: str) -> str:
    """In one Unicode form, since macOS spells a folder's accents differently from a keyboard."""
    cleaned = unicodedata.normalize("NFC", name).strip() if isinstance(name, str) else ""
    if not 0 < len(cleaned) <= limits.NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise GalleryError(f"The name is {name!r:.60}, but must be one line of 1 to {limits.NAME} characters.")
    return cleaned


def enroll(
    store: Store, name: str, cls: str, encoder: Encoder, vectors: Floats, thumbnail: bytes | None
) -> tuple[int, list[bool]]:
    """Add views to a name. Returns its id, and for each vector whether it was new."""
    with store.writing() as revision:
        if (row := _named(store, name)) is None:
            if not (ids := store.take_ids(1)):
                raise GalleryError(f"The gallery has used all its {limits.STORED_IDS} ids. Start a new one.")
            row = Row(ids[0], cls, Appearance(), name=name)
        if row.cls != cls:
            raise GalleryError(f"'{name}' is of class '{row.cls}', not '{cls}'. Give that class, or another name.")
        store.register(cls, encoder, store.encoders())
        thumbnail = thumbnail if row.enrolled is None else None
        kept, added = vectors[:0] if row.enrolled is None else row.enrolled, []
        for vector in vectors:
            added.append(bool(np.linalg.norm(kept - vector, axis=1).min(initial=1) > 0.005))
            kept = np.vstack([kept, vector]) if added[-1] else kept
        if len(kept) > limits.PHOTOS:
            raise GalleryError(
                f"'{name}' would have {len(kept)} photos, but may have {limits.PHOTOS}. A dozen will do."
            )
        row.enrolled, row.thumbnail = kept, thumbnail or row.thumbnail
        store.write(row, revision)
    return row.id, added


def rename(store: Store, who: str, name: str) -> int:
    """Name an identity. If it has no enrolled views, what was learned of it so far becomes those."""
    name = clean_name(name)
    with store.writing() as revision:
        row, holder = _find(store, who), _named(store, name)
        if holder is not None and holder.id != row.id:
            raise GalleryError(f"'{name}' is the name of id {holder.id}. If they are one, merge {row.id} into it.")
        if row.enrolled is None and row.learned.mean is not None:
            row.enrolled = row.learned.vectors
        row.name, row.seen_as = name, None
        store.write(row, revision)
    return row.id


def merge(store: Store, who: str, into: str) -> tuple[int, int]:
    with store.writing() as revision:
        old, new, known = _find(store, who), _find(store, into), store.encoders()
        if old.id == new.id:
            raise GalleryError(f"'{who}' and '{into}' are the same identity already.")
        if family_of(old.cls) != family_of(new.cls) or known[old.cls].key != known[new.cls].key:
            raise GalleryError(f"A {old.cls} can't be merged into a {new.cls}: their vectors can't be compared.")
        store.merge(old.id, new.id, revision)
    return old.id, new.id


def forget(store: Store, whom: Sequence[str]) -> list[int]:
    """Delete identities, with those that were recognised as them."""
    with store.writing() as revision:
        ids = [_find(store, who).id for who in whom]
        for id in list(ids):
            ids += [
                other for (other,) in store.database.run("SELECT id FROM reidplus_identities WHERE seen_as = ?", id)
            ]
        store.delete(ids := sorted(set(ids)), revision)
    store.database.scrub()
    return ids


def listings(store: Store) -> list[Listing]:
    with store.database.transaction():
        rows = store.database.run(
            "SELECT own.id, COALESCE(own.name, other.name), own.name ISNULL AND other.name NOTNULL, own.class, "
            "own.first_seen, own.last_seen, views.photos, "
            "(SELECT COUNT(*) FROM reidplus_sightings s WHERE s.id = own.id) "
            "FROM reidplus_identities own JOIN reidplus_views views ON views.id = own.id "
            "LEFT JOIN reidplus_identities other ON other.id = own.seen_as ORDER BY own.id"
        )
        return [Listing._make((*row[:2], bool(row[2]), *row[3:])) for row in rows]


def sightings(store: Store) -> list[Sighting]:
    with store.database.transaction():
        return [
            Sighting(*row) for row in store.database.run("SELECT * FROM reidplus_sightings ORDER BY first_seen, id")
        ]


def thumbnails(store: Store, ids: Sequence[int]) -> dict[int, bytes]:
    with store.database.transaction():
        found = {id: store.database.one("SELECT thumbnail FROM reidplus_views WHERE id = ?", id) for id in ids}
    return {id: row[0] for id, row in found.items() if row and row[0]}


def comparable_classes(store: Store, cls: str, encoder: Encoder) -> list[str]:
    """The stored classes that a vector of `cls` from `encoder` can be compared with."""
    with store.database.transaction():
        known = store.encoders()
    check_encoder(cls, known.get(cls), encoder)
    return [
        other for other, made_by in known.items() if family_of(other) == family_of(cls) and made_by.same_as(encoder)
    ]


def nearest(store: Store, classes: Sequence[str], query: Floats, count: int) -> list[tuple[int, float]]:
    """The identities most like `query`, by their learned or their enrolled views, however long ago they were seen."""
    with store.database.transaction():
        cosines = dict(store.database.nearest(classes, query, count))
    for entry in store.snapshot(0, 0, 0).entries:
        if entry.cls in classes and entry.enrolled is not None:
            mean = entry.enrolled.mean(axis=0)
            cosines[entry.id] = max(cosines.get(entry.id, -1), float(query @ mean / np.linalg.norm(mean)))
    return sorted(cosines.items(), key=lambda pair: -pair[1])[:count]


def _named(store: Store, name: str) -> Row | None:
    found = store.database.one("SELECT id FROM reidplus_identities WHERE name = ?", name)
    return None if found is None else store.read(found[0])


def _find(store: Store, who: str) -> Row:
    """By id, or else by name."""
    by_id = store.read(int(who)) if who.isdecimal() and len(who) < 9 else None
    by_name = _named(store, clean_name(who))
    if by_id and by_name and by_id.id != by_name.id:
        raise GalleryError(f"'{who}' is an id, and also the name of id {by_name.id}. Rename that one first.")
    if (row := by_id or by_name) is None:
        names = [name for (name,) in store.database.run("SELECT name FROM reidplus_identities WHERE name NOTNULL")]
        raise GalleryError(f"The gallery has no id or name '{who}'.{suggestion(who, names)}")
    return row
