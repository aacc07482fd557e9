"""Scores a vector against names, by what people taught alone, so that nothing learned makes a stranger known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common import limits
from ..common.arrays import Floats
from ..core.memory import Appearance, Name, View
from .cameras import PRIOR_INDIVIDUALS, Camera
from .priors import Prior

SHORTLIST = 8  # names that are looked at closely, and that the strangers' level is measured on
ONE_VIEW = 0.85  # factor on the cosine to one enrolled photo, against that to their mean
NAME_SIDE = 0.3  # share of the strangers' level that is the name's; the rest is the query's
UNADAPTED_LOSS = 0.1  # score: on the comparison that leaves out the camera
FEW_NAMES = 3  # up to which their mean tells more of themselves than of their photos
MOST_LESSONS = 50  # of a name: the latest, that count by themselves


class Known(NamedTuple):
    id: int
    text: str
    looks: Floats  # unit vectors, the first of which stands for them all
    trust: Floats  # a factor for each
    denied: Floats  # unit vectors of visits that it was not


def looks_of(enrolled: Floats | None, taught: Sequence[Floats]) -> tuple[Floats, Floats]:
    """From its photos, and the mean vectors of the visits that were said to be it."""
    means, varied = [*taught[-MOST_LESSONS:]], Appearance()
    if len(taught) > 1:
        means.insert(0, np.mean(taught, axis=0))
    if enrolled is not None:
        means.insert(0, enrolled.mean(axis=0))
        for vector in enrolled[:: -(-len(enrolled) // (4 * limits.VIEWS))] if len(enrolled) > 1 else ():
            varied.add(View(vector, 1.0, True))
    trust = np.array([1.0] * len(means) + [ONE_VIEW] * len(varied.weights), np.float32)
    return _units(np.array([*means, *varied.vectors], np.float32)), trust


class Names:
    """The names of one space, in the order of their ids."""

    def __init__(self, known: Sequence[Known], from_photos: bool = True) -> None:
        self.known = {one.id: one for one in known}
        self._list, self._means = list(known), np.array([one.looks[0] for one in known])
        self._looks = np.concatenate([one.looks for one in known])
        self._starts = np.cumsum([0, *(len(one.looks) for one in known[:-1])])
        beyond = max(len(known) - FEW_NAMES, 0) * from_photos
        self._mean, self._mean_trust = self._means.mean(axis=0), beyond / (beyond + PRIOR_INDIVIDUALS)

    def rank(self, query: Floats, prior: Prior, camera: Camera | None, also: int = 0) -> list[Name]:
        """The nearest few names and the one with id `also`, best first, without those that a correction rules out.

        Where one animal is all that a camera sees, its mean is that animal. So a name gets the better of two scores,
        with the means of the camera and of the names taken out, and with the prior's alone.
        """
        near = np.maximum.reduceat((self._looks - prior.mean) @ (query - prior.mean), self._starts)
        places = np.argsort(-near, kind="stable")[:SHORTLIST].tolist()
        places += [n for n, one in enumerate(self._list) if one.id == also and n not in places] if also else []
        plain = self._scores(places, query, prior, None, 0.0)
        adapted = self._scores(places, query, prior, camera, self._mean_trust) if camera or self._mean_trust else plain
        names = []
        for place, score in zip(places, np.maximum(adapted, plain - UNADAPTED_LOSS).tolist(), strict=True):
            one, cosine = (
                self._list[place],
                float((self._list[place].looks @ query)[self._list[place].trust == 1].max()),
            )
            if cosine > (one.denied @ query).max(initial=-1):
                names.append(Name(one.id, one.text, cosine, prior.scale * score))
        return sorted(names, key=lambda name: -name.score)

    def stranger_cosine(self, prior: float) -> float:
        """Different names are different objects, so they tell how alike strangers are before any scene has."""
        if (count := len(self._list)) < 2:
            return prior
        measured = (float(np.linalg.norm(self._means.sum(axis=0))) ** 2 - count) / (count * (count - 1))
        trust = (count - 1) / (count + 1)
        return trust * measured + (1 - trust) * prior

    def _scores(self, places: list[int], query: Floats, prior: Prior, camera: Camera | None, trust: float) -> Floats:
        chosen, cohort = [self._list[place] for place in places], self._means[: SHORTLIST + 1]
        looks: Floats = np.concatenate([cohort, *(one.looks for one in chosen)]) - prior.mean
        asked: Floats = query - prior.mean
        shift = trust * (self._mean - prior.mean)
        if camera is not None:  # a look that was taught from this camera has its offset too
            offset = camera.offset(prior.mean)
            shares = np.clip(looks @ offset / max(float(offset @ offset), 1e-12), 0, 1)
            looks, asked = (
                camera.whiten(looks - shift - np.outer((1 - trust) * shares, offset)),
                camera.whiten(asked - offset),
            )
        else:
            looks = looks - shift
        looks, asked = _units(looks), _units(asked)
        scores, start = [], len(cohort)
        for place, one in zip(places, chosen, strict=True):
            own, others = looks[start : start + len(one.looks)], looks[[n for n in range(len(cohort)) if n != place]]
            # The lowest that the strangers' level has been as names were added, so that a new one takes no name away.
            levels = (others @ ((1 - NAME_SIDE) * asked + NAME_SIDE * own[0])).cumsum() / np.arange(1, len(others) + 1)
            level = min(max(float(levels.min()) if len(others) else prior.level, 0.0), 0.99)
            scores.append(float(((own @ asked - level) / (1 - level) * one.trust).max()))
            start += len(own)
        return np.array(scores)


def _units(vectors: Floats) -> Floats:
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return units
