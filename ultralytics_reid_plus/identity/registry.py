"""The bounded memory of identities that no track holds."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator

from ..arrays import Floats
from .memory import Identity, Space
from .shelf import Shelf


class Registry:
    """Least recently used goes first. An identity on screen is with its track and not here, so it can't be evicted."""

    def __init__(self, capacity: int, max_age: float) -> None:
        self._capacity, self._max_age = capacity, max_age
        self._entries: OrderedDict[int, tuple[Identity, float]] = OrderedDict()
        self._shelves: dict[Space, Shelf] = {}
        self.evictions = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, id: int) -> bool:
        return id in self._entries

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def put(self, identity: Identity, now: float) -> None:
        """The only way in. An identity with no appearance could never be found again, and is not kept."""
        self.take(identity.id)
        mean = identity.appearance.mean
        if mean is None:
            return
        if len(self) == self._capacity:
            self._evict()
        self._entries[identity.id] = identity, now
        if identity.space not in self._shelves:
            self._shelves[identity.space] = Shelf(len(mean))
        self._shelves[identity.space].put(identity.id, mean)

    def take(self, id: int) -> Identity | None:
        if id not in self._entries:
            return None
        identity, _ = self._entries.pop(id)
        self._shelves[identity.space].remove(id)
        return identity

    def expire(self, now: float) -> None:
        while self._entries and now - next(iter(self._entries.values()))[1] > self._max_age:
            self._evict()

    def count(self, space: Space) -> int:
        return len(self._shelves.get(space, ()))

    def nearest(self, space: Space, query: Floats, count: int) -> list[Identity]:
        if space not in self._shelves:
            return []
        return [self._entries[id][0] for id in self._shelves[space].nearest(query, count)]

    def _evict(self) -> None:
        self.take(next(iter(self._entries)))
        self.evictions += 1
