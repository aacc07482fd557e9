"""Runs a detector's ONNX graph on the CPU, by OpenVINO if that is installed and otherwise by ONNX Runtime."""

from __future__ import annotations

import importlib.util
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

from ..common.arrays import Floats
from . import threads

INPUT = "images"
Shape = tuple[int, int]  # height and width
Network = Callable[[Floats], Floats]  # from [1, 3, height, width] to [1, value, anchor]


class InferenceEngine(Protocol):
    name: str
    version: str  # and whatever else its arithmetic depends on
    has_bfloat16: bool

    def compile(self, graph: bytes, shape: Shape | None, bfloat16: bool) -> Network:
        """Without a shape the network takes any, and is slower."""


def installed() -> InferenceEngine | None:
    if importlib.util.find_spec("openvino"):
        return OpenVinoEngine()
    return OnnxEngine() if importlib.util.find_spec("onnxruntime") else None


@cache
def import_openvino() -> Any:
    """OpenVINO reports its import to Intel over the network, unless it takes the machine for a CI server."""
    before = os.environ.get("CI")
    os.environ["CI"] = "true"
    try:
        return importlib.import_module("openvino")
    finally:
        if before is None:
            del os.environ["CI"]
        else:
            os.environ["CI"] = before


class OnnxEngine:
    name = "ONNX Runtime"
    has_bfloat16 = False

    def __init__(self) -> None:
        import onnxruntime

        self.version: str = onnxruntime.__version__

    def compile(self, graph: bytes, shape: Shape | None, bfloat16: bool) -> Network:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors come back as exceptions
        options.intra_op_num_threads = threads.count(threads.MOST_FOR_DETECTOR)
        # Threads that spin while they wait would take the cores of the decoder and the encoder.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if shape:
            options.add_free_dimension_override_by_name("height", shape[0])
            options.add_free_dimension_override_by_name("width", shape[1])
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        return lambda images: session.run(None, {INPUT: images})[0]


class OpenVinoEngine:
    name = "OpenVINO"

    def __init__(self) -> None:
        openvino = import_openvino()
        self._core = openvino.Core()
        self.has_bfloat16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.version = f"{openvino.__version__} {self._core.get_property('CPU', 'FULL_DEVICE_NAME')}"

    def compile(self, graph: bytes, shape: Shape | None, bfloat16: bool) -> Network:
        model = self._core.read_model(graph)
        if shape:
            model.reshape([1, 3, *shape])
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": threads.count(threads.MOST_FOR_DETECTOR),
            "ENABLE_CPU_PINNING": False,  # several processes would all take the same cores
        }
        compiled = self._core.compile_model(model, "CPU", options)
        lock = threading.Lock()  # a compiled model has one request

        def run(images: Floats) -> Floats:
            with lock:
                output: Floats = compiled(images)[0]
            return output

        return run
