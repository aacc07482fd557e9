"""From what the user wrote after `model:` to a loaded model, which the whole process shares."""

from __future__ import annotations

import os
import threading
from functools import cache, lru_cache
from pathlib import Path

import torch

from .. import log
from . import checkpoints, colour, conversions, download, onnx_runtime
from .onnx_runtime import OnnxRuntime
from .preprocessing import Preprocessing
from .runtime import Model, ModelError
from .torch_runtime import TorchRuntime

COLOUR = ("colour", "color")
_LOCK = threading.RLock()


def choose_device(device: str | int | torch.device | None) -> torch.device:
    if device is None or device == "":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(f"cuda:{device}" if str(device).isdigit() else device)
    except RuntimeError:
        raise ValueError(f"'device' is {device!r}, but must be such as 'cpu', 'cuda:0' or 0.") from None
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"'device' is {device!r}, but PyTorch sees {torch.cuda.device_count()} GPUs. Use 'cpu'.")
    return torch.device("cuda", chosen.index or 0) if chosen.type == "cuda" else chosen


def load(name: str, device: torch.device, fp16: bool) -> Model:
    with _LOCK, torch.inference_mode(False):
        if name == "auto":
            return _default(device, fp16, os.getpid())
        if name in COLOUR:
            return colour.load()
        path = Path(name).expanduser()
        if not path.is_file():
            raise ModelError(
                f"The ReID model '{name}' is not a file (looked for {path.absolute()}). Give the path of an OSNet "
                "checkpoint or an ONNX file, 'auto' or 'colour'."
            )
        return _from_file(path.absolute(), path.stat().st_mtime_ns, device, fp16, os.getpid())


@cache
def _default(device: torch.device, fp16: bool, process: int) -> Model:
    try:
        return load(str(download.hub_file(download.DEFAULT_REPOSITORY, download.DEFAULT_FILE)), device, fp16)
    except ModelError as error:
        log.warn_once(f"{error} Until then a colour descriptor is used, which confuses more objects.", topic="auto")
        return colour.load()


@lru_cache(maxsize=8)
def _from_file(path: Path, modified: int, device: torch.device, fp16: bool, process: int) -> Model:
    """`modified` and `process` only key the cache: a file may be replaced, and a fork has no runtime's threads."""
    try:
        return _from_onnx(path, device) if path.suffix.lower() == ".onnx" else _from_checkpoint(path, device, fp16)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The ReID model {path} can't be loaded: {error}") from error


def _from_onnx(path: Path, device: torch.device) -> Model:
    from . import onnx_graph

    if not onnx_runtime.available():
        raise ModelError(f"{path} needs ONNX Runtime. {onnx_runtime.INSTALL}")
    graph = onnx_graph.read(path)
    onnx_graph.zero_small_weights(graph)
    preprocessing, reason = onnx_graph.preprocessing_of(graph, path.name)
    log.info(f"{path.name} gets {preprocessing}: {reason}.")
    return Model(OnnxRuntime(graph.SerializeToString(), device), preprocessing)


def _from_checkpoint(path: Path, device: torch.device, fp16: bool) -> Model:
    if device.type != "cuda" and onnx_runtime.available():

        def convert() -> bytes:
            from . import onnx_graph

            log.info(f"converting {path.name} to ONNX, once.")
            return bytes(onnx_graph.convert(*checkpoints.load_network(path)).SerializeToString())

        return Model(OnnxRuntime(conversions.cached(path.read_bytes(), convert), device), Preprocessing())
    if device.type != "cuda":
        log.warn_once(f"without ONNX Runtime the ReID model runs several times slower. {onnx_runtime.INSTALL}")
    network, preprocessing = checkpoints.load_network(path)
    return Model(TorchRuntime(network, device, fp16 and device.type == "cuda"), preprocessing)
