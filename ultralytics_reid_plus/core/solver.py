"""The linear assignment that both association and re-identification use."""

from __future__ import annotations

import lap
import numpy as np

from ..common.arrays import Floats, Ints


def solve(costs: Floats, limit: float) -> Ints:
    """The `[row, column]` pairs, by row, that maximise the sum of `limit - cost`. Pairs over `limit` are forbidden."""
    rows, cols = (costs <= limit).nonzero()
    if not len(rows):
        return np.empty((0, 2), dtype=np.int64)
    # A pair with no rival needs no solver, and most pairs of a frame have none.
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(cols)[cols] == 1)
    pairs = np.array([rows, cols]).T
    if alone.all():
        return pairs
    rows, cols = rows[~alone], cols[~alone]
    (row_names, row_places), (col_names, col_places) = (np.unique(side, return_inverse=True) for side in (rows, cols))
    size = max(len(row_names), len(col_names))
    savings = np.zeros((size, size))
    savings[row_places, col_places] = costs[rows, cols].astype(np.float64) - limit - 1e-9
    chosen = lap.lapjv(savings, return_cost=False)[0]
    real = np.flatnonzero(savings[np.arange(size), chosen] < 0)
    pairs = np.concatenate([pairs[alone], np.array([row_names[real], col_names[chosen[real]]]).T])
    return pairs[np.argsort(pairs[:, 0])]
