"""What is known of an encoder's vectors before a camera has shown any. `benchmarks/fit_priors.py` makes the file."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.measurements import same_vectors

FILE = Path(__file__).with_suffix(".npz")


class Prior(NamedTuple):
    mean: Floats
    level: float  # the centred cosine to expect of strangers, while there is no second name to measure it by
    scale: float = 1.0  # on scores, so that one threshold names about as many strangers with each encoder


def find_prior(signature: Floats, cls: str, stranger_cosine: float) -> Prior:
    entries = {str(one["cls"]): one for one in _fitted() if same_vectors(one["signature"][None], signature[:1])}
    if entry := entries.get(cls.lower()):
        return Prior(entry["mean"], float(entry["level"]), float(entry["scale"]))
    if entry := next(iter(entries.values()), None):  # another species, say
        return Prior(entry["mean"], float(entry["foreign_level"]), float(entry["scale"]))
    return Prior(np.zeros(signature.shape[1], np.float32), stranger_cosine)


@cache
def _fitted() -> list[dict[str, Floats]]:
    entries: dict[str, dict[str, Floats]] = {}
    with np.load(FILE) as file:
        for key, value in file.items():
            name, field = key.split(".")
            entries.setdefault(name, {})[field] = value if field == "cls" else value.astype(np.float32)
    return list(entries.values())
