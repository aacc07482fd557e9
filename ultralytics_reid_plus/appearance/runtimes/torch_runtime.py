"""Runs a network on PyTorch: on CUDA by replaying a graph per batch size, and elsewhere directly."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Sequence
from functools import partial

import torch

from ...common import log
from ...common.arrays import Floats
from .. import device_crops
from ..preprocessing import Preprocessing
from .base import padded_size

Step = Callable[[], torch.Tensor]
USUAL_SIZES = (1, 2, 4, 8, 16, 32)
# The threads that never call CUDA: Ultralytics' stream readers, and all of ours but the one that loads a model.
_THREADS_WITHOUT_CUDA = re.compile(r"reidplus-(?!model).*|Thread-\d+ \(update\)")


class TorchRuntime:
    fixed_batch: int | None = None

    def __init__(self, network: torch.nn.Module, device: torch.device, half: bool) -> None:
        self._device = device
        self._dtype = torch.float16 if half else torch.float32
        self._network = network.to(device, self._dtype)
        self._steps: dict[tuple[int, ...], tuple[torch.Tensor, Step]] = {}
        self._lock = threading.Lock()  # the steps share their input buffers
        self.half = half
        self.on_cpu = device.type == "cpu"
        self.fixed_sizes = device.type == "cuda"  # batches are padded to a few sizes, each of which has a CUDA graph
        self.where = f"PyTorch on {'the CPU' if self.on_cpu else device}"

    @torch.inference_mode()
    def __call__(self, batch: Floats) -> Floats:
        with self._lock:
            return self._forward(torch.as_tensor(batch)).cpu().numpy()

    @torch.inference_mode()
    def run_patches(self, patches: Sequence[device_crops.Patch], wanted: Preprocessing, chunk: int) -> Floats:
        """Return the raw output for each window of the patches, with one upload and one copy back."""
        with self._lock:
            batch = device_crops.sample(patches, wanted, self._device)
            return torch.cat([self._forward(part) for part in batch.split(chunk)]).cpu().numpy()

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        count = len(batch)
        shape = (padded_size(count), *batch.shape[1:])
        must_wait = shape not in self._steps and self._device.type == "cuda" and not _has_device_to_itself()
        if not self.fixed_sizes or must_wait:
            output: torch.Tensor = self._network(batch.to(self._device, self._dtype))
            return output.float()
        # Capturing a graph pauses the stream, so the usual sizes are all captured in the same pause.
        ahead = USUAL_SIZES if self._device.type == "cuda" and shape not in self._steps else ()
        for needed in {shape, *((size, *shape[1:]) for size in ahead)} - self._steps.keys():
            buffer = torch.zeros(needed, device=self._device, dtype=self._dtype)
            self._steps[needed] = buffer, _recorded(partial(self._network, buffer), self._device)
        buffer, step = self._steps[shape]
        buffer[:count] = batch
        return step()[:count].to(torch.float32, copy=True)


def graphs_wanted() -> bool:
    return os.environ.get("REIDPLUS_CUDA_GRAPHS", "").strip().lower() not in ("0", "false", "no", "off")


def _has_device_to_itself() -> bool:
    """Whether a graph may be captured now. Ultralytics' timers synchronise the device, which CUDA forbids meanwhile."""
    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    return all(_THREADS_WITHOUT_CUDA.fullmatch(thread.name) for thread in others)


def _recorded(step: Step, device: torch.device) -> Step:
    """Return a function that replays `step` as a CUDA graph, which launches its hundreds of kernels at once."""
    if device.type != "cuda" or not graphs_wanted():
        return step
    try:
        # A capture that fails leaves its own stream as the current one. The outer context puts the caller's back.
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.current_stream(device)):
            side = torch.cuda.Stream()
            graph = torch.cuda.CUDAGraph()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(3):  # cuDNN chooses its kernels on the first runs, which can't be recorded
                    step()
            torch.cuda.current_stream().wait_stream(side)
            # In the default mode, a capture makes other threads' CUDA calls fail.
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                output = step()
    except RuntimeError as error:
        log.warn_once(f"the ReID model runs without a CUDA graph, which is slower: {error}", topic="CUDA graph")
        return step

    def replay() -> torch.Tensor:
        graph.replay()
        return output

    return replay
