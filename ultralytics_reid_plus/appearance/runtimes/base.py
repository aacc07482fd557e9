"""What every way of running a model offers."""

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

WIDEST = 16000  # also the most that pgvector stores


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
    where: str  # for people: the library and the device
    fixed_batch: int | None
    half: bool
    on_cpu: bool

    def __call__(self, batch: Floats) -> Floats:
        """A preprocessed batch to one raw output per crop. Safe to call from several threads."""


def run_padded(runtime: Runtime, batch: Floats) -> Floats:
    """Run a chunk, filled up with copies of its last crop where the model's batch size is fixed."""
    missing = (runtime.fixed_batch or 0) - len(batch)
    return runtime(np.concatenate([batch, *[batch[-1:]] * missing]) if missing > 0 else batch)[: len(batch)]


def padded_size(count: int) -> int:
    """The batch size that `count` crops are padded to on a GPU. Powers of two keep its graphs and plans few."""
    return 1 << (count - 1).bit_length()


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
        self.sample_vectors = vectors
        self.stands_in = ""  # if this is a fallback: why the model that was asked for is missing
        self.cost = 1.0  # of a crop, in crops of the default model
        self.width = vectors.shape[1]
        if self.width > WIDEST:
            raise ValueError(f"it gives {self.width} values a crop, which is no embedding. Is it a detector's export?")
        self.stranger_cosine = float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean())

    @cached_property
    def signature(self) -> Floats:
        """What a gallery knows this model by."""
        return self.embed(samples.patterns())

    def embed(self, crops: Sequence[Pixels]) -> Floats:
        """For checks. Six crops go as five and one, which shows up a graph that is wrong at another batch size."""
        batch, size = self.preprocessing.apply(crops), self.runtime.fixed_batch or 5
        chunks = [run_padded(self.runtime, batch[start : start + size]) for start in range(0, len(batch), size)]
        return unit_rows(np.concatenate(chunks))
