"""Seconds for each frame."""

from __future__ import annotations

import math
import time
from typing import Literal, NamedTuple

from ..common import log

ASSUMED_RATE = 30.0
Rate = float | Literal["live"] | None


class Tick(NamedTuple):
    now: float
    step: float


class Clock:
    """Takes the time from a timestamp, else the configured rate, else the source's rate. It never runs backwards."""

    def __init__(self, configured: float | Literal["auto", "live"] | None) -> None:
        self._configured: Rate = None if configured == "auto" else configured
        self.source_rate: Rate = None
        self.restart()

    def restart(self) -> None:
        self.now = 0.0
        self.step = 1 / ASSUMED_RATE
        self._stamp: float | None = None
        self._monotonic: float | None = None

    def tick(self, timestamp: float | None = None) -> Tick:
        """Move on to the next frame."""
        rate = self._configured or self.source_rate
        if timestamp is not None:
            self._follow(float(timestamp))
        elif rate == "live":
            previous, self._monotonic = self._monotonic, time.monotonic()
            self.step = self.step if previous is None else max(self._monotonic - previous, 1e-3)
        elif rate is not None:
            self.step = 1 / rate
        else:
            log.warn_once(
                f"the source has no frame rate, so {ASSUMED_RATE:.0f} fps is assumed. Set 'frame_rate' in the "
                "tracker's YAML to the frames that you feed per second of footage, or to 'live' for a camera."
            )
            self.step = 1 / ASSUMED_RATE
        self.now += self.step
        if timestamp is None and self._stamp is not None:
            self._stamp += self.step
        return Tick(self.now, self.step)

    def _follow(self, timestamp: float) -> None:
        previous, self._stamp = self._stamp, timestamp if math.isfinite(timestamp) else None
        if self._stamp is None or (previous is not None and timestamp <= previous):
            log.warn_once(
                f"timestamp {timestamp} does not come after the one before it, so the last time step is used again. "
                "Give update() seconds that only go up.",
                topic="timestamp",
            )
        elif previous is not None:
            self.step = timestamp - previous
