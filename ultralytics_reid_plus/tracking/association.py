"""The cost of giving a box to a track: 1 - IoU, plus what motion, score, class and appearance add."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..classes import never_alike
from ..config import Settings
from ..identity.memory import Space, View
from ..identity.stage import IdentityStage
from ..solver import solve
from . import motion
from .assignment import iou
from .detections import Detections
from .tracks import Tracks

BASE = -0.56  # lets a box match with no overlap at all, where the prediction is vague enough
SURPRISE = 0.23  # weight of the distance from the prediction, in standard deviations
SHAPE = 0.12  # the same for width and height
VAGUENESS = 0.04  # weight of the prediction's own uncertainty
HIDDEN = 0.02  # for a track that had no box on the last frame
UNSHOWN = 0.088  # for a track that is still held back
WEAK = 0.38  # weight of a low score
SCORE_JUMP = 0.13  # weight of a change in score
LOW = 0.14  # for a box under track_high_thresh
LOW_SECONDS = 1.0  # for which such boxes alone can carry a track
OTHER_CLASS = 0.05
FLICKER_IOU = 0.6  # needed where a box's class is not even of the track's family
LOOKS = 1.1  # weight of appearance
NEUTRAL = 0.31  # the score at which appearance says nothing
WORST_LOOK = 0.7  # the most it says against a match: one view must not break a track that motion is sure of
REACH = 4.0  # box sizes; no match is farther
CONTEST = 0.22  # a match is in doubt when another costs less than this much more
PART_OFFSET, PART_SECONDS = 0.5, 1.0  # in box widths, over left, top and right; and since the track's last box
DUPLICATE_IOU, DUPLICATE_INSIDE = 0.42, 0.89  # a box so far on top of a tracked one starts no track


@dataclass
class Costs:
    """Matrices of tracks by detections."""

    overlap: Floats
    added: Floats  # inf where the pair is forbidden

    @property
    def total(self) -> Floats:
        return 1 - self.overlap + self.added


class Verdict(NamedTuple):
    matches: Ints  # [track, detection]
    margins: Floats  # by how much each match won
    new: Ints  # detections that start a track


def motion_costs(tracks: Tracks, found: Detections, variance: Floats, now: float, settings: Settings) -> Costs:
    overlap = iou(tracks.xyxy, found.xyxy)
    added = np.full(overlap.shape, np.inf, np.float32)
    predicted = tracks.xywh.astype(np.float32)
    size = motion.sizes(predicted)
    reach = REACH * size
    near = (np.abs(predicted[:, :1] - found.xywh[:, 0]) < reach) & (
        np.abs(predicted[:, 1:2] - found.xywh[:, 1]) < reach
    )
    rows, cols = np.nonzero(near & ~never_alike(tracks.family, found.family))

    own = motion.variances(tracks.states)
    errors = (predicted[rows] - found.xywh[cols]) ** 2 / (own[rows] + variance[cols])
    hidden, unshown = tracks.misses > 0, tracks.unshown
    per_track = BASE + HIDDEN * hidden + UNSHOWN * unshown
    per_track += VAGUENESS * np.log1p(own[:, 0] / (motion.MEASURED[0] * size[:, 0]) ** 2)
    low = found.score < settings.confident
    cost = per_track[rows] + LOW * low[cols] + OTHER_CLASS * (tracks.cls[rows] != found.cls[cols])
    cost += SURPRISE * np.log1p(errors[:, 0] + errors[:, 1]) + SHAPE * np.log1p(errors[:, 2] + errors[:, 3])
    if settings.fuse_score:
        score = np.minimum(found.score[cols], 1)  # some detectors' scores have no upper bound
        cost += WEAK * (1 - score) + SCORE_JUMP * np.abs(np.minimum(tracks.score[rows], 1) - score)
    cost[low[cols] & (now - tracks.sure > LOW_SECONDS)[rows]] = np.inf
    second_guess = low & (found.overlap.max(axis=1, initial=0) > DUPLICATE_IOU)  # it confirms no new track
    cost[second_guess[cols] & unshown[rows]] = np.inf
    cost[(tracks.family[rows] != found.family[cols]) & (overlap[rows, cols] < FLICKER_IOU)] = np.inf
    added[rows, cols] = cost
    return Costs(overlap, added)


def add_appearance(
    costs: Costs,
    tracks: Tracks,
    looks: dict[int, tuple[Space, View]],
    stage: IdentityStage,
    settings: Settings,
) -> None:
    """Make the encoded boxes cheaper for the tracks that they resemble, and dearer for the others."""
    for column, (space, view) in looks.items():
        vector, weight = view.vector, view.weight
        possible = np.isfinite(costs.added[:, column]) & (costs.overlap[:, column] >= settings.proximity_thresh)
        known = {row: tracks.tracklets[row] for row in np.flatnonzero(possible).tolist()}
        known = {row: t for row, t in known.items() if t.identity.space == space and t.comparable(view)}
        if known:
            embeddings = np.array([tracklet.embedding for tracklet in known.values()])
            calibration = stage.calibration(space)
            say = calibration.reliability
            evidence = (calibration.scores(vector[None], embeddings)[0] - NEUTRAL * say) * say
            evidence = np.maximum(evidence, -WORST_LOOK)
            evidence[(evidence > 0) & (embeddings @ vector < 2 * settings.appearance_thresh - 1)] = 0
            costs.added[list(known), column] -= LOOKS * weight * evidence


def margins(total: Floats, matches: Ints, limit: float) -> Floats:
    """For each match, how much more the best other use of its box or of its track would cost."""
    rows, cols = matches.T
    chosen = total[rows, cols]
    others = np.where(total <= limit, total, np.inf)
    others[rows, cols] = np.inf
    rival = np.minimum(others.min(axis=1, initial=np.inf)[rows], others.min(axis=0, initial=np.inf)[cols])
    margin: Floats = rival - chosen
    return margin


def newcomers(found: Detections, matched: Ints, free: Ints, min_score: float) -> Ints:
    """The unmatched boxes that should start a track: confident, and not on top of a tracked or better box."""
    free = free[found.score[free] >= min_score]
    if not len(free):
        return free
    taken: Bools = np.zeros(len(found), bool)
    taken[matched] = True
    new = []
    for column in free[np.argsort(-found.score[free], kind="stable")].tolist():
        duplicate = (found.overlap[column] > DUPLICATE_IOU) | (found.inside[column] > DUPLICATE_INSIDE)
        if not (duplicate & taken).any():
            taken[column] = True
            new.append(column)
    return np.array(sorted(new), dtype=np.int64)


def tops(tracks: Tracks, found: Detections, costs: Costs, matched: Ints, new: Ints, now: float) -> Ints:
    """`[track, detection]` pairs in which a would-be newcomer is the top of an unmatched track, as behind a counter."""
    rows = np.setdiff1d(np.flatnonzero(now - tracks.seen <= PART_SECONDS), matched)
    offset = np.abs(tracks.xyxy[rows, None, :3] - found.xyxy[new, :3]).sum(axis=2) / found.xywh[new, 2]
    offset[np.isinf(costs.added[np.ix_(rows, new)])] = np.inf
    pairs = solve(offset, PART_OFFSET)
    return np.column_stack([rows[pairs[:, 0]], new[pairs[:, 1]]])
