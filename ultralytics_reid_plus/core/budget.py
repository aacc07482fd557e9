"""Which boxes are worth encoding: the most doubtful first, as far as the budget goes."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.settings import Settings
from .association import Verdict
from .parameters import Parameters
from .table import TrackTable
from .track import Track, TrackState


class CropBudget:
    """Earns crops with time and spends them by urgency. It reads no wall clock, so a file always gives the same ids."""

    def __init__(self, settings: Settings, params: Parameters, chunk: int) -> None:
        self._params, self._chunk = params, chunk
        self._per_frame, self._rate = settings.crop_budget, settings.crop_rate
        self._savings = float("inf")

    def spend(self, urgency: Floats, objects: int, seconds: float) -> Ints:
        p, rate = self._params, self._rate + objects
        most = max(rate * p.savings_seconds, self._per_frame, self._chunk)
        self._savings = min(self._savings + rate * seconds, most)
        order = np.argsort(-urgency, kind="stable")
        if self._chunk > 1:
            return self._whole_chunk(order[urgency[order] > 0][: self._chunk], urgency.max(initial=0))
        chosen = []
        for column in order[: self._per_frame].tolist():
            if self._savings < 1 or urgency[column] < p.least_urgency + p.reserve_urgency * (1 - self._savings / most):
                break
            self._savings -= 1
            chosen.append(column)
        return np.array(chosen, dtype=np.int64)

    def _whole_chunk(self, columns: Ints, top: float) -> Ints:
        """Where a pass costs a whole chunk, crops wait until one is earned; only the most urgent go on credit."""
        if top < self._params.least_urgency or self._savings < (
            0 if top >= self._params.new_urgency / 2 else self._chunk
        ):
            return columns[:0]
        self._savings -= self._chunk
        return columns


def urgencies(table: TrackTable, trial: Verdict, weights: Floats, clean: Bools, now: float, p: Parameters) -> Floats:
    """How much each box needs its appearance, as its most urgent reason times the weight of its crop."""
    urgency, (matches, margins, new, _) = np.zeros(len(weights)), trial
    urgency[new] = p.new_urgency * np.maximum(weights[new], 0.5)
    rows, cols = matches.T
    returning = (table.misses[rows] > 0) & (now - table.seen[rows] > p.return_seconds)
    doubt = np.maximum(p.return_urgency * returning, p.contest_urgency * (margins < p.contest_margin))
    for row, column, at_stake, weight, is_clean in zip(
        rows.tolist(), cols.tolist(), doubt.tolist(), weights[cols].tolist(), clean[cols].tolist(), strict=True
    ):
        track = table.tracks[row]
        if track.embedding is None:
            urgency[column] = p.new_urgency * max(weight, 0.5)
        else:
            urgency[column] = weight * max(at_stake, _need(track, is_clean, now, p))
    return urgency


def _need(track: Track, clean: bool, now: float, p: Parameters) -> float:
    waited = now - track.viewed
    if track.state is TrackState.TENTATIVE:
        return p.new_urgency * min(waited / p.repeat_seconds, 1) / 2
    if waited < p.repeat_seconds:
        return 0.0
    if track.checked < p.checked_weight or (clean and not track.clean):
        return p.unchecked_urgency
    interval = p.refresh_seconds * (1 + p.settling * min(track.checked / 10, 1))
    if waited < interval or (track.clean and not clean):
        return 0.0
    return p.refresh_urgency * min(waited / interval, 4)
