"""The multilayer perceptrons of the fitted networks, and their file, which `training/fit.py` writes."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Floats
from ..compiled import compiled

FILE = Path(__file__).parents[1] / "weights" / "networks.npz"
_ZERO = np.float32(0)


class Perceptron:
    """A perceptron with ReLU between its layers."""

    def __init__(self, layers: tuple[Floats, ...]) -> None:
        self.layers = tuple(map(np.ascontiguousarray, layers))  # each [inputs + 1, outputs], whose last row is the bias
        self._parts = [(np.ascontiguousarray(layer[:-1]), layer[-1].copy()) for layer in layers]

    def __call__(self, features: Floats) -> Floats:
        """Return the outputs `[case, output]` for float32 features `[case, feature]`."""
        values = features
        for place, (weights, bias) in enumerate(self._parts):
            if place:
                np.maximum(values, _ZERO, out=values)
            values = blas.product(values, weights)
            values += bias
        return values

    def case_by_case(self, features: Floats) -> Floats:
        """Return the outputs `[case, output]`, computed for one case at a time.

        With BLAS, a case's rounding would depend on the other cases in the batch.
        """
        values = features
        for place, layer in enumerate(self.layers, 1):
            values = _apply_layer(layer, values, place < len(self.layers))
        return values


@compiled
def _apply_layer(layer: Floats, inputs: Floats, rectified: bool) -> Floats:
    """Apply one dense layer to `[case, input]`.

    It takes four inputs at a time, so that the sums are read and written less often.
    """
    count = inputs.shape[1]
    width = layer.shape[1]
    outputs = np.empty((len(inputs), width), np.float32)
    for case in range(len(inputs)):
        sums = outputs[case]
        for k in range(width):
            sums[k] = layer[count, k]
        for n in range(0, count - 3, 4):
            a, b, c, d = inputs[case, n], inputs[case, n + 1], inputs[case, n + 2], inputs[case, n + 3]
            for k in range(width):
                sums[k] += a * layer[n, k] + b * layer[n + 1, k] + (c * layer[n + 2, k] + d * layer[n + 3, k])
        for n in range(count // 4 * 4, count):
            for k in range(width):
                sums[k] += inputs[case, n] * layer[n, k]
        if rectified:
            for k in range(width):
                sums[k] = max(sums[k], _ZERO)
    return outputs


class Networks(NamedTuple):
    pair: Perceptron  # is this box that track?
    box: Perceptron  # is this box real, and where is its object?
    gone: Perceptron  # has this track's object gone?

    def save(self, path: Path) -> None:
        layers = {f"{name}.{n}": layer for name, one in self._asdict().items() for n, layer in enumerate(one.layers)}
        np.savez(path, allow_pickle=False, **layers)

    @classmethod
    def load(cls, path: Path) -> Networks:
        with np.load(path) as file:
            layers = ([file[key] for key in sorted(file) if key.startswith(f"{name}.")] for name in cls._fields)
            return cls._make(Perceptron(tuple(own)) for own in layers)


@cache
def shipped() -> Networks:
    """Return the networks that come with the package."""
    return Networks.load(FILE)
