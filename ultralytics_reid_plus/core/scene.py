"""What is usual in a stream: how its detector scores and misses, how often objects come, and how each kind moves."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ..common.arrays import Floats, Ints, Records
from . import motion
from .compiled import compiled
from .parameters import Parameters

MEANS = ("score", "flicker", "surprise", "steadiness", "births", "spare boxes")


class Scene:
    """Means over the latest boxes of tracks that have an id. They start at 0, and `experience` tells their worth."""

    def __init__(self, params: Parameters) -> None:
        self._window = params.window
        self._boxes = 0
        self.means = np.zeros(len(MEANS))
        self.kinds: Records = np.empty(0, motion.KIND)

    @property
    def experience(self) -> float:
        """From 0 to 1."""
        return math.log1p(self._boxes) / math.log1p(self._window)

    def meet(self, families: Iterable[int]) -> None:
        """Before a track is of one."""
        for family in sorted(set(families) - set(self.kinds["family"].tolist())):
            self.kinds = np.concatenate([self.kinds, motion.new_kind(family)])

    def learn(self, tracks: Records, rows: Ints, births: int, boxes: int) -> None:
        """Take in a frame: the `rows` that are shown, how many for the first time, and the count of all boxes."""
        if len(rows):
            self._boxes = min(self._boxes + len(rows), self._window)
            _learn(self.means, self.kinds, tracks, rows, births, boxes, min(len(rows) / self._boxes, 1.0))


@compiled
def log_size(xywh: Floats) -> float:
    return math.log(xywh[2] * xywh[3]) / 2


@compiled
def _learn(means: Floats, kinds: Records, tracks: Records, rows: Ints, births: int, boxes: int, rate: float) -> None:
    spare = min(boxes - len(rows), 2 * len(rows))
    for place in range(len(means)):
        means[place] *= 1 - rate
    for row in rows:
        track = tracks[row]
        values = track.score, track.flicker, track.surprise, track.steadiness, births / len(rows), spare / len(rows)
        for place, value in enumerate(values):
            means[place] += rate * value / len(rows)
    for kind in kinds:
        total = 0.0
        count = 0
        for row in rows:
            if tracks[row].family == kind.family:
                total += log_size(tracks[row].box)
                count += 1
        if count:
            kind.size = total / count if math.isnan(kind.size) else kind.size + rate * (total / count - kind.size)
