"""The bounded memory of identities that no track holds."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator

from ..common.arrays import Floats
from ..common.classes import Space
from .index import FlatIndex
from .memory import Identity


class Registry:
    """Least recently used goes first. An identity on screen is with its track and not here, so it can't be evicted."""

    def __init__(self, capacity: int, max_age: float) -> None:
        self._capacity, self._max_age = capacity, max_age
        self._entries: OrderedDict[int, tuple[Identity, float]] = OrderedDict()
        self._indexes: dict[Space, FlatIndex] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, id: int) -> bool:
        return id in self._entries

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def put(self, identity: Identity, seen: float) -> int:
        """Returns how many identities had to make room."""
        assert identity.look is not None
        self.take(identity.id)
        full = len(self) == self._capacity
        if full:
            self._evict()
        self._entries[identity.id] = identity, seen
        vector = identity.look.vector
        self._indexes.setdefault(identity.space, FlatIndex(len(vector))).put(identity.id, vector)
        return int(full)

    def take(self, id: int) -> Identity | None:
        if id not in self._entries:
            return None
        identity, _ = self._entries.pop(id)
        self._indexes[identity.space].remove(id)
        return identity

    def expire(self, now: float) -> int:
        """Returns how many identities were too old."""
        before = len(self)
        while self._entries and now - next(iter(self._entries.values()))[1] > self._max_age:
            self._evict()
        return before - len(self)

    def postpone(self, seconds: float) -> None:
        self._entries.update({id: (identity, seen + seconds) for id, (identity, seen) in self._entries.items()})

    def count(self, space: Space) -> int:
        return len(self._indexes.get(space, ()))

    def nearest(self, space: Space, query: Floats, count: int, now: float) -> list[Identity]:
        ids = self._indexes[space].nearest(query, count) if space in self._indexes else []
        return [identity for identity, seen in map(self._entries.__getitem__, ids) if now - seen <= self._max_age]

    def _evict(self) -> None:
        self.take(next(iter(self._entries)))
