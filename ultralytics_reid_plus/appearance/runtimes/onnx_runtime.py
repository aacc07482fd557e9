"""Runs a graph on ONNX Runtime."""

from __future__ import annotations

import importlib.util
import platform
from functools import cache

import numpy as np
import torch

from ...common import log
from ...common.arrays import Floats
from ...detection import threads
from .base import padded_size

CPU_SLICE = 4  # on a CPU more crops at once are no faster, and the session keeps the memory of its largest run
USE_GPU = (
    "Uninstall onnxruntime, and install an onnxruntime-gpu for the same CUDA version as PyTorch, which "
    "'reidplus doctor' checks; on a Jetson, NVIDIA's own."
)
INSTALL = "Install one of the extras: '.[cpu]' for onnxruntime, or '.[gpu]' for onnxruntime-gpu."


@cache
def available() -> bool:
    """Whether a build of ONNX Runtime is installed, or Ultralytics was allowed to install one."""
    if importlib.util.find_spec("onnxruntime") is None:
        from ultralytics.utils.checks import check_requirements

        check_requirements(
            "onnxruntime-gpu" if torch.cuda.is_available() and platform.machine() != "aarch64" else "onnxruntime"
        )
        importlib.invalidate_caches()
    return importlib.util.find_spec("onnxruntime") is not None


class OnnxRuntime:
    def __init__(self, graph: bytes, device: torch.device) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors come back as exceptions
        options.intra_op_num_threads = threads.count()
        # Threads that spin between layers are faster, but once a batch is done they would take the detector's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[object] = ["CPUExecutionProvider"]
        if device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            # By default it times every convolution's algorithms for each new batch size.
            cuda = {"device_id": device.index or 0, "cudnn_conv_algo_search": "HEURISTIC"}
            providers.insert(0, ("CUDAExecutionProvider", cuda))
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        on_gpu = self._session.get_providers()[0] == "CUDAExecutionProvider"
        if device.type == "cuda" and not on_gpu:
            log.warn_once(f"ONNX Runtime can't use {device}, so the ReID model runs on the CPU. {USE_GPU}")
        self._input = self._session.get_inputs()[0]
        self._output = self._session.get_outputs()[0].name
        batch = self._input.shape[0]
        self.fixed_batch = batch if isinstance(batch, int) and batch > 0 else None
        self.half: bool = self._input.type == "tensor(float16)"
        self.on_cpu = not on_gpu
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.where = f"ONNX Runtime on {device if on_gpu else 'the CPU'}"

    def __call__(self, batch: Floats) -> Floats:
        batch = np.asarray(batch, np.float16 if self.half else np.float32)
        count = len(batch)
        if not self.on_cpu and not self.fixed_batch:  # CUDA plans anew for each batch size, so keep those few
            batch = np.concatenate([batch, *[batch[-1:]] * (padded_size(count) - count)])
        size = CPU_SLICE if self.on_cpu and not self.fixed_batch else len(batch)
        if "signature" in self.metadata:  # a quantised graph scales a batch as a whole, so each crop goes alone
            size = 1
        feeds = ({self._input.name: batch[start : start + size]} for start in range(0, len(batch), size))
        return np.concatenate([self._session.run([self._output], feed)[0] for feed in feeds])[:count]
