"""Final ids for one stream whose frames someone else feeds, as when they are scored."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...common.arrays import Floats
from ...tracker.pipeline import Pipeline
from ..tracking import passes
from ..tracking.boxes import FILLED, final_boxes
from ..tracking.pieces import Cutter
from ..tracking.reels import ReelStart
from ..tracking.rows import Rows
from . import numbering
from .joiner import Joiner


class Hindsight:
    def __init__(self, scratch: Path, rate: float) -> None:
        self._path = scratch
        self._rate = rate
        self._rows = scratch.open("wb")
        self._cutter = Cutter(self._rows)

    def observe(self, pipeline: Pipeline, frame: int) -> None:
        assert pipeline.last is not None
        self._pipeline = pipeline
        self._cutter.observe(pipeline.last, frame, (frame - 1) / self._rate)

    def tracks(self, count: int | None = None) -> Floats:
        """Rows of `[frame, id, left, top, width, height, score]`."""
        self._rows.close()
        pipeline = self._pipeline
        done = passes.Pass.of(self._cutter, pipeline.encoders, self._path, [], {}, [])
        lines = [ReelStart("frames", 0.0)]
        pieces, spaces = numbering.pooled([done], lines)
        groups = numbering.visitors(pieces, Joiner(lines, spaces, pipeline.settings), count)
        (labels,) = numbering.labels_of(
            {piece: group.id for group in groups for piece in group.pieces}, [done.stretches]
        )
        return np.concatenate([np.empty((0, 9)), *final_boxes(Rows(self._path), labels)])[:, :FILLED]
