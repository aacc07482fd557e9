"""Keeps a stream in the pixels of its first frame, so that no part of the method sees its resolution change."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..common.arrays import Floats
from ..common.measurements import Movement
from .detections import Detections


class Canvas:
    def __init__(self) -> None:
        self.size = (0, 0)  # width and height, once there has been an image
        self._scale: Floats | None = None  # the present frame's pixels to one of these, by x, y, x, y

    def take(self, found: Detections, movement: Movement) -> tuple[Detections, Movement]:
        if found.frame is not None:
            self.size = self.size if any(self.size) else found.frame
            self._scale = None if found.frame == self.size else np.tile(np.divide(found.frame, self.size), 2)
        if self._scale is None:
            return found, movement
        scale = self._scale
        if movement.warp is not None:
            movement = movement._replace(warp=movement.warp * [scale[0], scale[1], 1] / scale[:2, None])
        boxes = found.boxes.copy()
        boxes["xywh"] /= scale
        boxes["xyxy"] /= scale
        return replace(found, boxes=boxes), movement

    def give(self, rows: Floats) -> None:
        """Put the xyxy that some rows begin with into the present frame's pixels."""
        if self._scale is not None:
            rows[:, :4] *= self._scale
