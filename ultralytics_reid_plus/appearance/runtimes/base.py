"""The interface that all runtimes share, and `Model`, which is a runtime with its preprocessing."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol

import numpy as np
import torch

from ...common.arrays import Floats, Pixels
from .. import samples
from ..preprocessing import Preprocessing

WIDEST = 16000  # the most values in an embedding, which is also the most that pgvector stores


class ModelError(ValueError):
    """A model can't be used. The message names the cause and the fix."""


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Whatever a library raises about a model becomes one line that names the model."""
    try:
        with torch.inference_mode(False):
            yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The ReID model '{name}' can't be loaded: {' '.join(str(error).split())}") from error


class Runtime(Protocol):
    where: str  # the library and the device, for messages
    fixed_batch: int | None
    half: bool
    on_cpu: bool

    def __call__(self, batch: Floats) -> Floats:
        """Return a raw output for each crop of `[crop, 3, height, width]`. Several threads may call it at once."""


def run_padded(runtime: Runtime, batch: Floats) -> Floats:
    """Run a chunk, filled up with copies of its last crop where the model's batch size is fixed."""
    missing = (runtime.fixed_batch or 0) - len(batch)
    return runtime(np.concatenate([batch, *[batch[-1:]] * missing]) if missing > 0 else batch)[: len(batch)]


def padded_size(count: int) -> int:
    """The batch size that `count` crops are padded to on a GPU. Powers of two keep its graphs and plans few."""
    return 1 << (count - 1).bit_length()


def unit_rows(outputs: Floats) -> Floats:
    """Return each crop's output as a float32 unit vector `[crop, dimension]`, or zeros if it is zero or not finite."""
    rows = np.asarray(outputs, np.float64).reshape(len(outputs), math.prod(outputs.shape[1:]))
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    valid = np.isfinite(lengths) & (lengths > 1e-12)
    unit: Floats = np.divide(rows, lengths, out=np.zeros_like(rows), where=valid).astype(np.float32)
    return unit


class Model:
    """A runtime with its preprocessing, tried on a few people so that a broken one fails now and not in mid-stream."""

    def __init__(self, runtime: Runtime, preprocessing: Preprocessing) -> None:
        self.runtime = runtime
        self.preprocessing = preprocessing
        vectors = self.embed(samples.people())
        if not vectors.any(axis=1).all():
            raise ValueError("its output is zero or not finite. Check its weights, and its mean and std.")
        self.sample_vectors = vectors
        self.stands_in = ""  # if this is a fallback: why the model that was asked for is missing
        self.cost = 1.0  # what a crop takes from the crop budget, where one of the default model takes 1
        self.width = vectors.shape[1]
        if self.width > WIDEST:
            raise ValueError(f"it gives {self.width} values a crop, which is no embedding. Is it a detector's export?")
        self.stranger_cosine = float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean())

    @cached_property
    def signature(self) -> Floats:
        """The embeddings `[pattern, dimension]` of fixed patterns, by which a gallery recognises this model."""
        return self.embed(samples.patterns())

    def embed(self, crops: Sequence[Pixels]) -> Floats:
        """Return the embeddings `[crop, dimension]` of a few crops, for checking the model.

        The six sample people go as batches of five and one, which reveals a graph that is right at one batch size only.
        """
        batch = self.preprocessing.apply(crops)
        size = self.runtime.fixed_batch or 5
        chunks = [run_padded(self.runtime, batch[start : start + size]) for start in range(0, len(batch), size)]
        return unit_rows(np.concatenate(chunks))
