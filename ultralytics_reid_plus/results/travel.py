"""Measures how far each object went while it was in sight."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..common.arrays import Floats, Ints

LEAST_STEP = 0.25  # share of a box's shorter side that its centre must move, so that jitter adds no distance
ABSENCE_SECONDS = 0.5  # an object that has missed frames for longer than this was out of sight


class Travel(NamedTuple):
    distance: float
    seconds: float  # in which it was measured
    unit: str  # m or px


@dataclass
class _TrackedLeg:
    """An object's path on one camera, between two absences. Points are x + iy, in pixels."""

    camera: str
    start: float
    end: float
    frame: int  # of its last box
    point: complex  # the centre of that box
    counted_to: complex  # where its last step ended
    steps: float = 0.0  # their length together

    @property
    def pixels(self) -> float:
        return self.steps + abs(self.point - self.counted_to) if self.steps else 0.0


class Odometer:
    def __init__(self, scales: Mapping[str, float]) -> None:
        """`scales` has the metres in a pixel, for each camera that has a ruler."""
        self._scales = scales
        self._legs = defaultdict[int, list[_TrackedLeg]](list)
        self._latest: dict[tuple[str, int], _TrackedLeg] = {}

    def observe(self, camera: str, frames: Ints, times: Floats, ids: Ints, ltwh: Floats) -> None:
        """Take in a camera's boxes in the order of their times. `ltwh` is `[box, 4]`, and the others are `[box]`."""
        centres = (ltwh[:, :2] + ltwh[:, 2:] / 2) @ [1, 1j]
        least_steps = LEAST_STEP * ltwh[:, 2:].min(axis=1)
        columns = (column.tolist() for column in (ids, frames, times, centres, least_steps))
        for id, frame, time, point, least_step in zip(*columns, strict=True):
            leg = self._latest.get((camera, id))
            if leg is None or (frame != leg.frame + 1 and abs(time - leg.end) > ABSENCE_SECONDS):
                leg = self._latest[camera, id] = _TrackedLeg(camera, time, time, frame, point, point)
                self._legs[id].append(leg)
            step = abs(point - leg.counted_to)
            if step > least_step:
                leg.steps += step
                leg.counted_to = point
            leg.end = time
            leg.frame = frame
            leg.point = point

    def travels(self) -> dict[int, Travel]:
        """By id, for those that were in sight for more than an instant."""
        travels = {id: self._travel(legs) for id, legs in self._legs.items()}
        return {id: travel for id, travel in travels.items() if travel.seconds}

    def _travel(self, legs: Sequence[_TrackedLeg]) -> Travel:
        """If any of the cameras has a ruler, only those count. Of legs at the same time, the earlier one counts."""
        ruled = [leg for leg in legs if leg.camera in self._scales]
        distance = 0.0
        seconds = 0.0
        counted_until = -math.inf
        for leg in sorted(ruled or legs, key=lambda leg: (leg.start, leg.camera)):
            uncounted = leg.end - max(leg.start, counted_until)
            if uncounted > 0:
                distance += leg.pixels * self._scales.get(leg.camera, 1) * uncounted / (leg.end - leg.start)
                seconds += uncounted
                counted_until = leg.end
        return Travel(distance, seconds, "m" if ruled else "px")
