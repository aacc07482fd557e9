"""Draws batches of crops, with which of them are one object and which are not."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..appearance.runtimes.base import unit_rows
from ..common.arrays import Bools, Floats, Ints
from ..core.identity.clustering import agglomerate, nearest_pairs
from .check import TOO_FEW

BATCH = 48  # crops
VIEWS = 3  # of each object in a batch, where there are enough objects
JOINING_VIEWS = 4  # of each piece, by which it is compared
STRANGERS_PASSED, OWN_PASSED = 0.005, 0.9  # shares of the pairs of each kind that a sure join is no more alike than


class TrainingBatch(NamedTuple):
    places: Ints  # of its crops
    same: Bools  # [crop, crop]
    different: Bools


class _Object(NamedTuple):
    owners: list[int]
    total: Floats  # of their mean vectors


class Lessons:
    def __init__(self, owners: Ints, usable: Bools, apart: Bools, random: Generator) -> None:
        """`owners` and `usable` have an entry for each crop."""
        self._random = random
        present = np.unique(owners[usable])
        self._crops = [np.flatnonzero(usable & (owners == owner)) for owner in present]
        self._apart = apart[np.ix_(present, present)]
        if not self._apart.any():
            raise ValueError(f"No encoder was made, because {TOO_FEW}")
        self._regroup([[owner] for owner in range(len(present))])

    def draw(self) -> TrainingBatch:
        """Objects come with others that they are known to differ from."""
        random = self._random
        chosen: dict[int, None] = {}
        for _ in range(BATCH // VIEWS):
            first = random.choice(len(self._chances), p=self._chances)
            partners = random.permutation(np.flatnonzero(self._differ[first]))
            chosen |= dict.fromkeys([first, *partners])
            if len(chosen) >= BATCH // VIEWS:
                break
        objects = np.resize(list(chosen)[: BATCH // VIEWS], BATCH)
        places = np.array([random.choice(self._objects[one]) for one in objects])
        same = (objects[:, None] == objects) & ~np.eye(BATCH, dtype=bool)
        return TrainingBatch(places, same, self._differ[np.ix_(objects, objects)])

    def join(self, embed: Callable[[Ints], Floats]) -> None:
        """Take pieces for one object from now on, if they are as alike as one piece's start is to its end."""
        samples = [own[np.linspace(0, len(own) - 1, JOINING_VIEWS).astype(int)] for own in self._crops]
        views = embed(np.concatenate(samples)).reshape(len(samples), 2, JOINING_VIEWS // 2, -1)
        starts, ends = map(unit_rows, views.sum(axis=2).swapaxes(0, 1))
        means = unit_rows(starts + ends)
        strangers = np.quantile((means @ means.T)[self._apart], 1 - STRANGERS_PASSED)
        own = np.quantile((starts * ends).sum(axis=1), 1 - OWN_PASSED)

        def cosines(one: _Object, others: list[_Object]) -> list[float]:
            rivals = self._apart[one.owners].any(axis=0)
            alike = unit_rows(np.array([other.total for other in others])) @ unit_rows(one.total[None])[0]
            return [-np.inf if rivals[other.owners].any() else own for other, own in zip(others, alike, strict=True)]

        def joined(a: _Object, b: _Object, _: float) -> _Object:
            return _Object(a.owners + b.owners, a.total + b.total)

        singles = [_Object([owner], mean) for owner, mean in enumerate(means)]
        objects = agglomerate(singles, nearest_pairs(means), cosines, joined, float(max(strangers, own)))
        self._regroup([one.owners for one in objects])

    def _regroup(self, groups: list[list[int]]) -> None:
        self._objects = [np.concatenate([self._crops[owner] for owner in group]) for group in groups]
        rivals = np.array([self._apart[group].any(axis=0) for group in groups])
        self._differ = np.array([rivals[:, group].any(axis=1) for group in groups])
        weights = np.sqrt([len(crops) for crops in self._objects]) * self._differ.any(axis=1)
        self._chances = weights / weights.sum()
