"""Judges an encoder without labels, on footage that it has not learned from.

A trial shows it a crop, then one of the same piece of track from at least a second away, and one of an object that was
on screen with that piece. It errs if the other object is the more alike.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from ..common.arrays import Bools, Floats, Ints
from .picks import Picks

MOST_CROPS = 400
LEAST_GAP = 1.0  # seconds
BLOCK_SECONDS = 2.0  # of an owner's crops, that count as one sample, since they are much alike
LEAST_SAMPLES = 3
LEAST_GAIN = 0.3  # share of the mistakes that must go
CONFIDENCE = 0.975  # with which any must, by a paired t-test
MOST_MISTAKES = 0.15  # over which an encoder is of no use to a tracker, however much better it is
NO_MISTAKES = 0.01
SMALL = 32  # pixels on a crop's longer side
TOO_FEW = (
    "too few objects are on screen together for long enough. It learns from objects that are side by side for some "
    "seconds, and checks itself on the last fifth of the footage. Give more footage, or more crops of each individual."
)


class Verdict(NamedTuple):
    before: float  # shares of the trials that went wrong
    after: float
    refusal: str | None  # why the new encoder is not to be used

    def __str__(self) -> str:
        return (
            "On footage that was held back, an encoder was asked which of two crops shows the same object as a third. "
            f"The default was wrong {100 * self.before:.1f} times in 100, and the new one {100 * self.after:.1f} times."
        )


class Check:
    def __init__(self, picks: Picks, random: Generator) -> None:
        held_back = np.flatnonzero(picks.held_back)
        self.places: Ints = _of_few_owners(held_back, picks, random)  # among the picks, of the crops that it needs
        owners = picks.owners[self.places]
        seconds = picks.seconds[self.places]
        self._same: Bools = (owners[:, None] == owners) & (np.abs(seconds[:, None] - seconds) >= LEAST_GAP)
        self._different: Bools = picks.apart[np.ix_(owners, owners)]
        self._asked = np.flatnonzero(self._same.any(axis=1) & self._different.any(axis=1))
        blocks = np.column_stack([owners, seconds // BLOCK_SECONDS])[self._asked]
        self._samples = np.unique(blocks, axis=0, return_inverse=True)[1].ravel()
        if len(set(self._samples)) < LEAST_SAMPLES:
            raise ValueError(f"No encoder was made, because {TOO_FEW}")
        self._size = float(np.median(picks.sizes.max(axis=1)))

    def mistakes(self, vectors: Floats) -> Floats:
        """For each sample, the share of its trials that go wrong. `vectors` are those of `places`."""
        shares = []
        for asked in self._asked:
            cosines = vectors @ vectors[asked]
            margins = cosines[self._different[asked], None] - cosines[self._same[asked]]
            shares.append(np.heaviside(margins, 0.5).mean())
        means: Floats = np.bincount(self._samples, shares) / np.bincount(self._samples)
        return means

    def strangers_cosine(self, vectors: Floats) -> float:
        return float((vectors @ vectors.T)[self._different].mean())

    def verdict(self, before: Floats, after: Floats) -> Verdict:
        """From the `mistakes` of the default encoder and of the new one."""
        gains = before - after
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        sure = gains.mean() > stdtrit(len(gains) - 1, CONFIDENCE) * error
        if sure and gains.mean() >= LEAST_GAIN * before.mean() and after.mean() <= MOST_MISTAKES:
            refusal = None
        elif before.mean() < NO_MISTAKES:
            refusal = "the default encoder tells these objects apart already."
        elif self._size < SMALL:
            refusal = f"the crops are too small, at about {self._size:.0f} pixels. Film closer, or with more pixels."
        elif after.mean() > MOST_MISTAKES:
            refusal = "the objects are too alike in this footage. More footage or more --minutes may help."
        else:
            refusal = "it is not clearly better than the default. More footage or more --minutes may help."
        return Verdict(float(before.mean()), float(after.mean()), refusal)


def _of_few_owners(places: Ints, picks: Picks, random: Generator) -> Ints:
    """At most `MOST_CROPS`. In a crowd they are of the owners that have most, or none would have two."""
    counts = np.bincount(picks.owners[places], minlength=len(picks.apart)) * picks.apart.any(axis=1)
    owners = np.argsort(-counts, kind="stable")[: MOST_CROPS // 5]
    return np.sort(random.permutation(places[np.isin(picks.owners[places], owners)])[:MOST_CROPS])
