"""What the network is told of a track and a box together, in the units of `features.py`."""

from __future__ import annotations

import math

import numpy as np

from ...common.arrays import Floats, Ints, Records
from ...common.classes import VEHICLE
from ..compiled import compiled
from .detections import variance
from .features import clipped

# The first column of each group of features.
_OVERLAPS = 0  # IoU, by guess
_DISTANCES = 4  # by guess
_MISFITS = 8  # residuals against their variances, by axis
_GROWTH = 12  # of each side against three of the guesses
_LOG_GROWTH = 18
_EDGES = 22
_LEADS = 30
_PLAIN = 36
_SUPPORT = 44
PAIR_FEATURES = 46
_VOTERS = 48  # pairs that a pair's displacement is compared with


def of_pairs(frames: Records, tracks: Records, boxes: Records, pairs: Records) -> Floats:
    """`[pair, feature]`. It gives each pair its overlap, cover and surprise too."""
    values, unlike = _by_itself(frames, tracks, boxes, pairs)
    _leads(values, pairs, len(tracks), len(boxes))
    _support(values, frames, tracks, boxes, pairs, unlike, np.lexsort((unlike, pairs["frame"])))
    return values


@compiled
def _guess(track: Records, guess: int, axis: int, unseen: float) -> float:
    """Four guesses at a track's box: the filters', its last, that moved on by its last step, and by its mean course."""
    value: float = track.predicted[axis] if guess == 0 else track.box[axis]
    if guess == 2 and axis < 2:
        value += track.step[axis] * unseen
    elif guess == 3:
        value = value + track.course[axis] * unseen if axis < 2 else track.bulk[axis - 2]
    return value


@compiled
def _size(track: Records, box: Records) -> float:
    return math.sqrt((track.predicted[2] + box.xywh[2]) * (track.predicted[3] + box.xywh[3])) / 2


@compiled
def _by_itself(frames: Records, tracks: Records, boxes: Records, pairs: Records) -> tuple[Floats, Floats]:
    """The features that need no other pair, and how unlike its track each box is in size and time."""
    values = np.empty((len(pairs), PAIR_FEATURES), np.float32)
    unlike = np.empty(len(pairs), np.float64)
    for place, pair in enumerate(pairs):
        track = tracks[pair.row]
        box = boxes[pair.col]
        unseen = min(frames[pair.frame].now - track.seen, 3)
        size = _size(track, box)
        area = box.xywh[2] * box.xywh[3]
        for guess in range(4):
            shared = guessed_area = 1.0
            squares = 0.0
            for axis in range(2):
                side = box.xywh[2 + axis]
                guessed_side = _guess(track, guess, 2 + axis, unseen)
                mean_side = (side + guessed_side) / 2
                shift = box.xywh[axis] - _guess(track, guess, axis, unseen)
                shared *= min(max(mean_side - abs(shift), 0), side, guessed_side)
                guessed_area *= guessed_side
                squares += shift**2
                if guess != 2:  # whose sides are those of the last box
                    growth = clipped(math.log(side / guessed_side), 2.0)
                    values[place, _GROWTH + 2 * min(guess, 2) + axis] = growth
                if guess < 2:
                    values[place, _LOG_GROWTH + 2 * guess + axis] = math.log(abs(growth) + 0.02)
                    # A box that is cut off, as by a wall, keeps three of its edges. Left and right count alike.
                    low = abs(shift - (side - guessed_side) / 2) / mean_side
                    high = abs(shift + (side - guessed_side) / 2) / mean_side
                    if axis == 0 and high < low:
                        low, high = high, low
                    values[place, _EDGES + 4 * axis + guess] = math.log(low + 0.02)
                    values[place, _EDGES + 4 * axis + guess + 2] = math.log(high + 0.02)
            values[place, _OVERLAPS + guess] = shared / (guessed_area + area - shared)
            values[place, _DISTANCES + guess] = math.log(math.sqrt(squares) / size + 0.02)
            if guess == 0:
                pair.cover = shared / guessed_area
        for axis in range(4):
            expected = track.variance[axis] + variance(box, axis) * track.shake[axis]
            values[place, _MISFITS + axis] = math.log(1 + (box.xywh[axis] - track.predicted[axis]) ** 2 / expected)
        pair.overlap = values[place, _OVERLAPS]
        pair.surprise = values[place, _DISTANCES] - math.log(0.02)
        unlike[place] = abs(values[place, _GROWTH]) + abs(values[place, _GROWTH + 1]) + track.misses

        x, y = box.xywh[0] - track.box[0], box.xywh[1] - track.box[1]
        pace = math.hypot(track.course[0], track.course[1]) + 0.05 * size
        along = (x * track.course[0] + y * track.course[1]) / pace / size
        across = abs(x * track.course[1] - y * track.course[0]) / pace / size
        family = track.family if track.strays < 0.5 else box.family  # a tie is no family yet
        both_known = family < 0 and box.family < 0
        plain = (
            pair.cover,
            pair.cover * track.predicted[2] * track.predicted[3] / area,
            math.asinh(2 * along),
            math.asinh(2 * across),
            abs(box.standing - track.score),
            1.0 * (track.cls != box.cls),
            1.0 * (family != box.family),
            1.0 * (both_known and (family == VEHICLE) != (box.family == VEHICLE)),  # one may be riding the other
        )
        for column, value in enumerate(plain, _PLAIN):
            values[place, column] = value
    return values, unlike


@compiled
def _leads(values: Floats, pairs: Records, tracks: int, boxes: int) -> None:
    """By how much each of three costs is under the soft minimum of its rivals: for the same track, and the same box."""
    weights = np.empty(len(pairs), np.float64)
    for kind in range(3):
        totals = np.zeros(tracks + boxes, np.float64)
        for place, pair in enumerate(pairs):
            misfit = 0.0
            for axis in range(4):
                misfit += values[place, _MISFITS + axis] / 4
            costs = misfit, -pair.overlap, np.float64(values[place, _DISTANCES + 1])
            weights[place] = math.exp(-5 * costs[kind])
            totals[pair.row] += weights[place]
            totals[tracks + pair.col] += weights[place]
        for place, pair in enumerate(pairs):
            for side, total in enumerate((totals[pair.row], totals[tracks + pair.col])):
                rivals = (total - weights[place]) / weights[place]
                values[place, _LEADS + 3 * side + kind] = math.log(min(max(rivals, 1e-6), 1e6)) / -5


@compiled
def _support(
    values: Floats, frames: Records, tracks: Records, boxes: Records, pairs: Records, unlike: Floats, order: Ints
) -> None:
    """How many other tracks have a box that is off their prediction in the same way, as when the camera jerks.

    `order` has each frame's pairs, from the least `unlike`.
    """
    xs = np.empty(len(pairs), np.float64)
    ys = np.empty(len(pairs), np.float64)
    weights = np.empty(len(pairs), np.float64)
    for place, pair in enumerate(pairs):
        xs[place] = boxes[pair.col].xywh[0] - tracks[pair.row].predicted[0]
        ys[place] = boxes[pair.col].xywh[1] - tracks[pair.row].predicted[1]
        weights[place] = math.exp(-3 * unlike[place])
    for frame in frames:
        voters = order[frame.first_pair : min(frame.first_pair + _VOTERS, frame.end_pair)]
        most = -math.inf
        for place in range(frame.first_pair, frame.end_pair):
            pair = pairs[place]
            scale = 12 / _size(tracks[pair.row], boxes[pair.col]) ** 2
            votes = 0.0
            for voter in voters:
                if pairs[voter].row != pair.row:
                    apart = (xs[place] - xs[voter]) ** 2 + (ys[place] - ys[voter]) ** 2
                    votes += weights[voter] / (1 + scale * apart) ** 2
            values[place, _SUPPORT] = math.log(votes + 0.05)
            most = max(most, values[place, _SUPPORT])
        for place in range(frame.first_pair, frame.end_pair):
            values[place, _SUPPORT + 1] = values[place, _SUPPORT] - most
