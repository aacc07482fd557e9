"""The linear assignment that both association and re-identification use."""

from __future__ import annotations

import lap
import numpy as np

from ..common.arrays import Floats, Ints

_AT_ONCE = 200  # pairs, up to which one matrix is quicker than finding the groups


def solve(costs: Floats, limit: float) -> Ints:
    """The `[row, column]` pairs, by row, that maximise the sum of `limit - cost`. Pairs over `limit` are forbidden."""
    rows, cols = (costs <= limit).nonzero()
    chosen = choose(rows, cols, limit - costs[rows, cols].astype(np.float64))
    return np.column_stack([rows[chosen], cols[chosen]])


def choose(rows: Ints, cols: Ints, gains: Floats) -> Ints:
    """Of these pairs, none with a negative gain: the places of those that gain most and share no row or column."""
    chosen = (np.bincount(rows)[rows] == 1) & (np.bincount(cols)[cols] == 1)  # most pairs of a frame have no rival
    if len(rest := (~chosen).nonzero()[0]):
        for group in _groups(rest, rows[rest], cols[rest]):
            down, across = _renumbered(rows[group]), _renumbered(cols[group])
            size = max(down.max(), across.max()) + 1
            costs = np.zeros((size, size))
            costs[down, across] = -1e-9 - gains[group].astype(np.float64)
            chosen[group] = lap.lapjv(costs, return_cost=False)[0][down] == across
    return np.flatnonzero(chosen)


def _renumbered(numbers: Ints) -> Ints:
    numbers = numbers - numbers.min()
    places: Ints = (np.bincount(numbers) > 0).cumsum()[numbers] - 1
    return places


def _groups(places: Ints, rows: Ints, cols: Ints) -> list[Ints]:
    """Split pairs into lots that share no row or column, each of connected groups that are whole."""
    if len(places) <= _AT_ONCE:
        return [places]
    cols = cols + rows.max() + 1
    roots = np.arange(cols.max() + 1)
    while (roots[rows] != roots[cols]).any():
        np.minimum.at(roots, np.maximum(roots[rows], roots[cols]), np.minimum(roots[rows], roots[cols]))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    order = np.argsort(roots[rows], kind="stable")
    starts = np.flatnonzero(np.diff(roots[rows][order])) + 1
    return np.split(places[order], starts[np.diff(starts // (_AT_ONCE // 2), prepend=0) > 0])
