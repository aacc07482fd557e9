"""Detects in the latest frames of several cameras, and goes on after a frame that fails."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..common import log
from ..common.arrays import Floats, Pixels
from ..common.classes import Classes
from ..detection.detector import Detector

MOST_FAILURES = 500  # of batches in a row
Found = tuple[Floats, Floats, Floats]  # xyxy, scores and classes
NOTHING: Found = np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.float32)


class LiveDetector:
    def __init__(
        self,
        model: str,
        classes: Sequence[str],
        imgsz: int | None,
        device: Any,
        aliases: Mapping[int | str, int | str] | None = None,
    ) -> None:
        self._detector = Detector(model, imgsz, device)
        self.names = self._detector.names
        self._failures = 0
        self._classes = Classes(self.names, aliases=aliases).typed(classes) or None
        # Its first run in a shape is slow, and shows whether it works. Most cameras are 16:9.
        self._detect([np.zeros((360, 640, 3), np.uint8)])

    @property
    def batch_size(self) -> int:
        return self._detector.batch_size

    def detect(self, images: Sequence[Pixels]) -> list[Found] | None:
        """What each image of a batch shows, or None if the detector fails."""
        try:
            found = self._detect(images)
        except Exception as error:
            self._note_failure(error)
            return None
        self._failures = 0
        return found

    def _note_failure(self, error: Exception) -> None:
        """A bad frame ends no stream. But a detector that stays broken, as after a GPU's fault, needs a restart."""
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            raise OSError(f"The detector has failed {MOST_FAILURES} times in a row ({error!r:.200}). Start again.")
        log.warn_once(f"the detector failed, so such frames count as empty: {error!r:.200}", topic="detector")

    def _detect(self, images: Sequence[Pixels]) -> list[Found]:
        return [(boxes.xyxy, boxes.conf, boxes.cls) for boxes in self._detector.detect_batch(images, self._classes)]
