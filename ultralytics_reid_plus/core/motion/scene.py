"""A stream's running statistics: how its detector scores and misses, how often objects come, and how they move."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ...common.arrays import Floats, Ints, Records
from ..compiled import compiled
from . import kalman

MEANS = ("score", "flicker", "surprise", "steadiness", "births", "spare boxes")
# Means over the latest boxes of tracks that have an id. They start at 0; `boxes` counts the boxes behind them.
USUAL = np.dtype([("means", "f8", len(MEANS)), ("boxes", "i8")], align=True)


class Scene:
    """The running means of one stream, and a motion prior for each class family that it has seen."""

    def __init__(self) -> None:
        self.usual: Records = np.zeros(1, USUAL)
        self.kinds: Records = np.empty(0, kalman.KIND)

    def meet(self, families: Iterable[int]) -> None:
        """Add a motion prior for each new class family. Call it before a track gets that family."""
        for family in sorted(set(families) - set(self.kinds["family"].tolist())):
            self.kinds = np.concatenate([self.kinds, kalman.new_kind(family)])


@compiled
def log_size(xywh: Floats) -> float:
    return math.log(xywh[2] * xywh[3]) / 2


@compiled
def learn(usual: Records, kinds: Records, tracks: Records, rows: Ints, births: int, boxes: int, window: int) -> None:
    """Update a scene's statistics from one frame.

    `rows` are the tracks that are shown, `births` counts those that are shown for the first time, and `boxes` counts
    all detections.
    """
    if not len(rows):
        return
    usual.boxes = min(usual.boxes + len(rows), window)
    rate = min(len(rows) / usual.boxes, 1.0)
    spare = min(boxes - len(rows), 2 * len(rows))
    for place in range(len(MEANS)):
        usual.means[place] *= 1 - rate
    for row in rows:
        track = tracks[row]
        values = track.score, track.flicker, track.surprise, track.steadiness, births / len(rows), spare / len(rows)
        for place, value in enumerate(values):
            usual.means[place] += rate * value / len(rows)
    for kind in kinds:
        total = 0.0
        count = 0
        for row in rows:
            if tracks[row].family == kind.family:
                total += log_size(tracks[row].box)
                count += 1
        if count:
            kind.size = total / count if math.isnan(kind.size) else kind.size + rate * (total / count - kind.size)
