"""Spans of footage time, by which unnamed identities are matched."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from typing import NamedTuple


class Period(NamedTuple):
    """In seconds since the epoch, with both ends."""

    first: float
    last: float

    def widened(self, seconds: float) -> Period:
        return Period(self.first - seconds, self.last + seconds)

    def overlaps(self, other: Period) -> bool:
        return self.first <= other.last and other.first <= self.last

    def joined(self, other: Period | None) -> Period:
        return self if other is None else Period(min(self.first, other.first), max(self.last, other.last))


class Periods:
    """A collection that counts those which overlap a period, in logarithmic time."""

    def __init__(self) -> None:
        self._firsts: list[float] = []  # both are sorted
        self._lasts: list[float] = []

    def add(self, period: Period) -> None:
        insort(self._firsts, period.first)
        insort(self._lasts, period.last)

    def remove(self, period: Period) -> None:
        del self._firsts[bisect_left(self._firsts, period.first)]
        del self._lasts[bisect_left(self._lasts, period.last)]

    def overlapping(self, period: Period) -> int:
        return bisect_right(self._firsts, period.last) - bisect_left(self._lasts, period.first)
