"""Which boxes are worth encoding: the most doubtful first, as far as the budget goes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.classes import Space
from ..common.settings import Settings
from .association import Matches
from .calibration import Calibration
from .judge import Situation, Verdict
from .parameters import Parameters
from .protocols import Spaces
from .quality import Quality
from .views import Views

NEW, UNCHECKED, LEAST = 4.0, 1.6, 0.35  # urgencies: with no embedding, with too few views, and the least that counts
PRESSING = 0.75 * NEW  # the urgency of a good first crop, which waits for no others
REPEAT_SECONDS = 0.14  # closer views say the same
IDLE_SHARE = 0.25  # of the budget that an encoder keeps where it tells nothing apart


class CropBudget:
    """Earns crops with time and spends them by urgency. It reads no wall clock, so a file always gives the same ids."""

    def __init__(self, settings: Settings, params: Parameters, spaces: Spaces) -> None:
        self._p = params
        self._spaces = spaces
        self._chunk = spaces.smallest_chunk()
        self._per_frame = settings.crop_budget
        self._rate = settings.crop_rate
        self._savings = self._most = self._waited = float("inf")

    def affords(self, space: Space) -> bool:
        return self._savings >= self._spaces.crop_cost(space)

    def choose(
        self,
        situation: Situation,
        matches: Matches,
        new: Ints,
        verdict: Verdict,
        quality: Quality | None,
        calibration: Callable[[Space], Calibration],
        seconds: float,
    ) -> dict[int, Space]:
        """The boxes to encode, each in the space of its track."""
        if quality is None:
            return {}
        cls = situation.found.cls.copy()
        cls[matches.cols] = situation.table.cls[matches.rows]
        numbers = cls.tolist()
        spaces = {number: self._spaces.kind_of(number)[0] for number in set(numbers)}
        costs = {number: self._spaces.crop_cost(space) for number, space in spaces.items() if space.encoder}
        eligible = np.array([number in costs for number in numbers], dtype=bool)
        worth = max((calibration(spaces[number]).contrast for number in costs), default=1)
        objects = np.count_nonzero(eligible[matches.cols] & situation.shown[matches.rows])
        self._earn(max(costs.values(), default=1), objects, seconds * max(IDLE_SHARE, worth))

        eligible &= verdict.real > self._p.crop_odds
        unseen = eligible[new].any() or any(views.embedding is None for views in situation.table.views[matches.rows])
        collecting = self._waited < self._p.batch_seconds  # a crop costs about half as much in a batch as alone
        if collecting and not unseen:
            return {}
        urgency = self._urgencies(situation, matches, new, quality) * eligible
        if collecting and urgency.max(initial=0) < PRESSING:
            return {}
        chosen = self._spend(urgency, [costs.get(number, 1) for number in numbers])
        return {col: spaces[numbers[col]] for col in chosen}

    def _earn(self, dearest: float, objects: int, seconds: float) -> None:
        rate = self._rate + objects
        self._most = max(rate, self._per_frame * dearest, self._chunk)
        self._savings = min(self._savings + rate * seconds, self._most)
        self._waited += seconds

    def _spend(self, urgency: Floats, costs: list[float]) -> list[int]:
        """A crop of a slow encoder `costs` several."""
        order = np.argsort(-urgency, kind="stable")
        if self._chunk > 1:
            return self._whole_chunk(order[urgency[order] > 0][: self._chunk].tolist(), urgency.max(initial=0))
        chosen = []
        for col in order[: self._per_frame].tolist():
            needed = LEAST + self._p.reserve_urgency * (1 - self._savings / self._most)
            if self._savings < costs[col] or urgency[col] < needed:
                break
            self._savings -= costs[col]
            self._waited = 0.0
            chosen.append(col)
        return chosen

    def _whole_chunk(self, cols: list[int], top: float) -> list[int]:
        """Where a pass costs a whole chunk, crops wait until one is earned; only the most urgent go on credit."""
        if top < LEAST or self._savings < (0 if top >= NEW / 2 else self._chunk):
            return []
        self._savings -= self._chunk
        return cols

    def _urgencies(self, situation: Situation, matches: Matches, new: Ints, quality: Quality) -> Floats:
        """How much each box needs its appearance, as its most urgent reason times the weight of its crop."""
        table = situation.table
        now = situation.now
        urgency = np.zeros(len(quality.weights))
        urgency[new] = NEW * np.maximum(quality.weights[new], 0.5)
        returning = (table.misses[matches.rows] > 0) & (now - table.seen[matches.rows] > self._p.same_seconds)
        at_stake = self._p.doubt_urgency * (returning | (matches.belief < self._p.doubt_odds))
        weights = quality.weights.tolist()
        for row, col, doubt in zip(matches.rows.tolist(), matches.cols.tolist(), at_stake.tolist(), strict=True):
            views = table.views[row]
            if views.embedding is None:
                urgency[col] = NEW * max(weights[col], 0.5)
            else:
                urgency[col] = weights[col] * max(
                    doubt, self._need(views, situation.shown[row], quality.clean[col], now)
                )
        return urgency

    def _need(self, views: Views, shown: bool, clean: bool, now: float) -> float:
        waited = now - views.viewed
        if not shown:
            return NEW * min(waited / REPEAT_SECONDS, 1) / 2
        if waited < REPEAT_SECONDS:
            return 0.0
        if views.checked < self._p.enough_weight or (clean and not views.clean):
            return UNCHECKED
        if waited < self._p.refresh_seconds or (views.clean and not clean):
            return 0.0
        return min(waited / self._p.refresh_seconds, 4) / 2
