"""Decides which identity each doubtful track should hold, as one assignment.

A returning object, a swap between two tracks, and a track that slid onto a stranger are the same question. Each track
gains by how much its latest views resemble an identity, by staying as it is, and by being where that identity was lost.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.settings import Settings
from .calibration import Calibration
from .decisions import Comparison
from .memory import Identity, Place
from .parameters import Parameters
from .solver import solve

LOOKALIKES, TWIN_SCORE = 3, 0.3  # the most alike others that count, and how far each, since one twin is not a crowd
TOP_SPEED = 3.0  # sizes a second, while out of sight
_FORBIDDEN = -10.0


class Claimant(NamedTuple):
    """A track that may change its identity."""

    row: int
    identity: Identity
    query: Floats | None  # the embedding of the object that is on it now
    weight: float  # of the views that say so
    origin: Place
    since: float = 0.0  # when it took its identity
    young: bool = True
    denied: int = 0


class Candidate(NamedTuple):
    identity: Identity
    place: Place | None  # where it was last known to be
    holder: int | None = None  # the row of the track that has it
    in_view: bool = False  # that track is
    since: float | None = None  # when that track took it


@dataclass(frozen=True)
class Surroundings:
    now: float
    calibration: Calibration
    present: list[Identity]  # in view and with an appearance, so none of them is an absent candidate
    neighbours: list[Identity]  # the absent identities that are most like the tracks
    population: int  # of all that are absent
    return_share: float  # of those who arrive


def decide(
    tracks: list[Claimant], candidates: list[Candidate], scene: Surroundings, settings: Settings, p: Parameters
) -> tuple[dict[int, Candidate | None], dict[int, Comparison]]:
    """The rows that should change, to a candidate or to None for a new identity; and how each one scored."""
    columns = {candidate.holder: column for column, candidate in enumerate(candidates)}
    own = [columns.get(track.row) for track in tracks]
    gains, scores, needed = _gains(tracks, own, candidates, scene, settings, p)
    alone = np.full((len(tracks), len(tracks)), _FORBIDDEN)
    np.fill_diagonal(alone, [0.0 if column is None else -p.leave_loss for column in own])
    changes: dict[int, Candidate | None] = {}
    comparisons = {}
    for row, column in solve(-np.hstack([gains, alone]), -_FORBIDDEN / 2).tolist():
        choice = column if column < len(candidates) else None
        if choice != own[row]:
            changes[tracks[row].row] = None if choice is None else candidates[choice]
        others, kept = scores[row].copy(), math.nan
        if own[row] is not None:
            others[own[row]], kept = math.nan, others[own[row]]
        rival = choice if choice not in (None, own[row]) else np.fmax(others, -np.inf).argmax()
        comparisons[tracks[row].row] = Comparison(
            kept, candidates[rival].identity.id, others[rival], needed[row, rival]
        )
    return changes, comparisons


def _gains(
    tracks: list[Claimant],
    owns: list[int | None],
    candidates: list[Candidate],
    scene: Surroundings,
    settings: Settings,
    p: Parameters,
) -> tuple[Floats, Floats, Floats]:
    """For each track and candidate: the gain, the score, and the threshold for that."""
    gains, scores, needed = (np.full((len(tracks), len(candidates)), fill) for fill in (_FORBIDDEN, np.nan, np.nan))
    appearances = [candidate.identity.appearance for candidate in candidates]
    means = np.array([appearance.mean for appearance in appearances])
    remembered = np.array([sum(appearance.weights) for appearance in appearances])
    reliability, contrast = scene.calibration.reliability, scene.calibration.contrast
    absent = np.array([not candidate.in_view for candidate in candidates])
    gone = np.array([candidate.holder is None for candidate in candidates])
    # An identity that a track still holds is near, so it has few rivals. One that is gone has to be found among all.
    threshold = settings.reid_thresh + p.unreliable_loss * (1 - np.where(gone, reliability, contrast))
    crowd = _Cohort(scene, [c.identity for c, away in zip(candidates, absent, strict=True) if away], p)
    regulars = scene.return_share * (1 - crowd.trust) * reliability
    threshold[absent] += p.crowd_loss * crowd.trust - p.regular_gain * regulars
    # With no view, a track can only take over from one that it has touched.
    likeness, possible = np.zeros(gains.shape), np.outer([own is not None for own in owns], ~absent)
    evidence = [(track.query, track.weight) for track in tracks]
    if seen := [row for row, (query, _) in enumerate(evidence) if query is not None]:
        queries, weights = (np.array([evidence[row][part] for row in seen]) for part in (0, 1))
        # Among many, someone resembles any one glimpse.
        early = p.early_loss * crowd.trust * np.exp([tracks[row].origin.time - scene.now for row in seen])
        raised = threshold + np.outer(early, gone)
        raised[:, absent] += crowd.commonness([tracks[row].identity for row in seen], queries)
        scores[seen], needed[seen] = scene.calibration.resemblance(queries, appearances), raised
        likeness[seen] = (scores[seen] - raised) / (1 + p.half_trust / weights[:, None] + p.half_trust / remembered)
        possible[seen] = queries @ means.T >= settings.least_cosine
    for row, column in np.argwhere(possible).tolist():
        if column != owns[row] and candidates[column].identity.id != tracks[row].denied:
            gains[row, column] = _circumstance(tracks[row], candidates[column], evidence[row][0] is not None, p)
    gains += likeness * (gains > _FORBIDDEN)
    if len(candidates) > 1:
        gains -= p.rival_share * (1 + crowd.trust) * np.maximum(np.partition(gains, -2)[:, -2:-1], 0)
    for row, (track, own) in enumerate(zip(tracks, owns, strict=True)):
        if own is not None:
            gains[row, own] = contrast * likeness[row, own] + p.stay_gain
            if track.young:  # a return merges its own identity too, so that takes nothing from staying
                gains[row, absent & (gains[row] > 0)] += max(gains[row, own], 0)
    return gains, scores, needed


class _Cohort:
    """One more dark coat among many is no sign of a return. The others show what the best stranger scores here.

    Those in view are strangers for certain. A few absent ones may be the same object under other ids, so they count in
    full only where there are many.
    """

    def __init__(self, scene: Surroundings, absent: list[Identity], p: Parameters) -> None:
        self._calibration, self._p, self._absent = scene.calibration, p, absent
        self._members, self._present = [*scene.present, *scene.neighbours], len(scene.present)
        different = scene.population * (1 - scene.return_share)  # where most return, many ids are of few objects
        self.trust = different**4 / (different**4 + p.many**4)

    def commonness(self, owners: list[Identity], queries: Floats) -> Floats:
        """For each track and absent candidate: how much the two, added up, resemble their nearest others."""
        if not self._absent or not self._members:
            return np.zeros((len(owners), len(self._absent)))
        p, means = self._p, np.array([one.appearance.mean for one in (*self._absent, *self._members)])
        scores = self._calibration.scores(np.vstack([queries, means[: len(self._absent)]]), means[len(self._absent) :])
        excess = np.maximum(scores - p.ordinary_score, 0)
        excess[:, : self._present] = p.common_loss * np.minimum(excess[:, : self._present], TWIN_SCORE)
        excess[:, self._present :] *= p.cohort_loss * self.trust
        other = np.array([[one is not member for member in self._members] for one in (*owners, *self._absent)])
        counted = other[: len(owners), None] & other[len(owners) :]  # [track, candidate, member]
        nearest = np.sort([counted * excess[: len(owners), None], counted * excess[len(owners) :]])
        common: Floats = nearest[..., -LOOKALIKES:].sum(axis=(0, 3)) / LOOKALIKES
        return common


def _circumstance(track: Claimant, candidate: Candidate, seen: bool, p: Parameters) -> float:
    """What time and place say for this track being this identity."""
    gain = -p.change_loss if track.identity.id else 0.0
    there, here = candidate.place, track.origin
    if there is None:
        return gain - p.return_loss
    held = candidate.in_view
    since = track.since if candidate.since is None else candidate.since
    gap = here.time - there.time
    # A second box may take over from a track that was there before it. Two that began together are two objects.
    if not held and gap <= 0 and -gap > min(p.same_seconds, here.time - since):
        return _FORBIDDEN
    gap, size = abs(gap), (here.size + there.size) / 2
    shake = abs(here.travel - there.travel) / size
    distance = math.hypot(here.x - there.x, here.y - there.y) / size
    if distance > 1 + (TOP_SPEED * gap if seen else 0) + shake:
        return _FORBIDDEN
    if held:
        return gain
    gain -= p.return_loss
    radius = 0.5 + p.near_speed * min(gap, p.near_seconds)
    apart = (distance / radius) ** 2 + (2 * math.log(here.size / there.size) / radius) ** 2
    near = p.near_gain * math.exp(-gap / p.near_seconds)
    return gain + near * math.exp(-apart / 2) / (1 + shake / 4)
