"""IoU costs and their optimal assignment."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Floats, Ints
from .solver import solve


class Assignment(NamedTuple):
    matches: Ints
    unmatched_rows: Ints
    unmatched_cols: Ints


def match_batch(
    rows: Sequence[Any],
    cols: Sequence[Any],
    *,
    max_cost: float = 0.8,
    max_distance: float = math.inf,
    added_costs: Sequence[Any] | None = None,
) -> list[Assignment]:
    """Match boxes to boxes, for a stack of problems of any sizes in one pass.

    A pair costs 1 - IoU. The costs are built where the boxes are, copied back once, and solved on the host.

    Args:
        rows: For each problem, `[R, 4]` xyxy boxes, as NumPy arrays or as tensors on one device.
        cols: For each problem, `[C, 4]` xyxy boxes.
        max_cost: Dearer pairs are forbidden, and the sum of `max_cost - cost` over the matches is maximised. With
            `inf`, as many pairs as possible are matched, at the lowest total cost.
        max_distance: Pairs whose centres are more pixels apart are forbidden.
        added_costs: For each problem, an `[R, C]` matrix to add to the costs. `inf` forbids a pair.

    Returns:
        For each problem, NumPy arrays: `[row, column]` matches, unmatched rows and unmatched columns.
    """
    if len(rows) != len(cols) or (added_costs is not None and len(added_costs) != len(rows)):
        raise ValueError("'rows', 'cols' and 'added_costs' must each have one entry for every problem.")
    if not len(rows):
        return []
    shapes = [(len(first), len(second)) for first, second in zip(rows, cols, strict=True)]
    device = next((boxes.device for boxes in (*rows, *cols) if _library(boxes) is not np), None)
    first: Any = _stacked("rows", rows, [(count, 4) for count, _ in shapes], device)
    second = _stacked("cols", cols, [(count, 4) for _, count in shapes], device)
    with np.errstate(invalid="ignore", over="ignore"):  # a box that isn't finite costs NaN, which is forbidden
        costs: Any = 1 - iou(first, second)
        if added_costs is not None:
            costs += _stacked("added_costs", added_costs, shapes, device)
        if max_distance < math.inf:
            apart = (first[..., None, :2] + first[..., None, 2:] - (second[..., :2] + second[..., 2:])[:, None]) / 2
            costs[(apart**2).sum(-1) > max_distance**2] = math.inf
    on_host = costs if device is None else costs.cpu().numpy()
    return [_assign(matrix[:height, :width], max_cost) for matrix, (height, width) in zip(on_host, shapes, strict=True)]


def _library(array: object) -> Any:
    """NumPy, or PyTorch for a tensor. Whoever has one has imported PyTorch already."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(array, torch.Tensor) else np


def _stacked(name: str, parts: Sequence[Any], shapes: list[tuple[int, int]], device: Any) -> Any:
    torch: Any = sys.modules.get("torch")
    size = (len(parts), *map(max, zip(*shapes, strict=True)))
    stack: Any = np.zeros(size, np.float32) if device is None else torch.zeros(size, device=device)
    for number, (part, shape) in enumerate(zip(parts, shapes, strict=True)):
        part = np.asarray(part) if device is None else torch.as_tensor(part).detach()
        if 0 not in shape:
            if tuple(part.shape) != shape:
                raise ValueError(f"'{name}'[{number}] has shape {tuple(part.shape)}, but must have shape {shape}.")
            stack[number, : shape[0], : shape[1]] = part
    return stack


def _assign(costs: Floats, max_cost: float) -> Assignment:
    if max_cost == math.inf:  # high enough that one more match outweighs any difference in cost
        max_cost = 2 * (min(costs.shape) + 1) * (float(np.abs(costs[np.isfinite(costs)]).max(initial=0)) + 1)
    matches = solve(costs, max_cost)
    free_rows, free_cols = np.ones(len(costs), bool), np.ones(costs.shape[1], bool)
    free_rows[matches[:, 0]] = free_cols[matches[:, 1]] = False
    return Assignment(matches, free_rows.nonzero()[0], free_cols.nonzero()[0])


def intersections(a: Floats, b: Floats) -> Floats:
    """The shared area of every pair of xyxy boxes, under any leading dimensions."""
    xp = _library(a)
    a, b = a[..., None, :], b[..., None, :, :]
    width = xp.minimum(a[..., 2], b[..., 2]) - xp.maximum(a[..., 0], b[..., 0])
    height = xp.minimum(a[..., 3], b[..., 3]) - xp.maximum(a[..., 1], b[..., 1])
    shared: Floats = (width + abs(width)) * (height + abs(height)) / 4
    return shared


def areas(boxes: Floats) -> Floats:
    return abs((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersections(a, b)
    return shared / (areas(a)[..., None] + areas(b)[..., None, :] - shared + 1e-12)
