"""From what the user wrote after `model:` to a loaded model, which the whole process shares."""

from __future__ import annotations

import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ...common import log
from ...common.settings import AUTO, COLOUR, DETECTOR, DINOV2, ModelChoice
from .. import colour
from ..preprocessing import Preprocessing
from ..runtimes import onnx_runtime
from ..runtimes.base import Model, ModelError, naming_failures
from ..runtimes.onnx_runtime import OnnxRuntime
from ..runtimes.openvino_runtime import OpenVinoRuntime
from ..runtimes.torch_runtime import TorchRuntime
from . import conversions, sources, yolo
from .download import MissingWeightsError

FREE_FLOPS = 2e8  # a model that needs up to this many operations for a crop gets the whole crop budget
COST_POWER = 0.5  # a larger network uses a processor better, so its time grows more slowly than its operations
RETRY_SECONDS = 300  # how long to wait before trying a failed download again
_NOT_FOR_PYTORCH = ("intel", "tpu", "vulkan")  # devices on which only an exported detector runs
_locks: defaultdict[ModelChoice, threading.Lock] = defaultdict(threading.Lock)
_missing: dict[str, tuple[float, str]] = {}  # by model: when its download failed, and why


def choose_device(device: str | int | torch.device | list[int | str] | None) -> torch.device:
    """Return the encoder's device for any `device` that Ultralytics takes. Of several GPUs, that is the first."""
    from ultralytics.utils.torch_utils import parse_device

    name = parse_device("" if device is None else device).partition(",")[0]  # -1 becomes an idle GPU, if there is one
    if name.startswith(_NOT_FOR_PYTORCH):
        return torch.device("cpu")
    if not name:
        name = "0" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(f"cuda:{name}" if name.isdigit() else name)
    except RuntimeError:
        raise ValueError(f"'device' is {device!r}, but must be such as 'cpu', 'cuda:0' or 0.") from None
    if chosen.type != "cuda":
        return torch.device(chosen.type)
    if chosen.index >= torch.cuda.device_count():
        raise ValueError(f"'device' is {device!r}, but PyTorch sees {torch.cuda.device_count()} GPUs. Use 'cpu'.")
    return chosen


def load(choice: ModelChoice, device: torch.device, fp16: bool) -> Model:
    """The model, loaded once per process. `auto` falls back to the colour descriptor, and says why in `stands_in`."""
    try:
        return require(choice, device, fp16)
    except MissingWeightsError as error:
        if choice.model != AUTO:
            raise
        fallback = colour.load()
        fallback.stands_in = str(error)
        return fallback


def require(choice: ModelChoice, device: torch.device, fp16: bool) -> Model:
    """Return the model, loaded once per process, or raise an error if its weights can't be had."""
    path = Path(choice.model).expanduser()
    version = (path.absolute(), path.stat().st_mtime_ns) if os.access(path, os.F_OK) else None
    with _locks[choice]:
        when, reason = _missing.get(choice.model, (0, ""))
        if reason and time.monotonic() - when < RETRY_SECONDS:
            raise MissingWeightsError(reason)
        try:
            return _load(choice, device, fp16 and device.type == "cuda", (version, os.getpid()))
        except MissingWeightsError as error:
            if choice.model in (AUTO, DINOV2, sources.OSNET):
                _missing[choice.model] = time.monotonic(), str(error)
            raise


@lru_cache(maxsize=16)
def _load(choice: ModelChoice, device: torch.device, half: bool, version: object) -> Model:
    """Load a model.

    `version` only keys the cache, since a file may be replaced, and a forked process has none of a runtime's threads.
    """
    if choice.model == COLOUR:
        return colour.load()
    if choice.model == DETECTOR:
        raise ModelError("'model: detector' works only while tracking: it has no network that could encode a crop.")
    with naming_failures(choice.model):
        source = sources.resolve(choice.model)
        if isinstance(source, sources.Buildable):
            return _from_network(source, choice, device, half)
        if source.suffix.lower() == ".onnx":
            return _from_onnx(source, choice, device)
        if source.suffix.lower() == ".xml":
            return _from_openvino(source, choice, device)
        return _from_export(source, choice, device, half)


def _from_network(source: sources.Buildable, choice: ModelChoice, device: torch.device, half: bool) -> Model:
    if device.type != "cuda" and onnx_runtime.available():
        try:
            key = source.digest + repr(choice.input_size).encode()
            runtime = OnnxRuntime(conversions.cached(key, lambda: _convert(source, choice)), device)
            model = Model(runtime, Preprocessing().with_metadata(runtime.metadata).updated(choice.overrides))
            model.cost = _cost(int(runtime.metadata["flops"]))
            if "signature" in runtime.metadata and not choice.overrides:
                model.signature = np.array(json.loads(runtime.metadata["signature"]), np.float32)
            return model
        except _ConversionError as error:
            log.warn(f"{choice.model} runs on PyTorch, which is slower, because it doesn't convert to ONNX: {error}")
    elif device.type != "cuda":
        log.warn_once(f"without ONNX Runtime the ReID model runs several times slower. {onnx_runtime.INSTALL}")
    module, preprocessing = source.build(choice.input_size)
    return Model(TorchRuntime(module, device, half), preprocessing.updated(choice.overrides))


def _cost(flops: int) -> float:
    """Return what a crop takes from the crop budget.

    It is counted and not timed, so that a file always gives the same ids.
    """
    return float(max(flops / FREE_FLOPS, 1) ** COST_POWER)


class _ConversionError(Exception):
    pass


def _convert(source: sources.Buildable, choice: ModelChoice) -> bytes:
    from . import export

    module, preprocessing = source.build(choice.input_size)
    log.info(f"converting {Path(choice.model).name} to ONNX, once.")
    try:
        return export.cpu_graph(module, preprocessing.updated({"input_size": choice.input_size}), source.quantise)
    except Exception as error:
        raise _ConversionError(str(error).strip().partition("\n")[0]) from error


def _from_onnx(path: Path, choice: ModelChoice, device: torch.device) -> Model:
    from ..runtimes import onnx_flops, onnx_graph

    if not onnx_runtime.available():
        raise ModelError(f"{path} needs ONNX Runtime. {onnx_runtime.INSTALL}")
    graph = onnx_graph.read(path)
    onnx_graph.zero_small_weights(graph)
    found, reason = onnx_graph.preprocessing_of(graph, path.name)
    preprocessing = _with_overrides(found, reason, choice, onnx_graph.input_shape(graph)[2:])
    runtime = OnnxRuntime(graph.SerializeToString(), device)
    model = Model(runtime, preprocessing)
    model.stranger_cosine = float(runtime.metadata.get(onnx_graph.SAMPLE_COSINE, model.stranger_cosine))
    if model.runtime.on_cpu:
        model.cost = _cost(onnx_flops.count(graph, preprocessing.input_size))
    if model.runtime.fixed_batch and model.runtime.on_cpu:  # where padding costs as much as real crops do
        onnx_graph.free_batch(graph)
        try:
            freed = Model(OnnxRuntime(graph.SerializeToString(), device), preprocessing)
            np.testing.assert_allclose(freed.sample_vectors, model.sample_vectors, atol=2e-3)
        except Exception:
            log.info(f"{path.name} works only at its batch size of {model.runtime.fixed_batch}, so chunks are padded.")
        else:
            freed.cost = model.cost
            return freed
    return model


def _from_openvino(path: Path, choice: ModelChoice, device: torch.device) -> Model:
    runtime = OpenVinoRuntime(path)
    if device.type == "cuda":
        log.warn_once(f"OpenVINO can't use {device}, so {path.name} runs on the CPU.")
    if runtime.is_intels:
        reason = "that is what Intel's models take"
    else:
        reason = "that is what Ultralytics' exports take"
        _warn_of_unknown_input(path, choice.overrides)
    model = Model(runtime, _with_overrides(runtime.preprocessing(), reason, choice, runtime.fixed_size))
    model.cost = _cost(runtime.flops(model.preprocessing.input_size))
    return model


def _from_export(path: Path, choice: ModelChoice, device: torch.device, half: bool) -> Model:
    runtime = yolo.BackendRuntime(path, device, half)
    reason = "that is what its metadata says, or else what Ultralytics' exports take"
    ours = "ultralytics" in str(runtime.metadata.get("author", "")).lower()
    if not ours:
        _warn_of_unknown_input(path, [*runtime.metadata, *choice.overrides])
    return Model(runtime, _with_overrides(runtime.preprocessing(), reason, choice, [None, None]))


def _warn_of_unknown_input(path: Path, given_keys: Iterable[str]) -> None:
    if {"mean", "std"}.isdisjoint(given_keys):
        log.warn(
            f"{path.name} doesn't say what input it wants, so it gets pixels from 0 to 1. Most ReID models want "
            "'mean: [0.485, 0.456, 0.406]' and 'std: [0.229, 0.224, 0.225]'. Set those, or 'mean: 0' and 'std: 1'."
        )


def _with_overrides(found: Preprocessing, reason: str, choice: ModelChoice, fixed: list[int | None]) -> Preprocessing:
    """Apply the user's settings to the preprocessing that was `found`, and log the outcome with its `reason`.

    `fixed` is the model's input height and width, each None if it is free.
    """
    wanted = found.updated(choice.overrides)
    if any(side not in (None, given) for side, given in zip(fixed, wanted.input_size, strict=True)):
        raise ModelError(
            f"'input_size' is {list(wanted.input_size)}, but {choice.model} takes only {fixed}. Remove it."
        )
    yours = f"; your settings gave {', '.join(choice.overrides)}" if choice.overrides else ""
    log.info(f"{Path(choice.model).name} gets {wanted}: {reason}{yours}.")
    return wanted
