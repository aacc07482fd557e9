"""The cost of giving a box to a track: 1 - IoU, plus what motion, score, class and appearance add."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.classes import never_alike
from ..common.settings import Settings
from .detections import Detections
from .geometry import paired_iou, within
from .motion import FREEDOM, sizes
from .parameters import Parameters
from .solver import choose
from .table import TrackTable

REACH = 4.0  # sizes: no match is farther
WEAK_SECONDS = 1.0  # for which boxes that are too weak to start a track can carry one
CLASS_COST = 0.05  # settles a tie
FLICKER_IOU = 0.6  # needed by a box that is not even of the track's family
SWERVE = 0.8  # shorter sides: how far a sudden turn may take a box from its prediction
TRUNCATED_OFFSET = 0.5  # widths: summed over left, top and right, for a box that is cut off below


class Costs(NamedTuple):
    """An entry for each pair of a track and a box that may match."""

    rows: Ints
    cols: Ints
    overlap: Floats
    total: Floats


class Verdict(NamedTuple):
    matches: Ints  # [track, detection]
    margins: Floats  # by how much each match won
    new: Ints  # detections that start a track
    standing: Floats  # per detection: its score, less the doubt that it is a second box on one object


def motion_costs(
    table: TrackTable, found: Detections, variance: Floats, now: float, settings: Settings, p: Parameters
) -> Costs:
    predicted, own, size = table.xywh, table.motion.variance, sizes(table.xywh)
    rows, cols = _near(predicted, np.minimum(1.5 * size + 3 * np.sqrt(own[:, :2]), REACH * size), found.xywh)
    overlap = paired_iou(table.xyxy[rows], found.xyxy[cols])
    errors = (predicted[rows] - found.xywh[cols]) ** 2 / (own[rows] + variance[cols] * table.motion.shake[rows])
    youth = np.exp(-7 * table.watched / p.young_seconds)
    vague = np.log1p((own[:, 0] + own[:, 1]) / (2 * (p.box_noise * size[:, 0]) ** 2))
    cost = (1 + p.base_cost + p.young_cost * youth + p.vague_cost * vague)[rows] - overlap
    cost += p.position_cost * np.log1p((errors[:, 0] + errors[:, 1]) / FREEDOM)
    cost += p.shape_cost * np.log1p((errors[:, 2] + errors[:, 3]) / FREEDOM)
    cost += CLASS_COST * (table.cls[rows] != found.cls[cols])
    if settings.fuse_score:
        cost += p.weak_cost * (1 - np.minimum(found.score[cols], 1))  # some detectors' scores have no upper bound
    barred = (found.score < settings.confident)[cols] & (now - table.sure > WEAK_SECONDS)[rows]
    if (other := table.family[rows] != found.family[cols]).any():
        # One box is too few to be sure of a class, and so is the second that overturned it.
        unsure = (table.hits[rows] == 1) | (table.hits[rows] < 5) & (table.first_family[rows] == found.family[cols])
        unsure &= table.misses[rows] == 0
        barred |= other & (overlap < FLICKER_IOU) | never_alike(table.family[rows], found.family[cols]) & ~unsure
    return Costs(rows[~barred], cols[~barred], overlap[~barred], cost[~barred])


def match(table: TrackTable, found: Detections, costs: Costs, now: float, settings: Settings, p: Parameters) -> Verdict:
    allowed = costs.total <= settings.match_thresh
    rows, cols, total = costs.rows[allowed], costs.cols[allowed], costs.total[allowed]
    # A tentative track may be a second box on an object, and a lost one may have left. Both yield to one that is there.
    gains, there = settings.match_thresh - total, ((table.evidence >= 1) & (table.misses <= 1))[rows]
    chosen = choose(rows, cols, np.where(there, gains + p.present_gain, p.unsure_share * gains))
    matches, others = np.column_stack([rows[chosen], cols[chosen]]), total.copy()
    others[chosen] = np.inf
    by_track, by_box = np.full(len(table), np.inf, total.dtype), np.full(len(found), np.inf, total.dtype)
    np.minimum.at(by_track, rows, others)
    np.minimum.at(by_box, cols, others)
    margins = np.minimum(by_track[rows[chosen]], by_box[cols[chosen]]) - total[chosen]
    tracked = np.zeros(len(found), bool)
    tracked[cols[chosen][table.evidence[rows[chosen]] >= 1]] = True
    standing = found.score - found.doubts(tracked)
    free = standing >= settings.new_track_thresh
    free[matches[:, 1]] = False
    if free.any():
        idle = now - table.seen <= WEAK_SECONDS
        idle[matches[:, 0]] = False
        if idle.any():
            pairs = _leftovers(table, found, idle.nonzero()[0], free)
            matches, margins, free[pairs[:, 1]] = (
                np.vstack([matches, pairs]),
                np.append(margins, 0.0 * pairs[:, 0]),
                False,
            )
    return Verdict(matches, margins, free.nonzero()[0], standing)


def _near(xywh: Floats, reach: Floats, boxes: Floats) -> tuple[Ints, Ints]:
    return within(np.concatenate([xywh[:, :2] - reach, xywh[:, :2] + reach], axis=1), boxes)


def _leftovers(table: TrackTable, found: Detections, idle: Ints, free: Bools) -> Ints:
    """Pairs of an unmatched track and a box that would start one, which are one object although they overlap little.

    Either only their bottom edges differ, as behind a counter, or they are alike in size and the track has only just
    lost its box. Then they are close, as a fish that turns, or have no other of their family around, as a ball.
    """
    rows, cols = _near(table.xywh[idle], REACH * sizes(table.xywh[idle]), found.xywh)
    rows, cols = rows[related := table.family[idle[rows]] == found.family[cols]], cols[related]
    alone: Bools = (np.bincount(rows)[rows] == 1) & (np.bincount(cols)[cols] == 1)
    rows = idle[rows]
    swerved = np.hypot(*(table.xywh[rows, :2] - found.xywh[cols, :2]).T) < SWERVE * found.xywh[cols, 2:].min(axis=1)
    alone |= swerved & (table.evidence[rows] >= 1)
    alone &= (table.misses[rows] == 0) & ~table.at_edge[rows]
    alone &= (np.abs(np.log(table.xywh[rows, 2:] / found.xywh[cols, 2:])) < 0.4).all(axis=1)
    edges = np.abs(table.xyxy[rows, :3] - found.xyxy[cols, :3])
    edges[:, 1] = np.minimum(edges[:, 1], abs(table.top[rows] - found.xyxy[cols, 1]))  # a jump misleads the filter
    offset = edges.sum(axis=1) / found.xywh[cols, 2]
    gains = np.maximum(TRUNCATED_OFFSET - offset, alone - 1.0)
    possible = ((gains >= 0) & free[cols]).nonzero()[0]
    chosen = possible[choose(rows[possible], cols[possible], gains[possible])]
    return np.column_stack([rows[chosen], cols[chosen]])
