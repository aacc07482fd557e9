"""What a camera has shown, without labels: who came, how one object's views vary, and how far apart two objects are.

Views of one track are of one object, and tracks on screen together are of different ones. Distances are squared.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Floats, Ints
from ..parameters import Parameters
from ..tracklet import Tracklet

_BATCH = 8  # changes of view that are taken in at once, since that takes an eigendecomposition


class Cohort(NamedTuple):
    """An entry for each of the identities that a camera saw last, the oldest first."""

    ids: Ints = np.empty(0, np.int64)
    vectors: Floats = np.empty((0, 0), np.float32)  # of length 1

    @classmethod
    def of(cls, appearances: Sequence[Tracklet]) -> Cohort:
        if not appearances:
            return cls()
        return cls(
            np.array([appearance.id for appearance in appearances]),
            np.array([appearance.vector for appearance in appearances]),
        )

    def joined(self, appearance: Tracklet, most: int) -> Cohort:
        new = Cohort.of([appearance])
        if not len(self.ids):
            return new
        kept = np.flatnonzero(self.ids != appearance.id)[1 - most :]
        return Cohort._make(np.concatenate([old[kept], added]) for old, added in zip(self, new, strict=True))

    def nearest(self, vectors: Floats, most: int) -> Cohort:
        """The members that are most like any of some vectors, with an equal share for each of those."""
        if len(self.ids) <= most:
            return self
        ranks = np.argsort(-blas.product(vectors, self.vectors.T), axis=1).argsort(axis=1).min(axis=0)
        kept = np.argsort(ranks, kind="stable")[:most]
        return Cohort._make(column[kept] for column in self)

    def without(self, ids: Container[int]) -> Cohort:
        kept = np.array([id not in ids for id in self.ids.tolist()], bool)
        return Cohort._make(column[kept] for column in self)


class Scatter(NamedTuple):
    """The directions in which one object's views vary, as when a fish turns or a walker shows her back."""

    changes: float = 0.0  # that it was learned from
    total: float = 0.0  # their summed squares
    rows: Floats = np.empty((0, 0), np.float32)  # orthogonal; their outer products add up to most of the changes'

    def learned(self, changes: Floats, p: Parameters) -> Scatter:
        kept = max(1 - len(changes) / p.window, 0)
        rows = np.concatenate([self.rows * np.float32(kept**0.5), changes]) if len(self.rows) else changes
        main = blas.product(np.linalg.eigh(blas.product(rows, rows.T))[1][:, -p.directions :].T, rows)
        return Scatter(kept * self.changes + len(changes), kept * self.total + float((changes**2).sum()), main)

    def discount(self, p: Parameters) -> Floats | None:
        """Two vectors' product, less that of their products with this, is whitened (WCCN: Hatch et al., 2006)."""
        if self.total < 1e-9:
            return None
        ridge = p.ridge * self.total / self.rows.shape[1] * (1 + p.directions / self.changes)
        discount: Floats = self.rows.T / np.sqrt((self.rows**2).sum(axis=1) + np.float32(ridge))
        return discount


class Spreads(NamedTuple):
    """Mean distances from a view."""

    repeats: int = 0  # views that were compared with their track's earlier ones
    within: float = 0.0  # to those
    meetings: int = 0  # views that were compared with other objects on screen
    different: float = 0.0  # to those
    nearest: float = 0.0  # to the most similar of those


class Camera:
    def __init__(
        self,
        p: Parameters,
        cohort: Cohort | None = None,
        scatter: Scatter | None = None,
        spreads: Spreads | None = None,
    ) -> None:
        self._p = p
        self.cohort = cohort or Cohort()
        self.scatter = scatter or Scatter()
        self.spreads = spreads or Spreads()
        self._discount = self.scatter.discount(p)
        self._changes: tuple[Floats, ...] = ()

    def meet(self, appearance: Tracklet) -> None:
        self.cohort = self.cohort.joined(appearance, self._p.acquaintances)

    def learn(self, view: Floats, earlier: Floats, others: Sequence[Floats]) -> None:
        """Take in a view, the mean of its track's earlier ones, and the objects that are on screen with it."""
        distances = self.distances(np.array([view, earlier, *others]), 1)[0]
        repeats, within, meetings, different, nearest = self.spreads
        repeats = min(repeats + 1, self._p.window)
        within += (float(distances[1]) - within) / repeats
        if len(others):
            meetings = min(meetings + 1, self._p.window)
            different += (float(distances[2:].sum()) / len(others) - different) / meetings
            nearest += (float(distances[2:].min()) - nearest) / meetings
        self.spreads = Spreads(repeats, within, meetings, different, nearest)
        self._changes += (view - earlier,)
        if len(self._changes) == _BATCH:
            self.scatter = self.scatter.learned(np.array(self._changes), self._p)
            self._discount = self.scatter.discount(self._p)
            self._changes = ()

    def distances(self, vectors: Floats, count: int) -> Floats:
        """From the first `count` of some unit vectors to them all, once they are whitened and of length 1 again."""
        products = blas.product(vectors[:count], vectors.T)
        if self._discount is not None:
            along = blas.product(vectors, self._discount)
            lengths = np.sqrt(1 - np.minimum((along**2).sum(axis=1), 0.999))
            products -= blas.product(along[:count], along.T)
            products /= lengths[:count, None] * lengths
        distances: Floats = np.maximum(2 - 2 * products, 0)
        return distances
