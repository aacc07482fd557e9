"""The pair network's features of a track and a box together. Lengths are in box sizes, and times in seconds."""

from __future__ import annotations

import math

import numpy as np

from ...common.arrays import Floats, Ints, Records
from ...common.classes import VEHICLE
from ..compiled import compiled
from .detections import variance
from .features import clipped

# The first column of each group of features. A guess is one of the four predictions that `_guess` makes.
_OVERLAPS = 0  # the box's IoU with each guess
_DISTANCES = 4  # the log distance of its centre from each guess
_RESIDUALS = 8  # the squared residual over its variance, by axis
_GROWTH = 12  # the log ratio of each side to that of three of the guesses
_LOG_GROWTH = 18  # the log of that ratio's magnitude, for the first two guesses
_EDGES = 22  # the distance of each edge from that of the first two guesses
_LEADS = 30  # the margins over rival pairs
_PLAIN = 36  # cover, displacement along and across the course, and changes of score and class
_SUPPORT = 44  # how many other tracks are displaced in the same way
PAIR_FEATURES = 46
_VOTERS = 48  # the most pairs that a pair's displacement is compared with


def of_pairs(frames: Records, tracks: Records, boxes: Records, pairs: Records) -> Floats:
    """Return the features `[pair, PAIR_FEATURES]`, and set each pair's overlap, cover and surprise."""
    values, mismatch = _own_features(frames, tracks, boxes, pairs)
    _add_leads(values, pairs, len(tracks), len(boxes))
    _add_support(values, frames, tracks, boxes, pairs, mismatch, np.lexsort((mismatch, pairs["frame"])))
    return values


@compiled
def _guess(track: Records, guess: int, axis: int, unseen: float) -> float:
    """Return the x, y, width or height of one of four guesses at a track's box, `unseen` seconds after its last.

    Guess 0 is the Kalman prediction, and 1 is the last box. Guess 2 is the last box moved on at its latest velocity.
    Guess 3 is moved on at its mean velocity, and has its mean size.
    """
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
def _own_features(frames: Records, tracks: Records, boxes: Records, pairs: Records) -> tuple[Floats, Floats]:
    """Return the features that depend on no other pair, and each pair's mismatch in size plus its missed frames."""
    values = np.empty((len(pairs), PAIR_FEATURES), np.float32)
    mismatch = np.empty(len(pairs), np.float64)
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
            values[place, _RESIDUALS + axis] = math.log(1 + (box.xywh[axis] - track.predicted[axis]) ** 2 / expected)
        pair.overlap = values[place, _OVERLAPS]
        pair.surprise = values[place, _DISTANCES] - math.log(0.02)
        mismatch[place] = abs(values[place, _GROWTH]) + abs(values[place, _GROWTH + 1]) + track.misses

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
    return values, mismatch


@compiled
def _add_leads(values: Floats, pairs: Records, tracks: int, boxes: int) -> None:
    """Write the margin by which each of a pair's three costs is under the soft minimum of its rivals' costs.

    There is one margin over the rivals for its track, and one over those for its box.
    """
    weights = np.empty(len(pairs), np.float64)
    for kind in range(3):
        totals = np.zeros(tracks + boxes, np.float64)
        for place, pair in enumerate(pairs):
            residual = 0.0
            for axis in range(4):
                residual += values[place, _RESIDUALS + axis] / 4
            costs = residual, -pair.overlap, np.float64(values[place, _DISTANCES + 1])
            weights[place] = math.exp(-5 * costs[kind])
            totals[pair.row] += weights[place]
            totals[tracks + pair.col] += weights[place]
        for place, pair in enumerate(pairs):
            for side, total in enumerate((totals[pair.row], totals[tracks + pair.col])):
                rivals = (total - weights[place]) / weights[place]
                values[place, _LEADS + 3 * side + kind] = math.log(min(max(rivals, 1e-6), 1e6)) / -5


@compiled
def _add_support(
    values: Floats, frames: Records, tracks: Records, boxes: Records, pairs: Records, mismatch: Floats, order: Ints
) -> None:
    """Write how many other tracks have a box that is off their prediction in the same way, as when the camera jerks.

    `order` lists the pairs by frame, and within a frame by rising `mismatch`.
    """
    xs = np.empty(len(pairs), np.float64)
    ys = np.empty(len(pairs), np.float64)
    weights = np.empty(len(pairs), np.float64)
    for place, pair in enumerate(pairs):
        xs[place] = boxes[pair.col].xywh[0] - tracks[pair.row].predicted[0]
        ys[place] = boxes[pair.col].xywh[1] - tracks[pair.row].predicted[1]
        weights[place] = math.exp(-3 * mismatch[place])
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
