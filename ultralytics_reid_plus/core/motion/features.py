"""The motion networks' input features for scenes, tracks and boxes.

A length is in box sizes and a time in seconds, so nothing depends on the resolution or the frame rate. Nothing depends
on left and right either. After changing a feature, fit the networks again with `training/fit.py`.
"""

from __future__ import annotations

import math

import numpy as np

from ...common.arrays import Bools, Floats, Records
from ..compiled import compiled
from .association import SUREST
from .batch import kinds_of
from .kalman import kind_of
from .scene import MEANS, log_size

SCENE_FEATURES = len(MEANS) + 3  # they are the last inputs of every network
TRACK_FEATURES = 27
BOX_FEATURES = 8


@compiled
def of_scenes(frames: Records, scenes: Records, tracks: Records, window: int) -> Floats:
    """Return `[stream, SCENE_FEATURES]`: the scene's running means, its boxes per track, and the frame interval."""
    values = np.empty((len(frames), SCENE_FEATURES), np.float32)
    for case, frame in enumerate(frames):
        visible = 0
        for row in range(frame.first_row, frame.end_row):
            visible += tracks[row].misses == 0
        for place in range(len(MEANS)):
            values[case, place] = math.log(scenes[case].means[place] + 0.02)
        values[case, -3] = math.log1p(scenes[case].boxes) / math.log1p(window)
        values[case, -2] = clipped(math.log((frame.end_col - frame.first_col + 1) / (visible + 1)), 2.0)
        values[case, -1] = math.log(min(max(frame.seconds, 0.01), 3))
    return values


@compiled
def of_tracks(frames: Records, tracks: Records, shown: Bools) -> Floats:
    """Return `[track, TRACK_FEATURES]`: each track's speed, uncertainty, age, scores and distance from the edge."""
    values = np.empty((len(tracks), TRACK_FEATURES), np.float32)
    for row, track in enumerate(tracks):
        frame = frames[track.frame]
        area = track.predicted[2] * track.predicted[3]
        size = math.sqrt(area)
        logs = (
            math.hypot(track.speed[0], track.speed[1]) / size + 0.02,
            math.hypot(track.step[0], track.step[1]) / size + 0.02,
            math.hypot(track.course[0], track.course[1]) / size + 0.02,
            track.variance[0] / area + 1e-5,
            track.variance[1] / area + 1e-5,
            track.variance[2] / area + 1e-5,
            track.variance[3] / area + 1e-5,
            track.shake[0] * track.shake[1],
            track.shake[2] * track.shake[3],
            min(max(track.box[2] / track.bulk[0], 0.1), 10),
            min(max(track.box[3] / track.bulk[1], 0.1), 10),
            min(track.hits, 50.0),
            min(track.misses, 50.0) + 1,
            min(max(frame.now - track.seen, 0.01), 30),
            min(track.seen - track.born, 4) + 0.05,
            track.flicker + 0.02,
        )
        plain = (
            1.0 * shown[row],
            1.0 * (track.hits == 1),
            track.score,
            track.usual_score,
            track.surprise,
            track.steadiness,
            track.strays,
            track.occlusion,
            track.cover,
            inset(track.box, frame.width, frame.height),
            inset(track.predicted, frame.width, frame.height),
        )
        for place, value in enumerate(logs):
            values[row, place] = math.log(value)
        for place, value in enumerate(plain, len(logs)):
            values[row, place] = value
    return values


@compiled
def of_boxes(frames: Records, boxes: Records, overlaps: Records, kinds: Records) -> Floats:
    """Return `[box, BOX_FEATURES]`: each box's score, occlusion, size, and overlap with boxes that score higher."""
    values = np.zeros((len(boxes), BOX_FEATURES), np.float32)
    for col, box in enumerate(boxes):
        frame = frames[box.frame]
        kind = kind_of(kinds_of(frame, kinds), box.family)
        usual = kinds[frame.first_kind + kind].size if kind >= 0 else math.nan
        values[col, 0] = box.standing
        values[col, 1] = box.occlusion
        values[col, 3] = inset(box.xywh, frame.width, frame.height)
        values[col, 4] = 0 if math.isnan(usual) else clipped(log_size(box.xywh) - usual, 2.0)
    for overlap in overlaps:
        own, other = boxes[overlap.own], boxes[overlap.other]
        behind = (other.standing - own.standing) * overlap.shares[1]
        values[overlap.own, 2] = max(values[overlap.own, 2], behind)
        if other.score > own.score or (other.score == own.score and overlap.other < overlap.own):
            _raise_to_shares(values, 5, overlap)
    return values


@compiled
def of_claims(pairs: Records, matches: Records, overlaps: Records, shown: Bools, boxes: int) -> Floats:
    """Return `[box, 9]`: how strongly tracks claim each box, which tells a duplicate from a new object.

    Columns 0 and 1 say whether the box has a match, and how sure that is. Columns 2 and 3 are its best odds and IoU
    with an unmatched track, and 4 and 5 with a track that is matched to another box. Columns 6 to 8 are its overlaps
    with the boxes of other tracks. From column 2 on, only tracks that have an id count.
    """
    values = np.zeros((boxes, 9), np.float32)
    own_pair = np.zeros(len(shown), np.int64)  # the index plus 1 of each track's match, or 0
    tracked = np.zeros(boxes, np.int64)
    for match in matches:
        values[match.col, 0] = 1
        values[match.col, 1] = clipped(match.belief, SUREST)
        own_pair[match.row] = match.place + 1
        tracked[match.col] = shown[match.row]
    for pair in pairs:
        if shown[pair.row] and own_pair[pair.row] != pair.place + 1:
            first = 4 if own_pair[pair.row] else 2
            values[pair.col, first] = max(values[pair.col, first], pair.odds + SUREST / 2)
            values[pair.col, first + 1] = max(values[pair.col, first + 1], pair.overlap)
    for overlap in overlaps:
        if tracked[overlap.other]:
            _raise_to_shares(values, 6, overlap)
    return values


@compiled
def _raise_to_shares(values: Floats, first: int, overlap: Records) -> None:
    """Raise a box's three features from column `first` on to at least the three shares of an overlap."""
    for place in range(3):
        values[overlap.own, first + place] = max(values[overlap.own, first + place], overlap.shares[place])


@compiled
def inset(xywh: Floats, frame_width: int, frame_height: int) -> float:
    """Return how far a box is inside the frame's nearest edge, from -1 to 1 of its own width or height.

    It is 1 if the frame's size is unknown.
    """
    if not frame_width:
        return 1.0
    across = min(xywh[0], frame_width - xywh[0]) / xywh[2]
    down = min(xywh[1], frame_height - xywh[1]) / xywh[3]
    return clipped(min(across, down) - 0.5, 1.0)


@compiled
def clipped(value: float, most: float) -> float:
    return min(max(value, -most), most)
