"""What is remembered of one object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..common.classes import Space
from .tracklet import Tracklet


class Name(NamedTuple):
    id: int  # of the named identity
    text: str
    similarity: float  # the cosine to the nearest of what was taught
    ratio: float  # the log-likelihood ratio


class Place(NamedTuple):
    """Where and when an object was seen."""

    time: float
    x: float
    y: float
    size: float
    travel: float  # how far the camera had moved by then, in pixels


@dataclass(eq=False)
class Identity:
    """Only `Lifecycle` writes its fields."""

    space: Space
    id: int = 0  # 0 while its track is tentative
    look: Tracklet | None = None
    place: Place | None = None  # where it was last seen, once no track holds it
    name: Name | None = None
