"""What a camera has learned without labels: who came, how far apart its objects look, and where they come from.

Views of one track are of one object, and tracks on screen together are of different ones. Distances are squared.
"""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Floats, Ints
from ..parameters import Parameters
from ..tracklet import Tracklet
from .prior import Arrivals, Tally


class Cohort(NamedTuple):
    """The identities that a camera saw last, the oldest first."""

    ids: Ints = np.empty(0, np.int64)
    vectors: Floats = np.empty((0, 0), np.float32)  # [member, dimension], of length 1

    @classmethod
    def of(cls, appearances: Sequence[Tracklet]) -> Cohort:
        if not appearances:
            return cls()
        return cls(np.array([one.id for one in appearances]), np.array([one.vector for one in appearances]))

    def joined(self, appearance: Tracklet, most: int) -> Cohort:
        new = Cohort.of([appearance])
        if not len(self.ids):
            return new
        kept = np.flatnonzero(self.ids != appearance.id)[1 - most :]
        return Cohort._make(np.concatenate([old[kept], added]) for old, added in zip(self, new, strict=True))

    def without(self, ids: Container[int]) -> Cohort:
        kept = np.array([id not in ids for id in self.ids.tolist()], bool)
        return Cohort._make(column[kept] for column in self)


class Spreads(NamedTuple):
    """The mean distances from a view to its own track, and to the other tracks on screen."""

    repeats: int = 0  # the number of views that were compared with their own track
    within: float = 0.0
    meetings: int = 0  # the number of views that were compared with other tracks
    different: float = 0.0


class Statistics(NamedTuple):
    """What a gallery keeps of a camera, beside its sightings. It holds no vector."""

    spreads: Spreads = Spreads()
    arrivals: Tally = {}  # noqa: RUF012  # never changed in place

    def or_fuller(self, other: Statistics | None) -> Statistics:
        """The one that is of more views."""
        return other if other and other.spreads > self.spreads else self


class Camera:
    def __init__(self, params: Parameters, cohort: Cohort | None = None, learned: Statistics | None = None) -> None:
        self._p = params
        self.cohort = cohort or Cohort()
        self.spreads, tally = learned or Statistics()
        self.arrivals = Arrivals(params, tally)
        self._tests = 0  # the number of views since it started that were compared with other tracks
        self._confusion = 0.0  # the share of those that were less like their own track than like the others
        self.suspected: dict[int, int] = {}  # for some of the latest new ids, the older one that each may well be

    @property
    def statistics(self) -> Statistics:
        return Statistics(self.spreads, self.arrivals.total)

    def tempered(self, ratios: Floats) -> Floats:
        """Log-likelihood ratios between tracks, given that views point to the wrong one as often as they have here."""
        wrong = min(max(self._confusion, 1e-12), 0.5)
        odds = 2 * math.log(wrong / (1 - wrong))  # a tracklet counts as two views, which must both be wrong
        tempered: Floats = np.logaddexp(ratios, odds) - np.logaddexp(0, ratios + odds)
        return tempered

    def meet(self, appearance: Tracklet) -> None:
        self.cohort = self.cohort.joined(appearance, self._p.acquaintances)

    def suspect(self, id: int, older: int) -> None:
        """Note that a new id may well be an `older` one, so the two are no sample of strangers. 0 takes that back."""
        self.suspected.pop(id, None)
        if id and older:
            self.suspected[id] = older
        if len(self.suspected) > self._p.open_arrivals:
            del self.suspected[next(iter(self.suspected))]

    def learn(self, view: Floats, own_track: Floats, other_tracks: Sequence[Floats]) -> None:
        """Take in a view's unit vector, with those of its own track and of the others on screen."""
        repeats, within, meetings, different = self.spreads
        repeats = min(repeats + 1, self._p.window)
        to_own = min(float(view @ own_track), 1)  # rounding may take a cosine over 1
        within += (2 - 2 * to_own - within) / repeats
        if len(other_tracks):
            meetings = min(meetings + 1, self._p.window)
            to_others = min(float(blas.each_with(np.array(other_tracks), view).mean()), 1)
            different += (2 - 2 * to_others - different) / meetings
            self._tests = min(self._tests + 1, self._p.window)
            self._confusion += ((to_others > to_own) - self._confusion) / self._tests
        self.spreads = Spreads(repeats, within, meetings, different)
