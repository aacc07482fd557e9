"""The cost of giving a box to a track: 1 - IoU, plus what motion, score, class and appearance add."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.classes import never_alike
from ..common.settings import Settings
from . import motion
from .assignment import iou, match_batch
from .calibration import Calibration
from .detections import Detections
from .memory import View
from .parameters import Parameters
from .solver import solve
from .table import TrackTable
from .track import TrackState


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


def motion_costs(
    table: TrackTable, found: Detections, variance: Floats, now: float, settings: Settings, p: Parameters
) -> Costs:
    overlap = iou(table.xyxy, found.xyxy)
    added = np.full(overlap.shape, np.inf, np.float32)
    predicted = table.xywh.astype(np.float32)
    size = motion.sizes(predicted)
    reach = p.reach * size
    near = (np.abs(predicted[:, :1] - found.xywh[:, 0]) < reach) & (
        np.abs(predicted[:, 1:2] - found.xywh[:, 1]) < reach
    )
    rows, cols = np.nonzero(near & ~never_alike(table.family, found.family))

    own = motion.variances(table.states)
    errors = (predicted[rows] - found.xywh[cols]) ** 2 / (own[rows] + variance[cols])
    lost, tentative = table.misses > 0, table.in_state(TrackState.TENTATIVE)
    per_track = p.base_cost + p.lost_cost * lost + p.tentative_cost * tentative
    per_track += p.vague_cost * np.log1p(own[:, 0] / (np.float64(p.box_noise[0]) * size[:, 0]) ** 2)
    low = found.score < settings.confident
    cost = per_track[rows] + p.low_cost * low[cols] + p.class_cost * (table.cls[rows] != found.cls[cols])
    cost += p.position_cost * np.log1p(errors[:, 0] + errors[:, 1]) + p.shape_cost * np.log1p(
        errors[:, 2] + errors[:, 3]
    )
    if settings.fuse_score:
        score = np.minimum(found.score[cols], 1)  # some detectors' scores have no upper bound
        cost += p.weak_cost * (1 - score) + p.jump_cost * np.abs(np.minimum(table.score[rows], 1) - score)
    cost[low[cols] & (now - table.sure > p.low_seconds)[rows]] = np.inf
    second_guess = low & (found.overlap.max(axis=1, initial=0) > p.duplicate_iou)  # it confirms no new track
    cost[second_guess[cols] & tentative[rows]] = np.inf
    cost[(table.family[rows] != found.family[cols]) & (overlap[rows, cols] < p.flicker_iou)] = np.inf
    added[rows, cols] = cost
    return Costs(overlap, added)


def appearance_costs(
    view: View, embeddings: Floats, calibration: Calibration, settings: Settings, p: Parameters
) -> Floats:
    """What a box's view adds to its cost for tracks with these embeddings: less than 0 for those that it resembles."""
    trust = calibration.reliability
    evidence: Floats = (calibration.scores(view.vector[None], embeddings)[0] - p.neutral_score * trust) * trust
    evidence = np.maximum(evidence, -p.worst_score)
    evidence[(evidence > 0) & (embeddings @ view.vector < settings.least_cosine)] = 0
    return -p.appearance_cost * view.weight * evidence


def match(table: TrackTable, found: Detections, costs: Costs, now: float, settings: Settings, p: Parameters) -> Verdict:
    limit = settings.match_thresh
    ((matches, _, free),) = match_batch([table.xyxy], [found.xyxy], max_cost=limit, added_costs=[costs.added])
    new = _newcomers(found, matches[:, 1], free, settings.new_track_thresh, p)
    if len(new):
        # A box that would start a track continues an unmatched one if only their bottom edges differ.
        rows = np.setdiff1d(np.flatnonzero(now - table.seen <= p.truncated_seconds), matches[:, 0])
        offset = np.abs(table.xyxy[rows, None, :3] - found.xyxy[new, :3]).sum(axis=2) / found.xywh[new, 2]
        offset[np.isinf(costs.added[np.ix_(rows, new)])] = np.inf
        pairs = solve(offset, p.truncated_offset)
        matches = np.concatenate([matches, np.column_stack([rows[pairs[:, 0]], new[pairs[:, 1]]])])
        new = np.delete(new, pairs[:, 1])
    return Verdict(matches, _margins(costs.total, matches, limit), new)


def _margins(total: Floats, matches: Ints, limit: float) -> Floats:
    """For each match, how much more the best other use of its box or of its track would cost."""
    rows, cols = matches.T
    chosen = total[rows, cols]
    others = np.where(total <= limit, total, np.inf)
    others[rows, cols] = np.inf
    rival = np.minimum(others.min(axis=1, initial=np.inf)[rows], others.min(axis=0, initial=np.inf)[cols])
    margin: Floats = rival - chosen
    return margin


def _newcomers(found: Detections, matched: Ints, free: Ints, min_score: float, p: Parameters) -> Ints:
    """The unmatched boxes that should start a track: confident, and not on top of a tracked or better box."""
    free = free[found.score[free] >= min_score]
    if not len(free):
        return free
    taken: Bools = np.zeros(len(found), bool)
    taken[matched] = True
    new = []
    for column in free[np.argsort(-found.score[free], kind="stable")].tolist():
        duplicate = (found.overlap[column] > p.duplicate_iou) | (found.inside[column] > p.duplicate_inside)
        if not (duplicate & taken).any():
            taken[column] = True
            new.append(column)
    return np.array(sorted(new), dtype=np.int64)
