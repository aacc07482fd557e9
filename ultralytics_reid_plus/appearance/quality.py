"""The quality filter: which crops may enter a track's memory, and how much each says."""

from __future__ import annotations

import cv2
import numpy as np

from ..arrays import Bools, Floats, Pixels
from ..config import Settings
from .crops import shrunk

SHARPNESS_SIDE = 128  # larger crops are shrunk to this, so that the measure doesn't depend on the resolution
GREY_LEVELS = 2  # between the channels of a pixel that counts as grey
OCCLUSION_POWER = 1.3
SCORE_POWER = 0.49
FULL_DETAIL, DETAIL_POWER = 128, 0.47  # a crop with a shorter long side says less
CUT_AT_SIDE, CUT_AT_END = 0.42, 0.81  # what a crop is still worth when the frame's edge cuts it
SMALL_OR_BLURRED = 0.5


def judge_boxes(
    xyxy: Floats, regions: Floats, score: Floats, occlusion: Floats, shape: tuple[int, ...], settings: Settings
) -> tuple[Floats, Bools]:
    """Each box's weight as evidence, from 0 to 1, and whether it is clean, as far as can be told without its pixels."""
    small = np.minimum(regions[:, 2], regions[:, 3]) < settings.min_crop_size
    weight = np.maximum(1 - occlusion, 0.05) ** OCCLUSION_POWER * np.clip(score, 0.01, 1) ** SCORE_POWER
    weight *= np.minimum(np.maximum(regions[:, 2], regions[:, 3]) / FULL_DETAIL, 1) ** DETAIL_POWER
    weight[small] *= SMALL_OR_BLURRED
    clean = ~small & (occlusion <= settings.max_occlusion) & (score >= settings.confident)
    if (margin := settings.border_margin) is not None:
        at_side = (xyxy[:, 0] <= margin) | (xyxy[:, 2] >= shape[1] - margin)
        at_end = (xyxy[:, 1] <= margin) | (xyxy[:, 3] >= shape[0] - margin)
        weight[at_side] *= CUT_AT_SIDE
        weight[at_end] *= CUT_AT_END
        clean &= ~(at_side | at_end)
    return weight, clean


def sharpness(crop: Pixels) -> float:
    """The variance of the Laplacian."""
    grey = cv2.cvtColor(shrunk(crop, SHARPNESS_SIDE), cv2.COLOR_BGR2GRAY)
    deviation = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1]
    return float(deviation[0, 0]) ** 2


def is_grey(crop: Pixels) -> bool:
    """Even grey clothes have some colour in a colour picture, so this tells night vision and the like."""
    sample = crop[:: max(len(crop) // 12, 1), :: max(crop.shape[1] // 6, 1)]
    return bool(np.ptp(sample, axis=2).max() <= GREY_LEVELS)
