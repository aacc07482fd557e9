"""Named lines and zones in a camera's picture, and the crossings and stays of the centres of boxes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from . import limits, paths, yaml_files
from .arrays import Floats, Ints
from .settings import suggestion

MARGIN = 0.25  # of a box's shorter side: how far its centre must get beyond an edge, so that jitter counts for nothing
_EXAMPLE = "entrance: {line: [[0, 300], [640, 300]]}"


class Place(NamedTuple):
    name: str
    kind: str  # line or zone
    points: Floats


class Passage(NamedTuple):
    id: int
    camera: str
    place: str
    kind: Literal["crossing", "stay"]
    direction: str | None  # of a crossing, in the picture: left, right, up or down
    start: float
    end: float


def read_places(path: Path) -> dict[str, Any]:
    """A file's content, once it is known to be well formed."""
    paths.check(path, "The path of the places")
    content = yaml_files.read_as_text(path.expanduser())
    if not isinstance(content, dict) or not content:
        raise ValueError(f"{path} must have a camera's name, and under it lines such as '{_EXAMPLE}'.")
    try:
        places_of(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return content


def check_cameras(content: Mapping[str, Any], cameras: Iterable[str]) -> None:
    names = sorted(set(cameras))
    unknown = sorted(content.keys() - names)
    if unknown:
        hint = suggestion(unknown[0], names) or f" The cameras are: {', '.join(names[:20])}."
        raise ValueError(f"There are places for '{unknown[0]}', which is not a camera of this run.{hint}")


def places_of(content: Mapping[str, Any]) -> dict[str, list[Place]]:
    """By camera."""
    for camera, own in content.items():
        if not isinstance(own, dict) or not 0 < len(own) <= limits.ENTRIES:
            raise ValueError(f"the camera '{camera}' must have from 1 to {limits.ENTRIES} lines such as '{_EXAMPLE}'.")
    return {camera: [_place(name, shape) for name, shape in own.items()] for camera, own in content.items()}


def _place(name: str, shape: Any) -> Place:
    import shapely

    if not isinstance(shape, dict) or list(shape) not in (["line"], ["zone"]):
        raise ValueError(f"the place '{name}' must have either a 'line' or a 'zone', as in '{_EXAMPLE}'.")
    ((kind, given),) = shape.items()
    try:
        points = np.array(given, np.float64)
    except (ValueError, TypeError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise ValueError(f"the {kind} '{name}' must be a list of points in pixels, such as [[0, 300], [640, 300]].")
    if kind == "line" and (len(points) != 2 or (points[0] == points[1]).all()):
        raise ValueError(f"the line '{name}' must have two different points.")
    if kind == "zone" and (len(points) < 3 or not shapely.Polygon(points).is_valid):
        raise ValueError(f"the zone '{name}' must have three or more corners, in order, and no edges that cross.")
    return Place(name, kind, points)


@dataclass
class _State:
    """One object at one place."""

    time: float
    point: Sequence[float]
    depth: float  # its distance from the edge: over 0 inside a zone, and on a line's one side
    side: int = 0  # of a line, on which it last was clearly
    since: float | None = None  # when it passed through the line, or entered the zone
    inside: float = 0.0  # when it was last in the zone


class Watcher:
    """The places of one camera. An object that is out of sight for over `gap` seconds begins anew."""

    def __init__(self, camera: str, places: Sequence[Place], gap: float) -> None:
        self._camera = camera
        self._gap = gap
        self._states: dict[str, dict[int, _State]] = {place.name: {} for place in places}
        self._places = places

    def observe(self, times: Floats, ids: Ints, ltwh: Floats) -> list[Passage]:
        """Take in boxes, in the order of their times. Returns the passages that they complete."""
        centres = ltwh[:, :2] + ltwh[:, 2:] / 2
        columns = times.tolist(), ids.tolist(), centres.tolist(), (MARGIN * ltwh[:, 2:].min(axis=1)).tolist()
        passages = []
        for place in self._places if len(ids) else ():
            states = self._states[place.name]
            for depth, time, id, point, margin in zip(_depths(place, centres).tolist(), *columns, strict=True):
                if id in states and time - states[id].time > self._gap:
                    passages += self._end(place, id)
                state = states.setdefault(id, _State(time, point, depth))
                step = self._cross if place.kind == "line" else self._stay
                passages += step(place, id, state, _State(time, point, depth), margin)
                state.time = time
                state.point = point
                state.depth = depth
        return passages + self.expire(float(times[-1])) if len(ids) else []

    def expire(self, now: float) -> list[Passage]:
        """End what has been out of sight for too long."""
        passages = []
        for place in self._places:
            for id in [id for id, state in self._states[place.name].items() if now - state.time > self._gap]:
                passages += self._end(place, id)
        return passages

    def merge(self, gone: int, into: int) -> list[Passage]:
        """One id turned out to be another. Its stays end, and a crossing that it has begun goes on."""
        passages = []
        for place in self._places:
            states = self._states[place.name]
            if gone in states and place.kind == "line":
                states[into] = states.pop(gone)
            elif gone in states:
                passages += self._end(place, gone)
        return passages

    def stays(self) -> list[tuple[str, int, float]]:
        """The zone, the id and the start of each that goes on."""
        zones = ((place.name, self._states[place.name]) for place in self._places if place.kind == "zone")
        return [(name, id, one.since) for name, states in zones for id, one in states.items() if one.since is not None]

    def ids(self) -> set[int]:
        return {id for states in self._states.values() for id in states}

    def close(self) -> list[Passage]:
        return [one for place in self._places for id in list(self._states[place.name]) for one in self._end(place, id)]

    def _cross(self, place: Place, id: int, state: _State, now: _State, margin: float) -> list[Passage]:
        import shapely

        if (state.depth > 0) != (now.depth > 0):
            through = shapely.LineString([state.point, now.point]).intersects(shapely.LineString(place.points))
            state.since = now.time if through else None
        side = int(np.sign(now.depth)) if abs(now.depth) > margin else state.side
        crossed = state.since if side == -state.side != 0 else None
        state.side = side
        if crossed is None:
            return []
        x, y = side * _normal(place)
        direction = ("right" if x > 0 else "left") if abs(x) > abs(y) else ("down" if y > 0 else "up")
        return [Passage(id, self._camera, place.name, "crossing", direction, crossed, crossed)]

    def _stay(self, place: Place, id: int, state: _State, now: _State, margin: float) -> list[Passage]:
        if now.depth >= 0:
            state.since = now.time if state.since is None else state.since
            state.inside = now.time
        return self._leave(place, id, state) if now.depth < -margin else []

    def _end(self, place: Place, id: int) -> list[Passage]:
        state = self._states[place.name].pop(id)
        return self._leave(place, id, state) if place.kind == "zone" else []

    def _leave(self, place: Place, id: int, state: _State) -> list[Passage]:
        since = state.since
        state.since = None
        return [] if since is None else [Passage(id, self._camera, place.name, "stay", None, since, state.inside)]


def _normal(place: Place) -> Floats:
    x, y = place.points[1] - place.points[0]
    normal: Floats = np.array([-y, x]) / np.hypot(x, y)
    return normal


def _depths(place: Place, points: Floats) -> Floats:
    import shapely

    if place.kind == "line":
        across: Floats = (points - place.points[0]) @ _normal(place)
        return across
    zone = shapely.Polygon(place.points)
    distances = shapely.distance(zone.exterior, shapely.points(points))
    depths: Floats = np.where(shapely.contains_xy(zone, *points.T), distances, -distances)
    return depths
