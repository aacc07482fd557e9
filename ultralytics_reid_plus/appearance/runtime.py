"""What every way of running a model offers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..arrays import Floats, Pixels
from . import samples
from .preprocessing import Preprocessing


class ModelError(ValueError):
    """A model can't be used. The message names the cause and the fix."""


class Runtime(Protocol):
    where: str  # for people: the library and the device
    fixed_batch: int | None
    half: bool

    def __call__(self, batch: Floats) -> Floats:
        """A preprocessed batch to one raw output per crop. Safe to call from several threads."""


def run_padded(runtime: Runtime, batch: Floats) -> Floats:
    """Run a chunk, filled up with copies of its last crop where the model's batch size is fixed."""
    missing = (runtime.fixed_batch or 0) - len(batch)
    return runtime(np.concatenate([batch, *[batch[-1:]] * missing]) if missing > 0 else batch)[: len(batch)]


def unit_rows(outputs: Floats) -> Floats:
    """Each crop's output as a float32 unit vector, or zeros where it is zero or not finite."""
    rows = np.asarray(outputs, np.float64).reshape(len(outputs), math.prod(outputs.shape[1:]))
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    sound = np.isfinite(lengths) & (lengths > 1e-12)
    unit: Floats = np.divide(rows, lengths, out=np.zeros_like(rows), where=sound).astype(np.float32)
    return unit


class Model:
    """A runtime with its preprocessing, tried on a few people so that a broken one fails now and not in mid-stream."""

    def __init__(self, runtime: Runtime, preprocessing: Preprocessing) -> None:
        self.runtime, self.preprocessing = runtime, preprocessing
        vectors = self.embed(samples.people())
        if not vectors.any(axis=1).all():
            raise ValueError("its output is zero or not finite. Check its weights, and its mean and std.")
        self.width = vectors.shape[1]
        self.stranger_cosine = float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean())

    def embed(self, crops: Sequence[Pixels]) -> Floats:
        batch, size = self.preprocessing.apply(crops), self.runtime.fixed_batch or 2
        chunks = [run_padded(self.runtime, batch[start : start + size]) for start in range(0, len(batch), size)]
        return unit_rows(np.concatenate(chunks))
