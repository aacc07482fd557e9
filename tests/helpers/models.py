"""Small real models, made on the spot."""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper


def random_network(architecture):
    from reid.architectures import build_architecture

    torch.manual_seed(0)
    network = build_architecture(architecture).train()
    for module in network.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0
    with torch.no_grad():
        network(torch.randn(4, 3, 64, 32) + torch.randn(4, 3, 1, 1))  # gives the batch norms sane statistics
    return network.eval()


def write_onnx(path, batch="batch", size=(32, 16), before=(), metadata=None, rigid=False):
    """An encoder that gives each channel's mean in four bands.

    `before` is (operator, constant) steps on its input. A `rigid` one has a constant with a row per crop of its batch.
    """
    nodes, weights, name = [], [], "images"
    for number, (operator, value) in enumerate(before):
        weights.append(numpy_helper.from_array(np.full((1, 3, 1, 1), value, np.float32), f"constant{number}"))
        nodes.append(helper.make_node(operator, [name, f"constant{number}"], [name := f"step{number}"]))
    if rigid:
        weights.append(numpy_helper.from_array(np.zeros((batch, 3, *size), np.float32), "zeros"))
        nodes.append(helper.make_node("Concat", [name, "zeros"], ["both"], axis=1))
        nodes.append(helper.make_node("Split", ["both"], [name := "kept", "dropped"], axis=1))
    band = [size[0] // 4, size[1]]
    weights.append(numpy_helper.from_array(np.eye(3, dtype=np.float32)[..., None, None] + 1e-20, "weight"))
    weights.append(numpy_helper.from_array(np.array([-1, 12] if batch == "batch" else [batch, -1], np.int64), "shape"))
    nodes += [
        helper.make_node("Conv", [name, "weight"], ["mixed"]),
        helper.make_node("AveragePool", ["mixed"], ["bands"], kernel_shape=band, strides=band),
        helper.make_node("Reshape", ["bands", "shape"], ["output"]),
    ]
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [batch, 3, *size])
    output = helper.make_tensor_value_info("output", TensorProto.FLOAT, [batch, 12])
    graph = helper.make_graph(nodes, "bands", [images], [output], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path
