"""Which box goes to which track, given the log odds of each pair."""

from __future__ import annotations

import math

import numpy as np

from ..common.arrays import Floats, Ints, Records
from .compiled import compiled
from .solver import choose

SWEEPS = 3  # of belief propagation
SUREST = 15.0  # log odds

# A track and a box that may be one object. A match is such a pair that was chosen.
PAIR = np.dtype(
    [
        ("place", "i8"),  # among the frame's pairs
        ("row", "i8"),
        ("col", "i8"),
        ("overlap", "f8"),  # IoU of the prediction and the box
        ("cover", "f8"),  # share of the prediction that lies in the box
        ("surprise", "f8"),  # log distance of the box from the prediction
        ("odds", "f8"),  # log odds of "the same object" against "the track has no box, and the box no track"
        ("belief", "f8"),  # log odds of the match, among all other assignments
    ],
    align=True,
)


@compiled
def candidates(tracks: Records, boxes: Records, least_reach: float, most_reach: float, most: int) -> Records:
    """The pairs of each track and the few boxes that are nearest to its prediction or its last box."""
    pairs = np.zeros(len(tracks) * most, PAIR)
    distances = np.empty(len(pairs), np.float64)
    count = 0
    for row, track in enumerate(tracks):
        if track.ended:
            continue
        size = max(track.predicted[2], track.predicted[3], track.bulk[0], track.bulk[1])
        deviation = math.sqrt(max(track.variance[0], track.variance[1]))
        reach = min(least_reach * (size + 2 * deviation), most_reach * size)
        left, right = min(track.predicted[0], track.box[0]) - reach, max(track.predicted[0], track.box[0]) + reach
        top, bottom = min(track.predicted[1], track.box[1]) - reach, max(track.predicted[1], track.box[1]) + reach
        first = count
        for col, box in enumerate(boxes):
            if not (left <= box.xywh[0] <= right and top <= box.xywh[1] <= bottom):
                continue
            from_prediction = from_last = 0.0
            for axis in range(4):
                from_prediction += abs(box.xywh[axis] - track.predicted[axis])
                from_last += abs(box.xywh[axis] - track.box[axis])
            distance = min(from_prediction, from_last)
            place = count
            if count - first < most:
                count += 1
            else:
                place = first + int(distances[first:count].argmax())
                if distances[place] <= distance:
                    continue
            distances[place] = distance
            pairs[place].place = place
            pairs[place].row = row
            pairs[place].col = col
    return pairs[:count]


def assign(pairs: Records, tracks: int, boxes: int) -> Records:
    """The most probable assignment among so many tracks and boxes. It gives each pair its belief too."""
    _propagate(pairs, tracks, boxes)
    likely, contested = _likely(pairs, tracks, boxes)
    matches: Records = pairs.take(likely)
    return matches.take(choose(matches["row"], matches["col"], matches["odds"])) if contested else matches


@compiled
def _likely(pairs: Records, tracks: int, boxes: int) -> tuple[Ints, bool]:
    """The places of the pairs that may be in the best assignment, and whether any two of those share a side.

    A pair whose odds are over those of its best rivals on both sides together is surely in it, and its rivals are not.
    """
    best = np.zeros(tracks + boxes, np.float64)
    second = np.zeros(tracks + boxes, np.float64)
    for pair in pairs:
        for side in (pair.row, tracks + pair.col):
            second[side] = max(second[side], min(best[side], pair.odds))
            best[side] = max(best[side], pair.odds)
    winners = np.zeros(tracks + boxes, np.int64)  # their places, from 1
    for pair in pairs:
        if pair.odds > second[pair.row] + second[tracks + pair.col]:
            winners[pair.row] = winners[tracks + pair.col] = pair.place + 1
    places = np.empty(len(pairs), np.int64)
    taken = np.zeros(tracks + boxes, np.int64)
    count = 0
    contested = False
    for pair in pairs:
        winner = max(winners[pair.row], winners[tracks + pair.col])
        if pair.odds > 0 and (winner == 0 or winners[pair.row] == pair.place + 1):
            contested |= taken[pair.row] + taken[tracks + pair.col] > 0
            taken[pair.row] = taken[tracks + pair.col] = 1
            places[count] = pair.place
            count += 1
    return places[:count], contested


@compiled
def _propagate(pairs: Records, tracks: int, boxes: int) -> None:
    """Each pair's marginal log odds over all assignments, by loopy belief propagation (Williams and Lau, 2014)."""
    weights = np.empty(len(pairs), np.float64)
    to_box = np.empty(len(pairs), np.float64)
    to_track = np.empty(len(pairs), np.float64)
    for place, pair in enumerate(pairs):
        weights[place] = math.exp(min(max(pair.odds, -SUREST), SUREST))
        to_track[place] = 1
    for _ in range(SWEEPS):
        offers: Floats = np.zeros(tracks, np.float64)
        claims: Floats = np.zeros(boxes, np.float64)
        for place, pair in enumerate(pairs):
            offers[pair.row] += weights[place] * to_track[place]
        for place, pair in enumerate(pairs):
            to_box[place] = weights[place] / (1 + offers[pair.row] - weights[place] * to_track[place])
            claims[pair.col] += to_box[place]
        for place, pair in enumerate(pairs):
            to_track[place] = 1 / (1 + claims[pair.col] - to_box[place])
    for place, pair in enumerate(pairs):
        pair.belief = math.log(to_box[place] * to_track[place])
