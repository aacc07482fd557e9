"""The quality filter: which crops may enter a track's memory, and how much each says."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Bools, Floats
from ..common.settings import Settings
from .detections import Detections
from .parameters import Parameters

FULL_DETAIL = 128  # pixels: a smaller crop says less


def judge_boxes(found: Detections, shape: tuple[int, ...], settings: Settings, p: Parameters) -> tuple[Floats, Bools]:
    """Each box's weight as evidence, from 0 to 1, and whether it is clean, as far as can be told without its pixels."""
    xyxy, sides = found.xyxy, found.regions[:, 2:4]
    small = sides.min(axis=1) < settings.min_crop_size
    weight = np.maximum(1 - found.occlusion, 0.05) * np.sqrt(
        np.clip(found.score, 0.01, 1) * np.minimum(sides.max(axis=1) / FULL_DETAIL, 1)
    )
    weight[small] *= p.poor_crop
    clean = ~small & (found.occlusion <= settings.max_occlusion) & (found.score >= settings.track_high_thresh)
    if (margin := settings.border_margin) is not None:
        at_side = (xyxy[:, 0] <= margin) | (xyxy[:, 2] >= shape[1] - margin)
        at_end = (xyxy[:, 1] <= margin) | (xyxy[:, 3] >= shape[0] - margin)
        weight[at_side] *= p.poor_crop
        clean &= ~(at_side | at_end)
    return weight, clean
