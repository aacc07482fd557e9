"""Who an arrival is likely to be, before anyone has looked at it.

An arrival is a stranger, or comes by a route: back to this camera, or over from another. How common each route is, how
long it takes, and how well the encoder knows an object again after it, are inferred from the arrivals themselves, by
incremental expectation maximisation (Neal and Hinton, 1998). An object that was lost just here and now is likelier
still, and one that can't have got here is ruled out.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Floats, Ints
from ...common.settings import Settings, defaults
from ..parameters import Parameters, offset
from ..tracklet import Location

SAME, DIFFERENT = math.inf, -math.inf  # the log odds of what someone has stated, or what can't be otherwise
STRANGER = "\nstranger"  # the route of an object that no camera has seen. The others are named by their camera
# The upper ends of the bins of transit time, in seconds. In the first, the object is on both cameras at once.
TRANSIT_BINS = 1.5 * 2 ** np.arange(0, 12, 0.75)
_BINS = len(TRANSIT_BINS) + 1
# The columns of a tally. Each is a sum over arrivals, weighted by the probability that they came by that route.
_COUNT, _SCORE, _RELIABILITY = range(3)
_TRANSITS = slice(3, 3 + _BINS)  # of the identities that they were
_RIVALS = slice(3 + _BINS, 3 + 2 * _BINS)  # of the identities that they were not

Tally = Mapping[str, Floats]  # by route


class Option(NamedTuple):
    """An identity that an arrival may be."""

    route: str
    transit: float  # seconds from its last sighting to the arrival
    probability: float
    score: float
    reliability: float  # the share of the encoder's separation that so few views can show


class Arrivals:
    """What one camera's arrivals have shown. Those that are still open can be judged again."""

    def __init__(self, params: Parameters, earlier: Tally) -> None:
        self._p = params
        self._open: dict[int, Tally] = {}  # by the track's key, the oldest first
        self._closed = earlier
        self.total = earlier

    def count(self, key: int, stranger: float, options: Sequence[Option]) -> None:
        """Count a track's arrival, in place of its earlier count. `stranger` is the probability that it is new."""
        tally = {STRANGER: _row(stranger)}
        for route in {option.route for option in options}:
            tally[route] = _tally_of([option for option in options if option.route == route])
        self.total = _added(_added(self.total, self._open.get(key, {}), -1), tally)
        self._open[key] = tally
        if len(self._open) > self._p.open_arrivals:
            faded = _added({}, self._closed, 1 - 1 / self._p.arrivals)
            self.total = _added(_added(self.total, self._closed, -1), faded)
            self._closed = _added(faded, self._open.pop(next(iter(self._open))))

    def apart_from(self, key: int) -> Routes:
        """What the other arrivals say, so that no arrival is its own evidence."""
        return Routes(_added(self.total, self._open[key], -1) if key in self._open else self.total, self._p)


class Routes:
    """The estimates that follow from a tally."""

    def __init__(self, tally: Tally, params: Parameters) -> None:
        self._tally = tally
        self._p = params

    def odds(self, candidates: Mapping[str, float]) -> dict[str, float]:
        """The odds of each route against a stranger. `candidates` has the number of identities on each."""
        everyone = sum(candidates.values())
        strangers = self._count(STRANGER) + self._p.usual_strangers
        return {route: (self._count(route) + own / everyone) / strangers for route, own in candidates.items() if own}

    def timing(self, route: str, transit: float) -> float:
        """How many times as likely an identity is for having been last seen `transit` seconds ago."""
        if route not in self._tally:
            return 1.0
        bin = int(_bins([transit])[0])
        row = self._tally[route]
        return float((row[_TRANSITS][bin] + 0.5) / (row[_RIVALS][bin] + 0.5))

    def separation(self, route: str, expected: float) -> float:
        """The mean score of one object after this route, from very many views."""
        row = self._tally.get(route, _NOTHING)
        return max(
            float((row[_SCORE] + self._p.usual_matches * expected) / (row[_RELIABILITY] + self._p.usual_matches)), 0.1
        )

    def _count(self, route: str) -> float:
        return max(float(self._tally.get(route, _NOTHING)[_COUNT]), 0)


def _row(count: float) -> Floats:
    row = np.zeros(_RIVALS.stop)
    row[_COUNT] = count
    return row


_NOTHING = _row(0)
_SMOOTHING = np.eye(_BINS) / 2 + np.eye(_BINS, k=1) / 4 + np.eye(_BINS, k=-1) / 4  # [bin, bin]


def _bins(transits: Sequence[float] | Floats) -> Ints:
    return TRANSIT_BINS.searchsorted(transits)


def _tally_of(options: Sequence[Option]) -> Floats:
    """One arrival's row, from its options on one route."""
    transits, probabilities, scores, reliabilities = np.array([option[1:] for option in options]).T
    row = _row(probabilities.sum())
    row[_SCORE] = probabilities @ scores
    row[_RELIABILITY] = probabilities @ reliabilities
    bins = _SMOOTHING[_bins(transits)]
    row[_TRANSITS] = probabilities @ bins
    rivals = 1 - probabilities + 1e-6
    row[_RIVALS] = row[_COUNT] * (rivals @ bins) / rivals.sum()
    return row


def _added(tally: Tally, other: Tally, factor: float = 1.0) -> Tally:
    return {**tally, **{route: tally.get(route, _NOTHING) + factor * row for route, row in other.items()}}


def nearness(there: Location, here: Location, p: Parameters) -> float:
    """The density at `here` of a random walk from `there`, from 0 to 1, or `DIFFERENT` if it is out of reach."""
    gap = abs(here.time - there.time)
    size = (here.size + there.size) / 2
    camera_travel = abs(here.travel - there.travel) / size
    distance = math.hypot(here.x - there.x, here.y - there.y) / size
    if distance > 1 + p.top_speed * gap + camera_travel:
        return DIFFERENT
    if there.leaving:  # whoever comes in by the same edge is an arrival like any other
        return 0.0
    radius = 1 + 2 * p.near_speed * gap + camera_travel / 4  # in those of a box
    growth = math.log(here.size / there.size)
    return math.exp(-gap / p.near_seconds - 2 * (distance**2 + 4 * growth**2) / radius**2) / radius**2


def staying_odds(belief: float, away: float, leaving: bool, settings: Settings, p: Parameters) -> float:
    """The log odds that a track is still on its object, by motion's `belief` in a box that came after `away` seconds.

    The longer it was away, the more it is like any return, which its appearance must prove. If it was `leaving`
    the picture, the box may as well be of someone who comes in.
    """
    spot = Location(0, 0, 0, 1, 0)
    by_motion = (0 if leaving else p.stay_odds) + min(max(belief, 0), p.doubt_odds) / 2
    caution = math.log(defaults()["wrong_id_rate"] / max(settings.wrong_id_rate, 1e-9)) + offset(
        settings, "reid_thresh", p
    )
    as_return = min(max(p.return_odds - caution, -p.doubt_odds), 0)
    fading = 1 - math.exp(-away / p.near_seconds)
    return nearness(spot, spot._replace(time=away), p) * by_motion + fading * as_return
