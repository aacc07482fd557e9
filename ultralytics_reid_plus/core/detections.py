"""One frame's usable detections, as arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common import limits, log
from ..common.arrays import Floats, Ints
from ..common.classes import Classes
from ..common.settings import Settings
from .geometry import areas, corners, shared_areas, touching
from .parameters import Parameters

_FARTHEST = 1e6  # pixels
FITTED_THRESHOLD = 0.25  # the `new_track_thresh` that the networks were fitted with


class Overlaps(NamedTuple):
    """Pairs of boxes of one family that overlap, each in both orders."""

    own: Ints
    other: Ints
    shares: Floats  # [3, pair]: the IoU, the share of the own box that is inside the other, and the reverse


@dataclass
class Detections:
    index: Ints  # rows of the detector's output
    xywh: Floats  # upright boxes; for oriented ones, their envelopes
    xyxy: Floats
    rotated: Floats | None  # xywhr
    score: Floats
    standing: Floats  # the score on the networks' scale, on which `new_track_thresh` is `FITTED_THRESHOLD`
    cls: Ints
    family: Ints
    overlaps: Overlaps
    occlusion: Floats
    noise: Floats  # how far its centre may be off, in sizes
    frame: tuple[int, int] | None  # width and height

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def variance(self) -> Floats:
        """Of each of xywh, where boxes are of the usual quality. A side is twice as far off as the centre."""
        deviation = self.noise * np.maximum(self.xywh[:, 2], self.xywh[:, 3])
        variance: Floats = deviation[:, None] ** 2 * np.array([1, 1, 4, 4], np.float32)
        return variance

    @property
    def regions(self) -> Floats:
        """What to crop: xywh, or xywhr."""
        return self.xywh if self.rotated is None else self.rotated


def read_detections(
    table: Floats,
    shape: tuple[int, ...] | None,
    classes: Classes,
    settings: Settings,
    p: Parameters,
    rotated_iou: Callable[[Floats, Floats], Floats] | None = None,
) -> Detections:
    """Rows of `[xywh or xywhr, score, class]`, without those that are too weak or can't be real."""
    oriented = table.shape[1] == 7
    with np.errstate(invalid="ignore", over="ignore"):
        table = table.astype(np.float32)
        sound = (np.abs(table) < _FARTHEST).all(axis=1) & (table[:, 2:4] > 1e-3).all(axis=1)
        xywh = _envelopes(table) if oriented else table[:, :4]
        xyxy = corners(xywh)
        sound &= (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)
    if shape is not None:
        sound &= (xyxy[:, 2] > 0) & (xyxy[:, 3] > 0) & (xyxy[:, 0] < shape[1]) & (xyxy[:, 1] < shape[0])
    if not sound.all():
        log.warn_once("boxes that have no area, are not finite or lie outside the frame are ignored.")
    index = np.flatnonzero(sound & (table[:, -2] >= settings.track_low_thresh))
    if len(index) > limits.BOXES:
        log.warn_once(f"a frame has over {limits.BOXES} boxes. Only the most confident {limits.BOXES} are tracked.")
        index = np.sort(index[np.argsort(-table[index, -2], kind="stable")[: limits.BOXES]])
    table = table[index]
    xywh = xywh[index]
    xyxy = xyxy[index]
    score = table[:, -2]
    cls = table[:, -1].astype(np.int64)
    rotated = table[:, :5] if oriented else None
    family = classes.codes(cls)

    own, other = touching(xywh)
    related = family[own] == family[other]  # a sofa's box hides no cat on it
    own = own[related]
    other = other[related]
    if rotated is not None and rotated_iou is not None:
        shares = np.tile(rotated_iou(rotated[own], rotated[other]), (3, 1))
    else:
        shared = shared_areas(xyxy[own], xyxy[other])
        area = areas(xyxy)
        shares = shared / np.array([area[own] + area[other] - shared, area[own], area[other]])
    occlusion = np.zeros_like(score)
    in_front = np.where(xyxy[other, 3] > xyxy[own, 3], np.float32(1), np.float32(0.5))
    np.maximum.at(occlusion, own, shares[1] * in_front)

    threshold = min(max(settings.new_track_thresh, 0.01), 0.99)
    standing = np.interp(score, [0, threshold, 1], [0, FITTED_THRESHOLD, 1]).astype(np.float32)
    noise = p.box_noise * (1 + p.poor_noise * (1 - standing + occlusion))
    frame = None if shape is None else (shape[1], shape[0])
    overlaps = Overlaps(own, other, shares)
    return Detections(index, xywh, xyxy, rotated, score, standing, cls, family, overlaps, occlusion, noise, frame)


def _envelopes(xywhr: Floats) -> Floats:
    x, y, width, height, angle = xywhr[:, :5].T
    cos, sin = np.abs(np.cos(angle)), np.abs(np.sin(angle))
    return np.column_stack([x, y, width * cos + height * sin, width * sin + height * cos])
