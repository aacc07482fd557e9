"""Tracklets, which sum up an object's appearance, and the identities that hold them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.classes import Space

HERE = ""  # the `camera` of a tracklet that was seen by the stream that compares it
MOST_SPANS = 16  # of an identity
ENOUGH_WEIGHT = 4.0  # of an appearance, which is about twelve poor crops. From then on it takes only clean ones


class Tracklet(NamedTuple):
    """The appearance of one object, as the weighted mean of the embeddings of one or more crops."""

    mean: Floats  # [dimension]: the more the views' unit vectors vary, the shorter it is
    weight: float  # the sum over its views, of which a perfect crop has 1
    clean: bool = True  # its views passed the quality filter
    grey: float = 0.0  # the share of its views that have no colour, as under a camera's night vision
    time: float = -math.inf  # when its latest view was taken, on the clock of the stream that compares it
    camera: str = HERE  # the camera that took its latest view
    id: int = 0  # the id of its identity

    @property
    def vector(self) -> Floats:
        """The mean embedding, scaled to length 1."""
        return self.mean / max(math.sqrt(self.mean @ self.mean), 1e-12)

    def takes(self, later: Tracklet) -> bool:
        """Views that failed the quality filter count, by their lower weights, until it has enough and a clean one."""
        return later.clean or not self.clean or self.weight < ENOUGH_WEIGHT

    def then(self, later: Tracklet, memory: float = math.inf) -> Tracklet:
        """Return this tracklet merged with a later one.

        A view fades by 1 / e once later views weigh `memory`, however those are grouped.
        """
        weight = self.weight + later.weight
        if memory == math.inf:
            share = later.weight / weight
        else:
            share = math.expm1(-later.weight / memory) / math.expm1(-weight / memory)
        mean = self.mean + np.float32(share) * (later.mean - self.mean)
        grey = self.grey + share * (later.grey - self.grey)
        return Tracklet(mean, weight, self.clean or later.clean, grey, later.time, later.camera, later.id)


class View(NamedTuple):
    """The embedding of one crop, as a tracklet, and its thumbnail."""

    appearance: Tracklet
    picture: Callable[[], bytes] | None = None  # makes the thumbnail as a JPEG


def pooled(tracklets: Iterable[Tracklet | None]) -> Tracklet | None:
    """Return the weighted mean of all the tracklets, with none fading, or None if there are none."""
    seen = [tracklet for tracklet in tracklets if tracklet is not None]
    return reduce(Tracklet.then, seen) if seen else None


def remembered(old: Tracklet | None, later: Tracklet, memory: float) -> Tracklet:
    """Return a remembered appearance updated with a later one, if it `takes` that."""
    if old is None:
        return later
    return old.then(later, memory) if old.takes(later) else old


def of_vectors(vectors: Floats, camera: str, id: int = 0) -> Tracklet:
    """Return the tracklet of unit vectors `[view, dimension]` that each weigh 1."""
    return Tracklet(vectors.mean(axis=0, dtype=np.float32), len(vectors), camera=camera, id=id)


class Name(NamedTuple):
    """A gallery's name that a track was recognised as, with the evidence for it."""

    id: int  # of the named identity
    text: str
    similarity: float  # the cosine to the nearest photo or visit that has this name
    ratio: float  # the log-likelihood ratio
    odds: float  # the log odds against a stranger, lowered where `wrong_name_rate` asks for more


class Location(NamedTuple):
    """Where and when an object was seen."""

    time: float
    x: float
    y: float
    size: float
    travel: float  # how far the camera had moved by then, in pixels
    leaving: bool = False  # it was on its way out of the picture


@dataclass(eq=False)
class Identity:
    """What is remembered of one object. Only `Lifecycle` writes its fields."""

    space: Space
    id: int = 0  # 0 while its track is tentative
    appearance: Tracklet | None = None
    place: Location | None = None  # where it was last seen, once no track holds it
    name: Name | None = None
    spans: tuple[tuple[float, float], ...] = ()  # when this stream's tracks held it, in order, but for a present one

    def was_seen(self, spans: Iterable[tuple[float, float]]) -> None:
        """Add spans. So that they stay few, the oldest become one."""
        joined = sorted([*self.spans, *spans])
        oldest = joined[: 1 - MOST_SPANS] if len(joined) > MOST_SPANS else []
        self.spans = (*([(oldest[0][0], max(last for _, last in oldest))] if oldest else []), *joined[len(oldest) :])

    def came_before(self, other: Identity, tolerance: float) -> bool:
        """Whether it was first seen before the other, and never with it for over `tolerance` seconds."""
        overlaps = (min(own[1], theirs[1]) - max(own[0], theirs[0]) for own in self.spans for theirs in other.spans)
        return self.spans[:1] < other.spans[:1] and all(overlap <= tolerance for overlap in overlaps)
