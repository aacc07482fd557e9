"""A converted detector, with the steps before and after its network done as Ultralytics' predictor does them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..common.arrays import Floats, Pixels
from .engines import InferenceEngine, Network, Shape

MOST_SHAPES = 4  # that get a network of their own, which takes time and memory. Further ones share a slower one
_PADDING = (114, 114, 114)
_CLASS_OFFSET = 1e5  # pixels between the boxes of two classes, so that neither suppresses the other


@dataclass(frozen=True)
class Description:
    """What is needed to run a graph without its checkpoint."""

    names: list[str]
    size: list[int]  # the height and width into which an image is fitted
    stride: int
    oriented: bool
    end_to_end: bool  # its boxes need no suppression, and upright ones are xyxy
    iou: float
    max_det: int
    bfloat16: bool = False


class GraphDetector:
    def __init__(self, graph: bytes, description: Description, engine: InferenceEngine) -> None:
        self.description = description
        self.where = f"{engine.name} in {'bfloat16' if description.bfloat16 else 'FP32'}"
        self._graph = graph
        self._engine = engine
        self._networks: dict[Shape | None, Network] = {}

    def detect(self, image: Pixels, classes: Sequence[int] | None, conf: float, agnostic_nms: bool) -> Any:
        """One BGR image's `Boxes` or `OBB`, in NumPy."""
        from ultralytics.engine.results import OBB, Boxes
        from ultralytics.utils.ops import scale_boxes

        oriented = self.description.oriented
        batch = letterboxed(image, self.description)
        rows = self._candidates(self.outputs(batch), classes, conf, agnostic_nms)
        if len(rows) and not self.description.end_to_end:
            rows = rows[self._unsuppressed(rows, agnostic_nms)]
        rows = rows[: self.description.max_det]
        rows[:, :4] = scale_boxes(batch.shape[2:], rows[:, :4], image.shape[:2], xywh=oriented)
        return (OBB if oriented else Boxes)(rows, image.shape[:2])

    def outputs(self, batch: Floats) -> Floats:
        """The network's `[value, anchor]`. The values are a box, a score for each class, and an OBB's angle."""
        shape: Shape | None = (batch.shape[2], batch.shape[3])
        if shape not in self._networks and len(self._networks) >= MOST_SHAPES:
            shape = None
        if shape not in self._networks:
            self._networks[shape] = self._engine.compile(self._graph, shape, self.description.bfloat16)
        outputs: Floats = self._networks[shape](batch)[0]
        return outputs

    def _candidates(self, outputs: Floats, classes: Sequence[int] | None, conf: float, agnostic_nms: bool) -> Floats:
        """Rows of `[xyxy or xywhr, score, class]`, the best first."""
        end = 4 + len(self.description.names)
        outputs = outputs[:, outputs[4:end].max(axis=0) > conf]
        if self.description.end_to_end and not agnostic_nms:  # an anchor may give a box of each class
            labels, anchors = np.nonzero(outputs[4:end] > conf)
        else:
            labels, anchors = outputs[4:end].argmax(axis=0), np.arange(outputs.shape[1])
        boxes, scores, angles = outputs[:4, anchors].T, outputs[4 + labels, anchors], outputs[end:, anchors].T
        if not self.description.oriented and not self.description.end_to_end:
            boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        rows: Floats = np.column_stack([boxes, angles, scores, labels]).astype(np.float32)
        if classes is not None:
            rows = rows[np.isin(labels, classes)]
        return rows[np.argsort(-rows[:, -2], kind="stable")]

    def _unsuppressed(self, rows: Floats, agnostic_nms: bool) -> list[int]:
        """The rows that non-maximum suppression keeps, the best first."""
        boxes = rows[:, :-2].astype(np.float64)
        if not self.description.oriented:
            boxes[:, 2:] -= boxes[:, :2]
        if not agnostic_nms:
            boxes[:, :2] += rows[:, -1:] * _CLASS_OFFSET
        if not self.description.oriented:
            return list(cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, -2].tolist(), 0.0, self.description.iou))

        import torch
        from ultralytics.utils.metrics import batch_probiou
        from ultralytics.utils.nms import TorchNMS

        scores = torch.from_numpy(rows[:, -2])
        return list(
            TorchNMS.fast_nms(torch.tensor(boxes), scores, self.description.iou, iou_func=batch_probiou).numpy()
        )


def letterboxed(image: Pixels, description: Description) -> Floats:
    """RGB `[1, 3, height, width]` from 0 to 1: the image scaled to fit, and padded to a multiple of the stride."""
    scale = min(most / side for most, side in zip(description.size, image.shape, strict=False))
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    rows = (description.size[0] - height) % description.stride
    columns = (description.size[1] - width) % description.stride
    top, left = rows // 2, columns // 2
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    padded = cv2.copyMakeBorder(resized, top, rows - top, left, columns - left, cv2.BORDER_CONSTANT, value=_PADDING)
    planes: Floats = np.divide(cv2.split(padded)[::-1], 255, dtype=np.float32)
    return planes[None]
