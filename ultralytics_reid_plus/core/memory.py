"""What is remembered of one object."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..common import limits
from ..common.arrays import Floats
from ..common.classes import Space
from .vectors import unit

HEAVIEST_VIEW = 20.0  # so that a view can still move after weeks


class View(NamedTuple):
    vector: Floats
    weight: float
    clean: bool  # it passed the quality filter
    grey: bool = False  # it has no colour, as under a camera's night vision
    picture: Callable[[], bytes] | None = None  # makes its thumbnail
    time: float = -math.inf  # when it was seen, unless it is a blend of several


class Name(NamedTuple):
    id: int  # of the named identity
    text: str
    similarity: float
    score: float


class Recognition(NamedTuple):
    """What a gallery's names say of a track."""

    name: Name | None
    gain: float = 0.0  # in the assignment of names
    whole: bool = False  # the name fits all that is known of its identity, and not only its latest views
    unknown: bool = False  # it has shown enough to be a stranger


class Place(NamedTuple):
    """Where and when an object was seen."""

    time: float
    x: float
    y: float
    size: float
    travel: float  # how far the camera had moved by then, in pixels


class Appearance:
    """A bounded set of varied views. Poor views stand in until a clean one comes, and are then forgotten.

    Its arrays are replaced and never changed, so a shallow copy is independent.
    """

    def __init__(self) -> None:
        self.vectors: Floats = np.empty((0, 0), np.float32)
        self.weights: list[float] = []
        self.mean: Floats | None = None
        self.clean = False

    @classmethod
    def of(cls, vectors: Floats, weights: list[float], clean: bool) -> Appearance:
        made = cls()
        made.vectors, made.weights, made.clean = vectors, weights, clean
        made.mean = unit(np.array(weights, np.float32) @ vectors)
        return made

    def views(self) -> list[View]:
        return [View(vector, weight, self.clean) for vector, weight in zip(self.vectors, self.weights, strict=True)]

    def fade(self) -> None:
        """Keep the views, but let the next few outweigh them."""
        self.weights = [weight / max(sum(self.weights), 1) for weight in self.weights]

    def absorb(self, other: Appearance) -> None:
        for view in other.views():
            self.add(view)

    def add(self, view: View) -> None:
        if self.clean and not view.clean:
            return
        if self.mean is None or view.clean != self.clean:
            vectors, weights = view.vector[None], [view.weight]
        else:
            vectors, weights = np.vstack([self.vectors, view.vector]), [*self.weights, view.weight]
        if len(weights) > limits.VIEWS:
            vectors, weights = _join_nearest(vectors, weights)
        mean = unit(np.array(weights, np.float32) @ vectors)
        if mean is not None:
            self.vectors, self.weights, self.mean, self.clean = vectors, weights, mean, view.clean


def blend(views: list[View]) -> tuple[Floats | None, float]:
    """The weighted mean of views, and their whole weight."""
    weights = np.array([view.weight for view in views], np.float32)
    return unit(weights @ np.array([view.vector for view in views])) if views else None, float(weights.sum())


def _join_nearest(vectors: Floats, weights: list[float]) -> tuple[Floats, list[float]]:
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    kept, gone = sorted(divmod(int(similarity.argmax()), len(weights)))
    joined = weights[kept] * vectors[kept] + weights[gone] * vectors[gone]
    vectors[kept] = joined / np.linalg.norm(joined)
    weights[kept] = min(weights[kept] + weights[gone], HEAVIEST_VIEW)
    return np.delete(vectors, gone, axis=0), weights[:gone] + weights[gone + 1 :]


@dataclass(eq=False)
class Identity:
    """Only `Lifecycle` writes its fields."""

    space: Space
    id: int = 0  # 0 while its track is tentative
    appearance: Appearance = field(default_factory=Appearance)
    place: Place | None = None  # where it was last seen, once no track holds it
    name: Name | None = None
