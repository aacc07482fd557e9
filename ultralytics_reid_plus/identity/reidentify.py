"""Decides which identity each doubtful track should hold, as one assignment.

A returning object, a swap between two tracks, and a track that slid onto a stranger are the same question. Each track
gains by how much its latest views resemble an identity, by staying as it is, and by being where that identity was lost.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..solver import solve
from .calibration import Calibration
from .memory import Identity, Place
from .tracklet import Tracklet

HALF_TRUST = 0.47  # weight of views at which appearance counts half
STAY = 0.12  # gain of keeping the identity that a track has
CHANGE = 0.021  # cost of changing an id that has been shown
LEAVE = 0.1  # cost of giving up an identity for a new one
TAKE = 0.031  # cost of taking an identity that another visible track holds
RETURN = 0.036  # cost of any return from out of sight: it takes more than one poor view
UNCLEAN = 0.02  # and of one to an identity that was never seen cleanly
NEAR = 0.1  # gain of appearing where an identity was lost, at once
NEAR_SECONDS = 6.2  # over which that gain fades
JUST_NOW, JUST_SECONDS = 0.04, 0.6  # a further gain after a moment's occlusion, when crops are at their worst
NEAR_RADIUS, NEAR_SPEED = 0.52, 0.33  # what is near, in box sizes, and how it widens each second
TOP_SPEED = 2.9  # box sizes a second
RIVAL = 0.29  # how much of a second candidate's gain is taken off the first
MANY = 0.02  # the threshold rises with the logarithm of the number of candidates
COMMON = 0.7  # and with how much the track and the candidate resemble others who are in view
ORDINARY, LOOKALIKES = 0.2, 3  # that counts above this score, for so many of the most alike
TWIN = 0.5  # and up to this one: a single twin is not a crowd
UNRELIABLE = 0.4  # and by this much for an encoder that tells nothing apart
SAME_TIME = 0.21  # seconds for which one object may have had two tracks
_FORBIDDEN = -10.0


@dataclass(frozen=True)
class Candidate:
    identity: Identity
    place: Place | None  # where it was last known to be
    holder: Tracklet | None = None
    crowd: int = 0  # if it comes from a gallery: how many identities that has


@dataclass(frozen=True)
class Rules:
    now: float
    calibration: Calibration
    threshold: float
    min_cosine: float
    population: int  # identities that the candidates were drawn from
    present: list[Tracklet]  # in view and with an appearance, so none of them is an absent candidate


def decide(tracklets: list[Tracklet], candidates: list[Candidate], rules: Rules) -> dict[Tracklet, Candidate | None]:
    """The tracks that should change, and to which candidate; None is a new identity."""
    gains, own = _gains(tracklets, candidates, rules)
    alone = np.full((len(tracklets), len(tracklets)), _FORBIDDEN)
    np.fill_diagonal(alone, [0.0 if column is None else -LEAVE for column in own])
    changes: dict[Tracklet, Candidate | None] = {}
    for row, column in solve(-np.hstack([gains, alone]), -_FORBIDDEN / 2).tolist():
        choice = column if column < len(candidates) else None
        if choice != own[row]:
            changes[tracklets[row]] = None if choice is None else candidates[choice]
    return changes


def _gains(tracklets: list[Tracklet], candidates: list[Candidate], rules: Rules) -> tuple[Floats, list[int | None]]:
    gains = np.full((len(tracklets), len(candidates)), _FORBIDDEN)
    columns = {candidate.holder: column for column, candidate in enumerate(candidates)}
    appearances = [candidate.identity.appearance for candidate in candidates]
    means = np.array([appearance.mean for appearance in appearances])
    remembered = np.array([sum(appearance.weights) for appearance in appearances])
    threshold = rules.threshold + MANY * np.log1p([max(rules.population, c.crowd) for c in candidates])
    reliability = rules.calibration.reliability
    threshold += UNRELIABLE * (1 - reliability)
    absent = np.array([candidate.holder is None or not candidate.holder.visible for candidate in candidates])
    crowd = _Crowd(rules, means[absent])
    for row, tracklet in enumerate(tracklets):
        query, weight = tracklet.evidence(rules.now)
        own = columns.get(tracklet)
        if query is not None:
            scores = rules.calibration.resemblance(query[None], appearances)[0]
            needed = threshold.copy()
            needed[absent] += COMMON * crowd.commonness(tracklet, query)
            looks = (scores - needed) / (1 + HALF_TRUST / weight + HALF_TRUST / remembered)
            possible = means @ query >= rules.min_cosine
        else:  # with no view it can only take over from a track that it has touched
            scores = looks = np.zeros(len(candidates))
            possible = np.array([c.holder is not None and c.holder.visible and own is not None for c in candidates])
        for column in np.flatnonzero(possible).tolist():
            if column != own:
                gains[row, column] = looks[column] + _circumstance(tracklet, candidates[column], query is not None)
        if len(candidates) > 1:
            gains[row] -= RIVAL * max(float(np.partition(gains[row], -2)[-2]), 0.0)
        if own is not None:
            gains[row, own] = reliability * looks[own] + STAY
            tracklet.agreement = float(scores[own]) + 1 - reliability if query is not None else math.inf
    return gains, [columns.get(tracklet) for tracklet in tracklets]


class _Crowd:
    """One more dark coat among many is no sign of a return. Those in view show how common a look is here."""

    def __init__(self, rules: Rules, absent: Floats) -> None:
        self._calibration, self._present = rules.calibration, rules.present if len(absent) else []
        self._means = np.array([t.identity.appearance.mean for t in self._present]).reshape(-1, absent.shape[1])
        self._absent = self._calibration.scores(absent, self._means)

    def commonness(self, tracklet: Tracklet, query: Floats) -> Floats:
        """For each absent candidate: how much it and the track, added up, resemble their lookalikes in view."""
        others = np.array([other is not tracklet for other in self._present], dtype=bool)
        scores = np.vstack([self._calibration.scores(query[None], self._means), self._absent])[:, others]
        lookalikes = np.minimum(np.sort(scores)[:, -LOOKALIKES:], TWIN)
        excess: Floats = np.maximum((lookalikes - ORDINARY).sum(axis=1), 0) / LOOKALIKES
        return excess[1:] + float(excess[0])


def _circumstance(tracklet: Tracklet, candidate: Candidate, seen: bool) -> float:
    """What time and place say for this track being this identity."""
    gain = -CHANGE if tracklet.identity.id else 0.0
    there, here = candidate.place, tracklet.origin
    if there is None:
        return gain - RETURN - UNCLEAN * (not candidate.identity.appearance.clean)
    held = candidate.holder is not None and candidate.holder.visible
    gap = here.time - there.time
    if gap < -SAME_TIME and not held:
        return _FORBIDDEN
    gap, size = abs(gap), (here.size + there.size) / 2
    shake = abs(here.travel - there.travel) / size
    distance = math.hypot(here.x - there.x, here.y - there.y) / size
    if distance > 1 + (TOP_SPEED * gap if seen else 0) + shake:
        return _FORBIDDEN
    if held:
        return gain - TAKE
    gain -= RETURN + UNCLEAN * (not candidate.identity.appearance.clean)
    radius = NEAR_RADIUS + NEAR_SPEED * min(gap, NEAR_SECONDS)
    apart = (distance / radius) ** 2 + (2 * math.log(here.size / there.size) / radius) ** 2
    near = NEAR * math.exp(-gap / NEAR_SECONDS) + JUST_NOW * math.exp(-gap / JUST_SECONDS)
    return gain + near * math.exp(-apart / 2) / (1 + shake / 4)
