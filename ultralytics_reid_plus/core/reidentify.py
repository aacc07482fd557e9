"""Decides which identity each doubtful track should hold, as one assignment.

A returning object, a swap between two tracks, and a track that slid onto a stranger are the same question. Each track
gains by how much its latest views resemble an identity, by staying as it is, and by being where that identity was lost.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats
from ..common.settings import Settings
from .calibration import Calibration
from .memory import Identity, Place
from .parameters import Parameters
from .solver import solve
from .track import Track

_FORBIDDEN = -10.0


@dataclass(frozen=True)
class Candidate:
    identity: Identity
    place: Place | None  # where it was last known to be
    holder: Track | None = None
    crowd: int = 0  # if it comes from a gallery: how many identities that has


@dataclass(frozen=True)
class Scene:
    now: float
    calibration: Calibration
    population: int  # identities that the candidates were drawn from
    present: list[Track]  # in view and with an appearance, so none of them is an absent candidate


def decide(
    tracks: list[Track], candidates: list[Candidate], scene: Scene, settings: Settings, p: Parameters
) -> tuple[dict[Track, Candidate | None], dict[Track, float]]:
    """The tracks that should change, to a candidate or to None for a new identity; and each one's score for its own."""
    columns = {candidate.holder: column for column, candidate in enumerate(candidates)}
    own = [columns.get(track) for track in tracks]
    gains, agreements = _gains(tracks, own, candidates, scene, settings, p)
    alone = np.full((len(tracks), len(tracks)), _FORBIDDEN)
    np.fill_diagonal(alone, [0.0 if column is None else -p.leave_loss for column in own])
    changes: dict[Track, Candidate | None] = {}
    for row, column in solve(-np.hstack([gains, alone]), -_FORBIDDEN / 2).tolist():
        choice = column if column < len(candidates) else None
        if choice != own[row]:
            changes[tracks[row]] = None if choice is None else candidates[choice]
    return changes, agreements


def _gains(
    tracks: list[Track],
    owns: list[int | None],
    candidates: list[Candidate],
    scene: Scene,
    settings: Settings,
    p: Parameters,
) -> tuple[Floats, dict[Track, float]]:
    gains, agreements = np.full((len(tracks), len(candidates)), _FORBIDDEN), {}
    appearances = [candidate.identity.appearance for candidate in candidates]
    means = np.array([appearance.mean for appearance in appearances])
    remembered = np.array([sum(appearance.weights) for appearance in appearances])
    threshold = settings.reid_thresh + p.many_loss * np.log1p([max(scene.population, c.crowd) for c in candidates])
    reliability = scene.calibration.reliability
    threshold += p.unreliable_loss * (1 - reliability)
    absent = np.array([candidate.holder is None or not candidate.holder.visible for candidate in candidates])
    crowd = _Crowd(scene, means[absent])
    for row, (track, own) in enumerate(zip(tracks, owns, strict=True)):
        query, weight = track.evidence(scene.now)
        if query is not None:
            scores = scene.calibration.resemblance(query[None], appearances)[0]
            needed = threshold.copy()
            needed[absent] += p.common_loss * crowd.commonness(track, query, p)
            likeness = (scores - needed) / (1 + p.half_trust / weight + p.half_trust / remembered)
            possible = means @ query >= settings.least_cosine
        else:  # with no view it can only take over from a track that it has touched
            scores = likeness = np.zeros(len(candidates))
            possible = np.array([c.holder is not None and c.holder.visible and own is not None for c in candidates])
        for column in np.flatnonzero(possible).tolist():
            if column != own:
                gains[row, column] = likeness[column] + _circumstance(track, candidates[column], query is not None, p)
        if len(candidates) > 1:
            gains[row] -= p.rival_share * max(float(np.partition(gains[row], -2)[-2]), 0.0)
        if own is not None:
            gains[row, own] = reliability * likeness[own] + p.stay_gain
            if track.young(scene.now):  # a return merges its own identity too, so that takes nothing from staying
                gains[row, absent & (gains[row] > 0)] += max(gains[row, own], 0)
            agreements[track] = float(scores[own]) + 1 - reliability if query is not None else math.inf
    return gains, agreements


class _Crowd:
    """One more dark coat among many is no sign of a return. Those in view show how common an appearance is here."""

    def __init__(self, scene: Scene, absent: Floats) -> None:
        self._calibration, self._present = scene.calibration, scene.present if len(absent) else []
        self._means = np.array([t.identity.appearance.mean for t in self._present]).reshape(-1, absent.shape[1])
        self._absent = self._calibration.scores(absent, self._means)

    def commonness(self, track: Track, query: Floats, p: Parameters) -> Floats:
        """For each absent candidate: how much it and the track, added up, resemble their lookalikes in view."""
        others = np.array([other is not track for other in self._present], dtype=bool)
        scores = np.vstack([self._calibration.scores(query[None], self._means), self._absent])[:, others]
        lookalikes = np.minimum(np.sort(scores)[:, -p.lookalikes :], p.twin_score)
        excess: Floats = np.maximum((lookalikes - p.ordinary_score).sum(axis=1), 0) / p.lookalikes
        return excess[1:] + float(excess[0])


def _circumstance(track: Track, candidate: Candidate, seen: bool, p: Parameters) -> float:
    """What time and place say for this track being this identity."""
    gain = -p.change_loss if track.identity.id else 0.0
    there, here = candidate.place, track.origin
    if there is None:
        return gain - p.return_loss - p.unclean_loss * (not candidate.identity.appearance.clean)
    held = candidate.holder is not None and candidate.holder.visible
    gap = here.time - there.time
    if gap < -p.same_seconds and not held:
        return _FORBIDDEN
    gap, size = abs(gap), (here.size + there.size) / 2
    shake = abs(here.travel - there.travel) / size
    distance = math.hypot(here.x - there.x, here.y - there.y) / size
    if distance > 1 + (p.top_speed * gap if seen else 0) + shake:
        return _FORBIDDEN
    if held:
        return gain - p.take_loss
    gain -= p.return_loss + p.unclean_loss * (not candidate.identity.appearance.clean)
    radius = p.near_radius + p.near_speed * min(gap, p.near_seconds)
    apart = (distance / radius) ** 2 + (2 * math.log(here.size / there.size) / radius) ** 2
    near = p.near_gain * math.exp(-gap / p.near_seconds) + p.moment_gain * math.exp(-gap / p.moment_seconds)
    return gain + near * math.exp(-apart / 2) / (1 + shake / 4)
