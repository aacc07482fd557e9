"""The public tracker."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from ultralytics.utils.ops import xyxy2xywh

from ..common.arrays import Pixels
from ..common.settings import read_settings
from ..core.clock import Timestamp
from ..core.events import Event
from .pipeline import Pipeline
from .report import TrackResult, select


class Tracker:
    """Tracks the detections of any detector.

    Args:
        settings: Any keys of `botsort_reidplus.yaml`, as a mapping or the path of a YAML file.
        class_names: The detector's names, in the order of its class numbers or by number. The default is COCO's.
    """

    def __init__(
        self,
        settings: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        class_names: Sequence[str] | Mapping[int, str] | None = None,
    ) -> None:
        names = class_names if class_names is None or isinstance(class_names, Mapping) else dict(enumerate(class_names))
        if isinstance(class_names, str) or not all(isinstance(name, str) for name in (names or {}).values()):
            raise TypeError(f"'class_names' is {class_names!r:.60}, but must be a list of names, such as ['worker'].")
        self._pipeline = Pipeline(read_settings(settings))
        self._pipeline.use_names(names)

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def step(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        image: Pixels | None = None,
        timestamp: Timestamp = None,
    ) -> TrackResult:
        """Track one frame. `classes` are numbers, by default 0. Without the BGR `image`, motion alone decides."""
        boxes, scores = _array(xyxy), _array(scores)
        numbers = np.zeros(scores.shape, np.float32) if classes is None else _array(classes)
        boxes = boxes if boxes.size else boxes.reshape(0, 4)
        if boxes.shape[1:] != (4,) or not scores.shape == numbers.shape == boxes.shape[:1]:
            raise ValueError(
                f"'xyxy', 'scores' and 'classes' have the shapes {boxes.shape}, {scores.shape} and {numbers.shape}, "
                "but must have (N, 4), (N,) and (N,)."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            table = np.column_stack([xyxy2xywh(boxes), scores, numbers])
        result, report = self._pipeline.step(table, image, timestamp)
        rows = result.rows
        shown, places, ids = rows[:, -1].astype(int), np.full(len(boxes), -1), np.zeros(len(boxes), np.int64)
        places[shown], ids[shown], boxes[shown] = np.arange(len(rows)), rows[:, 4], rows[:, :4]
        return TrackResult(**vars(select(report, places.tolist())), ids=ids, boxes=boxes)

    def reset(self) -> None:
        """Forget every track and identity, and count ids from 1 again. What a gallery has stays, and its ids go on."""
        self._pipeline.reset()

    def close(self) -> list[Event]:
        """End the run: store what the gallery is owed, print the profile, and return the events of the open visits.

        Used again, the tracker starts afresh.
        """
        return self._pipeline.close()


def _array(values: Any) -> Any:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values).astype(np.float32)
