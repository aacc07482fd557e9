"""Data association: which box goes to which track, given the log odds of each pair."""

from __future__ import annotations

import math

import numpy as np

from ...common.arrays import Floats, Ints, Records
from ..compiled import compiled
from ..solver import choose

SWEEPS = 3  # of belief propagation
SUREST = 15.0  # the log odds at which a pair's odds are clipped

# A track and a box that may be one object. A match is such a pair that was chosen.
PAIR = np.dtype(
    [
        ("place", "i8"),  # its index among the batch's pairs, which are sorted by row
        ("frame", "i8"),  # its stream's index in the batch
        ("row", "i8"),  # the track
        ("col", "i8"),  # the box
        ("overlap", "f8"),  # IoU of the prediction and the box
        ("cover", "f8"),  # share of the prediction that lies in the box
        ("surprise", "f8"),  # log distance of the box from the prediction
        ("odds", "f8"),  # log odds of "the same object" against "the track has no box, and the box no track"
        ("belief", "f8"),  # marginal log odds of the match, over all assignments
    ],
    align=True,
)


@compiled
def candidates(
    frames: Records, tracks: Records, boxes: Records, least_reach: float, most_reach: float, most: int
) -> Records:
    """Pair each track with the `most` boxes of its frame that are nearest to its prediction or its last box."""
    pairs = np.zeros(len(tracks) * most, PAIR)
    distances = np.empty(most, np.float64)
    count = 0
    for frame in frames:
        frame.first_pair = count
        for row in range(frame.first_row, frame.end_row):
            if tracks[row].ended:
                continue
            found = _nearest(tracks[row], frame, boxes, least_reach, most_reach, pairs[count:], distances)
            for place in range(count, count + found):
                pairs[place].place = place
                pairs[place].frame = tracks[row].frame
                pairs[place].row = row
            count += found
        frame.end_pair = count
    return pairs[:count]


@compiled
def _nearest(
    track: Records,
    frame: Records,
    boxes: Records,
    least_reach: float,
    most_reach: float,
    pairs: Records,
    distances: Floats,
) -> int:
    """Write the boxes nearest to a track into the first `pairs`, and return their count.

    `distances` is scratch space, whose length is the most boxes that are kept.
    """
    size = max(track.predicted[2], track.predicted[3], track.bulk[0], track.bulk[1])
    deviation = math.sqrt(max(track.variance[0], track.variance[1]))
    reach = min(least_reach * (size + 2 * deviation), most_reach * size)
    left, right = min(track.predicted[0], track.box[0]) - reach, max(track.predicted[0], track.box[0]) + reach
    top, bottom = min(track.predicted[1], track.box[1]) - reach, max(track.predicted[1], track.box[1]) + reach
    count = 0
    for col in range(frame.first_col, frame.end_col):
        box = boxes[col]
        if not (left <= box.xywh[0] <= right and top <= box.xywh[1] <= bottom):
            continue
        from_prediction = from_last = 0.0
        for axis in range(4):
            from_prediction += abs(box.xywh[axis] - track.predicted[axis])
            from_last += abs(box.xywh[axis] - track.box[axis])
        distance = min(from_prediction, from_last)
        place = count
        if count < len(distances):
            count += 1
        else:
            place = int(distances.argmax())
            if distances[place] <= distance:
                continue
        distances[place] = distance
        pairs[place].col = col
    return count


def assign(pairs: Records, tracks: int, boxes: int) -> Records:
    """Return the pairs of the most probable assignment, and set every pair's `belief`.

    `tracks` and `boxes` are the batch's counts of each.
    """
    _propagate(pairs, tracks, boxes)
    likely, contested = _likely(pairs, tracks, boxes)
    matches: Records = pairs.take(likely)
    if not len(contested):
        return matches
    kept = np.ones(len(matches), bool)
    for frame in set(contested.tolist()):  # each by itself, so that no other stream decides a tie
        first, end = matches["frame"].searchsorted([frame, frame + 1])
        own = matches[first:end]
        kept[first:end] = False
        kept[first + choose(own["row"], own["col"], own["odds"])] = True
    return matches.compress(kept)


@compiled
def _likely(pairs: Records, tracks: int, boxes: int) -> tuple[Ints, Ints]:
    """Return the indices of the pairs that may be in the best assignment, and the frames in which those conflict.

    Two pairs conflict if they share a track or a box. A pair whose odds exceed the sum of those of its best rivals for
    the track and for the box is surely in the assignment, and its rivals are not.
    """
    best = np.zeros(tracks + boxes, np.float64)
    second = np.zeros(tracks + boxes, np.float64)
    for pair in pairs:
        for node in (pair.row, tracks + pair.col):
            second[node] = max(second[node], min(best[node], pair.odds))
            best[node] = max(best[node], pair.odds)
    winners = np.zeros(tracks + boxes, np.int64)  # the index plus 1 of each one's sure pair, or 0
    for pair in pairs:
        if pair.odds > second[pair.row] + second[tracks + pair.col]:
            winners[pair.row] = winners[tracks + pair.col] = pair.place + 1
    places = np.empty(len(pairs), np.int64)
    taken = np.zeros(tracks + boxes, np.int64)
    contested = np.empty(len(pairs), np.int64)
    count = contests = 0
    for pair in pairs:
        winner = max(winners[pair.row], winners[tracks + pair.col])
        if pair.odds > 0 and (winner == 0 or winners[pair.row] == pair.place + 1):
            if taken[pair.row] or taken[tracks + pair.col]:
                contested[contests] = pair.frame
                contests += 1
            taken[pair.row] = taken[tracks + pair.col] = 1
            places[count] = pair.place
            count += 1
    return places[:count], contested[:contests]


@compiled
def _propagate(pairs: Records, tracks: int, boxes: int) -> None:
    """Set each pair's `belief` to its marginal log odds, by loopy belief propagation (Williams and Lau, 2014)."""
    weights = np.empty(len(pairs), np.float64)
    to_box = np.empty(len(pairs), np.float64)
    to_track = np.empty(len(pairs), np.float64)
    for place, pair in enumerate(pairs):
        weights[place] = math.exp(min(max(pair.odds, -SUREST), SUREST))
        to_track[place] = 1
    for _ in range(SWEEPS):
        track_totals: Floats = np.zeros(tracks, np.float64)
        box_totals: Floats = np.zeros(boxes, np.float64)
        for place, pair in enumerate(pairs):
            track_totals[pair.row] += weights[place] * to_track[place]
        for place, pair in enumerate(pairs):
            to_box[place] = weights[place] / (1 + track_totals[pair.row] - weights[place] * to_track[place])
            box_totals[pair.col] += to_box[place]
        for place, pair in enumerate(pairs):
            to_track[place] = 1 / (1 + box_totals[pair.col] - to_box[place])
    for place, pair in enumerate(pairs):
        pair.belief = math.log(to_box[place] * to_track[place])
