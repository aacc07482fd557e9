"""What a camera adds to every vector, learned from its own tracks without labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..core.memory import Appearance
from ..core.scatter import condensed

WINDOW = 300  # tracks, over which the statistics fade
PRIOR_INDIVIDUALS = 4  # at which the mean is half trusted
PRIOR_FREEDOM = 200  # views, at which the scatter is
COMPARED = 16  # other cameras, the latest, that a stored view may be of
RIDGE = 4.0  # mean eigenvalues that are added before whitening


class Camera(NamedTuple):
    individuals: int
    tracks: int
    freedom: float  # views in the scatter, less one for each track
    total: float  # the scatter's trace, with the directions that were not kept
    mean: Floats
    scatter: Floats  # orthogonal rows, whose outer products add up to the scatter within tracks

    @classmethod
    def of_photos(cls, vectors: Floats) -> Camera:
        """As if each were of another individual."""
        return cls(len(vectors), len(vectors), 0, 0, vectors.mean(axis=0), vectors[:0])

    def offset(self, usual: Floats) -> Floats:
        """From the `usual` mean to this camera's, as far as that is trusted."""
        return (self.mean - usual) * (self.individuals / (self.individuals + PRIOR_INDIVIDUALS))

    def whiten(self, vectors: Floats) -> Floats:
        """Shrink the directions in which one object's views vary here."""
        if not self.total:
            return vectors
        squares = np.maximum((self.scatter**2).sum(axis=1), 1e-12)
        relative = squares * len(self.mean) / self.total * self.freedom / (self.freedom + PRIOR_FREEDOM)
        shrunk: Floats = (
            vectors - (vectors @ self.scatter.T * (1 - (1 + relative / RIDGE) ** -0.5) / squares) @ self.scatter
        )
        return shrunk


def learn(camera: Camera | None, vectors: Sequence[Floats], newcomer: bool) -> Camera:
    """The camera after some views of one track."""
    views = np.array(vectors, np.float32)
    mean = views.mean(axis=0)
    old, residuals = camera or Camera(0, 0, 0, 0, mean, views[:0]), views - mean
    tracks, kept = min(old.tracks + 1, WINDOW), 1 - 1 / WINDOW
    scatter = condensed(np.vstack([old.scatter * kept**0.5, residuals]))
    freedom, total = kept * old.freedom + len(views) - 1, kept * old.total + float((residuals**2).sum())
    return Camera(
        min(old.individuals + newcomer, WINDOW), tracks, freedom, total, old.mean + (mean - old.mean) / tracks, scatter
    )


def translator(own: Camera | None, others: Sequence[Camera], usual: Floats) -> Callable[[Appearance], Appearance]:
    """Makes stored views look as if `own` had seen them: each loses the offset of its likeliest camera."""
    if not others:
        return lambda appearance: appearance
    offsets = np.array([own.offset(usual) if own else 0 * usual, *(one.offset(usual) for one in others[-COMPARED:])])
    halves = ((usual + offsets / 2) * offsets).sum(axis=1)

    def translate(appearance: Appearance) -> Appearance:
        if appearance.mean is None:
            return appearance
        sources = (appearance.vectors @ offsets.T - halves).argmax(axis=1)
        vectors = appearance.vectors + offsets[0] - offsets[sources]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return Appearance.of(vectors, appearance.weights, appearance.clean)

    return translate
