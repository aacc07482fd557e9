"""The three fitted decisions on motion, each as log odds.

They say whether a box is a track's object, whether a box is real, and whether a lost track's object has gone. The
user's thresholds are added to them as offsets.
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

# A verdict is the box network's output, `[box, 10]`. These are its columns.
REAL = 0  # log odds that it is an object's box, and that its track should be shown
SECOND = 1  # log odds that it is a duplicate, on an object that has a better box
_TO_PREDICTION = 2  # four columns, for xywh: the logit of how far to move the box towards its track's prediction
_TO_FILTER = 6  # four more: the logit of how far to move it towards its track's filtered estimate


class Situation(NamedTuple):
    """A batch before association, and its features."""

    batch: Batch
    shown: Bools  # [track]: it has an id
    scenes: Floats  # [stream, feature]
    tracks: Floats  # [track, feature]
    boxes: Floats  # [box, feature]


class MotionNetworks:
    """The three networks, with the code that builds their inputs and applies the settings to their outputs."""

    def __init__(self, networks: Networks, settings: Settings, params: Parameters) -> None:
        self._networks = networks
        self._settings = settings
        self._p = params
        self._match_offset = offset(settings, "match_thresh", params)

    def describe(self, batch: Batch) -> Situation:
        """Compute the features of a batch's scenes, tracks and boxes."""
        shown = np.array([identity.id > 0 for identity in batch.identities()], bool)
        return Situation(
            batch,
            shown,
            features.of_scenes(batch.frames, batch.scenes, batch.tracks, self._p.window),
            features.of_tracks(batch.frames, batch.tracks, shown),
            features.of_boxes(batch.frames, batch.boxes, batch.overlaps, batch.kinds),
        )

    def gone(self, situation: Situation) -> Ints:
        """Return the rows of the lost tracks that should end.

        A track gets the benefit of the doubt for `track_buffer`. The longer it is lost after that, the surer the
        network must be that its object is still there.
        """
        batch, shown, scenes, tracks, _ = situation
        rows, unseen = _unseen(batch.frames, batch.tracks)
        if not len(rows):
            return rows
        buffer = np.where(shown[rows], self._settings.track_buffer / 30, self._p.same_seconds)
        odds = self._gone(_gone_inputs(tracks, scenes, batch.tracks, rows), situation, rows)
        overdue = self._p.setting_odds * np.log((unseen + 1e-6) / (buffer + 1e-6))
        ending: Ints = rows[(odds + overdue > self._p.gone_odds) | (unseen > self._settings.max_age)]
        return ending

    def same(self, situation: Situation) -> tuple[Records, Floats]:
        """Return the candidate pairs of a track and a box with their odds, and their features `[pair, feature]`."""
        batch, _, scenes, tracks, boxes = situation
        p = self._p
        pairs = candidates(batch.frames, batch.tracks, batch.boxes, p.least_reach, p.most_reach, p.candidates)
        own = of_pairs(batch.frames, batch.tracks, batch.boxes, pairs)
        inputs = _pair_inputs(own, tracks, boxes, scenes, pairs)
        if not self._settings.fuse_score:  # every box counts as scoring what the track is used to
            inputs[:, PAIR_FEATURES + TRACK_FEATURES] = batch.tracks["usual_score"][pairs["row"]]
        pairs["odds"] = self._same(inputs, situation, pairs) + self._match_offset
        return pairs, own

    def real(self, situation: Situation, pairs: Records, of_pairs: Floats, matches: Records) -> Floats:
        """Return the verdict `[box, 10]` on whether each box is real, and on where its object is."""
        batch, shown, scenes, tracks, boxes = situation
        claims = features.of_claims(pairs, matches, batch.overlaps, shown, len(boxes))
        return self._box(_box_inputs(boxes, of_pairs, tracks, claims, scenes, batch.boxes, matches), situation, matches)

    def estimate(self, situation: Situation, verdict: Floats, rows: Ints, cols: Ints) -> Floats:
        """Return the smoothed xyxy `[len(rows), 4]` of the tracks in `rows`, whose boxes are `cols`."""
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
    """Return the rows of the tracks that missed their last box, and the seconds since each had one.

    After a gap in the footage, all tracks count as having missed it.
    """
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
def _gone_inputs(tracks: Floats, scenes: Floats, records: Records, rows: Ints) -> Floats:
    """Return the input `[len(rows), feature]` of the network that says whether a track's object has gone."""
    inputs = np.empty((len(rows), TRACK_FEATURES + SCENE_FEATURES), np.float32)
    for case, row in enumerate(rows):
        column = _append(inputs, case, 0, tracks, row)
        _append(inputs, case, column, scenes, records[row].frame)
    return inputs


@compiled
def _pair_inputs(own: Floats, tracks: Floats, boxes: Floats, scenes: Floats, pairs: Records) -> Floats:
    """Return the pair network's input `[pair, feature]`."""
    inputs = np.empty((len(pairs), PAIR_FEATURES + TRACK_FEATURES + BOX_FEATURES + SCENE_FEATURES), np.float32)
    for case, pair in enumerate(pairs):
        column = _append(inputs, case, 0, own, case)
        column = _append(inputs, case, column, tracks, pair.row)
        column = _append(inputs, case, column, boxes, pair.col)
        _append(inputs, case, column, scenes, pair.frame)
    return inputs


@compiled
def _box_inputs(
    boxes: Floats, pairs: Floats, tracks: Floats, claims: Floats, scenes: Floats, records: Records, matches: Records
) -> Floats:
    """Return the box network's input `[box, feature]`. A box with no match has zeros for its pair and its track."""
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
def _smoothed(track: Records, box: Records, verdict: Floats, col: int, axis: int) -> float:
    """Return a box's x, y, width or height, moved towards its track's estimate and prediction as the verdict says."""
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
            centre = _smoothed(tracks[rows[place]], boxes[col], verdict, col, axis)
            side = _smoothed(tracks[rows[place]], boxes[col], verdict, col, 2 + axis)
            xyxy[place, axis] = centre - side / 2
            xyxy[place, 2 + axis] = centre + side / 2
    return xyxy
