"""Catches the detector's feature maps, for `model: detector`."""

from __future__ import annotations

from typing import Any

import torch

from ..appearance import detector_features
from ..common.arrays import Floats

_TAP = "_reidplus_tap"


class _Tap:
    def __init__(self, head: Any) -> None:
        self.maps: list[torch.Tensor] = []
        self.stride = float(head.stride[0])
        head.register_forward_pre_hook(self)

    def __call__(self, head: torch.nn.Module, inputs: tuple[list[torch.Tensor], ...]) -> None:
        self.maps = list(inputs[0])


def tap(predictor: Any) -> None:
    from ultralytics.nn.modules.head import Detect

    layers = getattr(predictor.model.model, "model", None)
    if not isinstance(layers, torch.nn.Sequential) or not isinstance(layers[-1], Detect):
        raise ValueError(
            "'model: detector' needs a YOLO detector in PyTorch form, such as yolo11n.pt: an export or RT-DETR doesn't "
            "offer its feature maps. Use 'model: auto'."
        )
    if not hasattr(predictor, _TAP):  # the predictor has its own copy of the network, so the hook goes when it does
        setattr(predictor, _TAP, _Tap(layers[-1]))


def of_frame(predictor: Any, index: int) -> Floats:
    """A vector for each box of one frame of the batch."""
    caught, result = getattr(predictor, _TAP), predictor.results[index]
    boxes = result.boxes if result.obb is None else result.obb
    return detector_features.pool([maps[index] for maps in caught.maps], caught.stride, boxes.xyxy, result.orig_shape)
