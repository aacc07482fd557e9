"""The fitted networks, run with NumPy. `training/fit.py` makes the file that holds them."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats

FILE = Path(__file__).with_name("networks.npz")
_LOT = 32  # rows to a product. OpenBLAS shares a larger one among threads, which then spin and slow the detector


class Network(NamedTuple):
    """A perceptron with ReLU between its layers."""

    layers: tuple[Floats, ...]  # each [inputs + 1, outputs], whose last row is the bias

    def __call__(self, features: Floats) -> Floats:
        """From `[feature, case]` to `[output, case]`."""
        width, cases = features.shape
        lots = -(-cases // _LOT)
        values = np.zeros((lots * _LOT, width), np.float32)
        values[:cases] = features.T
        values = values.reshape(lots, _LOT, width)
        for place, layer in enumerate(self.layers):
            if place:
                np.maximum(values, 0, out=values)
            values = values @ layer[:-1]
            values += layer[-1]
        return values.reshape(lots * _LOT, values.shape[2])[:cases].T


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
