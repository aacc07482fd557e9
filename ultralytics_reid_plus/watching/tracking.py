"""The tracker, as `watch` uses it: it also tracks a camera through frames that are not detected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Pixels
from ..core.motion.detections import table_of
from ..core.result import Result
from ..core.visits import Event
from ..tracker.api import Tracker
from ..tracker.still import Repeater
from .detecting import Found


class CameraFrame(NamedTuple):
    found: Found
    image: Pixels | None
    time: float


class CameraStep(NamedTuple):
    """What tracking one frame gave."""

    camera: str
    time: float
    result: Result
    events: list[Event]
    size: tuple[int, int] | None  # the width and height of the picture that the boxes are from
    image: Pixels | None  # that picture, unless the camera is down


class LiveTracker(Tracker):
    def __init__(self, settings: Mapping[str, Any], class_names: Sequence[str] | Mapping[int, str] | None) -> None:
        super().__init__(settings, class_names)
        self._repeaters: dict[str, Repeater] = {}
        self._sizes: dict[str, tuple[int, int]] = {}  # of each camera's latest picture
        self._images: dict[str, Pixels | None] = {}  # each camera's latest

    def track(self, frames: Mapping[str, CameraFrame]) -> list[CameraStep]:
        """Track a frame of each of some cameras, in one pass."""
        answers = self.step_many({name: (*found, image, time) for name, (found, image, time) in frames.items()})
        steps = []
        for name, (found, image, time) in frames.items():
            pipeline = self._streams[name]
            assert pipeline.last is not None
            self._images[name] = image
            if image is not None:
                self._sizes[name] = image.shape[1], image.shape[0]
                table = table_of(*(np.array(part, np.float32, order="C") for part in found))
                self._repeaters.setdefault(name, Repeater(pipeline)).keep(table, image)
            steps.append(CameraStep(name, time, pipeline.last, answers[name].events, self._sizes.get(name), image))
        return steps

    def repeat(self, camera: str, time: float) -> CameraStep:
        """Track the camera's last detections again, since its picture has not changed."""
        result, events = self._repeaters[camera].repeat(time)
        return CameraStep(camera, time, result, events, self._sizes[camera], self._images[camera])
