"""Draws training batches of crops, with the pairs that are known to be one object or two.

Each crop has an owner: a piece of a track that is surely of one object, or a labelled individual.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..appearance.runtimes.base import unit_rows
from ..common.arrays import Bools, Floats, Ints
from ..core.identity.clustering import nearest_pairs
from .agglomeration import NEIGHBOURS, agglomerate
from .check import TOO_FEW

BATCH = 48  # crops
VIEWS = 3  # crops of each object in a batch, if there are enough objects
JOINING_VIEWS = 4  # crops of each owner that are compared when owners are joined
# Two owners are joined only if their cosine passes a threshold, which is the higher of the two that these give.
STRANGERS_PASSED = 0.005  # the share of the pairs of different objects that would pass
OWN_PASSED = 0.9  # the share of the owners whose first crops would pass against their own last


class TrainingBatch(NamedTuple):
    places: Ints  # [crop]: its index among all crops
    same: Bools  # [crop, crop]
    different: Bools


class _Object(NamedTuple):
    owners: list[int]
    total: Floats  # [dimension]: the sum of its owners' mean embeddings


class Lessons:
    """A sampler of training batches.

    `owners` and `usable` are `[crop]`. `apart` is `[owner, owner]`, and is true where two owners are known to be
    different objects.
    """

    def __init__(self, owners: Ints, usable: Bools, apart: Bools, random: Generator) -> None:
        self._random = random
        present = np.unique(owners[usable])
        self._crops = [np.flatnonzero(usable & (owners == owner)) for owner in present]
        self._apart = apart[np.ix_(present, present)]
        if not self._apart.any():
            raise ValueError(f"No encoder was made, because {TOO_FEW}")
        self._regroup([[owner] for owner in range(len(present))])

    def draw(self) -> TrainingBatch:
        """Draw a batch, in which each object comes with others that it is known to differ from."""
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
        """Treat owners as one object from now on if they are about as alike as an owner's first and last crops.

        `embed` returns the embeddings `[crop, dimension]` of the crops with the given indices.
        """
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
        objects = agglomerate(singles, nearest_pairs(means, NEIGHBOURS), cosines, joined, float(max(strangers, own)))
        self._regroup([one.owners for one in objects])

    def _regroup(self, groups: list[list[int]]) -> None:
        """Make each group of owners one object, and work out which objects differ and how often each is drawn."""
        self._objects = [np.concatenate([self._crops[owner] for owner in group]) for group in groups]
        rivals = np.array([self._apart[group].any(axis=0) for group in groups])
        self._differ = np.array([rivals[:, group].any(axis=1) for group in groups])
        weights = np.sqrt([len(crops) for crops in self._objects]) * self._differ.any(axis=1)
        self._chances = weights / weights.sum()
