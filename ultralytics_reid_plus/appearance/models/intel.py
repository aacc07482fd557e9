"""Intel's encoders for people (Apache-2.0), read from their OpenVINO files without OpenVINO.

The files become a PyTorch network, which is converted to ONNX, run on CUDA and exported as any checkpoint is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..preprocessing import Preprocessing
from . import download
from .checkpoints import EncoderNetwork

DEFAULT = "intel-0288"
HOST = "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2023.0/models_bin/1"
_SHA384 = {  # as Intel publishes them in the model.yml of each model
    "person-reidentification-retail-0288": {
        ".xml": "18814c6445b35224987bc44bcbdb47da6c3826e5da0b6aa00a88c06bf71491a8c4f42e1f62424c077cce46e76a41f7a2",
        ".bin": "0a5ca9d000ce63b078149a3aa3993cd6e92d52fdecf1ff58fbe717481c2043db348938c32fed964846817dc321825a4c",
    },
    "person-reidentification-retail-0287": {
        ".xml": "922cc5560fa298a9f02cac5bad5cbeeaee2a913ec435ae6f446d0c783936598b333c017ce1a702b605c2fd7fa33a6ee7",
        ".bin": "ad86ea0b8661e43b01482fef63b2fe423ec9df8e55f6283f28c01094223f7731e4d60de5700036e6a2df7ebae0f5012d",
    },
}
FULL_NAMES = {name: full for full in _SHA384 for name in (f"intel-{full[-4:]}", full)}  # by each name that is accepted
_INPUT = Preprocessing()


def is_at_hand(name: str) -> bool:
    """Whether a model can be loaded with no download."""
    full = FULL_NAMES[name]
    return all(download.kept_file(full + suffix, sha384) for suffix, sha384 in _SHA384[full].items())


def files(name: str) -> list[Path]:
    """Return a model's `.xml` and `.bin`, downloading them if need be."""
    full = FULL_NAMES[name]
    return download.checked_files({f"{HOST}/{full}/FP16/{full}{end}": sha384 for end, sha384 in _SHA384[full].items()})


def load_network(xml: Path, weights: Path) -> EncoderNetwork:
    return EncoderNetwork(IntelNetwork(*_read(xml, weights.read_bytes())), _INPUT)


class _Layer(NamedTuple):
    id: str
    kind: str
    options: dict[str, str]
    inputs: list[str]  # the ids of layers and weights
    shape: list[int]  # of its output for one crop, without the batch

    def sides(self, option: str) -> list[int]:
        return [int(side) for side in self.options[option].split(",")]


def _convolution(layer: _Layer, x: Tensor, kernel: Tensor) -> Tensor:
    groups = layer.shape[0] if layer.kind == "GroupConvolution" else 1  # in these models a group is one channel
    return functional.conv2d(x, kernel, None, layer.sides("strides"), layer.sides("pads_begin"), groups=groups)


def _normalised(layer: _Layer, x: Tensor) -> Tensor:
    """Give each channel of a feature map, or each group of `[crop, group, channel]`, mean 0 and variance 1."""
    epsilon = float(layer.options["eps"])
    if x.ndim == 4:
        return functional.instance_norm(x, eps=epsilon)
    # A group has one to four values. PyTorch's instance norm refuses one, and half precision would lose the epsilon.
    centred = x.float() - x.float().mean(-1, keepdim=True)
    return (centred * ((centred * centred).mean(-1, keepdim=True) + epsilon).rsqrt()).to(x.dtype)


def _window(layer: _Layer) -> tuple[list[int], list[int], list[int]]:
    return layer.sides("kernel"), layer.sides("strides"), layer.sides("pads_begin")


# Each kind of layer as these two models use it, which is not all that OpenVINO allows. The checksums keep others out.
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "Add": lambda layer, x, y: x + y,
    "AvgPool": lambda layer, x: functional.avg_pool2d(x, *_window(layer)),
    "Convolution": _convolution,
    "GroupConvolution": _convolution,
    "MatMul": lambda layer, x, weight: functional.linear(x, weight),
    "MaxPool": lambda layer, x: functional.max_pool2d(x, *_window(layer)),
    "Multiply": lambda layer, x, y: x * y,
    "MVN": _normalised,
    "PReLU": lambda layer, x, slope: functional.prelu(x, slope.flatten()),
    "ReduceMean": lambda layer, x: functional.adaptive_avg_pool2d(x, 1),
    "ReLU": lambda layer, x: x.relu(),
    "Reshape": lambda layer, x: x.reshape(-1, *layer.shape),
    "Sigmoid": lambda layer, x: x.sigmoid(),
}


class IntelNetwork(nn.Module):
    """Runs layers in their order. The first takes the images, and the last gives the embeddings."""

    def __init__(self, layers: Sequence[_Layer], weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterDict(weights)
        self._layers = layers
        self._last_reader = {source: layer.id for layer in layers for source in layer.inputs}

    def forward(self, images: Tensor) -> Tensor:
        if tuple(images.shape[2:]) != _INPUT.input_size:
            raise ValueError("its last convolution is made for one size")
        values: dict[str, Tensor] = {self._layers[0].inputs[0]: images, **dict(self.weights.items())}
        for layer in self._layers:
            values[layer.id] = _OPERATIONS[layer.kind](layer, *(values[source] for source in layer.inputs))
            for source in layer.inputs:
                if self._last_reader[source] == layer.id:
                    del values[source]
        return values[self._layers[-1].id]


def _read(xml: Path, content: bytes) -> tuple[list[_Layer], dict[str, Tensor]]:
    """Return the layers that compute the embedding, in order, and their weights by id. `content` is the `.bin`."""
    net = ElementTree.parse(xml).getroot()
    sources = {
        (edge.attrib["to-layer"], edge.attrib["to-port"]): edge.attrib["from-layer"] for edge in net.iter("edge")
    }
    layers: dict[str, _Layer] = {}
    for element in net.iterfind("layers/layer"):
        number = element.attrib["id"]
        options = {key: value for data in element.iterfind("data") for key, value in data.attrib.items()}
        inputs = [sources[number, port.attrib["id"]] for port in element.iterfind("input/port")]
        shape = [int(side.text or 0) for side in element.iterfind("output/port/dim")]
        layers[number] = _Layer(number, element.attrib["type"], options, inputs, shape[1:])

    # The layers before the first MVN turn BGR bytes into normalised RGB, which `Preprocessing` does here.
    ordered = list(layers.values())
    first = [layer.kind for layer in ordered].index("MVN")
    computing, weights = [], {}
    for layer in ordered[first:]:
        if layer.kind == "Convert":  # each weight is a constant in half precision, followed by this
            weights[layer.id] = _weight(layers[layer.inputs[0]], content)
        elif layer.kind in ("MVN", "ReduceMean", "Reshape"):  # whose second input gives only axes or a shape
            computing.append(layer._replace(inputs=layer.inputs[:1]))
        elif layer.kind in _OPERATIONS:
            computing.append(layer)
    return computing, weights


def _weight(constant: _Layer, content: bytes) -> Tensor:
    start, size = int(constant.options["offset"]), int(constant.options["size"])
    values = np.frombuffer(content[start : start + size], "<f2").astype(np.float32)
    weight = torch.from_numpy(values).reshape(constant.sides("shape"))
    return weight.flatten(0, 1) if weight.ndim == 5 else weight  # a grouped kernel is [group, out, in, height, width]
