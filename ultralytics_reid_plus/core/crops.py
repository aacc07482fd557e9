"""The crop quality filter, which weighs each crop, and the crop budget, which chooses the boxes to encode."""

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
from .identity.matcher import Matcher
from .identity.protocols import Spaces
from .motion.detections import Detections
from .motion.table import TrackTable
from .parameters import Parameters
from .tracklet import Tracklet, View


class Quality(NamedTuple):
    """The quality of each box's crop, as far as it can be judged without the pixels."""

    weights: Floats  # [box]: its weight as evidence, from 0 to 1
    clean: Bools  # [box]: it passes the quality filter, unless it turns out to be blurred
    least_sharpness: float
    blurred_weight: float  # the factor on the weight of a crop that is under `least_sharpness`

    def views(self, embedded: Mapping[int, Embedded], now: float) -> dict[int, View]:
        """Return a view for each encoded crop, by the number of its box."""
        views = {}
        for col, crop in embedded.items():
            sharp = crop.sharpness >= self.least_sharpness
            weight = float(self.weights[col]) * (1 if sharp else self.blurred_weight)
            appearance = Tracklet(crop.vector, weight, sharp and bool(self.clean[col]), float(crop.grey), now)
            views[col] = View(appearance, crop.picture)
        return views


def judge_boxes(found: Detections, shape: tuple[int, ...], settings: Settings, p: Parameters) -> Quality:
    """Rate a frame's boxes by their size, score, occlusion and distance from the border of an image of `shape`."""
    sides = np.array(found.regions[:, 2:4], np.float64, order="C")
    margin = -math.inf if settings.border_margin is None else settings.border_margin
    least = settings.min_crop_size, settings.track_high_thresh, settings.max_occlusion
    weights, clean = _weigh_boxes(found.boxes, sides, shape[1], shape[0], margin, *least, p.full_detail, p.poor_crop)
    return Quality(weights, clean, settings.min_sharpness, p.poor_crop)


@compiled
def _weigh_boxes(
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
    """Return each box's weight, and whether it is clean. `sides` is `[box, 2]`: the width and height of its crop."""
    weights = np.empty(len(boxes), np.float64)
    clean = np.empty(len(boxes), np.bool_)
    for col, box in enumerate(boxes):
        small = min(sides[col, 0], sides[col, 1]) < least_side
        at_side = box.xyxy[0] <= margin or box.xyxy[2] >= frame_width - margin
        at_top_or_bottom = box.xyxy[1] <= margin or box.xyxy[3] >= frame_height - margin
        detail = min(max(sides[col, 0], sides[col, 1]) / full_detail, 1)
        weight = max(1 - box.occlusion, 0.05) * math.sqrt(min(max(box.score, 0.01), 1) * detail)
        weights[col] = weight * (poor_crop if small else 1) * (poor_crop if at_side else 1)
        clear = box.occlusion <= most_occlusion and np.float32(box.score) >= np.float32(least_score)
        clean[col] = clear and not (small or at_side or at_top_or_bottom)
    return weights, clean


class Outlook(NamedTuple):
    """What the crop budget knows of a frame: its tracks and boxes, as matched by motion alone."""

    table: TrackTable
    found: Detections
    tick: Tick
    quality: Quality
    shown: Bools  # [track]: it has an id
    matches: Records
    new: Ints  # the boxes that would start a track
    real: Floats  # [box]: the log odds that it is a real object


class CropBudget:
    """A token bucket of crops, which fills with footage time and is spent on the most urgent boxes.

    It reads no wall clock, so a file always gives the same ids.
    """

    def __init__(self, settings: Settings, params: Parameters, spaces: Spaces) -> None:
        self._p = params
        self._spaces = spaces
        self._chunk = spaces.smallest_chunk()
        self._per_frame = settings.crop_budget
        self._rate = settings.crop_rate
        self._savings = math.inf  # crops that are earned and not yet spent
        self._capacity = math.inf  # the most that can be saved
        self._waited = math.inf  # seconds since a crop was last chosen

    def affords(self, space: Space) -> bool:
        return self._savings >= self._spaces.crop_cost(space)

    def choose(self, outlook: Outlook, matcher: Callable[[Space], Matcher]) -> dict[int, Space]:
        """Return the boxes to encode, each with the embedding space of its track's class."""
        table, found, tick, quality, shown, matches, new, real = outlook
        cls = found["cls"].copy()
        cls[matches["col"]] = table.cls[matches["row"]]
        numbers = cls.tolist()
        spaces = {number: self._spaces.kind_of(number)[0] for number in set(numbers)}
        costs = {number: self._spaces.crop_cost(space) for number, space in spaces.items() if space.encoder}
        eligible = np.array([number in costs for number in numbers], dtype=bool)
        contrast = max((matcher(spaces[number]).contrast for number in costs), default=1)
        worth = (1 + min(contrast / self._p.full_contrast, 1)) / 2
        objects = int((eligible[matches["col"]] & shown[matches["row"]]).sum())
        self._earn(max(costs.values(), default=1), objects, tick.seconds * worth)

        eligible &= real > self._p.hiding_odds
        needy = np.zeros(len(eligible), bool)
        needy[new] = True
        needy[matches["col"]] = self._needs_view(table, matches, tick)
        needy &= eligible
        pressing = needy & (quality.weights > self._p.poor_crop)
        if self._waited < self._p.batch_seconds and not pressing.any():  # a crop costs half as much in a batch as alone
            return {}
        urgency = self._urgencies(table, matches, quality, tick.now) * eligible
        urgency[needy] = urgency.max(initial=0) + self._p.unsure_urgency + quality.weights[needy]
        chosen = self._spend(urgency, [costs.get(number, 1) for number in numbers])
        return {col: spaces[numbers[col]] for col in chosen}

    def _needs_view(self, table: TrackTable, matches: Records, tick: Tick) -> Bools:
        """Tell for each match whether its track has no view yet, or is back from an absence or a doubtful gap."""
        now = tick.now
        waited = now - np.array([views.viewed if views.recent else -np.inf for views in table.views[matches["row"]]])
        absent = now - table.seen[matches["row"]] > self._p.same_seconds + tick.seconds
        doubtful = (table.misses[matches["row"]] > 0) & (matches["belief"] < self._p.doubt_odds / 2)
        needy: Bools = np.isinf(waited) | absent | (doubtful & (waited > self._p.same_seconds))
        return needy

    def _earn(self, highest_cost: float, objects: int, seconds: float) -> None:
        """Add the crops that `seconds` of footage earn. Each object on screen adds one crop a second."""
        rate = self._rate + objects
        self._capacity = max(rate, self._per_frame * highest_cost, self._chunk)
        self._savings = min(self._savings + rate * seconds, self._capacity)
        self._waited += seconds

    def _spend(self, urgency: Floats, costs: list[float]) -> list[int]:
        """Choose the most urgent boxes that the savings pay for. `urgency` and `costs` have an entry for each box."""
        order = np.argsort(-urgency, kind="stable")
        if self._chunk > 1:
            return self._whole_chunk(order[urgency[order] > 0][: self._chunk].tolist(), urgency.max(initial=0))
        chosen = []
        for col in order[: self._per_frame].tolist():
            needed = self._p.least_urgency + 1 - self._savings / self._capacity
            if self._savings < costs[col] or urgency[col] < needed:
                break
            self._savings -= costs[col]
            self._waited = 0.0
            chosen.append(col)
        return chosen

    def _whole_chunk(self, cols: list[int], top_urgency: float) -> list[int]:
        """Pay for a whole batch of an encoder whose batch size is fixed, or return no boxes.

        Crops wait until a whole batch is earned. Only the most urgent are encoded on credit.
        """
        if top_urgency < self._p.least_urgency or self._savings < (
            0 if top_urgency >= self._p.unsure_urgency else self._chunk
        ):
            return []
        self._savings -= self._chunk
        return cols

    def _urgencies(self, table: TrackTable, matches: Records, quality: Quality, now: float) -> Floats:
        """Return each box's urgency: the time since its track's last view, times the weight of its crop."""
        p = self._p
        views = table.views[matches["row"]]
        waited = np.minimum([(now - own.viewed) / p.refresh_seconds for own in views], 2)
        unsure = np.array([own.checked < p.enough_weight for own in views], bool)
        contested = matches["belief"] < p.doubt_odds / 2
        need = np.where(unsure | contested, p.unsure_urgency * np.minimum(waited, 1 / 2), waited)
        urgency = np.zeros(len(quality.weights))
        filling = [min((now - own.viewed) / p.first_interval, 2) * (own.count < p.first_views) for own in views]
        urgency[matches["col"]] = np.maximum(
            need * quality.weights[matches["col"]], p.least_urgency * np.array(filling)
        )
        return urgency
