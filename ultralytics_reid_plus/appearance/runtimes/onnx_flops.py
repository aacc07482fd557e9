"""Counts an ONNX graph's operations as PyTorch counts a network's: two per term of a convolution or matrix product."""

from __future__ import annotations

import copy
import math

import numpy as np
import onnx

from ...detection import threads
from . import onnx_graph

# For each operator, the index of the input that is its kernel
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3}
_PRODUCTS = {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul"}


def count(graph: onnx.ModelProto, input_size: tuple[int, int]) -> int:
    """Return the floating-point operations that a graph needs for one crop."""
    batch = onnx_graph.input_shape(graph)[0] or 1
    layers = [node for node in graph.graph.node if node.op_type in {*_CONVOLUTIONS, *_PRODUCTS}]
    names = {name for node in layers for name in (_operand(node), node.output[0])}
    shapes = _shapes(graph, sorted(names), (batch, 3, *input_size))
    total = 0
    for node in layers:
        operand = shapes[_operand(node)]
        output = shapes[node.output[0]]
        if node.op_type in _CONVOLUTIONS:
            total += 2 * math.prod(output) * math.prod(operand[1:])
        elif node.op_type == "Gemm":  # whose operand may be transposed
            total += 2 * math.prod(operand) * output[-1]
        else:
            total += 2 * math.prod(output) * operand[-1]
    return total // batch


def _operand(node: onnx.NodeProto) -> str:
    """Return the name of a convolution's kernel, or of a matrix product's left side."""
    return str(node.input[_CONVOLUTIONS.get(node.op_type, 0)])


def _shapes(graph: onnx.ModelProto, names: list[str], input_shape: tuple[int, ...]) -> dict[str, list[int]]:
    """Return the shapes of the named tensors, by running the graph once.

    Shape inference gives up at the computed reshapes that transformers are full of.
    """
    import onnxruntime

    probe = copy.deepcopy(graph)
    outputs = [f"{name}/counted_shape" for name in names]
    for name, output in zip(names, outputs, strict=True):
        probe.graph.node.append(onnx.helper.make_node("Shape", [name], [output]))
        probe.graph.output.append(onnx.helper.make_tensor_value_info(output, onnx.TensorProto.INT64, None))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads.count()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options, providers=["CPUExecutionProvider"])
    images = onnx_graph.inputs(graph)[0]
    zeros = np.zeros(input_shape, onnx.helper.tensor_dtype_to_np_dtype(images.type.tensor_type.elem_type))
    answers = dict(
        zip([one.name for one in session.get_outputs()], session.run(None, {images.name: zeros}), strict=True)
    )
    return {name: answers[output].tolist() for name, output in zip(names, outputs, strict=True)}
