"""The fitted networks, run with NumPy. `training/fit.py` makes the file that holds them."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common import blas
from ..common.arrays import Floats

FILE = Path(__file__).with_name("networks.npz")
_ZERO = np.float32(0)


class Network:
    """A perceptron with ReLU between its layers."""

    def __init__(self, layers: tuple[Floats, ...]) -> None:
        self.layers = layers  # each [inputs + 1, outputs], whose last row is the bias
        self._parts = [(np.ascontiguousarray(layer[:-1]), layer[-1].copy()) for layer in layers]

    def __call__(self, features: Floats) -> Floats:
        """From float32 `[case, feature]` to `[case, output]`."""
        values = features
        for place, (weights, bias) in enumerate(self._parts):
            if place:
                np.maximum(values, _ZERO, out=values)
            values = blas.product(values, weights)
            values += bias
        return values


class Networks(NamedTuple):
    pair: Network  # is this box that track?
    box: Network  # is this box real, and where is its object?
    gone: Network  # has this track's object gone?

    def save(self, path: Path) -> None:
        layers = {f"{name}.{n}": layer for name, one in self._asdict().items() for n, layer in enumerate(one.layers)}
        np.savez(path, allow_pickle=False, **layers)

    @classmethod
    def load(cls, path: Path) -> Networks:
        with np.load(path) as file:
            layers = ([file[key] for key in sorted(file) if key.startswith(f"{name}.")] for name in cls._fields)
            return cls._make(Network(tuple(own)) for own in layers)


@cache
def shipped() -> Networks:
    return Networks.load(FILE)
