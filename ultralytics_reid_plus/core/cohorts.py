"""Cohort normalisation: how alike two vectors are, beyond all that they share with other objects.

Each vector is regressed on the cohort, and what is left of the two is correlated. That partial correlation takes out
what a camera adds to every vector, and what is common in the scene, as black patches are among cows. Among strangers it
is spread much alike in every scene, and the cohort's own pairs show how widely.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints

_RIDGES = np.array([0.3, 3.0, 30.0])[:, None, None]  # from whitening by the cohort, to only taking out its mean
_INTERCEPT = 1e4  # its prior variance, so that the mean is taken out in full
_OWN = 4  # members, at most, that are left out for a vector
_MADE_UP, _USUAL = 4, 0.15  # pairs that stand in while a cohort has few, and the deviation of their correlations
_LEAST_VARIANCE = 0.02


class Residuals(NamedTuple):
    """What the cohort does not explain of each pair `[ridge, a, b]`. Variances are 1 for a usual object."""

    correlation: Floats
    by_chance: Floats  # its mean among strangers
    deviation: Floats  # of that, among the cohort's own pairs
    a_variance: Floats
    b_variance: Floats


def residuals(
    pairs: Floats, a: Floats, b: Floats, among: Floats, a_own: Bools, b_own: Bools, strangers: Bools
) -> Residuals:
    """From distances, which are 2 between usual strangers.

    They are those of the `pairs` `[a, b]`, of `a` and `b` to the members `[a or b, member]`, and `among` the members.
    A member is left out of a pair's cohort if it is either side's own. `strangers` has the pairs of members that are
    of different objects.
    """
    precision = np.linalg.inv(_kernel(among) + _RIDGES * np.eye(len(among)))
    a_weights = _kernel(a) @ precision
    b_weights = _kernel(b) @ precision
    covariance = _kernel(pairs) - a_weights @ _kernel(b).T
    a_variance = _INTERCEPT - (a_weights * _kernel(a)).sum(axis=2)[:, :, None]
    b_variance = _INTERCEPT - (b_weights * _kernel(b)).sum(axis=2)[:, None]

    # Leaving members out gives back what they had explained.
    members, left_out = _left_out(a_own, b_own)
    block = precision[:, members[..., None], members[..., None, :]]
    block = np.where(left_out[..., None] & left_out[..., None, :], block, np.eye(members.shape[2]))
    of_a = a_weights[:, np.arange(len(a))[:, None, None], members]
    of_b = b_weights[:, np.arange(len(b))[:, None], members]
    weights = np.stack([of_a, of_b], axis=-1) * left_out[..., None]
    explained = weights.swapaxes(-1, -2) @ np.linalg.solve(block, weights)

    # The ridge leaves the cohort's mean unsure, which is no likeness. With no member, a usual stranger stands in.
    count = len(among) - left_out.sum(axis=2)
    unsure = _RIDGES / np.maximum(count, 1)
    covariance = np.where(count, covariance + explained[..., 0, 1] - unsure, 1 - pairs / 2)
    a_variance = np.where(count, a_variance + explained[..., 0, 0] - unsure, 1).clip(_LEAST_VARIANCE)
    b_variance = np.where(count, b_variance + explained[..., 1, 1] - unsure, 1).clip(_LEAST_VARIANCE)
    correlation = (covariance / np.sqrt(a_variance * b_variance)).clip(-1, 1)
    by_chance = (count > 0) / (count + 1)  # both sides have the error of that mean
    return Residuals(correlation, by_chance, _deviation(precision, strangers), a_variance, b_variance)


def _kernel(distances: Floats) -> Floats:
    products: Floats = _INTERCEPT - distances.astype(np.float64) / 2
    return products


def _left_out(a_own: Bools, b_own: Bools) -> tuple[Ints, Bools]:
    """A few members `[a, b, slot]` for each pair, and whether the slot is used. None is in two slots."""
    slots = min(max(a_own.sum(axis=1).max(), b_own.sum(axis=1).max()), _OWN)
    sides = []
    for own in (a_own, b_own):
        first = np.argsort(~own, axis=1, kind="stable")[:, :slots]
        sides.append(np.where(np.take_along_axis(own, first, axis=1), first, -1))
    members = np.sort(np.concatenate(np.broadcast_arrays(sides[0][:, None], sides[1]), axis=2), axis=2)
    return members, np.diff(members, axis=2, prepend=-1) > 0


def _deviation(precision: Floats, strangers: Bools) -> Floats:
    """Of the partial correlations among the members, for each ridge."""
    counted = np.tril(strangers)
    pairs = int(counted.sum())
    scale = np.sqrt(precision.diagonal(axis1=1, axis2=2))
    shrunk = -precision / scale[:, None] / scale[:, :, None]
    correlations = (shrunk * (1 + _RIDGES))[:, counted]
    squares = (correlations**2).sum(axis=1) - correlations.sum(axis=1) ** 2 / max(pairs, 1)
    deviation: Floats = np.sqrt((squares + _MADE_UP * _USUAL**2) / (max(pairs - 1, 0) + _MADE_UP))
    return deviation[:, None, None]
