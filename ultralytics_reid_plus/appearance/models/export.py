"""Exporting a network to ONNX, with a check that the graph gives the same embeddings."""

from __future__ import annotations

import copy
import json
import os
from pathlib import Path

import onnx
import torch
from torch.utils.flop_counter import FlopCounterMode

from ...common import paths
from ...common.settings import ModelChoice
from ..preprocessing import Preprocessing
from ..runtimes import onnx_graph, onnx_runtime
from ..runtimes.base import Model, ModelError, naming_failures
from ..runtimes.onnx_runtime import OnnxRuntime
from ..runtimes.torch_runtime import TorchRuntime
from . import sources

LEAST_COSINE = {False: 0.9999, True: 0.999}  # by whether the graph is in half precision
_CPU = torch.device("cpu")


def checked_graph(
    module: torch.nn.Module, preprocessing: Preprocessing, batch: int | None = None, half: bool = False
) -> tuple[bytes, float]:
    """Return a network's ONNX graph, and the lowest cosine between their embeddings of the sample people."""
    graph = onnx_graph.convert(
        copy.deepcopy(module).half() if half else module, preprocessing, batch
    ).SerializeToString()
    source = Model(TorchRuntime(module, _CPU, False), preprocessing)
    converted = Model(OnnxRuntime(graph, _CPU), preprocessing)
    cosine = float((source.sample_vectors * converted.sample_vectors).sum(axis=1).min())
    if cosine < LEAST_COSINE[half]:
        advice = "Export it without half precision." if half else "Use the checkpoint itself."
        raise ModelError(f"The ONNX graph differs from its source: their cosine is only {cosine:.4f}. {advice}")
    return graph, cosine


def cpu_graph(module: torch.nn.Module, preprocessing: Preprocessing, quantise: bool) -> bytes:
    """Return the ONNX graph that a tracker runs on a CPU, with its operations per crop in its metadata."""
    graph = onnx.load_from_string(checked_graph(module, preprocessing)[0])
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module(torch.zeros(1, 3, *preprocessing.input_size))
    metadata = preprocessing.as_metadata() | {"flops": str(counter.get_total_flops())}
    if quantise:
        # Rounding differs between processors, so a gallery recognises the model by its unquantised embeddings.
        exact = Model(TorchRuntime(module, _CPU, False), preprocessing)
        graph = onnx_graph.quantised(graph)
        metadata["signature"] = json.dumps(exact.signature.tolist())
    onnx.helper.set_model_props(graph, metadata)
    return bytes(graph.SerializeToString())


def export(choice: ModelChoice, output: Path, batch: int | None, half: bool) -> tuple[Preprocessing, float]:
    """Write a checkpoint as ONNX, and return its preprocessing and its lowest cosine to the checkpoint."""
    check_output(output)
    with naming_failures(choice.model):
        source = sources.resolve(choice.model)
        if not isinstance(source, sources.Buildable):
            raise ModelError(f"{choice.model} is an export already. Give the checkpoint that it was made from.")
        module, preprocessing = source.build(choice.input_size)
        preprocessing = preprocessing.updated(choice.overrides)
        graph, cosine = checked_graph(module, preprocessing, batch, half)
    write(graph, output)
    return preprocessing, cosine


def check_output(output: Path) -> None:
    """Raise an error if an ONNX file could not be checked and written to `output`, before any work is spent on it."""
    if output.suffix.lower() != ".onnx":
        raise ValueError(f"The output {output} must end in .onnx.")
    if output.exists():
        raise FileExistsError(f"{output} exists already. Delete it, or choose another with --output.")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"{output} can't be written, as {folder} is no folder for that. Give another --output.")
    if not onnx_runtime.available():
        raise ModelError(f"Checking the export needs ONNX Runtime. {onnx_runtime.INSTALL}")


def write(graph: bytes, output: Path) -> None:
    with paths.written_whole(output) as partial:
        partial.write_bytes(graph)
