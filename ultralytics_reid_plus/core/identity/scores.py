"""Score normalisation: how alike two vectors are, in deviations of the scene's own strangers.

The score is the pair's partial correlation, given all the other vectors of the scene. That takes out what a camera adds
to every vector, and what is common there, as dark coats are in winter. It is then set against the same correlation
among the strangers, as in S-norm (Kenny, 2010). Between two different objects it is close to a standard normal, for any
encoder and scene. Distances are squared, between unit vectors.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...common import blas
from ...common.arrays import Bools, Floats, Ints

RIDGE = 2.0  # in variances of one object. A lower one whitens more, and lets fragments of one object hide each other
MADE_UP = 6  # strangers at the usual distance from everyone, who stand in while the scene has shown few
DUPLICATE = 0.2  # of the strangers' distance. Two vectors that are nearer are more likely of one object
PRIOR_PAIRS = 18  # that the expected deviation counts as. A scene's own pairs lack the lookalikes that were joined
TAIL = 0.43  # lookalikes make the strangers' upper tail heavier than a normal one. This straightens it
SPREAD_OUT = 1.35  # the strangers' distance down to which that is enough
MOST_TAIL = 1.6  # the most by which it is multiplied
UNEVEN = 0.25  # some objects are easier to know again than others: their scores' deviation, as a share of the mean
OFFSET_PAIRS = 4  # that the expectation of no offset between two cameras counts as
_MEAN_VARIANCE = 1e3  # the prior variance of the scene's mean, so large that the mean is taken out in full


class Strangers(NamedTuple):
    """How two different objects usually compare."""

    distance: float
    deviation: float  # of the Fisher transform of their partial correlation


def standard_scores(vectors: Floats, cameras: Ints, suspects: Bools, expected: Strangers) -> tuple[Floats, Strangers]:
    """Return the score of every pair `[n, n]`, and what these vectors show of the strangers.

    Args:
        vectors: `[n, dimension]`, of length 1.
        cameras: `[n]`, a number from 0 for the camera of each.
        suspects: `[n, n]`, the pairs that may well be of one object, and so are no sample of strangers.
        expected: What stands in while there are few vectors.
    """
    distances = np.maximum(2 - 2 * blas.product(vectors, vectors.T), 0).astype(np.float64)
    strangers = ~suspects & (distances > DUPLICATE * expected.distance)
    pairs = int(np.count_nonzero(strangers)) / 2
    usual = (float(distances[strangers].sum()) / 2 + expected.distance) / (pairs + 1)
    correlations = np.arctanh(_partial_correlations(1 - distances / usual).clip(-0.99, 0.99))
    deviations, deviation = _standardised(correlations, cameras, strangers, expected.deviation)
    return straightened(deviations, usual), Strangers(usual, deviation)


def log_likelihood_ratios(scores: Floats, separation: Floats) -> Floats:
    """How much likelier each score is for one object, whose mean score is `separation`, than for two."""
    variance = 1 + (UNEVEN * separation) ** 2
    ratios: Floats = (scores**2 - (scores - separation) ** 2 / variance - np.log(variance)) / 2
    return ratios


def straightened(deviations: Floats, distance: float) -> Floats:
    """Straighten the strangers' upper tail, which is the heavier the less their usual `distance` is."""
    tail = TAIL * min(max(SPREAD_OUT / distance, 1), MOST_TAIL)
    scores: Floats = 1.06 * np.arcsinh(tail * deviations) / tail
    return scores


def _partial_correlations(similarities: Floats) -> Floats:
    """Each pair's correlation given all the others, from similarities `[n, n]` that are 0 for usual strangers."""
    count = len(similarities)
    kernel = np.full((count + MADE_UP, count + MADE_UP), _MEAN_VARIANCE)
    kernel[:count, :count] += similarities
    np.fill_diagonal(kernel, _MEAN_VARIANCE + 1 + RIDGE)
    precision = np.linalg.inv(kernel)[:count, :count]
    # The covariance of a pair, given the rest, is the inverse of that pair's 2x2 block of the precision.
    diagonal = precision.diagonal()
    determinants = diagonal[:, None] * diagonal - precision**2 + np.eye(count)
    mean_error = (1 + RIDGE) / max(count + MADE_UP - 2, 1)  # both sides share it, and it is no likeness
    variances = np.maximum(diagonal / determinants - RIDGE - mean_error, 0.1)
    correlations: Floats = (-precision / determinants - mean_error) / np.sqrt(variances * variances.T)
    return correlations


def _standardised(correlations: Floats, cameras: Ints, strangers: Bools, expected: float) -> tuple[Floats, float]:
    """Set each correlation against the strangers' between the same two cameras, and give their overall deviation."""
    members = np.eye(cameras.max() + 1)[cameras]  # [n, camera]
    blocks = cameras[:, None], cameras
    pairs = members.T @ strangers @ members
    pairs[np.diag_indices_from(pairs)] /= 2  # within one camera, each pair occurs twice
    weights = strangers / np.where(cameras[:, None] == cameras, 2, 1)
    means = members.T @ (weights * correlations) @ members / (pairs + OFFSET_PAIRS)
    centred = correlations - means[blocks]
    squares = members.T @ (weights * centred**2) @ members
    freedom = max(1 - 3 / len(cameras), 0)  # of each pair, since few vectors tie each other down
    squares *= freedom
    pairs *= freedom
    overall = (np.triu(squares).sum() + PRIOR_PAIRS * expected**2) / (np.triu(pairs).sum() + PRIOR_PAIRS)
    variances = (squares + PRIOR_PAIRS * overall) / (pairs + PRIOR_PAIRS)
    return centred / np.sqrt(variances)[blocks], math.sqrt(overall)
