"""One frame's usable detections, as arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..common import limits, log
from ..common.arrays import Bools, Floats, Ints
from ..common.classes import Classes
from .geometry import areas, corners, shared_areas, touching
from .parameters import Parameters

_FARTHEST = 1e6  # pixels
INSIDE = 0.8  # share of its area, from which a box lies in another
SAME_IOU = 0.7  # two boxes that overlap more are one object, as they are to non-maximum suppression


@dataclass
class Detections:
    index: Ints  # rows of the detector's output
    xywh: Floats  # upright boxes; for oriented ones, their envelopes
    xyxy: Floats
    rotated: Floats | None  # xywhr
    score: Floats
    cls: Ints
    family: Ints
    twins: tuple[Ints, Ints, Floats]  # a box, one that overlaps it much, and the doubt that this casts on the first
    contacts: tuple[Ints, Ints]  # pairs that overlap so much that their tracks may change places
    occlusion: Floats
    leaving: Bools  # at the frame's edge

    def __len__(self) -> int:
        return len(self.index)

    def doubts(self, tracked: Bools | None = None) -> Floats:
        """What to take off each score because it may be a second box on the object of a better or a `tracked` box."""
        (own, other, loss), doubt = self.twins, np.zeros_like(self.score)
        if len(own):
            first = (self.score[other] > self.score[own]) | ((self.score[other] == self.score[own]) & (other < own))
            first = first if tracked is None else tracked[other] | (first & ~tracked[own])
            np.maximum.at(doubt, own[first], loss[first])
        return doubt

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
    index = np.flatnonzero(sound & (table[:, -2] >= min_score))
    if len(index) > limits.BOXES:
        log.warn_once(f"a frame has over {limits.BOXES} boxes. Only the most confident {limits.BOXES} are tracked.")
        index = np.sort(index[np.argsort(-table[index, -2], kind="stable")[: limits.BOXES]])
    table, xywh, xyxy = table[index], xywh[index], xyxy[index]
    score, cls = table[:, -2], table[:, -1].astype(np.int64)
    rotated = table[:, :5] if oriented else None
    family = classes.codes(cls)
    own, other = touching(xywh)
    own, other = own[related := family[own] == family[other]], other[related]  # a sofa's box hides no cat on it
    if rotated is not None and rotated_iou is not None:
        overlap = inside = around = rotated_iou(rotated[own], rotated[other])
    else:
        shared, area = shared_areas(xyxy[own], xyxy[other]), areas(xyxy)
        overlap, inside, around = shared / (area[own] + area[other] - shared), shared / area[own], shared / area[other]
    occlusion = np.zeros_like(score)
    in_front = np.where(xyxy[other, 3] > xyxy[own, 3], np.float32(1), np.float32(0.5))
    np.maximum.at(occlusion, own, inside * in_front)
    # A detector's second box on an object scores well under its first. A second object scores about the same.
    twin = (overlap > p.duplicate_iou) | (np.maximum(inside, around) > INSIDE)
    loss = p.duplicate_loss + np.maximum(score[other] - score[own], 0) / 2
    loss[overlap > SAME_IOU] = 1
    twins, contacts = (own[twin], other[twin], loss[twin]), (own[close := overlap > SAME_IOU], other[close])
    return Detections(index, xywh, xyxy, rotated, score, cls, family, twins, contacts, occlusion, _leaving(xywh, shape))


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
