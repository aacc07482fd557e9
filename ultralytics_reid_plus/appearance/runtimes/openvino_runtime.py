"""Runs a bare OpenVINO model, an `.xml` with its `.bin`, on the CPU."""

from __future__ import annotations

import importlib.util
import math
import re
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.arrays import Floats
from ...detection import threads
from ...detection.engines import import_openvino
from ..preprocessing import PLAIN, Preprocessing
from .base import ModelError

_INTELS = re.compile(r"person-reidentification-retail-\d+|vehicle-reid-0001")
_INTELS_INPUT = replace(PLAIN, channel_order="bgr", std=(1 / 255, 1 / 255, 1 / 255))  # pixels from 0 to 255


def compile_for_cpu(model: Any) -> Any:
    """Compile a model in single precision.

    OpenVINO would use bfloat16 on processors that have it, so embeddings would differ from one machine to the next.
    """
    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads.count(),
        "ENABLE_CPU_PINNING": False,  # the detector and other processes would take the same cores
    }
    return import_openvino().Core().compile_model(model, "CPU", options)


def _read(path: Path) -> Any:
    if importlib.util.find_spec("openvino") is None:
        raise ModelError(f"{path} needs OpenVINO. Install the extra '.[openvino]'.")
    weights = path.with_suffix(".bin")
    if not weights.is_file():
        raise ModelError(f"{path} has no weights beside it. Put the model's {weights.name} into the same folder.")
    return import_openvino().Core().read_model(path, weights)


class OpenVinoRuntime:
    half = False
    on_cpu = True
    where = "OpenVINO on the CPU"

    def __init__(self, path: Path) -> None:
        self._model = _read(path)
        shape = self._model.inputs[0].get_partial_shape()
        sides = [side.get_length() if side.is_static else None for side in shape]
        if len(self._model.inputs) != 1 or len(sides) != 4 or sides[1] not in (3, None):
            raise ModelError(f"{path} must have one input, of shape [batch, 3, height, width]. Convert it that way.")
        self.fixed_batch: int | None = sides[0]
        self.fixed_size: list[int | None] = sides[2:]
        self.is_intels = bool(_INTELS.search(f"{path.name} {self._model.get_friendly_name()}"))
        self._compiled = compile_for_cpu(self._model)
        self._lock = threading.Lock()  # a compiled model has one request

    def __call__(self, batch: Floats) -> Floats:
        with self._lock:
            return np.asarray(self._compiled(batch)[0], np.float32)

    def preprocessing(self) -> Preprocessing:
        usual = _INTELS_INPUT if self.is_intels else PLAIN
        height, width = self.fixed_size
        return replace(usual, input_size=(height or usual.input_size[0], width or usual.input_size[1]))

    def flops(self, input_size: tuple[int, int]) -> int:
        """Return the operations that one crop needs in convolutions and matrix products."""
        batch = self.fixed_batch or 1
        sized = self._model.clone()
        if sized.is_dynamic():
            sized.reshape([batch, 3, *input_size])
        return sum(map(_flops, sized.get_ops())) // batch


def _flops(layer: Any) -> int:
    kind = layer.get_type_name()
    if kind == "Convolution":
        summed = list(layer.get_input_shape(1))[1:]  # of [out, in, height, width]
    elif kind == "GroupConvolution":
        summed = list(layer.get_input_shape(1))[2:]  # of [groups, out, in, height, width]
    elif kind == "MatMul":
        axis = -2 if layer.get_attributes()["transpose_a"] else -1
        summed = [list(layer.get_input_shape(0))[axis]]
    else:
        return 0
    return int(2 * math.prod(layer.get_output_shape(0)) * math.prod(summed))
