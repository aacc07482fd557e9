"""Which weak boxes are real.

A detector's false boxes are mostly smaller than those that it is sure of in the same scene, and their scores flicker.
So a box loses score by the product of the two, and one that is steady, or of the usual size, loses none.
"""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats
from .detections import Detections
from .parameters import Parameters

CONFIRM_SECONDS = 0.45  # that a steady box at `new_track_thresh` takes to get an id
MISS = 1.5  # what a missing or doubted box takes off, in boxes at the threshold
_WINDOW = 3000  # boxes, over which the scene's statistics fade


class _Mean:
    def __init__(self) -> None:
        self.value, self._count = 0.0, 0

    def add(self, values: Floats) -> None:
        if len(values):
            self._count = min(self._count + len(values), _WINDOW)
            self.value += (float(values.sum()) - self.value * len(values)) / self._count


class Evidence:
    def __init__(self, threshold: float, params: Parameters) -> None:
        self._threshold, self._p = threshold, params
        self._sizes: dict[int, _Mean] = {}  # by family: the log size of sure boxes
        self._flicker = _Mean()

    @property
    def flicker(self) -> float:
        """By how much a weak box's score changes from frame to frame here."""
        return self._flicker.value

    def learn(self, found: Detections, scores: Floats, jumps: Floats) -> None:
        """Take in a frame's boxes, and the scores of the matched ones with their changes."""
        self._flicker.add(jumps[scores < self._p.sure_confidence])
        sure = found.score >= self._p.sure_confidence
        families, sizes = found.family[sure], np.log(found.xywh[sure, 2:].max(axis=1))
        for family in set(families.tolist()):
            self._sizes.setdefault(family, _Mean()).add(sizes[families == family])

    def gains(self, found: Detections, standing: Floats, flicker: Floats, seconds: float) -> Floats:
        """What each box adds to the evidence that its track is real. It doubles with each step up in score."""
        usual = [self._sizes[family].value if family in self._sizes else 0 for family in found.family.tolist()]
        doubt = self._p.range_doubt * flicker * np.maximum(usual - np.log(found.xywh[:, 2:].max(axis=1)), 0)
        steps = np.minimum(standing - doubt - self._threshold, 1) / self._p.doubling_score
        gains: Floats = np.where(steps >= 0, 2 ** np.maximum(steps, 0), -MISS)
        return gains * min(seconds / CONFIRM_SECONDS, 0.5)
