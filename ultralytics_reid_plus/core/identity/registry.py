"""The bounded memory of identities that no track holds, and exact search in it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator

import numpy as np

from ...common import blas
from ...common.arrays import Floats
from ...common.classes import Space
from ..tracklet import Identity


class FlatIndex:
    """Unit vectors by key, packed in one matrix that grows as needed."""

    def __init__(self, width: int) -> None:
        self._matrix = np.empty((8, width), np.float32)
        self.keys: list[int] = []
        self._rows: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.keys)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    @property
    def matrix(self) -> Floats:
        """A row for each of `keys`."""
        return self._matrix[: len(self)]

    def get(self, key: int) -> Floats:
        return np.array(self._matrix[self._rows[key]])

    def put(self, key: int, vector: Floats) -> None:
        if key not in self._rows:
            if len(self) == len(self._matrix):
                self._matrix = np.concatenate([self._matrix, np.empty_like(self._matrix)])
            self._rows[key] = len(self)
            self.keys.append(key)
        self._matrix[self._rows[key]] = vector

    def remove(self, key: int) -> None:
        row, last = self._rows.pop(key), self.keys.pop()
        if last != key:
            self._matrix[row], self.keys[row], self._rows[last] = self._matrix[len(self)], last, row

    def nearest(self, query: Floats, count: int) -> list[int]:
        similarity = blas.each_with(self.matrix, query)
        return [self.keys[row] for row in np.argsort(-similarity, kind="stable")[:count].tolist()]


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
        assert identity.appearance is not None
        self.take(identity.id)
        full = len(self) == self._capacity
        if full:
            self._evict()
        self._entries[identity.id] = identity, seen
        vector = identity.appearance.vector
        self._indexes.setdefault(identity.space, FlatIndex(len(vector))).put(identity.id, vector)
        return int(full)

    def get(self, id: int) -> Identity:
        return self._entries[id][0]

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
