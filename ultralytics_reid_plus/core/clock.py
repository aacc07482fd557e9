"""A stream's clock, which gives each frame its time in seconds."""

from __future__ import annotations

import math
import statistics
import time
from collections import deque
from datetime import datetime
from typing import Literal, NamedTuple

from ..common import log

ASSUMED_RATE = 30.0
GAP_STEPS = 2.5  # a step this many times the usual one is a gap in the footage
LONGEST_GAP = 3e7  # about a year: beyond it the clock was set, or its value is no time at all
DATES = (6.3e8, 7.3e9)  # the timestamps that are taken as dates, from 1990 to 2200; others count from any start
Rate = float | Literal["live"] | None
Timestamp = float | datetime | None


class Tick(NamedTuple):
    """The time of a frame on its stream's clock."""

    now: float  # seconds since the stream began
    step: float  # seconds since the previous frame
    gap: float = 0.0  # the part of `step` in which frames are missing
    refuted: float = 0.0  # the previous frame's gap, if a wrong timestamp turns out to have caused it

    @property
    def seconds(self) -> float:
        """The seconds since the previous frame, without any gap in the footage."""
        return self.step - self.gap


class Clock:
    """A clock that never runs backwards.

    It goes by a frame's timestamp, else by the configured frame rate, else by the source's.
    """

    def __init__(self, configured: float | Literal["auto", "live"] | None) -> None:
        self._configured: Rate = None if configured == "auto" else configured
        self.source_rate: Rate = None
        self.restart()

    @property
    def live(self) -> bool:
        return (self._configured or self.source_rate) == "live"

    def restart(self) -> None:
        self.last = Tick(0.0, 0.0)
        self._steps = deque[float](maxlen=5)  # the latest steps between timestamps
        self._epoch = math.nan  # the Unix time at which this clock read 0
        self.guessed = -math.inf  # the time of the latest frame whose step was a guess
        self._stamp = math.nan  # the timestamp that the latest frame is believed to have
        self._alternative = math.nan  # another timestamp for it, which the next frame may prove right

    def tick(self, timestamp: Timestamp = None, source_step: float | None = None) -> Tick:
        """Move on to the next frame.

        `source_step` is the seconds since the previous frame, by a file's own timestamps.
        """
        rate = self._configured or self.source_rate
        refuted = 0.0
        fixed = 1 / rate if isinstance(rate, (int, float)) else None
        usual = statistics.median_low(self._steps) if self._steps else fixed
        if timestamp is not None:
            step, refuted = self._follow(in_seconds(timestamp), usual or 1 / ASSUMED_RATE)
        elif rate == "live":
            step, refuted = self._follow(time.perf_counter(), usual or 1 / ASSUMED_RATE)
        else:
            step = usual = fixed or 1 / ASSUMED_RATE
            # At a constant rate the two differ only by rounding, which must not decide when a duration is reached.
            if source_step and not self._configured and not math.isclose(source_step, step, abs_tol=1e-6):
                step = source_step
            self._stamp += step
            if rate is None:
                self.guessed = self.last.now + step
                log.warn_once(
                    f"the source has no frame rate, so {ASSUMED_RATE:.0f} fps is assumed for tracking, and visits get "
                    "no duration. Give the frames that you feed per second of footage, as in "
                    'tracker="botsort_reidplus.yaml,frame_rate=5", or frame_rate=live for a camera.'
                )
        if timestamp is not None and len(self._steps) > 2 and min(self._steps) > (100 * fixed if fixed else 5):
            log.warn_once(
                f"timestamps are {step:g} apart, and are taken as seconds. If they are milliseconds, divide them by "
                f"1000. If this is a time-lapse, set 'frame_rate: {1 / step:.3g}'.",
                topic="milliseconds",
            )
        gap = step - usual if usual and step > GAP_STEPS * usual else 0.0
        self.last = Tick(self.last.now + step, step, gap, refuted)
        return self.last

    def real_time(self, timestamp: Timestamp) -> float:
        """Return the wall time of the latest frame.

        That is its timestamp, if it has one. At a known frame rate it is counted from the first frame, and otherwise it
        is the present time.
        """
        if timestamp is not None and math.isfinite(self._stamp):
            return self._stamp
        if self.live or self.guessed == self.last.now or math.isnan(self._epoch):
            self._epoch = time.time() - self.last.now
        return self._epoch + self.last.now

    def date(self, timestamp: Timestamp) -> float | None:
        """Return the Unix time at which the latest frame was filmed, or None if its timestamp is not a date."""
        return self._stamp if timestamp is not None and DATES[0] < self._stamp < DATES[1] else None

    def _follow(self, stamp: float, usual: float) -> tuple[float, float]:
        """Return the step to the timestamp `stamp`, and the length of a previous gap that it shows to be false.

        A timestamp that is out of order counts only if the next one continues from it.
        """
        believed = self._stamp
        alternative = self._alternative
        self._alternative = math.nan
        refuted = 0.0
        if 0 < (step := stamp - believed) < LONGEST_GAP:
            self._steps.append(step)
            self._stamp = stamp
            if step > GAP_STEPS * usual:
                self._alternative = believed
            return step, 0.0
        if 0 < stamp - alternative < LONGEST_GAP:  # the clock was set, or the gap before was false
            self._stamp = stamp
            refuted = self.last.gap
        elif math.isnan(believed) and math.isfinite(stamp):
            self._stamp = stamp
        else:
            self._stamp = believed + usual
            self._alternative = stamp
        if refuted or self._stamp != stamp:
            log.warn_once(
                f"a timestamp near {stamp} is out of order, and is ignored. Give seconds that go up.", "stamp"
            )
        return usual, refuted


def in_seconds(timestamp: float | datetime) -> float:
    try:
        return timestamp.timestamp() if isinstance(timestamp, datetime) else float(timestamp)
    except (TypeError, ValueError):
        raise TypeError(f"'timestamp' is {timestamp!r:.60}, but must be a number of seconds or a datetime.") from None
