"""A stream that repeats one picture, and then jumps to the present.

The repeats are tracked like any frames, so it seems that everything stops. Once the picture jumps, that is taken back:
the tracks that were moving go on from where the picture froze, as they would over a gap in the footage.
"""

from __future__ import annotations

import copy

import numpy as np

from ..clock import Tick
from ..parameters import Parameters
from . import update
from .batch import Batch
from .detections import Detections
from .table import TrackTable

_MOTION = ["seen", "step", "course", "surprise", "predicted", "variance", "shake", "estimate", "speed"]


class Freezes:
    """Watches one stream for repeats. A detector gives the very same boxes only for the very same picture."""

    def __init__(self, table: TrackTable, params: Parameters) -> None:
        self._table = table
        self._p = params
        self._boxes = b""  # of the last frame
        self._moving: TrackTable | None = None  # the tracks that were moving when the present freeze began
        self._seconds = 0.0  # for which it has lasted

    def watch(self, found: Detections, tick: Tick) -> None:
        """Take in a frame, before its tracks are predicted."""
        boxes = found["xywh"].tobytes()
        if boxes and boxes == self._boxes:
            self._moving = self._moving_tracks() if self._moving is None else self._moving
            self._seconds += tick.step
        elif self._moving is not None:
            if self._seconds > self._p.same_seconds and self._has_jumped(self._moving, found, tick):
                self._catch_up(self._moving, found)
            self._moving = None
            self._seconds = 0.0
        self._boxes = boxes

    def _moving_tracks(self) -> TrackTable:
        """A copy of their motion."""
        table = self._table
        is_moving = np.hypot(*table.course.T) > self._p.still_speed * table.bulk.max(axis=1)
        moving = copy.copy(table)
        moving.tracks = table.tracks[is_moving & table.visible]
        moving.bank = table.bank[is_moving & table.visible]
        return moving

    def _has_jumped(self, moving: TrackTable, found: Detections, tick: Tick) -> bool:
        """Whether most of them have no box where they stood. After a mere pause, they are only one step further."""
        if not len(moving) or not len(found.boxes):
            return bool(len(moving))
        nearest = np.linalg.norm(moving.box[:, None] - found["xywh"], axis=2).min(axis=1)
        reach = np.hypot(*moving.course.T) * tick.step + 5 * self._p.box_noise * moving.bulk.max(axis=1)
        return bool(np.mean(nearest > reach) >= 0.5)

    def _catch_up(self, moving: TrackTable, found: Detections) -> None:
        table = self._table
        update.predict(Batch([moving], [found], [Tick(0.0, self._seconds)], [(0, 0)]), [None], self._p)
        _, rows, own = np.intersect1d(table.key, moving.key, return_indices=True)
        table.bank[rows] = moving.bank[own]
        for field in _MOTION:
            table.tracks[field][rows] = moving.tracks[field][own]
