"""One frame's usable detections, as arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..common import limits, log
from ..common.arrays import Bools, Floats, Ints
from ..common.classes import Classes
from .assignment import areas, corners, intersections
from .parameters import Parameters

_FARTHEST = 1e6  # pixels


@dataclass
class Detections:
    index: Ints  # rows of the detector's output
    xywh: Floats  # upright boxes; for oriented ones, their envelopes
    xyxy: Floats
    rotated: Floats | None  # xywhr
    score: Floats
    cls: Ints
    family: Ints
    overlap: Floats  # IoU of every pair within a family
    inside: Floats  # [i, j]: the share of i that lies in j, within a family
    occlusion: Floats
    leaving: Bools  # at the frame's edge

    def __len__(self) -> int:
        return len(self.index)

    @property
    def regions(self) -> Floats:
        """What to crop: xywh, or xywhr."""
        return self.xywh if self.rotated is None else self.rotated


def read_detections(
    table: Floats,
    shape: tuple[int, ...] | None,
    classes: Classes,
    min_score: float,
    p: Parameters,
    rotated_iou: Callable[[Floats], Floats] | None = None,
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
    index = np.flatnonzero(sound & (table[:, -2] >= min_score))
    if len(index) > limits.BOXES:
        log.warn_once(f"a frame has over {limits.BOXES} boxes. Only the most confident {limits.BOXES} are tracked.")
        index = np.sort(index[np.argsort(-table[index, -2], kind="stable")[: limits.BOXES]])
    table, xywh, xyxy = table[index], xywh[index], xyxy[index]
    score, cls = table[:, -2], table[:, -1].astype(np.int64)
    rotated = table[:, :5] if oriented else None
    family = classes.codes(cls)
    related = family[:, None] == family  # a sofa's box holds all of the cat on it, and hides none
    np.fill_diagonal(related, False)
    if rotated is not None and rotated_iou is not None:
        overlap = inside = rotated_iou(rotated) * related
    else:
        shared, area = intersections(xyxy, xyxy) * related, areas(xyxy)
        overlap, inside = shared / (area[:, None] + area - shared), shared / area[:, None]
    cover = inside * np.where(xyxy[:, 3] > xyxy[:, None, 3], np.float32(1), np.float32(p.behind))
    cover *= score >= p.cover_confidence
    occlusion, leaving = cover.max(axis=1, initial=0), _leaving(xywh, shape)
    return Detections(index, xywh, xyxy, rotated, score, cls, family, overlap, inside, occlusion, leaving)


def _leaving(xywh: Floats, shape: tuple[int, ...] | None) -> Bools:
    if shape is None:
        return np.zeros(len(xywh), bool)
    middle = np.array([shape[1] / 2, shape[0] / 2], np.float32)
    # Off centre as well, since a tall object near the camera touches the edge without going anywhere.
    off_centre = np.abs(xywh[:, :2] - middle)
    return np.asarray(((off_centre + 0.6 * xywh[:, 2:] > middle) & (off_centre > 0.6 * middle)).any(axis=1))


def _envelopes(xywhr: Floats) -> Floats:
    x, y, width, height, angle = xywhr[:, :5].T
    cos, sin = np.abs(np.cos(angle)), np.abs(np.sin(angle))
    return np.column_stack([x, y, width * cos + height * sin, width * sin + height * cos])
