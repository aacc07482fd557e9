"""Statistics of a series of any length, in constant memory."""

from __future__ import annotations

import math
from array import array

# Percentiles come from a histogram whose bins grow by 1% each, from 0.1 microseconds to over an hour.
_SHORTEST = 1e-4  # milliseconds
_RATIO = 1.01
_BINS = 2500
_BINS_PER_LOG = 1 / math.log(_RATIO)


class Series:
    """Durations in milliseconds. The mean and the deviation are kept by Welford's online algorithm."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = 0.0
        self._squared_deviations = 0.0
        self._least = math.inf
        self._most = 0.0
        self._histogram = array("Q", bytes(8 * _BINS))

    def add(self, value: float, times: int = 1) -> None:
        self.count += times
        from_old_mean = value - self.mean
        self.mean += from_old_mean * times / self.count
        self._squared_deviations += times * from_old_mean * (value - self.mean)
        self._least = min(self._least, value)
        self._most = max(self._most, value)
        index = int(math.log(value / _SHORTEST) * _BINS_PER_LOG) if value > _SHORTEST else 0
        self._histogram[min(index, _BINS - 1)] += times

    @property
    def deviation(self) -> float:
        return math.sqrt(max(self._squared_deviations, 0) / max(self.count, 1))

    def percentile(self, percent: float) -> float:
        """Right to within 0.5%, which is half a bin."""
        remaining = max(math.ceil(self.count * percent / 100), 1)
        for index, count in enumerate(self._histogram):
            remaining -= count
            if remaining <= 0:
                middle = _SHORTEST * _RATIO ** (index + 0.5) if index else 0.0
                return min(max(middle, self._least), self._most)
        return 0.0
