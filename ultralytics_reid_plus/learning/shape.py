"""Chooses the encoder's input size from the sizes of the boxes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats

SIDES = (48, 96)  # the least and the most pixels of an input's mean side. More would leave a CPU too few steps
GRID = 16  # each side is a multiple of this, as a network's strides need
MOST_OBLONG = 2.0  # the largest ratio of the input's sides
OBLONG = 1.25  # the ratio of sides from which a box is wide or tall
TURNING = 0.1  # the objects turn if over this share of the boxes is wide, and over this share is tall


class Shape(NamedTuple):
    height: int
    width: int
    turns: bool  # the objects are seen from above, and may point any way


def shape_of(sizes: Floats) -> Shape:
    """Return the input shape that suits boxes whose widths and heights are `sizes`, of shape `[box, 2]`."""
    tallness = np.log(sizes[:, 1] / sizes[:, 0])
    wide, tall = ((sign * tallness > math.log(OBLONG)).mean() for sign in (-1, 1))
    turns = bool(min(wide, tall) > TURNING)
    ratio = 1.0 if turns else float(np.exp(np.median(tallness)).clip(1 / MOST_OBLONG, MOST_OBLONG))
    side = float(np.clip(2 * np.median(np.sqrt(sizes.prod(axis=1))), *SIDES))
    return Shape(GRID * round(side * ratio**0.5 / GRID), GRID * round(side / ratio**0.5 / GRID), turns)
