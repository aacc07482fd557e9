"""Decides names from enrolled views alone, so that nothing a tracker learns can make a stranger known."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from .calibration import Calibration, Prior
from .memory import Appearance, Identity, Name

LEAST_WEIGHT = 1.0  # of a track's views before it gets a name
KEEP = 0.07  # a name stays until the score is this far under the threshold
STRIKES = 2  # on so many checks in a row
MARGIN = 0.04  # over the next name, and over another track that has this one
SINGLE_PHOTO = 0.85  # one crop is noisier than a track's many, and scores lower against everyone


class Names:
    """The names of one space."""

    def __init__(self, enrolled: Sequence[tuple[int, str, Floats]]) -> None:
        self.ids = [id for id, _, _ in enrolled]
        self.texts = [text for _, text, _ in enrolled]
        self._appearances = [Appearance.of(views, [1.0] * len(views), True) for _, _, views in enrolled]
        self._means = np.array([appearance.mean for appearance in self._appearances])

    def scores(self, query: Floats, calibration: Calibration) -> Floats:
        """Against each name; only the nearest few are looked at closely."""
        scores = np.full(len(self.ids), -1.0)
        nearest = np.argsort(-(self._means @ query))[:8]
        scores[nearest] = calibration.resemblance(query[None], [self._appearances[n] for n in nearest])[0]
        return scores

    def name(self, place: int, query: Floats, score: float) -> Name:
        return Name(self.ids[place], self.texts[place], float(self._means[place] @ query), score)

    def prior(self, encoders: Prior) -> Prior:
        """Different names are different objects, so they tell how alike strangers are before any scene has."""
        count = len(self.ids)
        if count < 2:
            return encoders
        measured = (float(np.linalg.norm(self._means.sum(axis=0))) ** 2 - count) / (count * (count - 1))
        trust = (count - 1) / (count + 1)
        return encoders._replace(stranger=trust * measured + (1 - trust) * encoders.stranger)


def clear_best(scores: Floats, threshold: float) -> int | None:
    best = int(scores.argmax())
    return best if scores[best] >= threshold and (scores > scores[best] - MARGIN).sum() == 1 else None


def review(
    identity: Identity, query: Floats, weight: float, names: Names, calibration: Calibration, threshold: float
) -> Name | None:
    """The name that an identity should have after one more look."""
    scores, old = names.scores(query, calibration), identity.name
    if identity.id in names.ids:  # somebody named this very id
        place = names.ids.index(identity.id)
        return names.name(place, query, np.inf)
    if old is not None and old.id in names.ids:
        place = names.ids.index(old.id)
        holds = scores[place] >= max(threshold - KEEP, scores.max() - KEEP)
        identity.strikes = 0 if holds else identity.strikes + 1
        if identity.strikes < STRIKES:
            return names.name(place, query, float(scores[place]))
    identity.strikes = 0
    best = clear_best(scores, threshold) if weight >= LEAST_WEIGHT else None
    return None if best is None else names.name(best, query, float(scores[best]))
