"""IoU costs and their optimal assignment."""

from __future__ import annotations

import importlib.util
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common import log
from ..common.arrays import Floats, Ints
from ..core.geometry import paired_iou

SOLVING_DEVICES = {"cuda"}
MOST_ON_DEVICE = 64  # rows and columns that torchmatch's batched CUDA solver takes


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

    A pair costs 1 - IoU. The costs are built where the boxes are. Where torchmatch is installed, CUDA tensors of up to
    64 boxes a side are solved there too. Others are copied back once, and solved on the host.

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
    device = next((boxes.device for boxes in (*rows, *cols) if _is_tensor(boxes)), None)
    first: Any = _stacked("rows", rows, [(count, 4) for count, _ in shapes], device)
    second = _stacked("cols", cols, [(count, 4) for _, count in shapes], device)
    with np.errstate(invalid="ignore", over="ignore"):  # a box that isn't finite costs NaN, which is forbidden
        costs: Any = 1 - paired_iou(first[:, :, None], second[:, None])  # [problem, row, column]
        if added_costs is not None:
            costs += _stacked("added_costs", added_costs, shapes, device)
        if max_distance < math.inf:
            apart = (first[..., None, :2] + first[..., None, 2:] - (second[..., :2] + second[..., 2:])[:, None]) / 2
            costs[(apart**2).sum(-1) > max_distance**2] = math.inf
    if device is not None and (solved := _solve_on_device(costs, shapes, max_cost)) is not None:
        return [_assignment(matches, shape) for matches, shape in zip(solved, shapes, strict=True)]
    on_host = costs if device is None else costs.cpu().numpy()
    return [_assign(matrix[:height, :width], max_cost) for matrix, (height, width) in zip(on_host, shapes, strict=True)]


def _is_tensor(array: object) -> bool:
    """Whoever has a tensor has imported PyTorch already, so it is not imported here."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def _stacked(name: str, parts: Sequence[Any], shapes: list[tuple[int, int]], device: Any) -> Any:
    """The parts in one array, padded with zeros. It is a tensor on `device`, if there is one."""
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
    from scipy.optimize import linear_sum_assignment

    if max_cost == math.inf:  # high enough that one more match outweighs any difference in cost
        max_cost = 2 * (min(costs.shape) + 1) * (float(np.abs(costs[np.isfinite(costs)]).max(initial=0)) + 1)
    allowed = np.isfinite(costs) & (costs <= max_cost)
    gains = np.where(allowed, max_cost - costs.astype(np.float64) + 1e-9, 0)  # a pair at `max_cost` still gains
    rows, cols = linear_sum_assignment(gains, maximize=True)
    return _assignment(np.column_stack([rows, cols])[allowed[rows, cols]], costs.shape)


def _solve_on_device(costs: Any, shapes: list[tuple[int, int]], max_cost: float) -> list[Ints] | None:
    """Each problem's matches by torchmatch, or None where the host has to solve them."""
    size = max(costs.shape[1:])
    # With no `max_cost`, the gains would have to be too large for single precision to tell them apart.
    fits = costs.device.type in SOLVING_DEVICES and costs.numel() and size <= MOST_ON_DEVICE and max_cost < 1e3
    if not fits or importlib.util.find_spec("torchmatch") is None:
        return None
    # Its solver takes square problems and gives every row a column, so a forbidden pair is one that gains nothing.
    square = costs.new_zeros(len(costs), size, size)
    for own, matrix, (height, width) in zip(square, costs, shapes, strict=True):
        part = matrix[:height, :width]
        own[:height, :width] = (part - max_cost - 1e-6).where(part <= max_cost, 0)
    try:
        columns = importlib.import_module("torchmatch.assignment").solve(square, backend="jonker").long()
    except (ImportError, RuntimeError) as error:  # such as a build without CUDA
        log.warn_once(f"torchmatch failed, so the host solves assignments: {error!r:.200}", topic="torchmatch")
        return None
    chosen = columns.where(square.gather(2, columns[..., None])[..., 0] < 0, -1).cpu().numpy()
    return [np.column_stack([(own >= 0).nonzero()[0], own[own >= 0]]) for own in chosen]


def _assignment(matches: Ints, shape: tuple[int, ...]) -> Assignment:
    free_rows, free_cols = np.ones(shape[0], bool), np.ones(shape[1], bool)
    free_rows[matches[:, 0]] = free_cols[matches[:, 1]] = False
    return Assignment(matches, free_rows.nonzero()[0], free_cols.nonzero()[0])
