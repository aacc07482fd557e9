"""The detector and the tracker of `watch`, which report to one profile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..common.arrays import Pixels
from ..profiling.meter import OFF, Meter
from ..watching.detecting import Found, LiveDetector
from ..watching.tracking import LiveTracker


class MeteredDetector(LiveDetector):
    meter: Meter = OFF

    def detect(self, images: Sequence[Pixels]) -> list[Found] | None:
        with self.meter.profile("detection"):
            return super().detect(images)


class MeteredTracker(LiveTracker):
    def __init__(self, settings: Mapping[str, Any], detector: MeteredDetector) -> None:
        super().__init__(settings, detector.names)
        self._run = self._pipeline.own_run()
        detector.meter = self._run or OFF

    def stage_seconds(self) -> dict[str, float]:
        """It is empty unless the settings ask for a profile."""
        return self._run.stage_seconds() if self._run else {}
