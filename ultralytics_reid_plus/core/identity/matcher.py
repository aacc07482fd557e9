"""Compares tracks with names and with known identities."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Floats
from ..parameters import Parameters
from ..solver import choose
from ..tracklet import Identity, Location, Name, Tracklet
from .camera import Cohort
from .decisions import Comparison
from .scores import Metric

PHOTOS = "\nphotos"  # the camera of enrolled photos, which no real one can be called


class Known(NamedTuple):
    id: int
    text: str
    appearances: tuple[Tracklet, ...]  # its photos, and the visits that were said to be it
    denied: tuple[Tracklet, ...] = ()  # visits that were said not to be


class Names:
    """Those of one space."""

    def __init__(self, known: Iterable[Known], params: Parameters) -> None:
        self._p = params
        self._list = sorted(known, key=lambda one: one.id)
        self.known = {one.id: one for one in self._list}
        self._vectors = np.array([appearance.vector for one in self._list for appearance in one.appearances])
        self._starts = np.cumsum([0, *(len(one.appearances) for one in self._list[:-1])])
        photos = [appearance for one in self._list for appearance in one.appearances if appearance.camera == PHOTOS][
            : params.acquaintances
        ]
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
        appearances = [appearance for one in chosen for appearance in (*one.appearances, *one.denied)]
        ratios = iter(metric.llr([query], appearances, {PHOTOS: self.cohort})[0].tolist())
        names = []
        for one, cosine in zip(chosen, cosines[places].tolist(), strict=True):
            ratio = _mixture([next(ratios) for _ in one.appearances])
            denials = [(next(ratios), float(appearance.vector @ vector)) for appearance in one.denied]
            if not any(own > 0 and nearness > cosine for own, nearness in denials):
                names.append(Name(one.id, one.text, cosine, ratio))
        return sorted(names, key=lambda name: -name.ratio)


def _mixture(ratios: Sequence[float]) -> float:
    return float(np.logaddexp.reduce(ratios) - np.log(len(ratios)))


class TrackQuery(NamedTuple):
    """A track that may change its identity."""

    row: int
    appearance: Tracklet | None  # its views since `origin`
    origin: Location


class Candidate(NamedTuple):
    identity: Identity
    place: Location | None  # where it was last known to be
    holder: int | None = None  # the row of the track that has it
    in_view: bool = False  # that track is


class Choice(NamedTuple):
    candidate: Candidate | None  # None is someone new
    prior: float
    compared: Comparison


def decide(
    queries: Sequence[TrackQuery], candidates: Sequence[Candidate], priors: Floats, metric: Metric, least_cosine: float
) -> dict[int, Choice]:
    """A choice for each claimant's row. `priors` are `[claimant, candidate]`."""
    own = np.array([[candidate.holder == query.row for candidate in candidates] for query in queries])
    ratios = np.zeros(priors.shape)
    seen = {place: query.appearance for place, query in enumerate(queries) if query.appearance}
    if seen:
        appearances = [
            one.identity.appearance._replace(id=one.identity.id) for one in candidates if one.identity.appearance
        ]
        ratios[list(seen)] = metric.llr(list(seen.values()), appearances)
        if least_cosine > -1:
            cosines = np.array(
                [[one.vector @ appearance.vector for appearance in appearances] for one in seen.values()]
            )
            priors[list(seen)] += np.where((cosines < least_cosine) & ~own[list(seen)], -np.inf, 0)
    odds = ratios + priors
    rows, cols = np.nonzero(odds > 0)
    chosen = choose(rows, cols, odds[rows, cols])
    taken = dict(zip(rows[chosen].tolist(), cols[chosen].tolist(), strict=True))

    choices = {}
    rivals = np.where(own, -np.inf, odds).argmax(axis=1).tolist()
    for place, query in enumerate(queries):
        col = taken.get(place)
        rival = rivals[place] if col is None or own[place, col] else col
        kept = float(ratios[place, own[place]][0]) if own[place].any() else math.nan
        compared = Comparison(kept)
        if not own[place, rival] and priors[place, rival] > -np.inf:
            compared = Comparison(kept, candidates[rival].identity.id, ratios[place, rival], -priors[place, rival])
        choices[query.row] = (
            Choice(None, 0, compared) if col is None else Choice(candidates[col], priors[place, col], compared)
        )
    return choices


class NameChoice(NamedTuple):
    """What a gallery's names say of a track."""

    name: Name | None
    whole: bool = False  # the name fits all that is known of its identity, and not only this visit
    unknown: bool = False  # it has shown enough to be a stranger
