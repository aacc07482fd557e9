"""The quality filter: which crops may enter a track's memory, and how much each says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats
from ..common.measurements import Embedded
from ..common.settings import Settings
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
    xyxy = found.xyxy
    sides = found.regions[:, 2:4]
    small = sides.min(axis=1) < settings.min_crop_size
    weight = np.maximum(1 - found.occlusion, 0.05) * np.sqrt(
        np.clip(found.score, 0.01, 1) * np.minimum(sides.max(axis=1) / p.full_detail, 1)
    )
    weight[small] *= p.poor_crop
    clean = ~small & (found.occlusion <= settings.max_occlusion) & (found.score >= settings.track_high_thresh)
    if (margin := settings.border_margin) is not None:
        at_side = (xyxy[:, 0] <= margin) | (xyxy[:, 2] >= shape[1] - margin)
        at_end = (xyxy[:, 1] <= margin) | (xyxy[:, 3] >= shape[0] - margin)
        weight[at_side] *= p.poor_crop
        clean &= ~(at_side | at_end)
    return Quality(weight, clean, settings.min_sharpness, p.poor_crop)
