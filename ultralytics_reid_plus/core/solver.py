"""The linear assignment that both association and re-identification use."""

from __future__ import annotations

import lap
import numpy as np

from ..common.arrays import Floats, Ints

_MOST_DENSE = 128  # contested rows or columns, up to which a dense matrix is quicker than a sparse one
_STEPS = 10_000  # into which the sparse solver's costs are rounded. With fractions it may never end


def choose(rows: Ints, cols: Ints, gains: Floats) -> Ints:
    """The indices of the pairs with the highest total gain, no two of which share a row or a column.

    Pair `i` is `(rows[i], cols[i])`. No gain may be negative.
    """
    chosen = (np.bincount(rows)[rows] == 1) & (np.bincount(cols)[cols] == 1)  # most pairs of a frame have no rival
    contested = np.flatnonzero(~chosen)
    if len(contested):
        down, across = _renumbered(rows[contested]), _renumbered(cols[contested])
        best_columns = _dense if max(down.max(), across.max()) < _MOST_DENSE else _sparse
        chosen[contested] = best_columns(down, across, gains[contested].astype(np.float64))[down] == across
    return np.flatnonzero(chosen)


def _renumbered(numbers: Ints) -> Ints:
    """Each number's rank among the distinct ones, from 0."""
    numbers = numbers - numbers.min()
    places: Ints = (np.bincount(numbers) > 0).cumsum()[numbers] - 1
    return places


def _dense(rows: Ints, cols: Ints, gains: Floats) -> Ints:
    """Each row's column. A row that stays free gets one that is not among its pairs."""
    size = max(rows.max(), cols.max()) + 1
    costs = np.zeros((size, size))
    costs[rows, cols] = -1e-9 - gains
    columns: Ints = lap.lapjv(costs, return_cost=False)[0]
    return columns


def _sparse(rows: Ints, cols: Ints, gains: Floats) -> Ints:
    """As `_dense`, by LAPJVsp (Jonker and Volgenant, 1987), whose time grows with the pairs alone."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    every_row = np.arange(rows.max() + 1)
    spare_columns = cols.max() + 1 + every_row  # one for each row, in which it stays free
    costs = 1 + np.round(_STEPS * (1 - gains / max(gains.max(), 1e-12)))
    costs = np.append(costs, np.full(len(every_row), _STEPS + 2))
    matrix = csr_matrix((costs, (np.append(rows, every_row), np.append(cols, spare_columns))))
    columns: Ints = min_weight_full_bipartite_matching(matrix)[1]
    return columns
