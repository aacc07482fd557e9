"""Final ids for one stream whose frames someone else feeds, as when they are scored."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..common.arrays import Floats
from ..gallery import recorded
from ..tracker.pipeline import Pipeline
from . import final
from .boxes import final_boxes
from .pieces import Cutter


class Hindsight:
    def __init__(self, scratch: Path, rate: float) -> None:
        self._path, self._rate, self._rows = scratch, rate, scratch.open("wb")
        self._cutter = Cutter(self._rows)

    def observe(self, pipeline: Pipeline, frame: int) -> None:
        assert pipeline.last is not None
        self._encoders = pipeline.encoders
        self._cutter.observe(pipeline.last, frame, (frame - 1) / self._rate)

    def tracks(self) -> Floats:
        """Rows of `[frame, id, left, top, width, height, score]`."""
        self._rows.close()
        pieces = self._cutter.finish()
        classes = {piece.space: piece.cls for piece in pieces if piece.summed is not None}
        priors = {space: recorded.prior_of(self._encoders, space, cls) for space, cls in classes.items()}
        (ids,) = final.stretch_ids(final.visitors(pieces, [""], priors, [0.0]), [self._cutter.stretches])
        return np.concatenate([np.empty((0, 7)), *final_boxes(self._path, ids)])
