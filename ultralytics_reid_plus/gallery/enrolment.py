"""What people do to a gallery: enrol and forget."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np

from ..common import limits
from ..common.arrays import Floats
from ..common.settings import suggestion
from .store import corrections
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
        row = store.named(name) or store.new_row(cls)
        if row.cls != cls:
            raise GalleryError(f"'{name}' is of class '{row.cls}', not '{cls}'. Give that class, or another name.")
        store.register(cls, encoder, store.encoders())
        thumbnail = thumbnail if row.enrolled is None else None
        kept, added = vectors[:0] if row.enrolled is None else row.enrolled, []
        for vector in vectors:
            added.append(not has_photo(kept, vector))
            kept = np.vstack([kept, vector]) if added[-1] else kept
        if len(kept) > limits.PHOTOS:
            raise GalleryError(
                f"'{name}' would have {len(kept)} photos, but may have {limits.PHOTOS}. A dozen will do."
            )
        row.name = name
        row.enrolled_name = row.enrolled_name or name  # so that it outlasts the correction that gave it
        row.enrolled, row.thumbnail = kept, thumbnail or row.thumbnail
        store.write(row, revision)
    return row.id, added


def forget(store: Store, whom: Sequence[str]) -> list[int]:
    """Delete identities, the dropped ones too, and with them those that are listed under their names."""
    with store.writing() as revision:
        ids = {find(store, who, dropped=True).id for who in whom}
        ids |= {id for id, named in corrections.recognised(store.database).items() if named in ids}
        store.forget(sorted(ids), revision)
    store.database.scrub()
    return sorted(ids)


def find(store: Store, who: str, dropped: bool = False) -> IdentityRow:
    """By id, or else by name. An id that a correction has merged away is not found."""
    by_id = store.read(int(who)) if who.isdecimal() and len(who) < 9 else None
    if by_id and store.current(by_id.id) not in (by_id.id, None if dropped else by_id.id):
        by_id = None
    by_name = store.named(clean_name(who))
    if by_id and by_name and by_id.id != by_name.id:
        raise GalleryError(f"'{who}' is an id, and also the name of id {by_name.id}. Rename that one first.")
    if (row := by_id or by_name) is None:
        names = [str(entry.name) for entry in store.names()]
        raise GalleryError(f"The gallery has no id or name '{who}'.{suggestion(who, names)}")
    return row


def has_photo(enrolled: Floats, vector: Floats) -> bool:
    """Whether the photo of a `vector` is among those `[photo, dimension]` that are enrolled."""
    return bool(np.linalg.norm(enrolled - vector, axis=1).min(initial=1) <= 0.005)
