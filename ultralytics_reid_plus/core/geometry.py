"""Boxes, as arrays."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Ints


def corners(xywh: Floats) -> Floats:
    half = xywh[:, 2:4] / 2
    return np.concatenate([xywh[:, :2] - half, xywh[:, :2] + half], axis=1)


def areas(xyxy: Floats) -> Floats:
    return abs((xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1]))


def shared_areas(a: Floats, b: Floats) -> Floats:
    """Of each xyxy box of `a` with the one in the same row of `b`."""
    sides = np.maximum(np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]), 0)
    shared: Floats = sides[:, 0] * sides[:, 1]
    return shared


def paired_iou(a: Floats, b: Floats) -> Floats:
    shared = shared_areas(a, b)
    return shared / (areas(a) + areas(b) - shared + 1e-12)


def spread(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """For every number in each of these ranges: which range it is in, and the number."""
    counts = ends - starts
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (ends - np.cumsum(counts))[ranges]
