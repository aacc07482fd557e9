"""Areas and overlaps of boxes. `areas`, `shared_areas` and `paired_iou` also take PyTorch tensors."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Ints


def corners(xywh: Floats) -> Floats:
    """From `[N, 4]` centres and sizes to `[N, 4]` xyxy boxes. Further columns are dropped."""
    half = xywh[:, 2:4] / 2
    return np.concatenate([xywh[:, :2] - half, xywh[:, :2] + half], axis=1)


def areas(xyxy: Floats) -> Floats:
    """Of `[..., 4]` boxes."""
    return abs((xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1]))


def shared_areas(a: Floats, b: Floats) -> Floats:
    """Of each `[..., 4]` xyxy box of `a` with its partner in `b`. The leading dimensions broadcast."""
    top_left = a[..., :2].clip(min=b[..., :2])
    bottom_right = a[..., 2:].clip(max=b[..., 2:])
    sides = (bottom_right - top_left).clip(min=0)
    shared: Floats = sides[..., 0] * sides[..., 1]
    return shared


def paired_iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union, paired as in `shared_areas`. For all pairs, give `a[:, None]` and `b`."""
    shared = shared_areas(a, b)
    return shared / (areas(a) + areas(b) - shared + 1e-12)


def spread(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """List the numbers of the ranges `starts[i]:ends[i]`. Returns each number's `i`, and the numbers."""
    counts = ends - starts
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (ends - np.cumsum(counts))[ranges]
