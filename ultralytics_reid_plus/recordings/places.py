"""A places file, checked against a run's cameras."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.places import check_cameras
from .files import Source


def fitted_places(content: dict[str, Any], sources: Sequence[Source]) -> dict[str, Any]:
    check_cameras(content, (source.camera for source in sources))
    return content
