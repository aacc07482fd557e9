"""The quality filter: which crops may enter a track's memory, and how much each says."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Records
from ..common.measurements import Embedded
from ..common.settings import Settings
from .compiled import compiled
from .detections import Detections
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
            look = Tracklet(crop.vector, weight, sharp and bool(self.clean[col]), float(crop.grey), now)
            views[col] = View(look, crop.picture)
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
