"""The solver for live tracks: one assignment of identities, in which "someone new" is a choice for each track."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from .decisions import Comparison
from .memory import Identity, Place
from .metric import Metric
from .solver import choose
from .tracklet import Tracklet


class Claimant(NamedTuple):
    """A track that may change its identity."""

    row: int
    query: Tracklet | None  # its views since `origin`
    origin: Place


class Candidate(NamedTuple):
    identity: Identity
    place: Place | None  # where it was last known to be
    holder: int | None = None  # the row of the track that has it
    in_view: bool = False  # that track is


class Choice(NamedTuple):
    candidate: Candidate | None  # None is someone new
    prior: float
    compared: Comparison


def decide(
    claimants: Sequence[Claimant], candidates: Sequence[Candidate], priors: Floats, metric: Metric, least_cosine: float
) -> dict[int, Choice]:
    """A choice for each claimant's row. `priors` are `[claimant, candidate]`."""
    own = np.array([[candidate.holder == claimant.row for candidate in candidates] for claimant in claimants])
    ratios = np.zeros(priors.shape)
    seen = {place: claimant.query for place, claimant in enumerate(claimants) if claimant.query}
    if seen:
        looks = [one.identity.look._replace(id=one.identity.id) for one in candidates if one.identity.look]
        ratios[list(seen)] = metric.llr(list(seen.values()), looks)
        if least_cosine > -1:
            cosines = np.array([[query.vector @ look.vector for look in looks] for query in seen.values()])
            priors[list(seen)] += np.where((cosines < least_cosine) & ~own[list(seen)], -np.inf, 0)
    odds = ratios + priors
    rows, cols = np.nonzero(odds > 0)
    chosen = choose(rows, cols, odds[rows, cols])
    taken = dict(zip(rows[chosen].tolist(), cols[chosen].tolist(), strict=True))

    choices = {}
    rivals = np.where(own, -np.inf, odds).argmax(axis=1).tolist()
    for place, claimant in enumerate(claimants):
        col = taken.get(place)
        rival = rivals[place] if col is None or own[place, col] else col
        kept = float(ratios[place, own[place]][0]) if own[place].any() else math.nan
        compared = Comparison(kept)
        if not own[place, rival] and priors[place, rival] > -np.inf:
            compared = Comparison(kept, candidates[rival].identity.id, ratios[place, rival], -priors[place, rival])
        choices[claimant.row] = (
            Choice(None, 0, compared) if col is None else Choice(candidates[col], priors[place, col], compared)
        )
    return choices
