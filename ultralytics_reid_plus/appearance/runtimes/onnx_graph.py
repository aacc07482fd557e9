"""Making, reading and mending ONNX graphs."""

from __future__ import annotations

import io
import logging
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from ...common import log
from ..preprocessing import PLAIN, Preprocessing
from .base import ModelError

SMALLEST_WEIGHT = 1e-12
SAMPLE_COSINE = "sample_cosine"  # the metadata key for the cosine of two different objects, if those are not people
_NAMES: dict[str, Any] = {"input_names": ["images"], "output_names": ["embeddings"]}
_MOVES_DATA = {"Cast", "Identity", "Transpose"}
_SHIFTS = {"Sub", "Add", "BatchNormalization"}
_SCALES = {"Mul", "Div"}


def read(path: Path) -> onnx.ModelProto:
    try:
        graph = onnx.load(path, format="protobuf")
    except Exception as error:
        raise ModelError(f"{path} can't be read as ONNX ({error}). Download or export it again.") from error
    if len(inputs(graph)) != 1 or len(input_shape(graph)) != 4 or input_shape(graph)[1] not in (3, None):
        raise ModelError(f"{path} must have one input, of shape [batch, 3, height, width]. Export it that way.")
    return graph


def convert(network: torch.nn.Module, preprocessing: Preprocessing, batch: int | None) -> onnx.ModelProto:
    """The network as a graph in its own precision, with its preprocessing in the metadata."""
    example = torch.zeros(batch or 2, 3, *preprocessing.input_size, dtype=next(network.parameters()).dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            graph = _traced(network, example, not batch)
        except Exception as error:
            log.info(f"PyTorch's tracing exporter failed ({error!r:.100}), so its slower one converts the model.")
            graph = _exported(network, example, not batch)
    zero_small_weights(graph)
    onnx.helper.set_model_props(graph, preprocessing.as_metadata())
    return graph


def _traced(network: torch.nn.Module, example: torch.Tensor, any_batch: bool) -> onnx.ModelProto:
    """Export a network with PyTorch's tracing exporter.

    That is deprecated, but takes a tenth of the time of the newer one, so it is tried first.
    """
    file: Any = io.BytesIO()
    axes = {"images": {0: "batch"}, "embeddings": {0: "batch"}} if any_batch else None
    torch.onnx.export(network, (example,), file, **_NAMES, dynamic_axes=axes, opset_version=17, dynamo=False)
    return onnx.load_from_string(file.getvalue())


def _exported(network: torch.nn.Module, example: torch.Tensor, any_batch: bool) -> onnx.ModelProto:
    shapes = ({0: torch.export.Dim("batch")},) if any_batch else None
    program: Any = torch.onnx.export(network, (example,), **_NAMES, dynamic_shapes=shapes, dynamo=True, verbose=False)
    graph: onnx.ModelProto = program.model_proto
    return graph


def quantised(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Return a graph with its matrix products in 8 bits.

    The weights get 7, since a processor without VNNI overflows on more.
    """
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "source.onnx"), Path(folder, "target.onnx")
        onnx.save(graph, source)
        logging.root.addFilter(quiet := lambda record: "pre-processing" not in record.getMessage())
        try:
            quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.root.removeFilter(quiet)
        return onnx.load(target)


def free_batch(graph: onnx.ModelProto) -> None:
    """Declare the batch size free. Whether the graph then still works is for the caller to check."""
    batch = input_shape(graph)[0]
    for value in (*inputs(graph), *graph.graph.output):
        for side in value.type.tensor_type.shape.dim[:1]:
            side.dim_param = "batch"
    del graph.graph.value_info[:]
    constants = _constants(graph)
    for node in graph.graph.node:
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]])
            if len(shape) and shape[0] == batch:
                node.input[1] = f"{node.output[0]}/free_shape"
                graph.graph.initializer.append(numpy_helper.from_array(np.r_[0, shape[1:]], node.input[1]))
                del node.attribute[:]  # without `allowzero`, a 0 means "as in the input"


def _constants(graph: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    made = {
        n.output[0]: a.t for n in graph.graph.node if n.op_type == "Constant" for a in n.attribute if a.name == "value"
    }
    return made | {tensor.name: tensor for tensor in graph.graph.initializer}


def zero_small_weights(graph: onnx.ModelProto) -> None:
    """Set tiny weights to zero, since they put a CPU on its path for denormal numbers, which is much slower."""
    weighted = {name for node in graph.graph.node if node.op_type in ("Conv", "Gemm", "MatMul") for name in node.input}
    for node in graph.graph.node:
        if node.op_type == "BatchNormalization":
            weighted.update(node.input[1:4])
    for tensor in graph.graph.initializer:
        if tensor.name in weighted and tensor.data_type == onnx.TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor)
            zeroed = np.where(np.abs(values) < SMALLEST_WEIGHT, np.float32(0), values)
            tensor.CopyFrom(numpy_helper.from_array(zeroed, tensor.name))


def inputs(graph: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in graph.graph.initializer}
    return [value for value in graph.graph.input if value.name not in weights]


def input_shape(graph: onnx.ModelProto) -> list[int | None]:
    return [side.dim_value if side.dim_value > 0 else None for side in inputs(graph)[0].type.tensor_type.shape.dim]


def preprocessing_of(graph: onnx.ModelProto, name: str) -> tuple[Preprocessing, str]:
    """Return the preprocessing that a graph needs, and a phrase that says how that is known."""
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    if "ultralytics" in metadata.get("author", "").lower() or (name.startswith("yolo") and "-reid" in name):
        found = PLAIN
        reason = "it is an Ultralytics model"
    elif (shift := _own_shift(graph)) is not None:
        std = 1 / 255 if shift > 10 else 1.0  # a mean such as 123.675 is in pixels from 0 to 255
        found = Preprocessing(mean=(0, 0, 0), std=(std, std, std))
        reason = "it normalises its own input"
    else:
        found = Preprocessing()
        reason = "it doesn't normalise its own input, so ImageNet's values are assumed"
    if "mean" in metadata or "std" in metadata:
        reason = "its metadata says so"
    found = found.with_metadata({"input_size": metadata.get("imgsz")} | metadata)
    height, width = input_shape(graph)[2:]
    return replace(found, input_size=(height or found.input_size[0], width or found.input_size[1])), reason


def _own_shift(graph: onnx.ModelProto) -> float | None:
    """The largest value that the graph shifts its input by before any other layer, or None if it shifts nothing."""
    constants = _constants(graph)
    reached = {inputs(graph)[0].name}  # the input, and the tensors that only move or scale it
    in_pixels = True  # the graph has not itself scaled the input up to 255
    for node in graph.graph.node:
        if reached.isdisjoint(node.input):
            continue
        values = [numpy_helper.to_array(constants[name]) for name in node.input if name in constants]
        if node.op_type in _SHIFTS:
            largest = max((float(np.abs(value).max()) for value in values), default=0.0)
            return largest if in_pixels else 0.0
        if node.op_type in _SCALES and values:
            factor = float(np.abs(values[0]).max()) ** (1 if node.op_type == "Mul" else -1)
            if factor < 0.05:
                return 255.0
            in_pixels = factor < 20
        if node.op_type in _MOVES_DATA | _SCALES:
            reached.update(node.output)
    return None
