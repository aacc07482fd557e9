"""Named lines and zones in a camera's picture, as a places file gives them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from . import limits, log, paths, yaml_files
from .arrays import Floats
from .settings import suggestion

BoxPoint = Literal["centre", "feet"]
ON_THEIR_FEET = ("person", "vehicle")  # the families that are in a zone by their feet, unless it has an anchor
_ANCHORS: dict[str, BoxPoint] = {"centre": "centre", "center": "centre", "feet": "feet"}
_EXAMPLE = "entrance: {line: [[0, 300], [640, 300]]}"


class Place(NamedTuple):
    name: str
    kind: str  # line or zone
    points: Floats  # [point, xy], in pixels or in fractions of the picture
    anchor: BoxPoint | None = None  # a box's point that counts. None: see `ON_THEIR_FEET`, or else the centre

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
    """Each camera's lines and zones, from the content of a places file."""
    for camera, own in content.items():
        if not isinstance(own, dict) or not 0 < len(own) <= limits.ENTRIES:
            raise ValueError(f"the camera '{camera}' must have from 1 to {limits.ENTRIES} lines such as '{_EXAMPLE}'.")
    return {camera: [_place(name, shape) for name, shape in own.items()] for camera, own in content.items()}


def in_pixels(places: Sequence[Place], size: Sequence[int]) -> list[Place]:
    """For a picture of this width and height. A place with no number over 1 is in fractions of it."""
    return [place._replace(points=place.points * size) if place.points.max() <= 1 else place for place in places]


def check_fit(camera: str, places: Sequence[Place], size: Sequence[int]) -> None:
    """Refuse a place that misses a picture of this width and height, and say how each zone counts."""
    import shapely

    picture = shapely.box(0, 0, *size)
    fix = "Give its points in the pixels of that picture, or as fractions from 0 to 1."
    for place in in_pixels(places, size):
        shape = shapely.LineString(place.points) if place.kind == "line" else shapely.Polygon(place.points)
        subject = f"{place.kind} '{place.name}' of camera '{camera}'"
        if picture.disjoint(shape) or picture.touches(shape):
            raise ValueError(f"The {subject} misses the picture, which is {size[0]}x{size[1]}. {fix}")
        if picture.intersection(shape).length < shape.length / 2:
            log.warn(f"most of the {subject} is outside the picture, which is {size[0]}x{size[1]}. {fix}")
        if place.kind == "zone":
            log.info(f"the {subject} goes by {place.anchor_text}.")


def _place(name: str, shape: Any) -> Place:
    import shapely

    keys = shape.keys() if isinstance(shape, dict) else set()
    if keys - {"anchor"} not in ({"line"}, {"zone"}):
        raise ValueError(f"the place '{name}' must have either a 'line' or a 'zone', as in '{_EXAMPLE}'.")
    kind = "line" if "line" in keys else "zone"
    try:
        points = np.array(shape[kind], np.float64)
    except (ValueError, TypeError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise ValueError(f"the {kind} '{name}' must be a list of points, such as [[0, 300], [640, 300]].")
    if kind == "line" and (len(points) != 2 or (points[0] == points[1]).all()):
        raise ValueError(f"the line '{name}' must have two different points.")
    if kind == "zone" and (len(points) < 3 or not shapely.Polygon(points).is_valid):
        raise ValueError(f"the zone '{name}' must have three or more corners, in order, and no edges that cross.")
    if "anchor" not in keys:
        return Place(name, kind, points, "centre" if kind == "line" else None)
    anchor = _ANCHORS.get(str(shape["anchor"]).lower())
    if anchor is None:
        raise ValueError(f"the anchor of '{name}' is {shape['anchor']!r:.40}, but must be feet or centre.")
    return Place(name, kind, points, anchor)
