"""Judges an encoder without labels, on footage that it has not learned from.

A trial is a triplet: an anchor crop, a crop of the same owner from at least a second away, and a crop of an object that
is known to be another. The encoder errs if the other object is the more like the anchor. An owner is a piece of a track
that is surely of one object, or a labelled individual.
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
BLOCK_SECONDS = 2.0  # an owner's crops within this time count as one sample, since they are much alike
LEAST_SAMPLES = 3
LEAST_GAIN = 0.3  # the share of the default encoder's mistakes that the new one must avoid
CONFIDENCE = 0.975  # the confidence, by a paired t-test, with which the new encoder must be better
MOST_MISTAKES = 0.15  # an encoder with a higher error rate is of no use to a tracker, however much better it is
NO_MISTAKES = 0.01
SMALL = 32  # pixels on a crop's longer side
TOO_FEW = (
    "too few objects are on screen together for long enough. It learns from objects that are side by side for some "
    "seconds, and checks itself on the last fifth of the footage. Give more footage, or more crops of each individual."
)


class Verdict(NamedTuple):
    before: float  # the default encoder's error rate
    after: float  # the new encoder's
    refusal: str | None  # why the new encoder is not to be used

    def __str__(self) -> str:
        return (
            "On footage that was held back, an encoder was asked which of two crops shows the same object as a third. "
            f"The default was wrong {100 * self.before:.1f} times in 100, and the new one {100 * self.after:.1f} times."
        )


class Check:
    """The trials that are made from the held-back crops."""

    def __init__(self, picks: Picks, random: Generator) -> None:
        held_back = np.flatnonzero(picks.held_back)
        self.places: Ints = _of_few_owners(held_back, picks, random)  # the indices of the picks that it needs
        owners = picks.owners[self.places]
        seconds = picks.seconds[self.places]
        self._same: Bools = (owners[:, None] == owners) & (np.abs(seconds[:, None] - seconds) >= LEAST_GAP)
        self._different: Bools = picks.apart[np.ix_(owners, owners)]
        self._anchors = np.flatnonzero(self._same.any(axis=1) & self._different.any(axis=1))
        blocks = np.column_stack([owners, seconds // BLOCK_SECONDS])[self._anchors]
        self._samples = np.unique(blocks, axis=0, return_inverse=True)[1].ravel()
        if len(set(self._samples)) < LEAST_SAMPLES:
            raise ValueError(f"No encoder was made, because {TOO_FEW}")
        self._size = float(np.median(picks.sizes.max(axis=1)))

    def mistakes(self, vectors: Floats) -> Floats:
        """Return each sample's error rate, given the embeddings `[crop, dimension]` of the crops in `places`."""
        shares = []
        for anchor in self._anchors:
            cosines = vectors @ vectors[anchor]
            margins = cosines[self._different[anchor], None] - cosines[self._same[anchor]]
            shares.append(np.heaviside(margins, 0.5).mean())
        means: Floats = np.bincount(self._samples, shares) / np.bincount(self._samples)
        return means

    def strangers_cosine(self, vectors: Floats) -> float:
        """Return the mean cosine between crops of objects that are known to differ."""
        return float((vectors @ vectors.T)[self._different].mean())

    def verdict(self, before: Floats, after: Floats) -> Verdict:
        """Decide whether to use the new encoder, from the error rates `[sample]` of the default one and of it."""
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
    """Return at most `MOST_CROPS` of the crops in `places`.

    They are taken from the owners that have the most crops, since in a crowd a random choice would leave no owner with
    two.
    """
    counts = np.bincount(picks.owners[places], minlength=len(picks.apart)) * picks.apart.any(axis=1)
    owners = np.argsort(-counts, kind="stable")[: MOST_CROPS // 5]
    return np.sort(random.permutation(places[np.isin(picks.owners[places], owners)])[:MOST_CROPS])
