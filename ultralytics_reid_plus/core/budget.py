"""Which boxes are worth encoding: the most doubtful first, as far as the budget goes."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.settings import Settings
from .association import Verdict
from .parameters import Parameters
from .table import TrackTable
from .track import Track, TrackState

NEW, UNCHECKED, LEAST = 4.0, 1.6, 0.35  # urgencies: with no embedding, with too few views, and the least that counts
PRESSING = 0.75 * NEW  # the urgency of a good first crop, which waits for no others
REPEAT_SECONDS = 0.14  # closer views say the same


class CropBudget:
    """Earns crops with time and spends them by urgency. It reads no wall clock, so a file always gives the same ids."""

    def __init__(self, settings: Settings, params: Parameters, chunk: int) -> None:
        self._params, self._chunk = params, chunk
        self._per_frame, self._rate = settings.crop_budget, settings.crop_rate
        self._savings = self._most = self._waited = float("inf")

    @property
    def collecting(self) -> bool:
        """Whether crops wait for each other, since one costs about half as much in a batch as alone."""
        return self._waited < self._params.batch_seconds

    def affords(self, cost: float) -> bool:
        return self._savings >= cost

    def earn(self, dearest: float, objects: int, seconds: float) -> None:
        rate = self._rate + objects
        self._most = max(rate, self._per_frame * dearest, self._chunk)
        self._savings = min(self._savings + rate * seconds, self._most)
        self._waited += seconds

    def spend(self, urgency: Floats, costs: Floats) -> Ints:
        """A crop of a slow encoder `costs` several."""
        if self.collecting and urgency.max(initial=0) < PRESSING:
            return np.empty(0, np.int64)
        order = np.argsort(-urgency, kind="stable")
        if self._chunk > 1:
            return self._whole_chunk(order[urgency[order] > 0][: self._chunk], urgency.max(initial=0))
        chosen = []
        for column in order[: self._per_frame].tolist():
            needed = LEAST + self._params.reserve_urgency * (1 - self._savings / self._most)
            if not self.affords(costs[column]) or urgency[column] < needed:
                break
            self._savings -= costs[column]
            chosen.append(column)
            self._waited = 0.0
        return np.array(chosen, dtype=np.int64)

    def _whole_chunk(self, columns: Ints, top: float) -> Ints:
        """Where a pass costs a whole chunk, crops wait until one is earned; only the most urgent go on credit."""
        if top < LEAST or self._savings < (0 if top >= NEW / 2 else self._chunk):
            return columns[:0]
        self._savings -= self._chunk
        return columns


def urgencies(table: TrackTable, trial: Verdict, weights: Floats, clean: Bools, now: float, p: Parameters) -> Floats:
    """How much each box needs its appearance, as its most urgent reason times the weight of its crop."""
    urgency, (matches, margins, new, _) = np.zeros(len(weights)), trial
    urgency[new] = NEW * np.maximum(weights[new], 0.5)
    rows, cols = matches.T
    returning = (table.misses[rows] > 0) & (now - table.seen[rows] > p.same_seconds)
    doubt = p.doubt_urgency * (returning | (margins < p.doubt_margin))
    for row, column, at_stake, weight, is_clean in zip(
        rows.tolist(), cols.tolist(), doubt.tolist(), weights[cols].tolist(), clean[cols].tolist(), strict=True
    ):
        track = table.tracks[row]
        if track.embedding is None:
            urgency[column] = NEW * max(weight, 0.5)
        else:
            urgency[column] = weight * max(at_stake, _need(track, is_clean, now, p))
    return urgency


def _need(track: Track, clean: bool, now: float, p: Parameters) -> float:
    waited = now - track.viewed
    if track.state is TrackState.TENTATIVE:
        return NEW * min(waited / REPEAT_SECONDS, 1) / 2
    if waited < REPEAT_SECONDS:
        return 0.0
    if track.checked < p.enough_weight or (clean and not track.clean):
        return UNCHECKED
    if waited < p.refresh_seconds or (track.clean and not clean):
        return 0.0
    return min(waited / p.refresh_seconds, 4) / 2
