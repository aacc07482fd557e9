"""From what the user wrote after `model:` to a loaded model, which the whole process shares."""

from __future__ import annotations

import os
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ..common import log
from ..common.settings import COLOUR, DETECTOR, ModelChoice
from . import colour, conversions, onnx_runtime, sources, yolo
from .onnx_runtime import OnnxRuntime
from .preprocessing import Preprocessing
from .runtime import Model, ModelError, naming_failures
from .torch_runtime import TorchRuntime

_lock = threading.RLock()


def choose_device(device: str | int | torch.device | None) -> torch.device:
    if device is None or device == "":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(f"cuda:{device}" if str(device).isdigit() else device)
    except RuntimeError:
        raise ValueError(f"'device' is {device!r}, but must be such as 'cpu', 'cuda:0' or 0.") from None
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"'device' is {device!r}, but PyTorch sees {torch.cuda.device_count()} GPUs. Use 'cpu'.")
    return torch.device("cuda", chosen.index or 0) if chosen.type == "cuda" else torch.device(chosen.type)


def load(choice: ModelChoice, device: torch.device, fp16: bool) -> Model:
    """The model, loaded once per process. `auto` falls back to the colour descriptor, and says why in `stands_in`."""
    path = Path(choice.model).expanduser()
    version = (path.absolute(), path.stat().st_mtime_ns) if os.access(path, os.F_OK) else None
    with _lock:
        return _load(choice, device, fp16 and device.type == "cuda", (version, os.getpid()))


def require(choice: ModelChoice, device: str | int | torch.device | None, fp16: bool) -> None:
    """Refuse a fallback, for a gallery: its vectors would be of no use once the real model is there."""
    if reason := load(choice, choose_device(device), fp16).stands_in:
        raise ModelError(f"{reason} With a gallery, 'auto' doesn't fall back to the colour descriptor.")


@lru_cache(maxsize=16)
def _load(choice: ModelChoice, device: torch.device, half: bool, version: object) -> Model:
    """`version` only keys the cache, since a file may be replaced, and a fork has none of a runtime's threads."""
    if choice.model == COLOUR:
        return colour.load()
    if choice.model == DETECTOR:
        raise ModelError("'model: detector' works only while tracking: it has no network that could encode a crop.")
    try:
        with naming_failures(choice.model):
            source = sources.resolve(choice.model)
            if isinstance(source, sources.Buildable):
                return _from_network(source, choice, device, half)
            return (
                _from_onnx(source, choice, device)
                if source.suffix.lower() == ".onnx"
                else _from_export(source, choice, device, half)
            )
    except ModelError as error:
        if choice.model != "auto":
            raise
        fallback = colour.load()
        fallback.stands_in = str(error)
        return fallback


def _from_network(source: sources.Buildable, choice: ModelChoice, device: torch.device, half: bool) -> Model:
    if device.type != "cuda" and onnx_runtime.available():
        try:
            key = source.digest + repr(choice.input_size).encode()
            runtime = OnnxRuntime(conversions.cached(key, lambda: _convert(source, choice)), device)
            return Model(runtime, Preprocessing().with_metadata(runtime.metadata).updated(choice.overrides))
        except _ConversionError as error:
            log.warn(f"{choice.model} runs on PyTorch, which is slower, because it doesn't convert to ONNX: {error}")
    elif device.type != "cuda":
        log.warn_once(f"without ONNX Runtime the ReID model runs several times slower. {onnx_runtime.INSTALL}")
    module, preprocessing = source.build()
    return Model(TorchRuntime(module, device, half), preprocessing.updated(choice.overrides))


class _ConversionError(Exception):
    pass


def _convert(source: sources.Buildable, choice: ModelChoice) -> bytes:
    from . import export

    module, preprocessing = source.build()
    log.info(f"converting {Path(choice.model).name} to ONNX, once.")
    try:
        return export.checked_graph(module, preprocessing.updated({"input_size": choice.input_size}))[0]
    except Exception as error:
        raise _ConversionError(str(error).strip().partition("\n")[0]) from error


def _from_onnx(path: Path, choice: ModelChoice, device: torch.device) -> Model:
    from . import onnx_graph

    if not onnx_runtime.available():
        raise ModelError(f"{path} needs ONNX Runtime. {onnx_runtime.INSTALL}")
    graph = onnx_graph.read(path)
    onnx_graph.zero_small_weights(graph)
    found, reason = onnx_graph.preprocessing_of(graph, path.name)
    preprocessing = _overridden(found, reason, choice, onnx_graph.input_shape(graph)[2:])
    model = Model(OnnxRuntime(graph.SerializeToString(), device), preprocessing)
    if model.runtime.fixed_batch and model.runtime.on_cpu:  # where padding costs as much as real crops do
        onnx_graph.free_batch(graph)
        try:
            freed = Model(OnnxRuntime(graph.SerializeToString(), device), preprocessing)
            np.testing.assert_allclose(freed.sample_vectors, model.sample_vectors, atol=2e-3)
        except Exception:
            log.info(f"{path.name} works only at its batch size of {model.runtime.fixed_batch}, so chunks are padded.")
        else:
            return freed
    return model


def _from_export(path: Path, choice: ModelChoice, device: torch.device, half: bool) -> Model:
    runtime = yolo.BackendRuntime(path, device, half)
    reason = "that is what its metadata says, or else what Ultralytics' exports take"
    return Model(runtime, _overridden(runtime.preprocessing(), reason, choice, [None, None]))


def _overridden(found: Preprocessing, reason: str, choice: ModelChoice, fixed: list[int | None]) -> Preprocessing:
    wanted = found.updated(choice.overrides)
    if any(side not in (None, given) for side, given in zip(fixed, wanted.input_size, strict=True)):
        raise ModelError(
            f"'input_size' is {list(wanted.input_size)}, but {choice.model} takes only {fixed}. Remove it."
        )
    yours = f"; your settings gave {', '.join(choice.overrides)}" if choice.overrides else ""
    log.info(f"{Path(choice.model).name} gets {wanted}: {reason}{yours}.")
    return wanted
