"""What is usual in a stream: how its detector scores and misses, and how often objects come."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Ints
from .detections import Detections
from .parameters import Parameters
from .table import TrackTable

MEANS = ("score", "flicker", "surprise", "steadiness", "births", "spare boxes")


class Scene:
    """Means over the latest boxes of tracks that have an id. They start at 0, and `experience` tells their worth."""

    def __init__(self, params: Parameters) -> None:
        self._window = params.window
        self._boxes = 0
        self.means = np.zeros(len(MEANS), np.float32)
        self._sizes: dict[int, float] = {}  # by family: the mean log size

    @property
    def experience(self) -> float:
        """From 0 to 1."""
        return float(np.log1p(self._boxes) / np.log1p(self._window))

    def relative_sizes(self, found: Detections) -> Floats:
        """The log of each box's size against the usual one of its family, or 0."""
        usual = [self._sizes.get(family, np.nan) for family in found.family.tolist()]
        relative: Floats = np.log(found.xywh[:, 2] * found.xywh[:, 3]) / 2 - np.array(usual, np.float32)
        relative[np.isnan(relative)] = 0
        return relative

    def learn(self, table: TrackTable, rows: Ints, births: int, boxes: int) -> None:
        """Take in a frame: the `rows` that are shown, how many for the first time, and the count of all boxes."""
        if not len(rows):
            return
        self._boxes = min(self._boxes + len(rows), self._window)
        rate = min(len(rows) / self._boxes, 1)
        sums = np.array([table.score, table.flicker, table.surprise, table.steadiness])[:, rows].sum(axis=1).tolist()
        self.means += rate * (np.array([*sums, births, min(boxes - len(rows), 2 * len(rows))]) / len(rows) - self.means)
        sizes = np.log(table.box[rows, 2] * table.box[rows, 3]) / 2
        families = table.family[rows]
        for family in set(families.tolist()):
            own = sizes[families == family]
            mean = float(own.sum()) / len(own)
            before = self._sizes.get(family, mean)
            self._sizes[family] = before + rate * (mean - before)
