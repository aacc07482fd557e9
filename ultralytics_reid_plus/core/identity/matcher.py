"""The one matcher: whether two tracklets are of one object, and which name a tracklet has.

A score is standard normal between strangers, and higher by the encoder's separation for one object. That gives a
log-likelihood ratio. A match needs two things. It must be more likely than not, by that ratio and the prior. And its
score must be one that only the share of strangers that the user allows would reach.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Bools, Floats, Ints
from ...common.settings import Settings
from ..motion.association import SUREST
from ..parameters import Parameters, offset
from ..tracklet import HERE, Name, Tracklet
from .camera import Camera, Cohort
from .prior import DIFFERENT, Option, Routes
from .scores import DUPLICATE, Strangers, log_likelihood_ratios, standard_scores, straightened

PHOTOS = "\nphotos"  # the camera of enrolled photos, which no real one can be called
COMPARISONS_PER_TRACK = 1.5  # each is a chance of a wrong id
SUSPECTED = 0.25  # the probability of being one object, over which two are no sample of strangers
# What is expected of strangers before a scene has shown any. Their distance is a share of that between the encoder's
# sample people. Things that are not people are nearer to each other, and fall into kinds, which widens the deviation.
PEOPLE = Strangers(distance=0.85, deviation=0.195)
OTHER_THINGS = Strangers(distance=0.6, deviation=0.3)
NARROWEST, WIDEST = 0.74, 1.3  # the bounds of the factor on that deviation, for a scene with another distance
LEAST_APART = 0.2  # of that distance. Identities that are nearer may be several of one object
_NORMAL = NormalDist()


class Known(NamedTuple):
    """A name, as people taught it. Nothing that a tracker has learned counts, so that no stranger becomes known."""

    id: int
    text: str
    appearances: tuple[Tracklet, ...]  # its photos, and the visits that were said to be it
    denied: tuple[Tracklet, ...] = ()  # visits that were said not to be


class Names:
    """The names of one embedding space."""

    def __init__(self, known: Iterable[Known]) -> None:
        self.known = {one.id: one for one in sorted(known, key=lambda one: one.id)}
        self._list = list(self.known.values())
        self._vectors = np.array([taught.vector for one in self._list for taught in one.appearances])
        self._starts = np.cumsum([0, *(len(one.appearances) for one in self._list)])

    def __len__(self) -> int:
        return len(self._list)

    def similarities(self, vector: Floats) -> Floats:
        """The cosine to the nearest appearance of each name, in the order of their ids."""
        return np.maximum.reduceat(blas.each_with(self._vectors, vector), self._starts[:-1])

    def nearest(self, vector: Floats, count: int, also: int) -> list[tuple[Known, Tracklet]]:
        """The `count` nearest names and the one with the id `also`, each with its nearest appearance."""
        cosines = blas.each_with(self._vectors, vector)
        order = np.argsort(-np.maximum.reduceat(cosines, self._starts[:-1]), kind="stable")[:count].tolist()
        if also in self.known:
            order = list(dict.fromkeys([*order, list(self.known).index(also)]))
        best = (int(cosines[self._starts[n] : self._starts[n + 1]].argmax()) for n in order)
        return [(self._list[n], self._list[n].appearances[own]) for n, own in zip(order, best, strict=True)]


class Evidence(NamedTuple):
    """What appearance says of each pair `[seen, known]`."""

    scores: Floats
    reliability: Floats  # the share of the encoder's separation that so few views can show
    separation: Floats  # the score that is expected of one object
    ratios: Floats  # log-likelihood ratios
    too_unlike: Bools  # by `appearance_thresh`


class Returns(NamedTuple):
    """Whether one arrival is each of some known identities."""

    odds: Floats  # log odds against a stranger, lowered where `wrong_id_rate` asks for more. Over 0 is a match
    stranger: float  # the probability that it is none of them
    options: list[Option]
    suspected: int  # the id that it may well be, or 0


class Matcher:
    """Compares what one camera sees, in one embedding space, with anything."""

    def __init__(
        self, settings: Settings, params: Parameters, sample_cosine: float, family: str, camera: Camera | None = None
    ) -> None:
        """`sample_cosine` is the encoder's mean between a few sample people, and stands in until more is known."""
        self._settings = settings
        self._p = params
        usual = PEOPLE if family == "person" else OTHER_THINGS
        self._expected = usual._replace(distance=usual.distance * max(2 - 2 * sample_cosine, 1e-4))
        self._id_caution = offset(settings, "reid_thresh", params)
        self._name_caution = offset(settings, "name_thresh", params)
        self.camera = camera or Camera(params)
        self.name = HERE  # that a gallery knows the camera by
        self.cohorts: Mapping[str, Cohort] = {}  # of the other cameras

    @property
    def contrast(self) -> float:
        """From 0 to 1: how much nearer a view is to its own track than to the others on screen."""
        spreads = self.camera.spreads
        return max(1 - spreads.within / max(spreads.different, 1e-9), 0) if spreads.meetings else 1.0

    def route_of(self, known: Tracklet) -> str:
        return HERE if known.camera == self.name else known.camera

    def compare(self, seen: Sequence[Tracklet], known: Sequence[Tracklet], routes: Routes | None = None) -> Evidence:
        """Compare each tracklet that this camera has `seen` with each `known` one, from any camera."""
        routes = routes or self.camera.arrivals.apart_from(-1)
        cameras = [self.route_of(one) for one in known]
        vectors = np.array([one.vector for one in (*seen, *known)], np.float32)
        cosines = blas.product(vectors[: len(seen)], vectors[len(seen) :].T)
        scores, strangers = self._scores(vectors, [one.id for one in (*seen, *known)], cameras, cosines)

        weights, grey, times = np.array([(one.weight, one.grey, one.time) for one in (*seen, *known)]).T
        of_seen, of_known = np.s_[: len(seen), None], np.s_[len(seen) :]
        reliability = self._reliability(weights[of_seen]) * self._reliability(weights[of_known])
        within_track = self._separation_within_tracks(strangers)
        after_route = np.array([routes.separation(route, self._kept_share(route) * within_track) for route in cameras])
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.abs(times[of_seen] - times[of_known]), nan=np.inf)
        continuing = np.exp(-gaps / self._p.near_seconds) * [route == HERE for route in cameras]
        separation = reliability * (continuing * within_track + (1 - continuing) * after_route)
        return self._evidence(scores, reliability, separation, cosines, np.abs(grey[of_seen] - grey[of_known]))

    def compare_all(self, tracklets: Sequence[Tracklet], different: Bools) -> Evidence:
        """Compare tracklets from any cameras with each other. They are their own cohort.

        `different` has the pairs `[n, n]` that are known to be of two objects, or that are not asked about.
        """
        vectors = np.array([one.vector for one in tracklets], np.float32)
        cosines = blas.product(vectors, vectors.T)
        cameras = np.unique([one.camera for one in tracklets], return_inverse=True)[1]
        suspects = np.eye(len(vectors), dtype=bool)
        rows, nearest = np.arange(len(vectors)), np.where(different | suspects, -2, cosines).argmax(axis=1)
        suspects[rows, nearest] = suspects[nearest, rows] = ~different[rows, nearest] | (rows == nearest)
        scores, strangers = standard_scores(vectors, cameras, suspects, self._expected_strangers(vectors))

        weights, grey = np.array([(one.weight, one.grey) for one in tracklets]).T
        reliability = self._reliability(weights[:, None]) * self._reliability(weights)
        kept = np.where(cameras[:, None] == cameras, self._p.kept_on_return, self._p.kept_elsewhere)
        separation = reliability * kept * self._separation_within_tracks(strangers)
        return self._evidence(scores, reliability, separation, cosines, np.abs(grey[:, None] - grey))

    def return_priors(self, separation: Floats, return_odds: float, candidates: float) -> Floats:
        """The prior log odds that an arrival is one given identity of so many, within `wrong_id_rate`."""
        rate = self._settings.wrong_id_rate / COMPARISONS_PER_TRACK * min(max(return_odds, 1), self._p.most_allowance)
        rates = np.full(len(separation), rate / candidates)
        priors: Floats = np.minimum(math.log(return_odds / candidates), -needed_ratios(separation, rates))
        return priors - self._id_caution

    def returns(
        self,
        evidence: Evidence,
        known: Sequence[Tracklet],
        arrived: float,
        nearness: Floats,
        candidates: Mapping[str, float],
        routes: Routes,
    ) -> Returns:
        """Judge whether an arrival, which is the one row of the evidence, is each of the `known` identities.

        Args:
            arrived: When it was first seen, on the clock of the tracklets.
            nearness: `[known]`, from 0 to 1, or `DIFFERENT` for one that it can't be.
            candidates: By route, how many identities it might be in all. `known` has the nearest of those.
        """
        p = self._p
        cameras = [self.route_of(one) for one in known]
        candidates = {**candidates, **{route: max(candidates.get(route, 0), 1) for route in cameras}}
        route_odds = routes.odds(candidates)
        return_odds = sum(route_odds.values())
        transits = [arrived - one.time for one in known]
        timings = [routes.timing(route, transit) for route, transit in zip(cameras, transits, strict=True)]
        by_route = np.array([route_odds[route] / candidates[route] for route in cameras]) * timings
        by_place = math.exp(p.near_odds) * np.maximum(nearness, 0)
        possible = (nearness > DIFFERENT) & ~evidence.too_unlike[0]

        # Each identity gets a part of the rate (weighted Bonferroni). While this camera has seen few objects, it knows
        # little of its lookalikes, so some that it has not seen yet take a part too.
        unspent = np.array([p.unseen_objects / candidates[route] if route == HERE else 0 for route in cameras])
        parts = self._allowance(return_odds) * by_route / return_odds / (1 + unspent)
        parts += by_place
        rates = self._settings.wrong_id_rate / COMPARISONS_PER_TRACK * parts
        priors = np.minimum(np.log(by_route + by_place), -needed_ratios(evidence.separation[0], rates))
        odds = np.where(possible, evidence.ratios[0] + priors - self._id_caution, DIFFERENT)

        likelihoods = possible * np.exp(np.minimum(evidence.ratios[0], 4 * SUREST))
        total = 1 + float(likelihoods @ (by_route + by_place))
        numbers = np.array([likelihoods * by_route / total, evidence.scores[0], evidence.reliability[0]])
        columns = cameras, transits, *numbers.tolist()
        options = [Option(*option) for option, fits in zip(zip(*columns, strict=True), possible, strict=True) if fits]
        probabilities = likelihoods * (by_route + by_place) / total
        likeliest = known[probabilities.argmax()].id if probabilities.max() > SUSPECTED else 0
        return Returns(odds, 1 / total, options, likeliest)

    def learn(self, key: int, id: int, returns: Returns) -> None:
        """Count the arrival of the track `key`, which has this `id` or 0, in place of its earlier count."""
        self.camera.arrivals.count(key, returns.stranger, returns.options)
        self.camera.suspect(id, returns.suspected)

    def names(self, seen: Tracklet, names: Names | None, also: int = 0, always: bool = False) -> list[Name]:
        """The nearest few names and the one with the id `also`, likeliest first, but for those that were denied.

        A name fits if its `odds` are over 0. With `always`, no strangers come, so all fit.
        """
        if not names:
            return []
        vector = seen.vector
        nearest = names.nearest(vector, self._p.cohort // 2, also)
        evidence = self.compare([seen], [taught._replace(id=one.id) for one, taught in nearest])
        # A name that was taught by several visits has several chances.
        chances = len(names) * np.sqrt([len(one.appearances) for one, _ in nearest])
        rates = self._settings.wrong_name_rate / chances
        priors = np.minimum(-np.log(chances), -needed_ratios(evidence.separation[0], rates)) - self._name_caution
        found = []
        for (one, taught), ratio, prior in zip(nearest, evidence.ratios[0].tolist(), priors.tolist(), strict=True):
            cosine = float(taught.vector @ vector)
            odds = max(ratio + 4 * SUREST, 1) if always else ratio + prior
            if not self._is_denied(seen, one, cosine):
                found.append(Name(one.id, one.text, cosine, ratio, odds))
        found.sort(key=lambda name: -name.odds)
        return [name for rank, name in enumerate(found) if rank < self._p.candidates or name.id == also]

    def best_name(self, seen: Tracklet, names: Names | None, always: bool = False) -> Name | None:
        return next((name for name in self.names(seen, names, always=always)[:1] if name.odds > 0), None)

    def _allowance(self, return_odds: float) -> float:
        """The factor on `wrong_id_rate`. Where most arrivals are returns, the rate is one of all arrivals.

        The returns that were missed have been counted as strangers, and the more so the more there are.
        """
        return min(max(return_odds * (0.5 + 2.5 * return_odds), self._p.least_allowance), self._p.most_allowance)

    def _reliability(self, weights: Floats) -> Floats:
        reliability: Floats = np.sqrt(weights / (weights + self._p.view_noise))
        return reliability

    def _evidence(
        self, scores: Floats, reliability: Floats, separation: Floats, cosines: Floats, grey_change: Floats
    ) -> Evidence:
        ratios = log_likelihood_ratios(scores, separation)
        # Night vision explains most of any difference. Where it leaves nothing to go by, a new id is the lesser evil.
        ratios = np.maximum(ratios, (1 - grey_change) * ratios - grey_change / 2) - grey_change / 2
        too_unlike = cosines < self._settings.least_cosine - 1e-6
        return Evidence(
            scores, reliability, separation, np.where(too_unlike, np.minimum(ratios, 0), ratios), too_unlike
        )

    def _is_denied(self, seen: Tracklet, known: Known, cosine: float) -> bool:
        """Whether a visit that was said not to be this name is more like `seen` than the name is, and is of it."""
        nearer = [denied for denied in known.denied if denied.vector @ seen.vector > cosine]
        nearest = max(nearer, key=lambda denied: float(denied.vector @ seen.vector), default=None)
        return nearest is not None and bool(self.compare([seen], [nearest]).ratios[0, 0] > 0)

    def _scores(self, vectors: Floats, ids: list[int], routes: list[str], cosines: Floats) -> tuple[Floats, Strangers]:
        """The scores `[seen, known]`. `vectors` and `ids` have the seen first, and `routes` is of the known."""
        count = len(cosines)
        expected = self._expected_strangers(vectors[count:])
        numbers = {route: number for number, route in enumerate(dict.fromkeys([HERE, *routes]))}
        cameras = [0] * count + [numbers[route] for route in routes]
        parts = [vectors]
        member_ids: list[Ints] = []
        for route, number in numbers.items():
            cohort = self.camera.cohort if route == HERE else self.cohorts.get(route, Cohort())
            members = _lookalikes(cohort, vectors, count, ids, expected, max(self._p.cohort // len(numbers), 4))
            parts += [cohort.vectors[members]] if len(members) else []
            member_ids.append(cohort.ids[members])
            cameras += [number] * len(members)
        all_ids = np.array([self.camera.suspected.get(id, id) for id in np.concatenate([ids, *member_ids]).tolist()])
        suspects = (all_ids[:, None] == all_ids) & (all_ids != 0) | np.eye(len(all_ids), dtype=bool)
        rows, nearest = np.arange(count), count + cosines.argmax(axis=1)
        suspects[rows, nearest] = suspects[nearest, rows] = True
        scores, strangers = standard_scores(np.concatenate(parts), np.array(cameras), suspects, expected)
        return scores[:count, count : len(vectors)], strangers

    def _expected_strangers(self, known: Floats) -> Strangers:
        """By the tracks that were on screen together, or else by the identities so far and the encoder's samples."""
        spreads = self.camera.spreads
        cohort = self.camera.cohort.vectors[-self._p.cohort :]
        members = max(cohort, known, key=len)
        pairs = len(members) * (len(members) - 1) / 2
        total = members.sum(axis=0)
        distances = len(members) ** 2 - float(total @ total)  # the sum over all pairs
        apart = max((distances + self._expected.distance) / (pairs + 1), LEAST_APART * self._expected.distance)
        met = min(spreads.meetings, len(cohort) * (len(cohort) - 1) / 2)  # many meetings may be of the same few
        trust = met / (met + 0.5)
        # Strangers' cosines vary by about as much in any scene, which is a larger share of a smaller distance.
        deviation = self._expected.deviation * min(max(self._expected.distance / apart, NARROWEST), WIDEST)
        return Strangers(trust * spreads.different + (1 - trust) * apart + 1e-4, deviation)

    def _separation_within_tracks(self, strangers: Strangers) -> float:
        """The score that is expected between two long parts of one track."""
        spreads = self.camera.spreads
        different = max(spreads.different, 1e-9) if spreads.meetings else strangers.distance
        within = (spreads.repeats * spreads.within + self._p.usual_within * different) / (spreads.repeats + 1)
        correlation = np.arctanh(0.85 * max(1 - within / different, 0.02))
        one_view = straightened(correlation / strangers.deviation, strangers.distance)
        separation = min(float(one_view) / 0.7, self._p.most_separation)
        # Where objects that were on screen together are twins, likeness says nothing.
        return separation * min(different / (DUPLICATE * self._expected.distance), 1)

    def _kept_share(self, route: str) -> float:
        """The share of that score which is expected to be left after a route, until the scene has shown it."""
        return self._p.kept_on_return if route == HERE else self._p.kept_elsewhere


def needed_ratios(separation: Floats, rates: Floats) -> Floats:
    """The log-likelihood ratios that only these shares of strangers reach. Both have an entry for each candidate."""
    scores = np.array([-_NORMAL.inv_cdf(min(max(rate, 1e-300), 0.5)) for rate in rates.tolist()])
    return log_likelihood_ratios(scores, separation)


def _lookalikes(cohort: Cohort, vectors: Floats, seen: int, ids: list[int], strangers: Strangers, most: int) -> Ints:
    """The members of a cohort that are most like the first `seen` vectors, but for those that are of any vector."""
    if not len(cohort.ids):
        return np.empty(0, np.int64)
    cosines = blas.product(vectors, cohort.vectors.T)
    is_other = (2 - 2 * cosines.max(axis=0) > DUPLICATE * strangers.distance) & (cohort.ids[:, None] != ids).all(axis=1)
    others = np.flatnonzero(is_other)
    return others[np.argsort(-cosines[:seen].max(axis=0)[others], kind="stable")[:most]]
