"""Turns an encoder's cosines into scores that mean the same for every encoder and scene.

Objects on screen together are different, so they tell for free what strangers look like here. Their mean vector is what
everything in the scene shares (the light, the background, dark winter coats), and is taken out before comparing. Their
spread says how high a stranger's score may go. Until a scene has shown enough, the encoder's own prior stands in.

A track's views tell in turn what the same object scores. Where that is low, the encoder says little about this scene,
and its say is turned down, which limits the harm that a weak encoder does.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .memory import Appearance

PRIOR_VIEWS = 20.0  # the prior counts as this many views
WINDOW = 600.0  # views over which the statistics fade
CROWD_PRIOR = 3.2  # a scene's mean is half trusted when an object has this many others beside it
USUAL_SPREAD = 0.16  # of strangers' centred cosines, for which the thresholds are set
SPREAD_POWER = 0.35
SAME_SCENE = 0.2  # share of the way to 1 by which one scene's people are more alike than the samples
SAME_KIND = 0.35  # the same for other classes, which most encoders tell apart less well
USELESS, USUAL = 0.2, 0.42  # scores of a view against its own track, at which an encoder has no say and its full say
BEST_VIEW = 0.45  # weight of an identity's most similar view, against that of its mean


class Prior(NamedTuple):
    stranger: float  # mean cosine of two different objects
    spread: float  # of their centred cosine


def prior_for(sample_cosine: float, family: str) -> Prior:
    """The prior for an encoder that gave a few sample people this mean cosine."""
    closer = SAME_SCENE if family == "person" else SAME_KIND
    return Prior(min(sample_cosine + closer * (1 - sample_cosine), 0.999), USUAL_SPREAD)


def cosine_threshold(score: float, stranger: float, deviation: float) -> float:
    """The cosine that gives `score` where strangers' cosines have this mean and standard deviation."""
    stranger = min(stranger, 0.999)
    return stranger + (1 - stranger) * score / _scale(deviation / (1 - stranger))


def _scale(spread: float) -> float:
    return float((USUAL_SPREAD / max(spread, USUAL_SPREAD / 2)) ** SPREAD_POWER)


class Calibration:
    def __init__(self, prior: Prior) -> None:
        self._stranger, self._variance = prior.stranger, prior.spread**2
        self._centre: Floats | None = None
        self._crowd = 0.0
        self._views = self._repeats = 0
        self._same = 0.6

    @property
    def reliability(self) -> float:
        """From 0 to 1."""
        return min(max((self._same - USELESS) / (USUAL - USELESS), 0.0), 1.0)

    def learn_repeat(self, score: float) -> None:
        """Take in what a clean view scored against the earlier views of its track."""
        self._repeats += 1
        self._same += (score - self._same) / min(self._repeats + 5, WINDOW / 5)

    def learn(self, own: Floats, others: Floats) -> None:
        """Take in the appearance of an object and of the others that are on screen with it."""
        self._views += 1
        rate = 1 / min(self._views + PRIOR_VIEWS, WINDOW)
        self._stranger += rate * (min(float((others @ own).mean()), 0.999) - self._stranger)
        self._variance += rate * (float((self._centred(own[None], others) ** 2).mean()) - self._variance)
        rate = 1 / min(self._views, WINDOW)
        here = (own + others.sum(axis=0)) / (len(others) + 1)
        self._centre = here if self._centre is None else self._centre + rate * (here - self._centre)
        self._crowd += rate * (len(others) - self._crowd)

    def scores(self, a: Floats, b: Floats) -> Floats:
        """For every pair of unit vectors: about 0 for strangers, about 0.7 for the same object."""
        return self._centred(a, b) * _scale(self._variance**0.5)

    def resemblance(self, queries: Floats, appearances: list[Appearance]) -> Floats:
        """The score of each query against each remembered appearance, none of which is empty."""
        means = np.array([appearance.mean for appearance in appearances])
        scores = self.scores(queries, np.concatenate([means, *(appearance.vectors for appearance in appearances)]))
        starts = np.cumsum([len(means), *(len(appearance.weights) for appearance in appearances[:-1])])
        mixed: Floats = (1 - BEST_VIEW) * scores[:, : len(means)]
        return mixed + BEST_VIEW * np.maximum.reduceat(scores, starts, axis=1)

    def _centred(self, a: Floats, b: Floats) -> Floats:
        """The cosine about the scene's mean as far as that is trusted, and else about a point equally far from all."""
        if self._centre is None:
            return (a @ b.T - self._stranger) / (1 - self._stranger)
        trust = self._crowd / (self._crowd + CROWD_PRIOR)
        even = (1 - trust) * self._stranger
        to_a, to_b, itself = (even + trust * (side @ self._centre) for side in (a, b, self._centre))
        length_a, length_b = (np.sqrt(np.maximum(1 - 2 * to + itself, 1e-6)) for to in (to_a, to_b))
        centred: Floats = (a @ b.T - to_a[:, None] - to_b + itself) / (length_a[:, None] * length_b)
        return centred
