"""Unit vectors and their moving average."""

from __future__ import annotations

import math

import numpy as np

from ..common.arrays import Floats


def unit(vector: Floats) -> Floats | None:
    """The vector at length 1, or None where it is zero or not finite."""
    wide = np.asarray(vector, dtype=np.float64)
    length = math.sqrt(wide @ wide)
    return (wide / length).astype(np.float32) if 1e-12 < length < math.inf else None


def smooth(average: Floats | None, vector: Floats, past_weight: float) -> Floats | None:
    """The next moving average. A vector without a direction changes nothing."""
    new = unit(vector)
    if new is None or average is None:
        return average if new is None else new
    mixed = unit(past_weight * average + (1 - past_weight) * new)
    return average if mixed is None else mixed
