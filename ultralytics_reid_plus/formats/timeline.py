"""From a video stream's timestamps to frame numbers and seconds."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence

LONGEST_STREAM_GAP = 10.0  # seconds. In an MPEG stream a longer one is a new clock, as the ffmpeg program has it
LONGEST_DISORDER = 0.5  # seconds. A stamp that goes back further is a new clock
RATE_TOLERANCE = 0.02  # Matroska's stamps are whole milliseconds


def typical_rate(stamps: Iterable[float], stated: Sequence[float]) -> float | None:
    """Frames a second, pauses left out. A stated rate is more exact, so it is taken if the stamps bear it out."""
    steps = [later - earlier for earlier, later in itertools.pairwise(stamps) if later > earlier]
    if not steps:
        return None
    longest = 1.9 * statistics.median_high(steps)  # one dropped frame doubles a step
    measured = 1 / statistics.fmean(step for step in steps if step < longest)
    return next((rate for rate in stated if math.isclose(rate, measured, rel_tol=RATE_TOLERANCE)), measured)


class Timeline:
    """Seconds from the first frame that rise strictly, whatever the stamps do."""

    def __init__(self, rate: float, may_jump: bool) -> None:
        self._step = 1 / rate
        self._longest_gap = max(LONGEST_STREAM_GAP, 10 * self._step) if may_jump else math.inf
        self._origin: float | None = None  # the stamp of second 0
        self.second: float | None = None  # of the last frame
        self.end = 0.0

    def place(self, stamp: float | None, duration: float = 0.0) -> float:
        """The second of the next frame."""
        expected = 0.0 if self.second is None else self.second + self._step
        second = expected
        if stamp is not None:
            if self._origin is None or self._is_jump(stamp - self._origin):
                self._origin = stamp - expected
            second = stamp - self._origin
        second = round(second, 9)
        if self.second is not None and second <= self.second:
            second = self.second + self._step / 100
        self.second = second
        # A file that states no durations gives each frame one tick of its clock.
        self.end = round(second + (duration if duration > self._step / 4 else self._step), 9)
        return second

    def repeats(self, stamp: float | None) -> bool:
        """Whether a stamp lies within the last frame, as that of its second field does."""
        if stamp is None or self._origin is None or self.second is None:
            return False
        return 0 <= stamp - self._origin - self.second < 0.75 * self._step

    def _is_jump(self, second: float) -> bool:
        return not -LONGEST_DISORDER < second - (self.second or 0.0) < self._longest_gap
