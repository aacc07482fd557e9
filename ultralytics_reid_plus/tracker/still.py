"""Tracking through a still scene, in which the detector is not run."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Pixels
from ..core.clock import Timestamp
from ..profiling.meter import OFF, Meter
from .pipeline import Given, Output, Pipeline

NUDGE = 0.01  # pixels


class Repeater:
    """Gives a pipeline its last detections again, so that what stands still keeps its track and its visit."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._table: Floats = np.empty((0, 6), np.float32)
        self._image: Pixels | None = None
        self._is_frozen = False
        self._repeats = 0

    def keep(self, table: Floats, image: Pixels) -> None:
        """Take the rows and the image of a frame that was detected."""
        self._is_frozen = np.array_equal(table, self._table)
        self._table = table
        self._image = image if len(table) else None
        self._repeats = 0

    def repeat(self, timestamp: Timestamp, meter: Meter = OFF) -> Output:
        """Track them at a later time. No crop is encoded, since none is new."""
        pipeline = self._pipeline
        self._repeats += 1
        table = self._table.copy()
        # The tracker takes the very same boxes for a frozen stream, which is right only if the detector gave them so.
        if not self._is_frozen:
            table[:, 0] += NUDGE * (self._repeats % 2)
        with meter.profile("association"):
            frame, _ = pipeline.read(Given(table, self._image, timestamp), meter)
            (result,) = pipeline.engine.step([pipeline.stream], [frame._replace(quality=None)], meter=meter)
        return pipeline.conclude(result, meter)
