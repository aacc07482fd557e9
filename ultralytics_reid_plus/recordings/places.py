"""A places file, checked against a run's cameras."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..common.places import check_cameras, check_fit, shapes_of
from ..formats.video import Video
from .tracking.times import Source


def fitted_places(content: dict[str, Any], sources: Sequence[Source]) -> dict[str, Any]:
    """The content, unless a place is for no camera of the run or misses the picture of its camera's first file."""
    check_cameras(content, (source.camera for source in sources))
    for camera, places in shapes_of(content).items():
        size = _first_size([source for source in sources if source.camera == camera])
        if size is not None:
            check_fit(camera, places, size)
    return content


def _first_size(sources: Sequence[Source]) -> tuple[int, int] | None:
    for source in sources:
        with suppress(OSError, ValueError):  # the first pass reports such a file
            return Video(source.video).size
    return None
