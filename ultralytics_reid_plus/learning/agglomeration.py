"""Greedy agglomeration by any measure of likeness, as in GTA (Sun et al., 2024)."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

G = TypeVar("G")
NEIGHBOURS = 12  # of each group, that it may be joined to


def agglomerate(
    groups: Sequence[G],
    pairs: Iterable[tuple[int, int]],
    odds: Callable[[G, list[G]], Sequence[float]],
    joined: Callable[[G, G, float], G],
    floor: float = 0.0,
    fewest: int = 1,
) -> list[G]:
    """Join the likeliest of some `pairs` of places for as long as its odds are over `floor`, down to `fewest` groups.

    Odds of -inf forbid a join.
    """
    alive = dict(enumerate(groups))
    neighbours: dict[int, dict[int, float]] = {place: {} for place in alive}
    heap: list[tuple[float, int, int]] = []

    def weigh(place: int, others: list[int]) -> None:
        for other, own in zip(others, odds(alive[place], [alive[n] for n in others]) if others else (), strict=True):
            if own > -np.inf:
                neighbours[place][other] = neighbours[other][place] = own
            if own > floor:
                heapq.heappush(heap, (-own, place, other))

    for place, others in later_partners(pairs).items():
        weigh(place, others)

    newest = len(groups) - 1
    while heap and len(alive) > fewest:
        negative, a, b = heapq.heappop(heap)
        if a in alive and b in alive:
            newest += 1
            alive[newest] = joined(alive.pop(a), alive.pop(b), -negative)
            inherited = sorted([*neighbours.pop(a).items(), *neighbours.pop(b).items()], key=lambda one: -one[1])
            neighbours[newest] = {}
            weigh(newest, [*dict.fromkeys(other for other, _ in inherited if other in alive)][: 2 * NEIGHBOURS])
    return list(alive.values())


def later_partners(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    """Each pair once and in order, under its lower place."""
    partners = defaultdict(list)
    for lower, higher in sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}):
        partners[lower].append(higher)
    return partners
