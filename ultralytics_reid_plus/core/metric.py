"""The one scorer: the log-likelihood ratio that two tracklets are of the same object, and not of two.

A small network calibrates their distance against all that says how far apart strangers are here: the camera's spreads,
and each side's distance to the other side's cohort (S-norm: Kenny, 2010). Its inputs are logs of ratios of squared
distances, so one network serves every encoder. `training/fit_scorer.py` makes the file that holds it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Ints
from .camera import Camera, Cohort
from .network import Network
from .parameters import Parameters
from .tracklet import HERE, Tracklet

FILE = Path(__file__).with_name("scorer.npz")
_FLOOR = 0.02  # share of the strangers' distance that is added to each distance before its log is taken
_POWERS = np.array([-1, 4, 16], np.float32)[:, None, None]  # of the means over a cohort: from all to the nearest few
_NEAREST = 0.15  # share of that distance, under which a member of a cohort is more likely the same object
_GREY_CHANGE = 19  # its place among the features
_LONG_AGO = 60.0  # seconds
_HEAVIEST = 30.0


class Scorer(NamedTuple):
    network: Network
    tail: Floats  # [2, point]: log shares of strangers, rising, and the best odds that just so many of them reach

    def threshold(self, rate: float) -> float:
        """The log odds that a share `rate` of strangers reach with their best candidate."""
        if rate <= 0:
            return math.inf
        shares, odds = self.tail
        beyond = max(float(shares[0]) - math.log(rate), 0)  # there the share falls as fast as the odds rise
        return float(np.interp(math.log(rate), shares, odds)) + beyond

    def save(self, path: Path) -> None:
        np.savez(path, self.tail, *self.network.layers, allow_pickle=False)

    @classmethod
    def load(cls, path: Path) -> Scorer:
        with np.load(path) as file:
            tail, *layers = file.values()
        return cls(Network(tuple(layers)), tail)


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
        ratios: Floats = self.scorer.network(features.reshape(len(features), -1))[0].reshape(len(seen), len(known))
        grey = features[_GREY_CHANGE]  # night vision explains most of any difference
        np.maximum(ratios, (1 - grey) * ratios - grey, out=ratios)
        return ratios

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
        here = self.camera.cohort
        cohorts = [cohort for cohort in ([here] if same_camera else [here, there]) if len(cohort.ids)]
        count = len(a.ids) + len(b.ids)
        everything = np.concatenate([a.vectors, b.vectors, *(cohort.vectors for cohort in cohorts)])
        distances = self.camera.distances(everything, count)

        repeats, within, meetings, different, nearest = self.camera.spreads
        pairs = min(meetings, len(here.ids) * (len(here.ids) - 1) / 2)  # many meetings may be of the same few
        trust = pairs / (pairs + 1)
        different = trust * different + (1 - trust) * self._sample
        nearest = trust * nearest + (1 - trust) * self._sample
        within = (repeats * within + self._sample / 2) / (repeats + 1)
        floor = _FLOOR * different
        distances += np.float32(floor)

        distance = distances[: len(a.ids), len(a.ids) : count]
        # A member of a cohort is no stranger to a tracklet if it has that one's id, or its very look.
        members = np.concatenate([np.empty(0, np.int64), *(cohort.ids for cohort in cohorts)])
        not_a = (a.ids[:, None] != members).astype(np.float32)
        not_b = (b.ids[:, None] != members) * (distances[len(a.ids) :, count:] > _NEAREST * different).astype(
            np.float32
        )
        of_here = slice(len(here.ids))
        of_there = slice(len(members) - len(there.ids), None)
        of_a, of_b = np.split(distances[:, count:], [len(a.ids)])
        a_there, others_there = _to_cohort(of_a[:, of_there], not_a[:, of_there], not_b[:, of_there], different)
        b_here, others_here = _to_cohort(of_b[:, of_here], not_b[:, of_here], not_a[:, of_here], different)
        logs = np.log(np.maximum(distances[:, count:], _NEAREST * different))
        deviation = _deviation(logs, not_a, not_b, [of_here] if same_camera else [of_here, of_there])
        spread_here = np.where(others_here.T > 0, _between(here, here, different), different) + floor
        spread_there = np.where(others_there > 0, _between(there, there, different), different) + floor
        between = np.where(others_here.T > 0, _between(here, there, different), different) + floor
        raw = np.maximum(2 - 2 * a.vectors @ b.vectors.T, 0) + floor
        with np.errstate(invalid="ignore"):
            gap = np.fmin(np.abs(a.time[:, None] - b.time), _LONG_AGO)

        scales: list[Floats | float] = [
            *a_there,
            *b_here.transpose(0, 2, 1),
            raw,
            different,
            nearest + floor,
            within + floor,
            between,
            spread_there,
            spread_here,
        ]
        plain: list[Floats | float] = [
            np.log1p(others_there),
            np.log1p(others_here.T),
            math.log1p(repeats),
            math.log1p(meetings),
            a.weight[:, None],
            b.weight,
            np.abs(a.grey[:, None] - b.grey),  # at `_GREY_CHANGE`
            np.minimum(a.grey[:, None], b.grey),
            np.log(gap + 0.1),
            same_camera,
            self._people,
            np.log(deviation),
            (a_there[0] - distance) / self._sample,
            (b_here[0].T - distance) / self._sample,
            (a_there[0] + b_here[0].T - between - distance) / self._sample,
            np.log(distance / a_there[0]) / deviation,
            np.log(distance / b_here[0].T) / deviation,
        ]
        features = np.empty((len(scales) + len(plain), *distance.shape), np.float32)
        for place, values in enumerate([*scales, *plain]):
            features[place] = values
        features[: len(scales)] = np.log(distance / features[: len(scales)])
        return features


def _to_cohort(distances: Floats, own: Floats, partners: Floats, usual: float) -> tuple[Floats, Floats]:
    """For each tracklet and partner: power means of its distances to the members that both count, and their number.

    A made-up member at the `usual` distance stands in where there are none.
    """
    counts = own @ partners.T
    sums = (own * (distances.astype(np.float64) / usual) ** -_POWERS) @ partners.T
    return usual * ((sums + (counts == 0)) / np.maximum(counts, 1)) ** (-1 / _POWERS), counts


def _deviation(logs: Floats, not_a: Floats, not_b: Floats, cohorts: list[slice]) -> Floats:
    """For each pair, that of both sides' log distances to a cohort's others. Where it is high, nearness says little."""
    squares = np.full((len(not_a), len(not_b)), 0.2)
    freedom = np.full(squares.shape, 4.0)
    for members in cohorts:
        a, b = not_a[:, members], not_b[:, members].T
        of_a = a * logs[: len(a), members]
        of_b = b * logs[len(a) :, members].T
        counts = np.maximum(a @ b, 1)
        squares += of_a**2 @ b + a @ of_b**2 - ((of_a @ b) ** 2 + (a @ of_b) ** 2) / counts
        freedom += 2 * (counts - 1)
    deviation: Floats = np.sqrt(squares / freedom)
    return deviation


def _between(first: Cohort, second: Cohort, usual: float) -> float:
    """The mean distance between different members of two cohorts, before whitening."""
    same = len(first.ids) if first is second else 0
    pairs = len(first.ids) * len(second.ids) - same
    if not pairs:
        return usual
    products = float(first.vectors.sum(axis=0) @ second.vectors.sum(axis=0)) - same
    return max(2 - 2 * products / pairs, _NEAREST * usual)
