"""Turns an encoder's cosines into scores that mean the same for every encoder and scene.

Objects on screen together are different, so they tell for free what strangers look like here. Their mean vector is what
everything in the scene shares (the light, the background, dark winter coats), and is taken out before comparing. Their
spread says how high a stranger's score may go. Until a scene has shown enough, the encoder's own prior stands in.

A track's views tell in turn what the same object scores. Where that is low, the encoder says little about this scene,
and appearance gets less weight. The directions in which those views vary count for less.
"""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats
from .memory import Appearance
from .parameters import Parameters
from .scatter import Scatter

PRIOR_VIEWS, WINDOW_VIEWS = 20, 600  # that the prior counts as, and over which the statistics fade
USUAL_SPREAD = 0.16  # the deviation of strangers' centred cosines for which thresholds are set


def scene_cosine(sample_cosine: float, family: str) -> float:
    """The mean cosine to expect of a scene's strangers, from an encoder's for a few sample people."""
    return min(sample_cosine + (0.2 if family == "person" else 0.35) * (1 - sample_cosine), 0.999)


def cosine_threshold(score: float, stranger: float, deviation: float) -> float:
    """The cosine that gives `score` where strangers' cosines have this mean and standard deviation."""
    stranger = min(stranger, 0.999)
    return stranger + (1 - stranger) * score / _scale(deviation / (1 - stranger))


def _scale(spread: float) -> float:
    return float((USUAL_SPREAD / max(spread, USUAL_SPREAD / 2)) ** (1 / 3))


class Calibration:
    def __init__(self, stranger: float, params: Parameters) -> None:
        self._p, self._stranger, self._variance = params, stranger, USUAL_SPREAD**2
        self._centre: Floats | None = None
        self._crowd = 0.0
        self._views = self._repeats = 0
        self._over_best = self._over_mean = params.usual_lead
        self.scatter = Scatter(params.ridge)

    @property
    def reliability(self) -> float:
        """From 0 to 1: how well the encoder finds an object among all."""
        return min(max(self._over_best / self._p.usual_lead, 0.0), 1.0)

    @property
    def contrast(self) -> float:
        """From 0 to 1: how well it tells an object from one other. It stays high for players in two kits."""
        return min(max(self._over_mean / self._p.usual_lead, 0.0), 1.0)

    def learn_repeat(self, score: float, rivals: Floats) -> None:
        """Take in what a clean view scored against the earlier views of its track, and against the others in view."""
        self._repeats += 1
        rate, usual = 1 / min(self._repeats + 5, WINDOW_VIEWS / 5), float(rivals.sum()) / max(len(rivals), 1)
        self._over_best += rate * (score - float(rivals.max(initial=0)) - self._over_best)
        self._over_mean += rate * (score - max(usual, 0) - self._over_mean)

    def learn(self, own: Floats, others: Floats, crowd: float) -> None:
        """Take in the appearance of an object and of the others that are on screen with it."""
        self._views += 1
        rate = 1 / min(self._views + PRIOR_VIEWS, WINDOW_VIEWS)
        self._stranger += rate * (min(float((others @ own).mean()), 0.999) - self._stranger)
        self._variance += rate * (float((self._centred(own[None], others) ** 2).mean()) - self._variance)
        rate = 1 / min(self._views, WINDOW_VIEWS)
        here = (own + others.sum(axis=0)) / (len(others) + 1)
        self._centre = here if self._centre is None else self._centre + rate * (here - self._centre)
        self._crowd += rate * (crowd - self._crowd)

    def direction(self, query: Floats) -> Floats:
        """A vector whose products with others put them in about the order of their scores."""
        return (
            query if self._centre is None else query - self._crowd / (self._crowd + self._p.crowd_prior) * self._centre
        )

    def scores(self, a: Floats, b: Floats) -> Floats:
        """For every pair of unit vectors: about 0 for strangers, about 0.7 for the same object."""
        return self._centred(a, b) * _scale(self._variance**0.5)

    def resemblance(self, queries: Floats, appearances: list[Appearance]) -> Floats:
        """The score of each query against each remembered appearance, none of which is empty."""
        means = np.array([appearance.mean for appearance in appearances])
        scores = self.scores(queries, np.concatenate([means, *(appearance.vectors for appearance in appearances)]))
        starts = np.cumsum([len(means), *(len(appearance.weights) for appearance in appearances[:-1])])
        mixed: Floats = (1 - self._p.best_view) * scores[:, : len(means)]
        return mixed + self._p.best_view * np.maximum.reduceat(scores, starts, axis=1)

    def _centred(self, a: Floats, b: Floats) -> Floats:
        """The cosine about the scene's mean as far as that is trusted, and else about a point equally far from all."""
        if self._centre is None:
            return (a @ b.T - self._stranger) / (1 - self._stranger)
        trust = self._crowd / (self._crowd + self._p.crowd_prior)
        both = np.concatenate([a, b])
        even, centred = (1 - trust) * self._stranger, both - self._centre
        discounted = centred[:, :0] if self.scatter.discount is None else centred @ self.scatter.discount
        # Each product is the mixture, by trust, of the centred and whitened one and the raw one less a stranger's.
        along = trust * (centred @ self._centre + self._centre @ self._centre / 2) + even / 2
        lengths = np.sqrt(np.maximum(1 - 2 * along - trust * (discounted**2).sum(axis=1), 1e-6))
        first, second = slice(len(a)), slice(len(a), None)
        products = a @ b.T - trust * discounted[first] @ discounted[second].T - along[first, None] - along[second]
        cosines: Floats = products / (lengths[first, None] * lengths[second])
        return cosines
