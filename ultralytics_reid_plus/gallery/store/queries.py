"""Listing and searching a gallery."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...common.arrays import Floats
from ...core.tracklet import Tracklet
from . import corrections
from .corrections import VISIBLE
from .identities import Store
from .records import Encoder, Listing, Sighting, check_encoder, unpack
from .sightings import FIRST_FILMED, Trace, visits_of
from .sightings import seen_together as together

_SIGHTINGS = (
    f"SELECT id, camera, {FIRST_FILMED}, seconds, number, file, first_frame, last_frame, first_second, last_second "
    "FROM reidplus_sightings"
)


def listings(store: Store) -> list[Listing]:
    visits = defaultdict(list)
    with store.database.transaction():
        for row in store.database.run(f"{_SIGHTINGS} ORDER BY {FIRST_FILMED} + COALESCE(seconds, 0)"):
            visits[row[0]].append(_sighting(*row))
        source = "reidplus_identities JOIN reidplus_views USING (id)"
        columns = "id, name, class, first_filmed, last_filmed, photos"
        rows = list(store.database.run(f"SELECT {columns} FROM {source} WHERE {VISIBLE} ORDER BY id"))
        merged = "SELECT merged_into, SUM(photos) FROM reidplus_gone JOIN reidplus_views USING (id) GROUP BY 1"
        merged_photos = dict(store.database.run(merged))
        recognised_as = corrections.recognised(store.database)
    name_of = {id: name for id, name, *_ in rows}
    listed = []
    for id, own_name, cls, first, last, own_photos in rows:
        name = own_name or name_of.get(recognised_as.get(id))
        photos = own_photos + merged_photos.get(id, 0)
        filmed = [visit for visit in visits[id] if visit.file]
        place = (filmed[-1].file, filmed[-1].first_second) if filmed else (None, None)
        listed.append(Listing(id, name, name != own_name, cls, first, last, photos, len(visits[id]), *place))
    return listed


def names(store: Store) -> set[str]:
    with store.database.transaction():
        return {name for (name,) in store.database.run("SELECT name FROM reidplus_identities WHERE name > ''")}


def sightings(store: Store, id: int | None = None) -> list[Sighting]:
    """Of one identity or of all, in the order in which they were filmed."""
    condition, values = (VISIBLE, ()) if id is None else ("id = ?", (id,))
    with store.database.transaction():
        rows = store.database.run(f"{_SIGHTINGS} WHERE {condition} ORDER BY 3, 1", *values)
        return [_sighting(*row) for row in rows]


def _sighting(id: int, camera: str, first: float, seconds: float | None, *rest: Any) -> Sighting:
    return Sighting(id, camera, first, math.nan if seconds is None else first + seconds, *rest)


def revision(store: Store) -> str:
    """A stamp that every change of the gallery changes."""
    with store.database.transaction():
        return f"{store.counter('serial')}.{store.counter('revision')}"


def log_stamp(store: Store) -> str:
    """A stamp that changes when a correction is made or undone, or someone in a recording is forgotten."""
    with store.database.transaction():
        counts = [store.database.one(f"SELECT COUNT(*) FROM reidplus_{table}")[0] for table in ("undone", "forgotten")]
        return ".".join(map(str, [store.counter("correction"), *counts]))


def picture_counts(store: Store) -> dict[int, int]:
    """By visit, of those that have any."""
    with store.database.transaction():
        return dict(store.database.run("SELECT number, COUNT(*) FROM reidplus_pictures GROUP BY number"))


def with_thumbnails(store: Store) -> set[int]:
    with store.database.transaction():
        return {id for (id,) in store.database.run("SELECT id FROM reidplus_views WHERE thumbnail NOTNULL")}


def seen_together(store: Store, id: int, other: int) -> bool:
    """Whether a recording shows two identities at once."""
    with store.database.transaction():
        return together(store.database, visits_of(store.database, id), other) is not None


def has_forgotten(store: Store) -> bool:
    with store.database.transaction():
        return store.database.one("SELECT 1 FROM reidplus_forgotten LIMIT 1") is not None


def source_of(store: Store, visit: int) -> tuple[str, Trace | None] | None:
    """The fingerprint of a visit's video, and its trace. None if it is of no video."""
    with store.database.transaction():
        row = store.database.one("SELECT fingerprint, trace FROM reidplus_sightings WHERE number = ?", visit)
    return (row[0], row[1] and Trace.read(row[1])) if row and row[0] else None


def thumbnails(store: Store, ids: Iterable[int]) -> dict[int, bytes]:
    with store.database.transaction():
        found = {id: store.database.one("SELECT thumbnail FROM reidplus_views WHERE id = ?", id) for id in ids}
    return {id: row[0] for id, row in found.items() if row and row[0]}


def pictures(store: Store, visits: Iterable[int]) -> dict[int, list[bytes]]:
    statement = "SELECT picture FROM reidplus_pictures WHERE number = ?"
    with store.database.transaction():
        return {visit: [picture for (picture,) in store.database.run(statement, visit)] for visit in visits}


def appearances(store: Store, ids: Iterable[int]) -> dict[int, Tracklet]:
    """By id: the appearance that its visits gave."""
    with store.database.transaction():
        return {row.id: row.learned for row in map(store.read, ids) if row and row.learned}


def comparable_classes(store: Store, cls: str, encoder: Encoder) -> list[str]:
    """The stored classes that a vector of `cls` from `encoder` can be compared with."""
    with store.database.transaction():
        known = store.encoders()
    check_encoder(cls, known.get(cls), encoder)
    return [
        other for other, own in known.items() if other == cls or (own.family == encoder.family and own.same_as(encoder))
    ]


def nearest(store: Store, classes: Sequence[str], query: Floats, count: int) -> dict[int, float]:
    """The cosines of the identities whose learned views are most like `query`, however long ago they were seen."""
    with store.database.transaction():
        return dict(store.database.nearest(classes, query, count))


def likest_sighting(store: Store, id: int, query: Floats) -> Sighting | None:
    """An identity's sighting that is most like `query`, or its latest if none has a vector."""
    with store.database.transaction():
        rows = list(store.database.run("SELECT number, vector FROM reidplus_sightings WHERE id = ?", id))
        vectors = {number: unpack(blob, 1)[0] for number, blob in rows if blob and len(blob) == 2 * len(query)}
        cosines = {number: float(query @ own / np.linalg.norm(own)) for number, own in vectors.items()}
        best = max((number for number, _ in rows), key=lambda number: (cosines.get(number, -1), number), default=None)
        return None if best is None else _sighting(*store.database.one(f"{_SIGHTINGS} WHERE number = ?", best))
