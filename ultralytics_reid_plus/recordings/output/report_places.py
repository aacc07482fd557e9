"""The data of the report's part on lines and zones: their totals, each camera's picture, and the flows."""

from __future__ import annotations

import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ...common.arrays import Pixels
from ...common.places import Place, in_pixels
from ...formats.video import Video
from ...results.passages import Passage
from ...results.tables import Move
from ..plan import Plan

MOST_CAMERAS = 8  # whose pictures are shown while no places are given, so that a user can read off pixels for some
MOST_FLOWS = 50
GRID_STEPS = (20, 50, 100, 200, 500, 2000)  # pixels
MOST_GRID_CELLS = 14  # along a picture's longer side

Flow = tuple[tuple[str, str], int]  # from where to where, and how often


class PlaceTotal(NamedTuple):
    camera: str
    place: Place
    visitors: int  # distinct ids
    crossings: list[tuple[str, int]]  # of a line, by direction
    stays: int  # in a zone
    seconds: float  # of those stays together


class CameraStill(NamedTuple):
    """A camera's first frame, on which its places and a grid of pixels are drawn."""

    width: int
    height: int
    grid_step: int
    jpeg: bytes | None  # None with `thumbnails: false`
    places: Sequence[Place]  # in pixels


class PlacesSummary(NamedTuple):
    totals: list[PlaceTotal]
    stills: dict[str, CameraStill | None]  # by camera; None if its video can't be read
    between_places: list[Flow]
    between_cameras: list[Flow]


def summarise(
    plan: Plan, places: Mapping[str, Sequence[Place]], passages: Sequence[Passage], moves: Sequence[Move]
) -> PlacesSummary:
    first_videos = {reel.camera: Path(reel.files[0].video) for reel in reversed(plan.reels)}
    cameras = sorted(places) or sorted(first_videos)[:MOST_CAMERAS]
    return PlacesSummary(
        totals=_totals(places, passages),
        stills={
            camera: _still(first_videos.get(camera), places.get(camera, []), plan.settings.thumbnails)
            for camera in cameras
        },
        between_places=_flows(moves, "place"),
        between_cameras=_flows(moves, "camera"),
    )


def still_jpeg(image: Pixels, longer_side: int) -> bytes:
    """A BGR frame, shrunk to at most that many pixels."""
    picture = Image.fromarray(image[..., ::-1].copy())
    picture.thumbnail((longer_side, longer_side))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()


def _still(video: Path | None, places: Sequence[Place], with_picture: bool) -> CameraStill | None:
    image = None
    with suppress(OSError, ValueError):  # the video has been moved since it was tracked
        image = next(iter(Video(video))) if video else None
    if image is None:
        return None
    height, width = image.shape[:2]
    grid_step = next(step for step in GRID_STEPS if max(width, height) <= MOST_GRID_CELLS * step)
    picture = still_jpeg(image, 768) if with_picture else None
    return CameraStill(width, height, grid_step, picture, in_pixels(places, (width, height)))


def _totals(places: Mapping[str, Sequence[Place]], passages: Sequence[Passage]) -> list[PlaceTotal]:
    by_place = defaultdict(list)
    for passage in passages:
        by_place[passage.camera, passage.place].append(passage)
    return [_total(camera, place, by_place[camera, place.name]) for camera in places for place in places[camera]]


def _total(camera: str, place: Place, passages: Sequence[Passage]) -> PlaceTotal:
    visitors = {passage.id for passage in passages}
    directions = Counter(str(passage.direction) for passage in passages)
    seconds = sum(passage.end - passage.start for passage in passages)
    return PlaceTotal(camera, place, len(visitors), sorted(directions.items()), len(passages), seconds)


def _flows(moves: Sequence[Move], kind: str) -> list[Flow]:
    return Counter((move.origin, move.destination) for move in moves if move.kind == kind).most_common(MOST_FLOWS)
