"""Converts a YOLO model to an ONNX graph for images of any shape, and checks that the graph detects the same."""

from __future__ import annotations

import io
import warnings
from copy import deepcopy
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from ultralytics.nn.modules.head import Detect
from ultralytics.utils import ASSETS

from ..common.arrays import Floats, Pixels
from .engines import INPUT, InferenceEngine
from .graph import Description, GraphDetector, letterboxed

CLEAR_SCORE = 0.25  # from which a box is compared
TOLERANCE = 0.01  # of FP32, in a score, and in a box as a share of its longer side
BFLOAT16_TOLERANCE = 0.05  # for 99 in 100 anchors with a clear score
LEAST_ANCHORS = 50  # with a clear score. With fewer, the pictures can't show that bfloat16 is safe


def convert(yolo: Any, imgsz: int | None, engine: InferenceEngine) -> tuple[bytes, Description]:
    """Raises an error, of whatever type, if the model can't be converted or the graph fails the check."""
    pictures = _pictures()
    options = {"device": "cpu", "conf": CLEAR_SCORE, "save": False, "verbose": False}
    result = yolo.predict(pictures[0], **options, **({"imgsz": imgsz} if imgsz else {}))[0]
    predictor = yolo.predictor
    network = _Network(predictor.model.model, len(yolo.names), oriented=yolo.task == "obb").eval()
    description = Description(
        names=[yolo.names[number] for number in range(len(yolo.names))],
        size=list(predictor.imgsz),
        stride=int(predictor.model.stride),
        oriented=network.oriented,
        end_to_end=network.end_to_end,
        iou=predictor.args.iou,
        max_det=predictor.args.max_det,
    )
    batches = [letterboxed(picture, description) for picture in pictures]
    with torch.no_grad():
        expected = [network(torch.from_numpy(batch))[0].numpy() for batch in batches]
        graph = _export(network, batches[0])

    exact = GraphDetector(graph, description, engine)
    for batch, outputs in zip(batches, expected, strict=True):  # every anchor, so it matters not what the model detects
        if not _errors(exact.outputs(batch), outputs, description).max() <= TOLERANCE:
            raise ValueError(f"its outputs on {engine.name} differ from PyTorch's")
    boxes = (result.obb if description.oriented else result.boxes).numpy()
    if not _same_boxes(exact.detect(pictures[0], None, CLEAR_SCORE, False).data, boxes.data):
        raise ValueError(f"its boxes on {engine.name} differ from PyTorch's")

    rounded = GraphDetector(graph, replace(description, bfloat16=True), engine)
    safe = engine.has_bfloat16 and _bears_rounding(rounded, batches, expected)
    return graph, rounded.description if safe else description


class _Network(torch.nn.Module):
    """A copy of a fused model that gives `[1, value, anchor]`, without masks, keypoints or a choice of anchors."""

    def __init__(self, model: Any, classes: int, oriented: bool) -> None:
        super().__init__()
        self.model = deepcopy(model)
        head: Any = self.model.model[-1]
        self.end_to_end = bool(getattr(head, "end2end", False))
        self.oriented = oriented
        self._values = 4 + classes + oriented
        if not isinstance(head, Detect):
            raise ValueError(f"its head is {type(head).__name__}")
        vars(head).update(export=True, format="onnx", dynamic=True, postprocess=lambda rows: rows.permute(0, 2, 1))

    def forward(self, images: torch.Tensor) -> Any:
        outputs = self.model(images)
        return (outputs if isinstance(outputs, torch.Tensor) else outputs[0])[:, : self._values]


def _export(network: _Network, batch: Floats) -> bytes:
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the check tells whether the trace holds for other shapes
        torch.onnx.export(
            network,
            (torch.from_numpy(batch),),
            file,
            input_names=[INPUT],
            dynamic_axes={INPUT: {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,  # it is several times slower
        )
    return bytes(file.getvalue())


def _pictures() -> list[Pixels]:
    """Ultralytics' photo of a street, which is upright, and a wide picture of small copies of it."""
    street: Any = cv2.imdecode(np.fromfile(ASSETS / "bus.jpg", np.uint8), cv2.IMREAD_COLOR)
    return [street, np.tile(cv2.resize(street, (256, 360), interpolation=cv2.INTER_AREA), (2, 5, 1))]


def _errors(outputs: Floats, expected: Floats, description: Description) -> Floats:
    """Each anchor's largest error: in a score, an angle, or its box as a share of the box's longer side."""
    corners = description.end_to_end and not description.oriented
    sides = np.abs(expected[2:4] - expected[:2] if corners else expected[2:4])
    errors = np.abs(outputs - expected)
    errors[:4] /= np.maximum(sides.max(axis=0), 1)
    largest: Floats = errors.max(axis=0)
    return largest


def _same_boxes(rows: Floats, expected: Floats) -> bool:
    """Whether the rows are the same, in any order, to within half a pixel."""
    if len(rows) != len(expected):
        return False
    return all(np.abs(rows - row).max(axis=1).min() < 0.5 for row in expected)


def _bears_rounding(rounded: GraphDetector, batches: list[Floats], expected: list[Floats]) -> bool:
    """Whether the anchors at which either network sees an object are enough, and nearly the same in both."""
    outputs = np.hstack([rounded.outputs(batch) for batch in batches])
    exact = np.hstack(expected)
    scores = np.maximum(outputs, exact)[4 : 4 + len(rounded.description.names)]
    clear = scores.max(axis=0) > CLEAR_SCORE
    errors = _errors(outputs, exact, rounded.description)[clear]
    if len(errors) < LEAST_ANCHORS or not np.isfinite(outputs).all():
        return False
    return bool(np.quantile(errors, 0.99) <= BFLOAT16_TOLERANCE)
