"""What people do to a gallery: enrol and forget."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np

from ..common import limits
from ..common.arrays import Floats
from ..common.settings import suggestion
from .store import recordings
from .store.identities import IdentityRow, Store
from .store.records import Encoder, GalleryError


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
        row = named(store, name) or new_row(store, cls, name)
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


def forget(store: Store, whom: Sequence[str]) -> list[int]:
    """Delete identities, with those that format 1 had recognised as them."""
    with store.writing() as revision:
        ids = [find(store, who).id for who in whom]
        for id in list(ids):
            ids += [
                other for (other,) in store.database.run("SELECT id FROM reidplus_identities WHERE seen_as = ?", id)
            ]
        for id in ids:
            recordings.note_forgotten(store.database, id)
        for id in ids:  # a camera that has seen few objects would keep their views in its scatter
            seen = "SELECT camera FROM reidplus_sightings WHERE id = ?"
            store.database.run(f"DELETE FROM reidplus_cameras WHERE camera IN ({seen})", id)
        store.delete(ids := sorted(set(ids)), revision)
    store.database.scrub()
    return ids


def new_row(store: Store, cls: str, name: str | None = None) -> IdentityRow:
    if not (ids := store.take_ids(1)):
        raise GalleryError(f"The gallery has used all its {limits.STORED_IDS} ids. Start a new one.")
    return IdentityRow(ids[0], cls, name=name)


def named(store: Store, name: str) -> IdentityRow | None:
    found = store.database.one("SELECT id FROM reidplus_identities WHERE name = ?", name)
    return None if found is None else store.read(found[0])


def find(store: Store, who: str) -> IdentityRow:
    """By id, or else by name."""
    by_id = store.read(int(who)) if who.isdecimal() and len(who) < 9 else None
    by_name = named(store, clean_name(who))
    if by_id and by_name and by_id.id != by_name.id:
        raise GalleryError(f"'{who}' is an id, and also the name of id {by_name.id}. Rename that one first.")
    if (row := by_id or by_name) is None:
        names = [name for (name,) in store.database.run("SELECT name FROM reidplus_identities WHERE name NOTNULL")]
        raise GalleryError(f"The gallery has no id or name '{who}'.{suggestion(who, names)}")
    return row
