"""Finds the line crossings and the stays in zones in a camera's tracked boxes.

A place is a line or a zone. A box is at its anchor, which is its centre or its feet.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.places import Place

MARGIN = 0.25  # share of a box's shorter side that its anchor must get beyond an edge, so that jitter is ignored
FEET = 0.98  # share of a box's height; its very bottom may lie on the picture's border, where zones end
ABSENCE_STEPS = 2.5  # an object was out of sight if the wait for a box was this many times the previous wait
ABSENCE_SECONDS = 0.3  # and if that wait was also longer than this
VELOCITY_SECONDS = 0.5  # the time over which an object's velocity is averaged
HEADING_SECONDS = 30.0  # how far ahead that velocity is extrapolated, to see whether it leads to a line
NEAR_SIZES = 1.5  # an object that is back within this many of its longer sides is where it was lost


class Passage(NamedTuple):
    """One object's crossing of a line, or its stay in a zone. A crossing starts and ends at the same time."""

    id: int
    camera: str
    place: str
    kind: Literal["crossing", "stay"]
    direction: str | None  # of a crossing, in the picture: left, right, up or down, or the line's name for that
    start: float
    end: float


class _Sample(NamedTuple):
    """The position of one box relative to one line or zone."""

    time: float
    point: complex  # its anchor, as x + iy
    depth: float  # its signed distance from the edge: positive inside a zone, or where a line's normal points
    margin: float  # `MARGIN` in pixels
    size: float  # the box's longer side


@dataclass
class _Trail:
    """What is remembered of one object's path relative to one line or zone."""

    last: _Sample
    side: int  # 1 or -1: the side of a line on which it was last beyond the margin, or else first seen
    was_clear: bool = False  # it has been beyond the margin of the line
    step: float = math.inf  # seconds between its last two boxes
    velocity: complex = 0  # pixels a second
    since: float | None = None  # when it passed through the line, or entered the zone
    inside: float = 0.0  # when it was last in the zone
    outside: float = -math.inf  # when it was last beyond the zone's margin

    def move_to(self, now: _Sample) -> None:
        step = max(now.time - self.last.time, 1e-3)
        share = 1 if math.isinf(self.step) else min(step / VELOCITY_SECONDS, 1)
        self.velocity += share * ((now.point - self.last.point) / step - self.velocity)
        self.step = step
        self.last = now

    def take_over_stay(self, older: _Trail) -> None:
        """Go on with the stay of the same object's older trail, unless it has been seen outside the zone since."""
        if self.since is not None and older.since is not None and self.outside < older.inside:
            self.since = min(self.since, older.since)
            older.since = None


class PassageCounter:
    """Finds the passages at one camera's lines and zones, which are in pixels.

    An object that is out of sight for over `gap` seconds begins anew.
    """

    def __init__(self, camera: str, places: Sequence[Place], gap: float) -> None:
        self._camera = camera
        self._gap = gap
        self._trails: dict[str, dict[int, _Trail]] = {place.name: {} for place in places}
        self._places = places

    def observe(self, times: Floats, ids: Ints, ltwh: Floats, on_feet: Bools) -> list[Passage]:
        """Take in boxes in the order of their times, and return the passages that they complete.

        `ltwh` is `[box, 4]`, and the other arrays are `[box]`. `on_feet` says which boxes are anchored at their feet
        and not their centre, unless a place sets its own anchor.
        """
        if not len(ids):
            return []
        sides = ltwh[:, 2:]
        margins = (MARGIN * sides.min(axis=1)).tolist()
        sizes = sides.max(axis=1).tolist()
        passages = []
        for place in self._places:
            by_feet = on_feet if place.anchor is None else place.anchor == "feet"
            xs = ltwh[:, 0] + sides[:, 0] / 2
            ys = ltwh[:, 1] + sides[:, 1] * np.where(by_feet, FEET, 0.5)
            depths = _depths(place, np.column_stack([xs, ys]))
            samples = map(_Sample, times.tolist(), (xs + 1j * ys).tolist(), depths.tolist(), margins, sizes)
            for id, sample in zip(ids.tolist(), samples, strict=True):
                passages += self._follow(place, id, sample)
        return passages + self.expire(float(times[-1]))

    def expire(self, now: float) -> list[Passage]:
        """Forget the objects that have been out of sight for too long, and return the passages that this ends."""
        passages = []
        for place in self._places:
            for id in [id for id, trail in self._trails[place.name].items() if now - trail.last.time > self._gap]:
                passages += self._end(place, id)
        return passages

    def merge(self, gone: int, into: int) -> list[Passage]:
        """Take in that the id `gone` turned out to be `into`, and return the passages that this ends.

        The path that was seen last goes on under `into`. If one was lost in a zone and the other found there, that is
        one stay.
        """
        if gone == into:
            return []
        passages = []
        for place in self._places:
            trails = self._trails[place.name]
            if gone in trails and into in trails:
                older, newer = (gone, into) if trails[gone].last.time <= trails[into].last.time else (into, gone)
                if place.kind == "zone":
                    trails[newer].take_over_stay(trails[older])
                passages += self._end(place, older)
            if gone in trails:
                trails[into] = trails.pop(gone)
        return passages

    def forget(self, id: int) -> list[Passage]:
        """Forget one object, and return the passages that this ends."""
        return [one for place in self._places if id in self._trails[place.name] for one in self._end(place, id)]

    def stays(self) -> list[tuple[str, int, float]]:
        """Return the zone, the id and the start time of each stay that has not ended."""
        zones = ((place.name, self._trails[place.name]) for place in self._places if place.kind == "zone")
        return [(name, id, one.since) for name, trails in zones for id, one in trails.items() if one.since is not None]

    def close(self) -> list[Passage]:
        """Forget all objects, and return the passages that this ends."""
        return [one for place in self._places for id in list(self._trails[place.name]) for one in self._end(place, id)]

    def _follow(self, place: Place, id: int, now: _Sample) -> list[Passage]:
        trails = self._trails[place.name]
        passages = []
        if id in trails and (now.time - trails[id].last.time > self._gap or _went_round(place, trails[id], now)):
            passages += self._end(place, id)
        trail = trails.setdefault(id, _Trail(now, _side(now)))
        passages += self._cross(place, id, trail, now) if place.kind == "line" else self._stay(place, id, trail, now)
        if trail.last is not now:
            trail.move_to(now)
        return passages

    def _cross(self, place: Place, id: int, trail: _Trail, now: _Sample) -> list[Passage]:
        """Follow an object at a line, and return its crossing once it is beyond the margin on the other side."""
        if _side(trail.last) != _side(now):
            trail.since = now.time if _distance(place, trail.last.point, now.point) < 1e-6 else None
        if abs(now.depth) <= now.margin:
            return []
        crossings = self._crossing(place, id, trail, _side(now))
        trail.side = _side(now)
        trail.was_clear = True
        return crossings

    def _crossing(self, place: Place, id: int, trail: _Trail, side: int) -> list[Passage]:
        """Return the crossing to `side`, if the object has come from the other side through the line."""
        if side == trail.side or trail.since is None:
            return []
        x, y = side * _normal(place)
        way = place.ways[int((x if abs(x) > abs(y) else y) > 0)]
        direction = place.directions.get(way, way)
        return [Passage(id, self._camera, place.name, "crossing", direction, trail.since, trail.since)]

    def _stay(self, place: Place, id: int, trail: _Trail, now: _Sample) -> list[Passage]:
        if now.depth >= 0:
            trail.since = now.time if trail.since is None else trail.since
            trail.inside = now.time
        if now.depth >= -now.margin:
            return []
        trail.outside = now.time
        return self._leave(place, id, trail)

    def _end(self, place: Place, id: int) -> list[Passage]:
        """Forget an object at one place, and return the passage that this ends, if any.

        An object that is last seen just beyond a line has crossed it, unless it was never clear of the line.
        """
        trail = self._trails[place.name].pop(id)
        if place.kind == "zone":
            return self._leave(place, id, trail)
        return self._crossing(place, id, trail, _side(trail.last)) if trail.was_clear else []

    def _leave(self, place: Place, id: int, trail: _Trail) -> list[Passage]:
        since = trail.since
        trail.since = None
        return [] if since is None else [Passage(id, self._camera, place.name, "stay", None, since, trail.inside)]


def _went_round(place: Place, trail: _Trail, now: _Sample) -> bool:
    """Tell whether an object has got to a line's other side unseen, and by another way than through the line.

    One that passes behind a pillar was heading for the line, and one that leaves the picture was not.
    """
    last = trail.last
    was_absent = now.time - last.time > max(ABSENCE_STEPS * trail.step, ABSENCE_SECONDS)
    if place.kind != "line" or not was_absent or _side(last) == _side(now):
        return False
    if abs(now.point - last.point) <= NEAR_SIZES * min(last.size, now.size):
        return False
    return _distance(place, last.point, last.point + HEADING_SECONDS * trail.velocity) > last.margin


def _side(sample: _Sample) -> int:
    return 1 if sample.depth > 0 else -1


def _distance(line: Place, start: complex, end: complex) -> float:
    """Return the distance from a line to the straight path between two points."""
    import shapely

    path = shapely.LineString([(start.real, start.imag), (end.real, end.imag)])
    return float(path.distance(shapely.LineString(line.points)))


def _normal(line: Place) -> Floats:
    x, y = line.points[1] - line.points[0]
    normal: Floats = np.array([-y, x]) / np.hypot(x, y)
    return normal


def _depths(place: Place, points: Floats) -> Floats:
    """Return the signed distance `[point]` of each of `points`, `[point, 2]`, from a line or a zone's edge."""
    import shapely

    if place.kind == "line":
        across: Floats = (points - place.points[0]) @ _normal(place)
        return across
    zone = shapely.Polygon(place.points)
    distances = shapely.distance(zone.exterior, shapely.points(points))
    depths: Floats = np.where(shapely.contains_xy(zone, *points.T), distances, -distances)
    return depths
