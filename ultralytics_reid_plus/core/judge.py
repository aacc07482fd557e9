"""The three fitted decisions, each as log odds: is this box that track, is it real, and has a track's object gone?

The settings act on them as offsets.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.settings import Settings
from . import features
from .association import SUREST, Matches, Pairs, candidates
from .detections import Detections
from .network import Networks
from .parameters import Parameters
from .prior import offset
from .scene import Scene
from .table import TrackTable


class Situation(NamedTuple):
    """A frame before association, and its features."""

    table: TrackTable
    found: Detections
    now: float
    shown: Bools  # by track: it has an id
    scene: Floats
    tracks: Floats
    boxes: Floats


class Verdict(NamedTuple):
    """An entry for each box."""

    real: Floats  # log odds that it is an object's box, and that its track should be shown
    second: Floats  # log odds that it is a second box on an object that has a better one
    shares: Floats  # [box, 2, xywh]: how far to move it towards its track's prediction, and towards its estimate


class Judge:
    def __init__(self, networks: Networks, settings: Settings, params: Parameters) -> None:
        self._networks = networks
        self._settings = settings
        self._p = params
        self._match_offset = offset(settings, "match_thresh", params)

    def describe(
        self, table: TrackTable, found: Detections, scene: Scene, frame: tuple[int, int] | None, now: float, step: float
    ) -> Situation:
        shown = table.ids > 0
        return Situation(
            table,
            found,
            now,
            shown,
            features.of_scene(scene, table, found, step),
            features.of_tracks(table, shown, frame, now),
            features.of_boxes(found, scene, frame),
        )

    def gone(self, situation: Situation, rows: Ints) -> Floats:
        """A track gets the benefit of the doubt for `track_buffer`. The longer after that, the surer it must be."""
        unseen = situation.now - situation.table.seen[rows]
        buffer = np.where(situation.shown[rows], self._settings.track_buffer / 30, self._p.same_seconds)
        odds = self._gone(_with_scene(situation, situation.tracks[:, rows]), situation, rows)
        overdue: Floats = self._p.setting_odds * np.log((unseen + 1e-6) / (buffer + 1e-6))
        return odds + overdue - self._p.gone_odds

    def same(self, situation: Situation) -> Pairs:
        table = situation.table
        rows, cols = candidates(table, situation.found, self._p)
        alive = ~table.ended[rows]
        rows = rows[alive]
        cols = cols[alive]
        own = features.of_pairs(table, situation.found, rows, cols, situation.now)
        boxes = situation.boxes[:, cols]
        if not self._settings.fuse_score:  # every box counts as scoring what the track is used to
            boxes[0] = table.usual_score[rows]
        inputs = _with_scene(situation, own.values, situation.tracks[:, rows], boxes)
        return Pairs(rows, cols, own, self._same(inputs, situation, rows, cols) + self._match_offset)

    def real(self, situation: Situation, pairs: Pairs, matches: Matches) -> Verdict:
        found = situation.found
        of_match = np.concatenate(
            [
                pairs.features.values[:, matches.pairs],
                situation.tracks[:, matches.rows],
                [np.ones(len(matches.rows)), matches.belief.clip(-SUREST, SUREST)],
            ]
        )
        matched = np.zeros((len(of_match), len(found)), np.float32)
        matched[:, matches.cols] = of_match

        # The box may be that of another track: one that has a box already, or one that is lost.
        has_box = np.zeros(len(situation.table), bool)
        has_box[matches.rows] = True
        others = situation.shown[pairs.rows]
        others[matches.pairs] = False
        claims = np.zeros((len(found), 2, 2), np.float32)  # [box, has a box, odds | overlap]
        strengths = np.column_stack([pairs.odds + SUREST / 2, pairs.features.overlap])
        np.maximum.at(claims, (pairs.cols[others], has_box[pairs.rows[others]].astype(int)), strengths[others])
        tracked = np.zeros(len(found), bool)
        tracked[matches.cols] = situation.shown[matches.rows]
        beside = features.overlaps_with(found, tracked[found.overlaps.other])

        outputs = self._box(
            _with_scene(situation, situation.boxes, matched, claims.reshape(-1, 4).T, beside), situation, matches
        )
        shares = 1 / (1 + np.exp(-outputs[2:].clip(-SUREST, SUREST)))
        return Verdict(outputs[0], outputs[1], shares.T.reshape(-1, 2, 4))

    def estimate(self, verdict: Verdict, cols: Ints, given: Floats, predicted: Floats, filtered: Floats) -> Floats:
        """Where the objects of some boxes are, as xywh."""
        to_prediction, to_filter = verdict.shares[cols].transpose(1, 0, 2)
        blend = given + to_filter * (filtered - given)
        moved: Floats = blend + to_prediction * (predicted - blend)
        return moved

    # Training overrides these three, to record what they are given.

    def _gone(self, inputs: Floats, situation: Situation, rows: Ints) -> Floats:
        odds: Floats = self._networks.gone(inputs)[0]
        return odds

    def _same(self, inputs: Floats, situation: Situation, rows: Ints, cols: Ints) -> Floats:
        odds: Floats = self._networks.pair(inputs)[0]
        return odds

    def _box(self, inputs: Floats, situation: Situation, matches: Matches) -> Floats:
        return self._networks.box(inputs)


def _with_scene(situation: Situation, *parts: Floats) -> Floats:
    return np.concatenate([*parts, situation.scene.repeat(parts[0].shape[1], axis=1)])
