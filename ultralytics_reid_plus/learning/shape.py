"""The encoder's input, as the boxes suggest it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats

SIDES = (48, 96)  # the least and the most pixels of an input's mean side. More would leave a CPU too few steps
GRID = 16  # of which each side is a multiple, as a network's strides want
MOST_OBLONG = 2.0
OBLONG = 1.25  # the ratio of sides from which a box is wide or tall
TURNING = 0.1  # share of the boxes that are wide, and that are tall, where objects turn


class Shape(NamedTuple):
    height: int
    width: int
    turns: bool  # the objects are seen from above, and may point any way


def shape_of(sizes: Floats) -> Shape:
    """From the width and height of each box."""
    tallness = np.log(sizes[:, 1] / sizes[:, 0])
    wide, tall = ((sign * tallness > math.log(OBLONG)).mean() for sign in (-1, 1))
    turns = bool(min(wide, tall) > TURNING)
    ratio = 1.0 if turns else float(np.exp(np.median(tallness)).clip(1 / MOST_OBLONG, MOST_OBLONG))
    side = float(np.clip(2 * np.median(np.sqrt(sizes.prod(axis=1))), *SIDES))
    return Shape(GRID * round(side * ratio**0.5 / GRID), GRID * round(side / ratio**0.5 / GRID), turns)
