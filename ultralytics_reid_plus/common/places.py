"""Named lines, zones and a ruler in a camera's picture, as a places file gives them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import yaml

from . import limits, log, paths, yaml_files
from .arrays import Floats
from .settings import suggestion

BoxPoint = Literal["centre", "feet"]
ON_THEIR_FEET = ("person", "vehicle")  # the families that are in a zone by their feet, unless it has an anchor
DIRECTIONS = ("left", "right", "up", "down")
_OPTIONS = {"line": ("anchor", *DIRECTIONS), "zone": ("anchor",), "ruler": ("metres",)}
_ANCHORS: dict[str, BoxPoint] = {"centre": "centre", "center": "centre", "feet": "feet"}
_EXAMPLE = "entrance: {line: [[0, 300], [640, 300]]}"


class Place(NamedTuple):
    name: str
    kind: str  # line, zone or ruler
    points: Floats  # [point, xy], in pixels or in fractions of the picture
    anchor: BoxPoint | None = None  # a box's point that counts. None: see `ON_THEIR_FEET`, or else the centre
    directions: Mapping[str, str] = {}  # a line's own names for some of `DIRECTIONS`
    metres: float | None = None  # a ruler's length

    @property
    def ways(self) -> tuple[str, str]:
        """The two `DIRECTIONS` in which a line in pixels can be crossed. The second is that of growing x or y."""
        width, height = np.abs(self.points[1] - self.points[0])
        return ("left", "right") if height > width else ("up", "down")

    @property
    def anchor_text(self) -> str:
        if self.anchor is None:
            return "the feet of people and vehicles, and the centre of other boxes"
        return "the feet, which are the middle of a box's lower edge" if self.anchor == "feet" else "a box's centre"


def read_places(path: Path) -> dict[str, Any]:
    """A file's content, once it is known to be well formed."""
    paths.check(path, "The path of the places")
    content = yaml_files.read_as_text(path.expanduser())
    if not isinstance(content, dict) or not content:
        raise ValueError(f"{path} must have a camera's name, and under it lines such as '{_EXAMPLE}'.")
    try:
        shapes_of(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return content


def write_places(path: Path, shapes: Mapping[str, Sequence[Place]]) -> None:
    """Write each camera's lines, zones and ruler as a places file, whole or not at all."""
    text = yaml.safe_dump(content_of(shapes), allow_unicode=True, sort_keys=False, default_flow_style=None)
    with paths.written_whole(path) as partial:
        partial.write_text(text, encoding="utf-8")


def content_of(shapes: Mapping[str, Sequence[Place]]) -> dict[str, Any]:
    """The content of a places file, once it is known to be well formed. It is the reverse of `shapes_of`."""
    content = {camera: {place.name: _keys_of(place) for place in own} for camera, own in shapes.items() if own}
    for camera, own in content.items():
        if len(own) < len(shapes[camera]):
            raise ValueError(f"Two places of camera '{camera}' have the same name. Rename one.")
    shapes_of(content)
    return content


def check_cameras(content: Mapping[str, Any], cameras: Iterable[str]) -> None:
    names = sorted(set(cameras))
    unknown = sorted(content.keys() - names)
    if unknown:
        hint = suggestion(unknown[0], names) or f" The cameras are: {', '.join(names[:20])}."
        raise ValueError(f"There are places for '{unknown[0]}', which is not a camera of this run.{hint}")


def places_of(content: Mapping[str, Any]) -> dict[str, list[Place]]:
    """Each camera's lines and zones, which are where objects are counted."""
    return {camera: [one for one in own if one.kind != "ruler"] for camera, own in shapes_of(content).items()}


def shapes_of(content: Mapping[str, Any]) -> dict[str, list[Place]]:
    """Each camera's lines, zones and ruler, from the content of a places file."""
    for camera, own in content.items():
        if not isinstance(own, dict) or not 0 < len(own) <= limits.ENTRIES:
            raise ValueError(f"the camera '{camera}' must have from 1 to {limits.ENTRIES} lines such as '{_EXAMPLE}'.")
    shapes = {camera: [_place(name, shape) for name, shape in own.items()] for camera, own in content.items()}
    for camera, own in shapes.items():
        if sum(place.kind == "ruler" for place in own) > 1:
            raise ValueError(f"the camera '{camera}' has several lines with 'metres', but can have only one ruler.")
    return shapes


def metres_per_pixel(shapes: Sequence[Place], size: Sequence[int]) -> float | None:
    """By the ruler among one camera's shapes, if it has one, in a picture of this width and height."""
    return next((one.metres / math.dist(*one.points) for one in in_pixels(shapes, size) if one.metres), None)


def in_pixels(places: Sequence[Place], size: Sequence[int]) -> list[Place]:
    """For a picture of this width and height. A place with no number over 1 is in fractions of it."""
    return [place._replace(points=place.points * size) if place.points.max() <= 1 else place for place in places]


def check_fit(camera: str, places: Sequence[Place], size: Sequence[int]) -> None:
    """Refuse a place that misses a picture of this width and height, and say how each zone counts."""
    import shapely

    picture = shapely.box(0, 0, *size)
    fix = "Give its points in the pixels of that picture, or as fractions from 0 to 1."
    for place in in_pixels(places, size):
        shape = shapely.Polygon(place.points) if place.kind == "zone" else shapely.LineString(place.points)
        subject = f"{place.kind} '{place.name}' of camera '{camera}'"
        if picture.disjoint(shape) or picture.touches(shape):
            raise ValueError(f"The {subject} misses the picture, which is {size[0]}x{size[1]}. {fix}")
        if picture.intersection(shape).length < shape.length / 2:
            log.warn(f"most of the {subject} is outside the picture, which is {size[0]}x{size[1]}. {fix}")
        if not place.directions.keys() <= set(place.ways):
            first, second = place.ways
            raise ValueError(f"The {subject} can only be crossed {first} or {second}. Name those directions.")
        if place.kind == "line" and place.name == "ruler":
            log.warn(f"the {subject} counts crossings. To make it a scale, give its length, as in 'metres: 2'.")
        if place.kind == "zone":
            log.info(f"the {subject} goes by {place.anchor_text}.")


def _keys_of(place: Place) -> dict[str, Any]:
    points = np.round(np.asarray(place.points, np.float64), 4).tolist()
    if place.kind == "ruler":
        return {"line": points, "metres": place.metres}
    default_anchor = "centre" if place.kind == "line" else None
    anchor = {} if place.anchor in (None, default_anchor) else {"anchor": place.anchor}
    return {place.kind: points, **anchor, **place.directions}


def _place(name: str, shape: Any) -> Place:
    keys = {"metres" if key == "meters" else key: shape[key] for key in shape} if isinstance(shape, dict) else {}
    if ("line" in keys) == ("zone" in keys):
        raise ValueError(f"the place '{name}' must have either a 'line' or a 'zone', as in '{_EXAMPLE}'.")
    kind = "zone" if "zone" in keys else "ruler" if "metres" in keys else "line"
    points = _points(name, kind, keys.pop("zone" if kind == "zone" else "line"))
    unknown = [key for key in keys if key not in _OPTIONS[kind]]
    if unknown:
        hint = suggestion(unknown[0], [*_OPTIONS[kind], "metres"]) if kind == "line" else ""
        raise ValueError(
            f"the {kind} '{name}' has '{unknown[0]:.40}', but takes only: {', '.join(_OPTIONS[kind])}.{hint}"
        )
    if kind == "ruler":
        return Place(name, kind, points, metres=_metres(name, keys["metres"]))
    directions = {key: keys[key] for key in DIRECTIONS if key in keys}
    if not all(isinstance(text, str) and text.strip() for text in directions.values()):
        raise ValueError(f"each direction of the line '{name}' must have a name, as in 'down: in, up: out'.")
    if "anchor" not in keys:
        return Place(name, kind, points, "centre" if kind == "line" else None, directions)
    anchor = _ANCHORS.get(str(keys["anchor"]).lower())
    if anchor is None:
        raise ValueError(f"the anchor of '{name}' is {keys['anchor']!r:.40}, but must be feet or centre.")
    return Place(name, kind, points, anchor, directions)


def _points(name: str, kind: str, given: Any) -> Floats:
    import shapely

    try:
        points = np.array(given, np.float64)
    except (ValueError, TypeError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise ValueError(f"the {kind} '{name}' must be a list of points, such as [[0, 300], [640, 300]].")
    if kind != "zone" and (len(points) != 2 or (points[0] == points[1]).all()):
        raise ValueError(f"the {kind} '{name}' must have two different points.")
    if kind == "zone" and (len(points) < 3 or not shapely.Polygon(points).is_valid):
        raise ValueError(f"the zone '{name}' must have three or more corners, in order, and no edges that cross.")
    return points


def _metres(name: str, given: Any) -> float:
    try:
        metres = float(given)
    except (ValueError, TypeError):
        metres = math.nan
    if not 0 < metres < math.inf:
        raise ValueError(f"'metres' of '{name}' is {given!r:.40}, but must be a plain number over 0, such as 1.5.")
    return metres
