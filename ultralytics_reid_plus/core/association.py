"""Which box goes to which track, given the log odds of each pair."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Ints
from .detections import Detections
from .features import PairFeatures
from .geometry import within
from .motion import sizes
from .parameters import Parameters
from .solver import choose
from .table import TrackTable

SWEEPS = 3  # of belief propagation
SUREST = 15.0  # log odds


class Pairs(NamedTuple):
    """An entry for each track and box that may be one object."""

    rows: Ints
    cols: Ints
    features: PairFeatures
    odds: Floats  # log odds of "the same object" against "the track has no box, and the box no track"


class Matches(NamedTuple):
    """An entry for each track that gets a box."""

    pairs: Ints  # its place among the pairs
    rows: Ints
    cols: Ints
    belief: Floats  # log odds of the match, among all other assignments


def candidates(table: TrackTable, found: Detections, p: Parameters) -> tuple[Ints, Ints]:
    """The pairs of each track and the few boxes that are nearest to its prediction or its last box."""
    predicted = table.motion.xywh[:, :2]
    last = table.box[:, :2]
    size = np.maximum(sizes(table.motion.xywh), table.bulk.max(axis=1, keepdims=True))
    deviation = np.sqrt(table.motion.variance[:, :2].max(axis=1, keepdims=True))
    reach = np.minimum(p.least_reach * (size + 2 * deviation), p.most_reach * size)
    windows = np.concatenate([np.minimum(predicted, last) - reach, np.maximum(predicted, last) + reach], axis=1)
    rows, cols = within(windows, found.xywh)
    if np.bincount(rows).max(initial=0) <= p.candidates:
        return rows, cols
    boxes = found.xywh[cols]
    distances = np.minimum(
        np.abs(boxes - table.motion.xywh[rows]).sum(axis=1), np.abs(boxes - table.box[rows]).sum(axis=1)
    )
    order = np.lexsort((distances, rows))
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)  # `rows` is sorted, so `order` keeps it
    kept = order[ranks < p.candidates]
    return rows[kept], cols[kept]


def assign(pairs: Pairs) -> Matches:
    """The most probable assignment."""
    likely = np.flatnonzero(pairs.odds > 0)
    chosen = likely[choose(pairs.rows[likely], pairs.cols[likely], pairs.odds[likely])]
    return Matches(chosen, pairs.rows[chosen], pairs.cols[chosen], beliefs(pairs.rows, pairs.cols, pairs.odds)[chosen])


def beliefs(rows: Ints, cols: Ints, odds: Floats) -> Floats:
    """Each pair's marginal log odds over all assignments, by loopy belief propagation (Williams and Lau, 2014)."""
    weights = np.exp(odds.clip(-SUREST, SUREST).astype(np.float64))
    to_track = np.ones(len(odds))
    for _ in range(SWEEPS):
        offers = weights * to_track
        to_box = weights / (1 + np.bincount(rows, offers)[rows] - offers)
        to_track = 1 / (1 + np.bincount(cols, to_box)[cols] - to_box)
    marginal: Floats = np.log(to_box * to_track)
    return marginal
