"""The three fitted decisions, each as log odds: is this box that track, is it real, and has a track's object gone?

The settings act on them as offsets.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...common.arrays import Bools, Floats, Ints, Records
from ...common.settings import Settings
from ..compiled import compiled
from ..parameters import Parameters, offset
from . import features
from .association import candidates
from .batch import Batch
from .features import BOX_FEATURES, SCENE_FEATURES, TRACK_FEATURES
from .pair_features import PAIR_FEATURES, of_pairs
from .perceptron import Networks

# The columns of a verdict, which has a row for each box.
REAL = 0  # log odds that it is an object's box, and that its track should be shown
SECOND = 1  # log odds that it is a second box on an object that has a better one
_TO_PREDICTION, _TO_FILTER = 2, 6  # for each of xywh, the logit of how far to move it towards those of its track


class Situation(NamedTuple):
    """A batch before association, and its features."""

    batch: Batch
    shown: Bools  # by track: it has an id
    scenes: Floats
    tracks: Floats
    boxes: Floats


class MotionNetworks:
    def __init__(self, networks: Networks, settings: Settings, params: Parameters) -> None:
        self._networks = networks
        self._settings = settings
        self._p = params
        self._match_offset = offset(settings, "match_thresh", params)

    def describe(self, batch: Batch) -> Situation:
        shown = np.array([identity.id > 0 for identity in batch.identities()], bool)
        return Situation(
            batch,
            shown,
            features.of_scenes(batch.frames, batch.scenes, batch.tracks, self._p.window),
            features.of_tracks(batch.frames, batch.tracks, shown),
            features.of_boxes(batch.frames, batch.boxes, batch.overlaps, batch.kinds),
        )

    def gone(self, situation: Situation) -> Ints:
        """The rows that should end.

        A track gets the benefit of the doubt for `track_buffer`. The longer after that, the surer it must be.
        """
        batch, shown, scenes, tracks, _ = situation
        rows, unseen = _unseen(batch.frames, batch.tracks)
        if not len(rows):
            return rows
        buffer = np.where(shown[rows], self._settings.track_buffer / 30, self._p.same_seconds)
        odds = self._gone(_for_tracks(tracks, scenes, batch.tracks, rows), situation, rows)
        overdue = self._p.setting_odds * np.log((unseen + 1e-6) / (buffer + 1e-6))
        ending: Ints = rows[(odds + overdue > self._p.gone_odds) | (unseen > self._settings.max_age)]
        return ending

    def same(self, situation: Situation) -> tuple[Records, Floats]:
        """The pairs that may be one object, and their features."""
        batch, _, scenes, tracks, boxes = situation
        p = self._p
        pairs = candidates(batch.frames, batch.tracks, batch.boxes, p.least_reach, p.most_reach, p.candidates)
        own = of_pairs(batch.frames, batch.tracks, batch.boxes, pairs)
        inputs = _for_pairs(own, tracks, boxes, scenes, pairs)
        if not self._settings.fuse_score:  # every box counts as scoring what the track is used to
            inputs[:, PAIR_FEATURES + TRACK_FEATURES] = batch.tracks["usual_score"][pairs["row"]]
        pairs["odds"] = self._same(inputs, situation, pairs) + self._match_offset
        return pairs, own

    def real(self, situation: Situation, pairs: Records, of_pairs: Floats, matches: Records) -> Floats:
        """The verdict."""
        batch, shown, scenes, tracks, boxes = situation
        claims = features.of_claims(pairs, matches, batch.overlaps, shown, len(boxes))
        return self._box(_for_boxes(boxes, of_pairs, tracks, claims, scenes, batch.boxes, matches), situation, matches)

    def estimate(self, situation: Situation, verdict: Floats, rows: Ints, cols: Ints) -> Floats:
        """Where the objects of some tracks and their boxes are, as xyxy."""
        return _blend(situation.batch.tracks, situation.batch.boxes, verdict, rows, cols)

    # Training overrides these three, to record what they are given.

    def _gone(self, inputs: Floats, situation: Situation, rows: Ints) -> Floats:
        return self._networks.gone.case_by_case(inputs)[:, 0]

    def _same(self, inputs: Floats, situation: Situation, pairs: Records) -> Floats:
        return self._networks.pair.case_by_case(inputs)[:, 0]

    def _box(self, inputs: Floats, situation: Situation, matches: Records) -> Floats:
        return self._networks.box.case_by_case(inputs)


@compiled
def _unseen(frames: Records, tracks: Records) -> tuple[Ints, Floats]:
    """The rows that have missed their last box, and for how many seconds. After a gap in the footage, all have."""
    rows = np.empty(len(tracks), np.int64)
    seconds = np.empty(len(tracks), np.float64)
    count = 0
    for row, track in enumerate(tracks):
        frame = frames[track.frame]
        if (track.misses > 0 or frame.step > frame.seconds) and not track.ended:
            rows[count] = row
            seconds[count] = frame.now - track.seen
            count += 1
    return rows[:count], seconds[:count]


@compiled
def _append(inputs: Floats, case: int, first: int, part: Floats, row: int) -> int:
    """Copy a row of features into a case's inputs. Returns the next free column."""
    for column in range(part.shape[1]):
        inputs[case, first + column] = part[row, column]
    return first + int(part.shape[1])


@compiled
def _for_tracks(tracks: Floats, scenes: Floats, records: Records, rows: Ints) -> Floats:
    inputs = np.empty((len(rows), TRACK_FEATURES + SCENE_FEATURES), np.float32)
    for case, row in enumerate(rows):
        column = _append(inputs, case, 0, tracks, row)
        _append(inputs, case, column, scenes, records[row].frame)
    return inputs


@compiled
def _for_pairs(own: Floats, tracks: Floats, boxes: Floats, scenes: Floats, pairs: Records) -> Floats:
    inputs = np.empty((len(pairs), PAIR_FEATURES + TRACK_FEATURES + BOX_FEATURES + SCENE_FEATURES), np.float32)
    for case, pair in enumerate(pairs):
        column = _append(inputs, case, 0, own, case)
        column = _append(inputs, case, column, tracks, pair.row)
        column = _append(inputs, case, column, boxes, pair.col)
        _append(inputs, case, column, scenes, pair.frame)
    return inputs


@compiled
def _for_boxes(
    boxes: Floats, pairs: Floats, tracks: Floats, claims: Floats, scenes: Floats, records: Records, matches: Records
) -> Floats:
    """A box with no match has zeros for its pair and its track."""
    after_match = BOX_FEATURES + PAIR_FEATURES + TRACK_FEATURES
    inputs = np.zeros((len(boxes), after_match + claims.shape[1] + SCENE_FEATURES), np.float32)
    for case in range(len(boxes)):
        _append(inputs, case, 0, boxes, case)
        column = _append(inputs, case, after_match, claims, case)
        _append(inputs, case, column, scenes, records[case].frame)
    for match in matches:
        column = _append(inputs, match.col, BOX_FEATURES, pairs, match.place)
        _append(inputs, match.col, column, tracks, match.row)
    return inputs


@compiled
def _moved(track: Records, box: Records, verdict: Floats, col: int, axis: int) -> float:
    to_filter = 1 / (1 + math.exp(-verdict[col, _TO_FILTER + axis]))
    to_prediction = 1 / (1 + math.exp(-verdict[col, _TO_PREDICTION + axis]))
    filtered = box.xywh[axis] + to_filter * (track.estimate[axis] - box.xywh[axis])
    moved: float = filtered + to_prediction * (track.predicted[axis] - filtered)
    return moved


@compiled
def _blend(tracks: Records, boxes: Records, verdict: Floats, rows: Ints, cols: Ints) -> Floats:
    xyxy = np.empty((len(rows), 4), np.float64)
    for place, col in enumerate(cols):
        for axis in range(2):
            centre = _moved(tracks[rows[place]], boxes[col], verdict, col, axis)
            side = _moved(tracks[rows[place]], boxes[col], verdict, col, 2 + axis)
            xyxy[place, axis] = centre - side / 2
            xyxy[place, 2 + axis] = centre + side / 2
    return xyxy
