"""Which boxes are worth encoding: the most doubtful first, as far as the budget goes."""

from __future__ import annotations

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..config import Settings
from ..identity.tracklet import Tracklet
from . import association
from .tracks import Tracks

# How urgent each reason is. A box's urgency is its highest reason times the weight that its crop would have.
NEW = 3.9
RETURNING = 2.6
CONTESTED = 2.4
UNCHECKED = 1.6
REFRESH = 0.52
RETURN_SECONDS = 0.26  # a track hidden for longer has to show that it is the same object
REFRESH_SECONDS = 0.66
SETTLING = 1.0  # a track that has long been out of question is refreshed this much less often
REPEAT_SECONDS = 0.14  # two crops closer in time say the same
CHECKED = 2.3  # weight of views after which a track counts as checked
LEAST = 0.34  # urgency under which a crop is never worth it
RESERVE = 0.85  # the urgency needed rises by this much as the savings run out
SAVINGS_SECONDS = 1.0


class CropBudget:
    """Earns crops with time and spends them by urgency. It reads no wall clock, so a file always gives the same ids."""

    def __init__(self, settings: Settings, chunk: int) -> None:
        self._chunk = chunk
        self._per_frame, self._rate = settings.crop_budget, settings.crop_rate
        self._savings = float("inf")

    def spend(self, urgency: Floats, objects: int, seconds: float) -> Ints:
        rate = self._rate + objects
        most = max(rate * SAVINGS_SECONDS, self._per_frame, self._chunk)
        self._savings = min(self._savings + rate * seconds, most)
        order = np.argsort(-urgency, kind="stable")
        if self._chunk > 1:
            return self._whole_chunk(order[urgency[order] > 0][: self._chunk], urgency.max(initial=0))
        chosen = []
        for column in order[: self._per_frame].tolist():
            if self._savings < 1 or urgency[column] < LEAST + RESERVE * (1 - self._savings / most):
                break
            self._savings -= 1
            chosen.append(column)
        return np.array(chosen, dtype=np.int64)

    def _whole_chunk(self, columns: Ints, top: float) -> Ints:
        """Where a pass costs a whole chunk, crops wait until one is earned; only the most urgent go on credit."""
        if top < LEAST or self._savings < (0 if top >= NEW / 2 else self._chunk):
            return columns[:0]
        self._savings -= self._chunk
        return columns


def urgencies(
    tracks: Tracks, matches: Ints, margins: Floats, new: Ints, weights: Floats, clean: Bools, now: float
) -> Floats:
    """How much each box needs its appearance, given what motion alone made of the frame."""
    urgency = np.zeros(len(weights))
    urgency[new] = NEW * np.maximum(weights[new], 0.5)
    rows, cols = matches.T
    returning = (tracks.misses[rows] > 0) & (now - tracks.seen[rows] > RETURN_SECONDS)
    doubt = np.maximum(RETURNING * returning, CONTESTED * (margins < association.CONTEST))
    for row, column, at_stake, weight, is_clean in zip(
        rows.tolist(), cols.tolist(), doubt.tolist(), weights[cols].tolist(), clean[cols].tolist(), strict=True
    ):
        tracklet = tracks.tracklets[row]
        if tracklet.embedding is None:
            urgency[column] = NEW * max(weight, 0.5)
        else:
            urgency[column] = weight * max(at_stake, _need(tracklet, is_clean, now))
    return urgency


def _need(tracklet: Tracklet, clean: bool, now: float) -> float:
    waited = now - tracklet.viewed
    if not tracklet.identity.id:
        return NEW * min(waited / REPEAT_SECONDS, 1) / 2
    if waited < REPEAT_SECONDS:
        return 0.0
    if tracklet.checked < CHECKED or (clean and not tracklet.clean):
        return UNCHECKED
    interval = REFRESH_SECONDS * (1 + SETTLING * min(tracklet.checked / 10, 1))
    if waited < interval or (tracklet.clean and not clean):
        return 0.0
    return REFRESH * min(waited / interval, 4)
