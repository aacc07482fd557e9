"""Names, as people taught them. Nothing that a tracker has learned by itself counts, so no stranger becomes known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..common import blas
from ..common.arrays import Floats
from .camera import Cohort
from .memory import Name
from .metric import Metric
from .parameters import Parameters
from .tracklet import Tracklet

PHOTOS = "\nphotos"  # the camera of enrolled photos, which no real one can be called


class Known(NamedTuple):
    id: int
    text: str
    looks: tuple[Tracklet, ...]  # its photos, and the visits that were said to be it
    denied: tuple[Tracklet, ...] = ()  # visits that were said not to be


class Names:
    """Those of one space."""

    def __init__(self, known: Iterable[Known], params: Parameters) -> None:
        self._p = params
        self._list = sorted(known, key=lambda one: one.id)
        self.known = {one.id: one for one in self._list}
        self._vectors = np.array([look.vector for one in self._list for look in one.looks])
        self._starts = np.cumsum([0, *(len(one.looks) for one in self._list[:-1])])
        photos = [look for one in self._list for look in one.looks if look.camera == PHOTOS][: params.acquaintances]
        self.cohort = Cohort.of(photos)

    def __len__(self) -> int:
        return len(self._list)

    def similarities(self, vector: Floats) -> Floats:
        """The cosine to the nearest look of each name, in the order of their ids."""
        return np.maximum.reduceat(blas.each_with(self._vectors, vector), self._starts)

    def rank(self, query: Tracklet, metric: Metric, also: int = 0) -> list[Name]:
        """The nearest few names and the one with id `also`, best first, without those that a correction rules out.

        A name is a mixture of its looks in equal shares, so one mistaken lesson can't outweigh the others.
        """
        vector = query.vector
        cosines = self.similarities(vector)
        places = np.argsort(-cosines, kind="stable")[: self._p.candidates].tolist()
        if also in self.known and all(self._list[place].id != also for place in places):
            places.append(list(self.known).index(also))
        chosen = [self._list[place] for place in places]
        looks = [look for one in chosen for look in (*one.looks, *one.denied)]
        ratios = iter(metric.llr([query], looks, {PHOTOS: self.cohort})[0].tolist())
        names = []
        for one, cosine in zip(chosen, cosines[places].tolist(), strict=True):
            ratio = _mixture([next(ratios) for _ in one.looks])
            denials = [(next(ratios), float(look.vector @ vector)) for look in one.denied]
            if not any(own > 0 and nearness > cosine for own, nearness in denials):
                names.append(Name(one.id, one.text, cosine, ratio))
        return sorted(names, key=lambda name: -name.ratio)


def _mixture(ratios: Sequence[float]) -> float:
    return float(np.logaddexp.reduce(ratios) - np.log(len(ratios)))
