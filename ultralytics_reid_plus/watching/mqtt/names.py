"""The names in a gallery, which any process may change."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...gallery.store import queries
from ...gallery.store.identities import Store


class LastSeen(NamedTuple):
    time: float
    camera: str
    zones: tuple[str, ...] = ()


class GalleryNames:
    def __init__(self, address: str) -> None:
        self._address = address
        self._store: Store | None = None
        self._names: dict[str, LastSeen | None] = {}

    def read(self) -> dict[str, LastSeen | None]:
        """Each name, with its latest sighting as of when the names last changed. Raises `GalleryError`."""
        store = self._store = self._store or Store(self._address, create=False)
        names = queries.names(store)
        if names != self._names.keys():
            self._names = _with_sightings(store, names)
        return self._names

    def close(self) -> None:
        if self._store is not None:
            self._store.database.close()


def _with_sightings(store: Store, names: set[str]) -> dict[str, LastSeen | None]:
    name_of = {listing.id: listing.name for listing in queries.listings(store) if listing.name}
    latest: dict[str, LastSeen | None] = dict.fromkeys(names)
    for sighting in queries.sightings(store):
        name = name_of.get(sighting.id, "")
        if name in latest:
            time = sighting.first_seen if math.isnan(sighting.last_seen) else sighting.last_seen
            seen = LastSeen(time, sighting.camera)
            latest[name] = max(seen, latest[name] or seen)
    return latest
