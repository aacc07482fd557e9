"""Listing and searching a gallery."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...common.arrays import Floats
from ...core.tracklet import Tracklet
from .identities import Store
from .records import Encoder, Listing, Sighting, check_encoder, unpack
from .sightings import FIRST_FILMED

_SIGHTINGS = (
    f"SELECT id, camera, {FIRST_FILMED}, seconds, number, file, first_frame, last_frame, first_second, last_second "
    "FROM reidplus_sightings"
)


def listings(store: Store) -> list[Listing]:
    visits = defaultdict(list)
    with store.database.transaction():
        for row in store.database.run(f"{_SIGHTINGS} ORDER BY {FIRST_FILMED} + COALESCE(seconds, 0)"):
            visits[row[0]].append(_sighting(*row))
        rows = list(
            store.database.run(
                "SELECT own.id, COALESCE(own.name, other.name), own.name ISNULL AND other.name NOTNULL, own.class, "
                "own.first_filmed, own.last_filmed, views.photos "
                "FROM reidplus_identities own JOIN reidplus_views views ON views.id = own.id "
                "LEFT JOIN reidplus_identities other ON other.id = own.seen_as ORDER BY own.id"
            )
        )
    listed = []
    for id, name, recognised, cls, first, last, photos in rows:
        filmed = [visit for visit in visits[id] if visit.file]
        place = (filmed[-1].file, filmed[-1].first_second) if filmed else (None, None)
        listed.append(Listing(id, name, bool(recognised), cls, first, last, photos, len(visits[id]), *place))
    return listed


def sightings(store: Store) -> list[Sighting]:
    with store.database.transaction():
        return [_sighting(*row) for row in store.database.run(f"{_SIGHTINGS} ORDER BY 3, 1")]


def _sighting(id: int, camera: str, first: float, seconds: float | None, *rest: Any) -> Sighting:
    return Sighting(id, camera, first, math.nan if seconds is None else first + seconds, *rest)


def thumbnails(store: Store, ids: Iterable[int]) -> dict[int, bytes]:
    with store.database.transaction():
        found = {id: store.database.one("SELECT thumbnail FROM reidplus_views WHERE id = ?", id) for id in ids}
    return {id: row[0] for id, row in found.items() if row and row[0]}


def pictures(store: Store, visits: Iterable[int]) -> dict[int, list[bytes]]:
    statement = "SELECT picture FROM reidplus_pictures WHERE number = ?"
    with store.database.transaction():
        return {visit: [picture for (picture,) in store.database.run(statement, visit)] for visit in visits}


def appearances(store: Store, ids: Iterable[int]) -> dict[int, Tracklet]:
    """Of their learned views."""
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
    """Or the latest, of those that have no vector."""
    with store.database.transaction():
        rows = list(store.database.run("SELECT number, vector FROM reidplus_sightings WHERE id = ?", id))
        vectors = {number: unpack(blob, 1)[0] for number, blob in rows if blob and len(blob) == 2 * len(query)}
        cosines = {number: float(query @ own / np.linalg.norm(own)) for number, own in vectors.items()}
        best = max((number for number, _ in rows), key=lambda number: (cosines.get(number, -1), number), default=None)
        return None if best is None else _sighting(*store.database.one(f"{_SIGHTINGS} WHERE number = ?", best))
