"""Which boxes are worth encoding, and how much each crop says: the quality filter and the crop budget."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints, Records
from ..common.classes import Space
from ..common.measurements import Embedded
from ..common.settings import Settings
from .clock import Tick
from .compiled import compiled
from .identity.protocols import Spaces
from .identity.scores import Metric
from .motion.detections import Detections
from .motion.table import TrackTable
from .parameters import Parameters
from .tracklet import Tracklet, View


class Quality(NamedTuple):
    """What can be told of a frame's boxes without their pixels."""

    weights: Floats  # as evidence, from 0 to 1
    clean: Bools
    least_sharpness: float
    blurred_weight: float  # factor

    def views(self, embedded: Mapping[int, Embedded], now: float) -> dict[int, View]:
        views = {}
        for col, crop in embedded.items():
            sharp = crop.sharpness >= self.least_sharpness
            weight = float(self.weights[col]) * (1 if sharp else self.blurred_weight)
            appearance = Tracklet(crop.vector, weight, sharp and bool(self.clean[col]), float(crop.grey), now)
            views[col] = View(appearance, crop.picture)
        return views


def judge_boxes(found: Detections, shape: tuple[int, ...], settings: Settings, p: Parameters) -> Quality:
    sides = np.array(found.regions[:, 2:4], np.float64, order="C")
    margin = -math.inf if settings.border_margin is None else settings.border_margin
    least = settings.min_crop_size, settings.track_high_thresh, settings.max_occlusion
    weights, clean = _judged(found.boxes, sides, shape[1], shape[0], margin, *least, p.full_detail, p.poor_crop)
    return Quality(weights, clean, settings.min_sharpness, p.poor_crop)


@compiled
def _judged(
    boxes: Records,
    sides: Floats,
    frame_width: int,
    frame_height: int,
    margin: float,
    least_side: float,
    least_score: float,
    most_occlusion: float,
    full_detail: float,
    poor_crop: float,
) -> tuple[Floats, Bools]:
    weights = np.empty(len(boxes), np.float64)
    clean = np.empty(len(boxes), np.bool_)
    for col, box in enumerate(boxes):
        small = min(sides[col, 0], sides[col, 1]) < least_side
        at_side = box.xyxy[0] <= margin or box.xyxy[2] >= frame_width - margin
        at_end = box.xyxy[1] <= margin or box.xyxy[3] >= frame_height - margin
        detail = min(max(sides[col, 0], sides[col, 1]) / full_detail, 1)
        weight = max(1 - box.occlusion, 0.05) * math.sqrt(min(max(box.score, 0.01), 1) * detail)
        weights[col] = weight * (poor_crop if small else 1) * (poor_crop if at_side else 1)
        plain = box.occlusion <= most_occlusion and np.float32(box.score) >= np.float32(least_score)
        clean[col] = plain and not (small or at_side or at_end)
    return weights, clean


class Outlook(NamedTuple):
    """One stream's frame, as motion alone sees it."""

    table: TrackTable
    found: Detections
    tick: Tick
    quality: Quality
    shown: Bools  # by track: it has an id
    matches: Records
    new: Ints  # the boxes that would start a track
    real: Floats  # the log odds of each box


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

    def choose(self, outlook: Outlook, metric: Callable[[Space], Metric]) -> dict[int, Space]:
        """The boxes to encode, each in the space of its track."""
        table, found, tick, quality, shown, matches, new, real = outlook
        cls = found["cls"].copy()
        cls[matches["col"]] = table.cls[matches["row"]]
        numbers = cls.tolist()
        spaces = {number: self._spaces.kind_of(number)[0] for number in set(numbers)}
        costs = {number: self._spaces.crop_cost(space) for number, space in spaces.items() if space.encoder}
        eligible = np.array([number in costs for number in numbers], dtype=bool)
        contrast = max((metric(spaces[number]).contrast for number in costs), default=1)
        worth = (1 + min(contrast / self._p.full_contrast, 1)) / 2
        objects = int((eligible[matches["col"]] & shown[matches["row"]]).sum())
        self._earn(max(costs.values(), default=1), objects, tick.seconds * worth)

        eligible &= real > self._p.hiding_odds
        unseen = np.zeros(len(eligible), bool)
        unseen[new] = True
        unseen[matches["col"]] = self._unseen(table, matches, tick)
        unseen &= eligible
        pressing = unseen & (quality.weights > self._p.poor_crop)
        if self._waited < self._p.batch_seconds and not pressing.any():  # a crop costs half as much in a batch as alone
            return {}
        urgency = self._urgencies(table, matches, quality, tick.now) * eligible
        urgency[unseen] = urgency.max(initial=0) + self._p.unsure_urgency + quality.weights[unseen]
        chosen = self._spend(urgency, [costs.get(number, 1) for number in numbers])
        return {col: spaces[numbers[col]] for col in chosen}

    def _unseen(self, table: TrackTable, matches: Records, tick: Tick) -> Bools:
        """The matched tracks with no view yet, or none since an absence or a doubtful reunion."""
        now = tick.now
        waited = now - np.array([views.viewed if views.recent else -np.inf for views in table.views[matches["row"]]])
        absent = now - table.seen[matches["row"]] > self._p.same_seconds + tick.seconds
        doubtful = (table.misses[matches["row"]] > 0) & (matches["belief"] < self._p.doubt_odds / 2)
        unseen: Bools = np.isinf(waited) | absent | (doubtful & (waited > self._p.same_seconds))
        return unseen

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
            needed = self._p.least_urgency + 1 - self._savings / self._most
            if self._savings < costs[col] or urgency[col] < needed:
                break
            self._savings -= costs[col]
            self._waited = 0.0
            chosen.append(col)
        return chosen

    def _whole_chunk(self, cols: list[int], top: float) -> list[int]:
        """Where a pass costs a whole chunk, crops wait until one is earned; only the most urgent go on credit."""
        if top < self._p.least_urgency or self._savings < (0 if top >= self._p.unsure_urgency else self._chunk):
            return []
        self._savings -= self._chunk
        return cols

    def _urgencies(self, table: TrackTable, matches: Records, quality: Quality, now: float) -> Floats:
        """How long each matched box's track has gone without a view, times the weight that its crop would have."""
        p = self._p
        views = table.views[matches["row"]]
        waited = np.minimum([(now - own.viewed) / p.refresh_seconds for own in views], 2)
        unsure = np.array([own.checked < p.enough_weight for own in views], bool)
        contested = matches["belief"] < p.doubt_odds / 2
        need = np.where(unsure | contested, p.unsure_urgency * np.minimum(waited, 1 / 2), waited)
        urgency = np.zeros(len(quality.weights))
        urgency[matches["col"]] = need * quality.weights[matches["col"]]
        return urgency
