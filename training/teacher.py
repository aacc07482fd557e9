"""Runs the tracker on an episode, and records each decision's features with the answer that the labels give.

The tracker goes by its own decisions and not by those answers, so that it meets its own mistakes (DAgger: Ross, Gordon
and Bagnell, 2011).
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from episodes import CLASSES, Episode
from numpy.random import Generator
from sources import BOX, FIT, LABEL, OWNER, SCORE, SECOND

from ultralytics_reid_plus.common.arrays import Floats, Ints, Records
from ultralytics_reid_plus.common.settings import Settings
from ultralytics_reid_plus.core.clock import Tick
from ultralytics_reid_plus.core.engine import Engine
from ultralytics_reid_plus.core.motion.detections import read_detections
from ultralytics_reid_plus.core.motion.networks import MotionNetworks, Situation
from ultralytics_reid_plus.core.motion.perceptron import Networks
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.result import Result
from ultralytics_reid_plus.core.solver import choose
from ultralytics_reid_plus.core.stream import Stream, StreamFrame
from ultralytics_reid_plus.tracker.warm_up import NoEncoders

MEMORY_SECONDS = 0.4  # over which a track's object changes with its boxes
RETURN_SECONDS = 3.0  # within which an object has not gone, unless it comes back to the very spot
PATIENCE_SECONDS = 0.25  # for which a new track should wait if a lost one is of its object
FREE_IOU = 0.4  # by which a track follows a box that is of no object
UNLABELLED_SCORE = 0.5  # over which a box of no object is more likely one that the labels leave out
KEPT_BOXES = 10  # a frame with more is recorded less often
FIRST_ROUND = Parameters(showing_odds=1.2, hiding_odds=-1.5)  # for the rule that stands in for the box network


class PairCases(NamedTuple):
    """Those of one frame, which compete."""

    inputs: Floats
    rows: Ints
    cols: Ints
    same: Floats


class BoxCases(NamedTuple):
    inputs: Floats
    real: Floats
    second: Floats
    weight: Floats  # of those two answers
    boxes: Floats  # [case, given | predicted | filtered | labelled, xywh], in sizes. The last is NaN if there is none


class GoneCases(NamedTuple):
    inputs: Floats
    gone: Floats


class Lessons(NamedTuple):
    kind: str
    pairs: list[PairCases]
    boxes: list[BoxCases]
    gone: list[GoneCases]


def played(episode: Episode, judge: MotionNetworks, settings: Settings, params: Parameters) -> Iterator[Result]:
    """Track an episode by motion alone."""
    engine = Engine(settings, params, judge)
    stream = Stream(settings, params, NoEncoders(CLASSES))
    shape = episode.size and episode.size[::-1]
    before = -episode.seconds[1] if len(episode.seconds) > 1 else -1.0
    for second, boxes, table, movement in episode.frames():
        found = read_detections(table, shape, CLASSES, settings, params)
        if isinstance(judge, Teacher):
            judge.begin(boxes[found["index"]])
        yield from engine.step([stream], [StreamFrame(found, Tick(second, second - before), movement)])
        before = second


def lessons(episode: Episode, networks: Networks | None, settings: Settings, random: Generator) -> Lessons:
    params = Parameters() if networks else FIRST_ROUND
    teacher = Teacher(episode, networks, settings, params, random)
    for result in played(episode, teacher, settings, params):
        teacher.follow(result)
    return teacher.lessons


class Teacher(MotionNetworks):
    """Without `networks`, as in the first round, overlap and score decide."""

    def __init__(
        self, episode: Episode, networks: Networks | None, settings: Settings, params: Parameters, random: Generator
    ) -> None:
        super().__init__(networks, settings, params)
        self.lessons = Lessons(episode.kind, [], [], [])
        self._random = random
        self._end = episode.seconds[-1]
        self._votes: dict[int, dict[int, float]] = defaultdict(dict)  # by track, for each object
        self._objects: dict[int, int] = {}  # by track
        self._followed: Ints = np.empty(0, int)  # the object of each row
        self._now = 0.0
        owners = episode.boxes[:, OWNER]
        seconds = episode.box_seconds
        self._sightings = {
            int(id): (seconds[owners == id], episode.boxes[owners == id, BOX]) for id in set(owners) - {-1}
        }

    def begin(self, boxes: Floats) -> None:
        self._boxes = boxes
        self._owners = boxes[:, OWNER].astype(int)
        self._recording = self._random.random() * len(boxes) < KEPT_BOXES

    def follow(self, result: Result) -> None:
        """A track is of the object that most of its latest boxes were of."""
        fade = math.exp(-(result.now - self._now) / MEMORY_SECONDS)
        self._now = result.now
        for track in result.tracks:
            if track.box >= 0:
                owner = int(self._owners[track.box])
                votes = {id: fade * vote for id, vote in self._votes[track.key].items()}
                votes[owner] = votes.get(owner, 0) + (1 if owner >= 0 else 0.3)
                self._votes[track.key] = votes
                self._objects[track.key] = max(votes, key=votes.__getitem__)
        self._followed = np.array([self._objects[track.key] for track in result.tracks], int)

    def _gone(self, inputs: Floats, situation: Situation, rows: Ints) -> Floats:
        now = _now(situation)
        if self._recording and self._end - now > RETURN_SECONDS / 2:
            objects = self._followed
            heirs = _heirs(objects, situation, np.flatnonzero(~situation.batch.tracks["ended"]))
            gone = [heirs.get(objects[row]) != row or not self._returns(objects[row], now) for row in rows]
            self.lessons.gone.append(GoneCases(_packed(inputs), np.array(gone, np.float32)))
        return super()._gone(inputs, situation, rows) if self._networks else np.zeros(len(rows))

    def _same(self, inputs: Floats, situation: Situation, pairs: Records) -> Floats:
        rows = pairs["row"].copy()
        cols = pairs["col"].copy()
        overlap = pairs["overlap"]
        if self._recording and len(rows):
            objects = self._followed[rows]
            own = (objects == self._owners[cols]) & (objects >= 0)
            heirs = list(_heirs(self._followed, situation, rows[own]).values())
            same = own & _among(rows, heirs)
            unlabelled = (self._owners[cols] < 0) & ((objects < 0) | (self._boxes[cols, SECOND] == 0))
            free = ~_among(rows, rows[same]) & ~_among(cols, cols[same]) & (overlap > FREE_IOU)
            places = np.flatnonzero(free & (unlabelled | (objects < 0)))
            same[places[choose(rows[places], cols[places], overlap[places])]] = True
            self.lessons.pairs.append(PairCases(_packed(inputs), rows, cols, same.astype(np.float32)))
        return super()._same(inputs, situation, pairs) if self._networks else 8 * overlap - 1 + situation.shown[rows]

    def _box(self, inputs: Floats, situation: Situation, matches: Records) -> Floats:
        self._inputs = inputs
        tracks = situation.batch.tracks
        shown = np.zeros(len(self._boxes), bool)
        shown[matches["col"]] = situation.shown[matches["row"]]
        early = ~shown
        early[matches["col"]] &= _now(situation) - tracks["born"][matches["row"]] < PATIENCE_SECONDS
        claimed = _among(self._owners, self._followed[situation.shown & ~tracks["ended"]])
        self._real = np.minimum(self._boxes[:, FIT] / 0.7, 1) * ~(early & claimed)
        unlabelled = (self._owners < 0) & (self._boxes[:, SECOND] == 0) & (self._boxes[:, SCORE] > UNLABELLED_SCORE)
        self._weight = np.where(shown, 1, 3) * ~unlabelled
        if self._networks:
            return super()._box(inputs, situation, matches)
        outputs = np.zeros((len(self._boxes), 10), np.float32)
        outputs[:, 0] = 6 * situation.batch.boxes["standing"] - 4
        outputs[matches["col"], 0] += 3
        outputs[:, 1] = -1
        return outputs

    def estimate(self, situation: Situation, verdict: Floats, rows: Ints, cols: Ints) -> Floats:
        if self._recording and len(cols):
            label = self._boxes[cols, LABEL]
            labelled = np.column_stack([label[:, :2] + label[:, 2:] / 2, label[:, 2:]])
            labelled[self._owners[cols] < 0] = np.nan
            given = situation.batch.boxes["xywh"][cols]
            tracks = situation.batch.tracks
            boxes = np.stack([given, tracks["predicted"][rows], tracks["estimate"][rows], labelled], axis=1)
            boxes[:, :, :2] -= given[:, None, :2]
            boxes /= np.tile(given[:, None, 2:], 2)
            answers = (self._real[cols], self._boxes[cols, SECOND], self._weight[cols], boxes)
            self.lessons.boxes.append(BoxCases(_packed(self._inputs[cols]), *(a.astype(np.float32) for a in answers)))
        return super().estimate(situation, verdict, rows, cols)

    def _returns(self, id: int, now: float) -> bool:
        seconds, boxes = self._sightings[id]
        place = np.searchsorted(seconds, now)
        if place == len(seconds):
            return False
        moved = np.abs(boxes[place, :2] - boxes[place - 1, :2]) / boxes[place, 2:]
        return bool(seconds[place] - now < RETURN_SECONDS or moved.max() < 0.3)


def _now(situation: Situation) -> float:
    """An episode is a batch's only stream."""
    return float(situation.batch.frames["now"][0])


def _heirs(objects: Ints, situation: Situation, rows: Ints) -> dict[int, int]:
    """For each object, which of some rows should go on with it: one with an id, and then the last to see it."""
    tracks = situation.batch.tracks
    order = rows[np.lexsort((tracks["hits"][rows], tracks["seen"][rows], situation.shown[rows]))]
    return {id: row for id, row in zip(objects[order].tolist(), order.tolist(), strict=True) if id >= 0}


def _among(values: Ints, others: Ints | list[int]) -> np.ndarray:
    """As `np.isin`, which is slow for a few values."""
    return (values[:, None] == np.array(others, int)).any(axis=1)


def _packed(inputs: Floats) -> Floats:
    return inputs.astype(np.float16)
