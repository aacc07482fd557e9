"""Statistics of a series of any length, in constant memory."""

from __future__ import annotations

import math
from array import array

_SHORTEST, _RATIO, _BINS = 1e-4, 1.01, 2500  # milliseconds from 0.1 microseconds to over an hour, in steps of 1%
_PER_BIN = 1 / math.log(_RATIO)


class Series:
    def __init__(self) -> None:
        self.count = 0
        self.mean = self._squares = 0.0
        self._least, self._most = math.inf, 0.0
        self._bins = array("Q", bytes(8 * _BINS))

    def add(self, value: float, times: int = 1) -> None:
        self.count += times
        step = value - self.mean
        self.mean += step * times / self.count
        self._squares += times * step * (value - self.mean)
        self._least, self._most = min(self._least, value), max(self._most, value)
        self._bins[min(int(math.log(value / _SHORTEST) * _PER_BIN), _BINS - 1) if value > _SHORTEST else 0] += times

    @property
    def deviation(self) -> float:
        return math.sqrt(max(self._squares, 0) / max(self.count, 1))

    def percentile(self, percent: float) -> float:
        """Right to within 0.5%."""
        left = max(math.ceil(self.count * percent / 100), 1)
        for number, count in enumerate(self._bins):
            left -= count
            if left <= 0:
                return min(max(_SHORTEST * _RATIO ** (number + 0.5) if number else 0.0, self._least), self._most)
        return 0.0
