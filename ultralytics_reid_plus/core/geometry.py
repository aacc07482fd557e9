"""Boxes, and the pairs of them that are near each other."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Ints

_ALL_PAIRS = 20_000  # up to which comparing every pair is quicker than sorting


def corners(xywh: Floats) -> Floats:
    half = xywh[:, 2:4] / 2
    return np.concatenate([xywh[:, :2] - half, xywh[:, :2] + half], axis=1)


def warped(xywh: Floats, warp: Floats) -> Floats:
    """Boxes after the picture has moved by a 2x3 transform."""
    centres = xywh[:, :2] @ warp[:, :2].T + warp[:, 2]
    return np.concatenate([centres, xywh[:, 2:] * np.hypot(*warp[:, :2])], axis=1).astype(np.float32)


def areas(xyxy: Floats) -> Floats:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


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


def within(windows: Floats, points: Floats) -> tuple[Ints, Ints]:
    """The pairs of an xyxy window and a point that lies in it, by window."""
    x, y = points[:, 0], points[:, 1]
    if len(windows) * len(points) <= _ALL_PAIRS:
        left, top, right, bottom = windows.T[:, :, None]
        rows, cols = ((x >= left) & (x <= right) & (y >= top) & (y <= bottom)).nonzero()
        return rows, cols
    # The points are sorted into strips, and by x within each, so that a window is one run in each strip it meets.
    low, span = points.min(axis=0)[:2].astype(np.float64), np.ptp(points, axis=0)[:2].astype(np.float64)
    height = max(float(np.median(windows[:, 3] - windows[:, 1])) / 2, span[1] / 256, 1e-6)
    keys = (y - low[1]) // height * (span[0] + 1) + (x - low[0])
    order, edges = np.argsort(keys), np.clip(windows - np.tile(low, 2), 0, np.tile(span, 2))
    rows, strips = spread((edges[:, 1] // height).astype(np.int64), (edges[:, 3] // height).astype(np.int64) + 1)
    first, last = (strips * (span[0] + 1) + edges[rows, side] + slack for side, slack in ((0, -1e-3), (2, 1e-3)))
    runs, places = spread(np.searchsorted(keys[order], first), np.searchsorted(keys[order], last))
    rows, cols = rows[runs], order[places]
    left, top, right, bottom = windows[rows].T
    kept = (x[cols] >= left) & (x[cols] <= right) & (y[cols] >= top) & (y[cols] <= bottom)
    return rows[kept], cols[kept]


def touching(xywh: Floats) -> tuple[Ints, Ints]:
    """Pairs of different boxes, each in both orders, among which are all that overlap."""
    if len(xywh) ** 2 <= _ALL_PAIRS:
        x, y, width, height = xywh.T[:4]
        near = (2 * abs(x[:, None] - x) < width[:, None] + width) & (2 * abs(y[:, None] - y) < height[:, None] + height)
        np.fill_diagonal(near, False)
        rows, cols = near.nonzero()
        return rows, cols
    size = xywh[:, 2:4].max(axis=1, keepdims=True)  # each pair is found from its larger box
    reach = (xywh[:, 2:4] + size) / 2
    rows, cols = within(np.hstack([xywh[:, :2] - reach, xywh[:, :2] + reach]), xywh)
    rank = np.argsort(np.argsort(size[:, 0]))
    rows, cols = rows[kept := rank[rows] > rank[cols]], cols[kept]
    return np.concatenate([rows, cols]), np.concatenate([cols, rows])
