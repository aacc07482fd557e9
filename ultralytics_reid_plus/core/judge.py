"""The three fitted decisions, each as log odds: is this box that track, is it real, and has a track's object gone?

The settings act on them as offsets.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints, Records
from ..common.settings import Settings
from . import features
from .association import candidates
from .compiled import compiled
from .detections import Detections
from .features import BOX_FEATURES, SCENE_FEATURES, TRACK_FEATURES
from .network import Networks
from .pair_features import PAIR_FEATURES, of_pairs
from .parameters import Parameters
from .prior import offset
from .scene import Scene
from .table import TrackTable

# The columns of a verdict, which has a row for each box.
REAL = 0  # log odds that it is an object's box, and that its track should be shown
SECOND = 1  # log odds that it is a second box on an object that has a better one
_TO_PREDICTION, _TO_FILTER = 2, 6  # for each of xywh, the logit of how far to move it towards those of its track


class Situation(NamedTuple):
    """A frame before association, and its features."""

    table: TrackTable
    found: Detections
    now: float
    shown: Bools  # by track: it has an id
    scene: Floats
    tracks: Floats
    boxes: Floats


class Judge:
    def __init__(self, networks: Networks, settings: Settings, params: Parameters) -> None:
        self._networks = networks
        self._settings = settings
        self._p = params
        self._match_offset = offset(settings, "match_thresh", params)

    def describe(
        self, table: TrackTable, found: Detections, scene: Scene, frame: tuple[int, int], now: float, step: float
    ) -> Situation:
        """`frame` is the width and height, or zeros."""
        shown = table.ids > 0
        return Situation(
            table,
            found,
            now,
            shown,
            features.of_scene(scene.means, scene.experience, table.tracks, len(found), step),
            features.of_tracks(table.tracks, shown, *frame, now),
            features.of_boxes(found.boxes, found.overlaps, scene.kinds, *frame),
        )

    def gone(self, situation: Situation, rows: Ints) -> Floats:
        """A track gets the benefit of the doubt for `track_buffer`. The longer after that, the surer it must be."""
        unseen = situation.now - situation.table.seen[rows]
        buffer = np.where(situation.shown[rows], self._settings.track_buffer / 30, self._p.same_seconds)
        odds = self._gone(_for_tracks(situation.tracks, situation.scene, rows), situation, rows)
        overdue: Floats = self._p.setting_odds * np.log((unseen + 1e-6) / (buffer + 1e-6))
        return odds + overdue - self._p.gone_odds

    def same(self, situation: Situation) -> tuple[Records, Floats]:
        """The pairs that may be one object, and their features."""
        table, found, now, _, scene, tracks, boxes = situation
        pairs = candidates(table.tracks, found.boxes, self._p.least_reach, self._p.most_reach, self._p.candidates)
        own = of_pairs(table.tracks, found.boxes, pairs, now)
        inputs = _for_pairs(own, tracks, boxes, scene, pairs)
        if not self._settings.fuse_score:  # every box counts as scoring what the track is used to
            inputs[:, PAIR_FEATURES + TRACK_FEATURES] = table.usual_score[pairs["row"]]
        pairs["odds"] = self._same(inputs, situation, pairs) + self._match_offset
        return pairs, own

    def real(self, situation: Situation, pairs: Records, of_pairs: Floats, matches: Records) -> Floats:
        """The verdict."""
        _, found, _, shown, scene, tracks, boxes = situation
        claims = features.of_claims(pairs, matches, found.overlaps, shown, len(found))
        return self._box(_for_boxes(boxes, of_pairs, tracks, claims, scene, matches), situation, matches)

    def estimate(self, situation: Situation, verdict: Floats, rows: Ints, cols: Ints) -> Floats:
        """Where the objects of some tracks and their boxes are, as xyxy."""
        return _blend(situation.table.tracks, situation.found.boxes, verdict, rows, cols)

    # Training overrides these three, to record what they are given.

    def _gone(self, inputs: Floats, situation: Situation, rows: Ints) -> Floats:
        return self._networks.gone(inputs)[:, 0]

    def _same(self, inputs: Floats, situation: Situation, pairs: Records) -> Floats:
        return self._networks.pair(inputs)[:, 0]

    def _box(self, inputs: Floats, situation: Situation, matches: Records) -> Floats:
        return self._networks.box(inputs)


@compiled
def _append(inputs: Floats, case: int, first: int, part: Floats, row: int) -> int:
    """Copy a row of features into a case's inputs. Returns the next free column."""
    for column in range(part.shape[1]):
        inputs[case, first + column] = part[row, column]
    return first + int(part.shape[1])


@compiled
def _for_tracks(tracks: Floats, scene: Floats, rows: Ints) -> Floats:
    inputs = np.empty((len(rows), TRACK_FEATURES + SCENE_FEATURES), np.float32)
    for case, row in enumerate(rows):
        column = _append(inputs, case, 0, tracks, row)
        _append(inputs, case, column, scene, 0)
    return inputs


@compiled
def _for_pairs(own: Floats, tracks: Floats, boxes: Floats, scene: Floats, pairs: Records) -> Floats:
    inputs = np.empty((len(pairs), PAIR_FEATURES + TRACK_FEATURES + BOX_FEATURES + SCENE_FEATURES), np.float32)
    for case, pair in enumerate(pairs):
        column = _append(inputs, case, 0, own, case)
        column = _append(inputs, case, column, tracks, pair.row)
        column = _append(inputs, case, column, boxes, pair.col)
        _append(inputs, case, column, scene, 0)
    return inputs


@compiled
def _for_boxes(boxes: Floats, pairs: Floats, tracks: Floats, claims: Floats, scene: Floats, matches: Records) -> Floats:
    """A box with no match has zeros for its pair and its track."""
    after_match = BOX_FEATURES + PAIR_FEATURES + TRACK_FEATURES
    inputs = np.zeros((len(boxes), after_match + claims.shape[1] + SCENE_FEATURES), np.float32)
    for case in range(len(boxes)):
        _append(inputs, case, 0, boxes, case)
        column = _append(inputs, case, after_match, claims, case)
        _append(inputs, case, column, scene, 0)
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
