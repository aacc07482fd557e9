"""IoU costs and their optimal assignment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..solver import solve


class Assignment(NamedTuple):
    matches: Ints
    unmatched_rows: Ints
    unmatched_cols: Ints


def intersections(a: Floats, b: Floats) -> Floats:
    """The shared area of every pair of xyxy boxes."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersections(a, b)
    return shared / (areas(a)[:, None] + areas(b) - shared)


def corners(xywh: Floats) -> Floats:
    half = xywh[:, 2:4] / 2
    return np.concatenate([xywh[:, :2] - half, xywh[:, :2] + half], axis=1)


def match(rows: Floats, cols: Floats, added: Floats, max_cost: float) -> Ints:
    return solve(1 - iou(rows, cols) + added, max_cost)
