"""Exact search by cosine in a changing set of vectors."""

from __future__ import annotations

import numpy as np

from ..common import blas
from ..common.arrays import Floats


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
