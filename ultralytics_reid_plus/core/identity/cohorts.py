"""Cohort normalisation: how alike two vectors are, beyond all that they share with other objects.

Each vector is regressed on the cohort, and what is left of the two is correlated. That partial correlation takes out
what a camera adds to every vector, and what is common in the scene, as black patches are among cows. Among strangers it
is spread much alike in every scene, and the cohort's own pairs show how widely.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...common.arrays import Bools, Floats, Ints
from ..compiled import compiled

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
    a_kernel = _kernel(a)
    b_kernel = _kernel(b)
    a_weights = a_kernel @ precision
    b_weights = b_kernel @ precision
    covariance = _kernel(pairs) - a_weights @ b_kernel.T
    a_variance = _INTERCEPT - (a_weights * a_kernel).sum(axis=2)[:, :, None]
    b_variance = _INTERCEPT - (b_weights * b_kernel).sum(axis=2)[:, None]

    # Leaving members out gives back what they had explained.
    explained, left_out = _given_back(
        precision, a_weights, b_weights, np.array(a_own, order="C"), np.array(b_own, order="C")
    )

    # The ridge leaves the cohort's mean unsure, which is no likeness. With no member, a usual stranger stands in.
    count = len(among) - left_out
    unsure = _RIDGES / np.maximum(count, 1)
    covariance = np.where(count, covariance + explained[0] - unsure, 1 - pairs / 2)
    a_variance = np.where(count, a_variance + explained[1] - unsure, 1).clip(_LEAST_VARIANCE)
    b_variance = np.where(count, b_variance + explained[2] - unsure, 1).clip(_LEAST_VARIANCE)
    correlation = (covariance / np.sqrt(a_variance * b_variance)).clip(-1, 1)
    by_chance = (count > 0) / (count + 1)  # both sides have the error of that mean
    deviation = _deviations(precision, np.array(strangers, order="C"))[:, None, None]
    return Residuals(correlation, by_chance, deviation, a_variance, b_variance)


def _kernel(distances: Floats) -> Floats:
    products: Floats = _INTERCEPT - distances.astype(np.float64) / 2
    return products


@compiled
def _given_back(
    precision: Floats, a_weights: Floats, b_weights: Floats, a_own: Bools, b_own: Bools
) -> tuple[Floats, Ints]:
    """What each pair's own members had explained, and how many those are.

    The first is `[covariance | a's variance | b's variance, ridge, a, b]`. They are taken out one by one, as in
    Gaussian elimination.
    """
    explained = np.zeros((3, len(precision), len(a_own), len(b_own)), np.float64)
    counts = np.zeros((len(a_own), len(b_own)), np.int64)
    members = np.empty(2 * _OWN, np.int64)
    system = np.empty((2 * _OWN, 2 * _OWN + 2), np.float64)  # their precision, and then each side's weights
    for a in range(len(a_own)):
        for b in range(len(b_own)):
            count = counts[a, b] = _own_members(a_own[a], b_own[b], members)
            for ridge in range(len(precision)):
                for row in range(count):
                    for col in range(count):
                        system[row, col] = precision[ridge, members[row], members[col]]
                    system[row, count] = a_weights[ridge, a, members[row]]
                    system[row, count + 1] = b_weights[ridge, b, members[row]]
                for row in range(count):
                    pivot, of_a, of_b = system[row, row], system[row, count], system[row, count + 1]
                    for part, product in enumerate((of_a * of_b, of_a**2, of_b**2)):
                        explained[part, ridge, a, b] += product / pivot
                    for later in range(row + 1, count):
                        for col in range(row + 1, count + 2):
                            system[later, col] -= system[later, row] * system[row, col] / pivot
    return explained, counts


@compiled
def _own_members(a_own: Bools, b_own: Bools, members: Ints) -> int:
    """Fill `members` with the first few of each side's. Returns their count."""
    count = of_a = of_b = 0
    for member in range(len(a_own)):
        of_a += a_own[member]
        of_b += b_own[member]
        if (a_own[member] and of_a <= _OWN) or (b_own[member] and of_b <= _OWN):
            members[count] = member
            count += 1
    return count


@compiled
def _deviations(precision: Floats, strangers: Bools) -> Floats:
    """Of the partial correlations among the members, for each ridge."""
    deviations = np.empty(len(precision), np.float64)
    for ridge, own in enumerate(precision):
        pairs = 0
        total = squares = 0.0
        for row in range(len(own)):
            for col in range(row + 1):
                if strangers[row, col]:
                    correlation = -own[row, col] / math.sqrt(own[row, row] * own[col, col]) * (1 + _RIDGES[ridge, 0, 0])
                    pairs += 1
                    total += correlation
                    squares += correlation**2
        squares -= total**2 / max(pairs, 1)
        deviations[ridge] = math.sqrt((squares + _MADE_UP * _USUAL**2) / (max(pairs - 1, 0) + _MADE_UP))
    return deviations
