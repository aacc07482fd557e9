"""What has been seen of one object, and what is remembered of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.classes import Space

HERE = ""  # the camera that is asking


class Tracklet(NamedTuple):
    mean: Floats  # of its views' unit vectors, by weight. The more they vary, the shorter it is
    weight: float  # of all its views; a perfect crop has 1
    clean: bool = True  # they passed the quality filter
    grey: float = 0.0  # the share of them that have no colour, as under a camera's night vision
    time: float = -math.inf  # of the latest, on the asking stream's clock
    camera: str = HERE  # that saw the latest
    id: int = 0  # of the identity that it is of

    @property
    def vector(self) -> Floats:
        """Of length 1."""
        return self.mean / max(math.sqrt(self.mean @ self.mean), 1e-12)

    def then(self, later: Tracklet, memory: float = math.inf) -> Tracklet:
        """Both as one. A view fades by 1 / e under later ones of the weight `memory`, however they are grouped."""
        weight = self.weight + later.weight
        if memory == math.inf:
            share = later.weight / weight
        else:
            share = math.expm1(-later.weight / memory) / math.expm1(-weight / memory)
        mean = self.mean + np.float32(share) * (later.mean - self.mean)
        grey = self.grey + share * (later.grey - self.grey)
        return Tracklet(mean, weight, self.clean or later.clean, grey, later.time, later.camera, later.id)


class View(NamedTuple):
    """One crop."""

    appearance: Tracklet
    picture: Callable[[], bytes] | None = None  # makes its thumbnail


def pooled(tracklets: Iterable[Tracklet | None]) -> Tracklet | None:
    """All as one, with none fading."""
    seen = [tracklet for tracklet in tracklets if tracklet is not None]
    return reduce(Tracklet.then, seen) if seen else None


def remembered(old: Tracklet | None, later: Tracklet, memory: float) -> Tracklet:
    """As `then`, but poor views only stand in until a clean one comes."""
    if old is None or later.clean > old.clean:
        return later
    return old.then(later, memory) if later.clean == old.clean else old


def of_vectors(vectors: Floats, camera: str, id: int = 0) -> Tracklet:
    """Of unit vectors that each weigh 1."""
    return Tracklet(vectors.mean(axis=0, dtype=np.float32), len(vectors), camera=camera, id=id)


class Name(NamedTuple):
    id: int  # of the named identity
    text: str
    similarity: float  # the cosine to the nearest of what was taught
    ratio: float  # the log-likelihood ratio


class Location(NamedTuple):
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
    appearance: Tracklet | None = None
    place: Location | None = None  # where it was last seen, once no track holds it
    name: Name | None = None
