"""What is measured in a frame's pixels, and handed to the core."""

from collections.abc import Callable
from typing import NamedTuple

from .arrays import Floats


class Movement(NamedTuple):
    warp: Floats | None = None  # 2x3, from the last frame to this one; None if the camera is still
    cut: bool = False  # another shot: positions mean nothing any more


class Embedded(NamedTuple):
    vector: Floats
    sharpness: float
    grey: bool  # it has no colour, as under a camera's night vision
    picture: Callable[[], bytes] | None = None  # makes its thumbnail


def same_vectors(a: Floats, b: Floats) -> bool:
    """Whether two encoders' vectors of the same images come from the same weights, in any precision."""
    return a.shape == b.shape and bool((a * b).sum(axis=1).min() >= 0.995)
