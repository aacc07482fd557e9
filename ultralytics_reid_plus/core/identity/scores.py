"""The one scorer: the log-likelihood ratio that two tracklets are of the same object, and not of two.

A small network calibrates how alike the two are beyond their cameras' cohorts and, on one camera, their distance
against that camera's spreads. No input depends on the scale of the distances, so one network serves every encoder.
`training/fit_scorer.py` makes the file that holds it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Bools, Floats, Ints
from ..motion.perceptron import Perceptron
from ..parameters import Parameters
from ..tracklet import HERE, Tracklet
from .camera import Camera, Cohort, Spreads
from .cohorts import residuals

FILE = Path(__file__).parents[1] / "weights" / "scorer.npz"
_FLOOR = 0.02  # share of the strangers' distance that is added to each distance before its log is taken
_NEAREST = 0.15  # share of that distance, under which a member of a cohort is more likely the same object
_FEW = 3  # members, under which a cohort says less than the plain distance
_FEATURES = 34
_GREY_CHANGE = 0  # its place among them
_LONG_AGO = 60.0  # seconds
_HEAVIEST = 30.0


class Scorer(NamedTuple):
    network: Perceptron
    tail: Floats  # [2, point]: log shares of strangers, rising, and the best odds that just so many of them reach

    def threshold(self, rate: float) -> float:
        """The log odds that a share `rate` of strangers reach with their best candidate."""
        if rate <= 0:
            return math.inf
        shares, odds = self.tail
        beyond = max(float(shares[0]) - math.log(rate), 0)  # there the share falls as fast as the odds rise
        return float(np.interp(math.log(rate), shares, odds)) + beyond

    def save(self, path: Path) -> None:
        np.savez_compressed(path, self.tail, *self.network.layers, allow_pickle=False)

    @classmethod
    def load(cls, path: Path) -> Scorer:
        with np.load(path) as file:
            tail, *layers = file.values()
        return cls(Perceptron(tuple(layers)), tail)


@cache
def shipped() -> Scorer:
    return Scorer.load(FILE)


class _Side(NamedTuple):
    """Some tracklets, as arrays."""

    vectors: Floats  # of length 1
    ids: Ints
    weight: Floats  # its log
    grey: Floats
    time: Floats

    @classmethod
    def of(cls, tracklets: Sequence[Tracklet]) -> _Side:
        means, weights, _, grey, time, _, ids = map(np.array, zip(*tracklets, strict=True))
        vectors = means / np.sqrt(np.maximum((means**2).sum(axis=1, keepdims=True), 1e-12))
        return cls(vectors, ids, np.log(weights.clip(0.02, _HEAVIEST)), grey, time)


class Metric:
    """Compares what one camera sees, in one space, with anything."""

    def __init__(
        self, sample_cosine: float, family: str, params: Parameters, scorer: Scorer, camera: Camera | None = None
    ) -> None:
        """`sample_cosine` is the encoder's mean between a few sample people, and stands in until more is known."""
        self._sample = max(1 - sample_cosine, 1e-4)  # in one scene, strangers are about half as far apart as those
        self._people = family == "person"  # encoders are trained on them, and their distances vary less
        self._most = params.cohort
        self.scorer = scorer
        self.camera = camera or Camera(params)
        self.name = HERE  # that a gallery knows the camera by
        self.cohorts: Mapping[str, Cohort] = {}  # of other cameras

    @property
    def contrast(self) -> float:
        """From 0 to 1: how much nearer a view is to its own track than to the others on screen."""
        spreads = self.camera.spreads
        return max(1 - spreads.within / max(spreads.different, 1e-9), 0) if spreads.meetings else 1.0

    def llr(self, seen: Sequence[Tracklet], known: Sequence[Tracklet], more: Mapping[str, Cohort] = {}) -> Floats:
        """For each pair of one that this camera has `seen`, and one that is `known` to any of `cohorts` or `more`."""
        features = self.features(seen, known, more)
        ratios = self.scorer.network(features.reshape(len(features), -1).T).reshape(len(seen), len(known))
        # Night vision explains most of any difference. Where it leaves nothing to go by, a new id is the lesser evil.
        grey = features[_GREY_CHANGE]
        capped: Floats = np.maximum(ratios, (1 - grey) * ratios - grey / 2) - grey / 2
        return capped

    def features(self, seen: Sequence[Tracklet], known: Sequence[Tracklet], more: Mapping[str, Cohort] = {}) -> Floats:
        """`[feature, seen, known]`. To change them is to change the scorer: run `training/fit_scorer.py` again."""
        a = _Side.of(seen)
        groups = defaultdict(list)
        for place, tracklet in enumerate(known):
            groups[HERE if tracklet.camera == self.name else tracklet.camera].append(place)
        parts = []
        for camera, places in groups.items():
            cohort = self.camera.cohort if camera == HERE else more.get(camera) or self.cohorts.get(camera, Cohort())
            parts.append(self._features(a, _Side.of([known[place] for place in places]), cohort, camera == HERE))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts, axis=2)[:, :, np.argsort(np.concatenate(list(groups.values())))]

    def _features(self, a: _Side, b: _Side, there: Cohort, same_camera: bool) -> Floats:
        pools = [self.camera.cohort] if same_camera else [self.camera.cohort, there]
        nearest = [pool.nearest(a.vectors, self._most) for pool in pools]
        cohorts = [cohort for cohort in nearest if len(cohort.ids)]
        members = np.concatenate([np.empty(0, np.int64), *(cohort.ids for cohort in cohorts)])
        everything = np.concatenate([a.vectors, b.vectors, *(cohort.vectors for cohort in cohorts)])
        distances = self.camera.distances(everything, len(everything))
        of_a = slice(len(a.ids))
        of_b = slice(of_a.stop, of_a.stop + len(b.ids))
        cohort = slice(of_b.stop, None)

        spreads = self._spreads()
        floor = _FLOOR * spreads.different
        # A member of a cohort is no stranger to whatever has its id, or its very look.
        ids = np.concatenate([a.ids, b.ids, members])
        own = (ids[:, None] == members) | (distances[:, cohort] < _NEAREST * spreads.different)
        a_own = own[of_a]
        b_own = own[of_b]
        strangers = ~own[cohort]
        apart = distances[cohort, cohort][strangers]
        usual = (float(apart.sum()) + 2 * spreads.different) / (len(apart) + 2) + floor
        scaled = distances * (2 / usual)
        blocks = scaled[of_a, of_b], scaled[of_a, cohort], scaled[of_b, cohort], scaled[cohort, cohort]
        left = residuals(*blocks, a_own, b_own, strangers)
        first_there = len(nearest[0].ids)
        others_here = _others(a_own[:, :first_there], b_own[:, :first_there])
        others_there = _others(a_own[:, first_there:], b_own[:, first_there:])
        scarcity = _FEW / (_FEW + others_here + others_there)
        distance = distances[of_a, of_b] + floor
        with np.errstate(invalid="ignore"):
            gap = np.fmin(np.abs(a.time[:, None] - b.time), _LONG_AGO)
        values: list[Floats | float] = [
            np.abs(a.grey[:, None] - b.grey),  # at `_GREY_CHANGE`
            np.minimum(a.grey[:, None], b.grey),
            np.log1p(others_here),
            np.log1p(others_there),
            a.weight[:, None],
            b.weight,
            np.log(gap + 0.1),
            same_camera,
            self._people,
            scarcity * np.log(distance / usual),
            scarcity * np.log(distance / spreads.different),
            *np.log(1 + _FLOOR - left.correlation),
            *np.arcsinh((left.correlation - left.by_chance) / left.deviation / 3),
            *np.log(left.deviation),
            *np.log(left.a_variance),
            *np.log(left.b_variance),
            math.log1p(sum(len(pool.ids) for pool in pools) - len(members)),
        ]
        if same_camera:  # its spreads say nothing of how far another camera's views are
            unwhitened = np.maximum(2 - 2 * blas.product(a.vectors, b.vectors.T), 0) + floor
            scales: list[Floats | float] = [
                unwhitened,
                spreads.different,
                spreads.nearest + floor,
                spreads.within + floor,
                usual,
            ]
            values += [np.log(distance / scale) for scale in scales]
            values += [math.log1p(spreads.repeats), math.log1p(spreads.meetings)]
        features = np.zeros((_FEATURES, len(a.ids), len(b.ids)), np.float32)
        for place, value in enumerate(values):
            features[place] = value
        return features

    def _spreads(self) -> Spreads:
        """The camera's, with the encoder's samples standing in while it has shown little."""
        repeats, within, meetings, different, nearest = self.camera.spreads
        met = len(self.camera.cohort.ids)
        pairs = min(meetings, met * (met - 1) / 2)  # many meetings may be of the same few
        trust = pairs / (pairs + 1)
        different = trust * different + (1 - trust) * self._sample
        nearest = trust * nearest + (1 - trust) * self._sample
        within = (repeats * within + self._sample / 2) / (repeats + 1)
        return Spreads(repeats, within, meetings, different, nearest)


def _others(a_own: Bools, b_own: Bools) -> Floats:
    """For each pair, how many members are neither side's own."""
    counts: Floats = (~a_own).astype(np.float32) @ (~b_own).astype(np.float32).T
    return counts
