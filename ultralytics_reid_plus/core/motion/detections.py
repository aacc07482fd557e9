"""One frame's usable detections, as records."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common import limits, log
from ...common.arrays import Floats, Ints, Records
from ...common.classes import Classes
from ...common.settings import Settings
from ..compiled import compiled
from ..parameters import Parameters

_FARTHEST = 1e6  # pixels: a box with a larger coordinate is invalid
SAME_OBJECT_IOU = 0.7  # over which boxes of aliased classes are one object, as in Ultralytics' own suppression
FITTED_THRESHOLD = 0.25  # the `new_track_thresh` that the networks were fitted with

BOX = np.dtype(
    [
        ("index", "i8"),  # its row in the detector's output
        ("frame", "i8"),  # its stream's place in the batch
        ("xywh", "f8", 4),  # upright; for an oriented box, its envelope
        ("xyxy", "f8", 4),
        ("score", "f8"),
        ("standing", "f8"),  # the score on the networks' scale, on which `new_track_thresh` is `FITTED_THRESHOLD`
        ("cls", "i8"),
        ("family", "i8"),
        ("occlusion", "f8"),  # the largest share of it that another box may hide
        ("noise", "f8"),  # the standard deviation of its centre, as a share of its longer side
    ],
    align=True,
)
# Two boxes of one family that overlap, in either order: their IoU, and the share of each that is inside the other.
OVERLAP = np.dtype([("own", "i8"), ("other", "i8"), ("shares", "f8", 3)], align=True)


@dataclass
class Detections:
    """The boxes of one frame. Indexing it by a field of `BOX` gives that column."""

    boxes: Records
    overlaps: Records
    rotated: Floats | None  # [box, 5]: xywhr, if the boxes are oriented
    frame: tuple[int, int] | None  # the image's width and height

    def __getitem__(self, field: str) -> NDArray[Any]:
        column: NDArray[Any] = self.boxes[field]
        return column

    @property
    def regions(self) -> Floats:
        """The regions to crop, `[box, 4]` as xywh or `[box, 5]` as xywhr."""
        return self["xywh"] if self.rotated is None else self.rotated


def read_detections(
    table: Floats,
    shape: tuple[int, ...] | None,
    classes: Classes,
    settings: Settings,
    p: Parameters,
    rotated_iou: Callable[[Floats, Floats], Floats] | None = None,
) -> Detections:
    """Read a detector's output, without the boxes that are invalid or score too low. Aliases take their class.

    `table` is `[box, 6 or 7]`: xywh or xywhr, score and class. `shape` is the image's, if there is one.
    """
    frame = None if shape is None else (shape[1], shape[0])
    boxes = np.empty(len(table), BOX)
    count, invalid = _read(np.array(table, np.float64, order="C"), *(frame or (0, 0)), settings.track_low_thresh, boxes)
    boxes = boxes[:count]
    if invalid:
        log.warn_once("boxes that have no area, are not finite or lie outside the frame are ignored.")
    if count > limits.BOXES:
        log.warn_once(f"a frame has over {limits.BOXES} boxes. Only the most confident {limits.BOXES} are tracked.")
        boxes = boxes[np.sort(np.argsort(-boxes["score"], kind="stable")[: limits.BOXES])]
    if classes.aliases:
        boxes["cls"] = [classes.counted_as(number) for number in boxes["cls"].tolist()]
    boxes["family"] = classes.codes(boxes["cls"])

    overlaps, rotated = _geometry(boxes, table, rotated_iou)
    if classes.aliases and len(doubles := _doubles(boxes, overlaps, table[boxes["index"], -1])):
        boxes = np.delete(boxes, doubles)
        overlaps, rotated = _geometry(boxes, table, rotated_iou)
    _rate_boxes(boxes, overlaps, min(max(settings.new_track_thresh, 0.01), 0.99), p.box_noise, p.poor_noise)
    return Detections(boxes, overlaps, rotated, frame)


def _geometry(
    boxes: Records, table: Floats, rotated_iou: Callable[[Floats, Floats], Floats] | None
) -> tuple[Records, Floats | None]:
    """Return the boxes' overlaps, and if they are oriented their xywhr `[box, 5]`."""
    overlaps = _overlaps(boxes)
    rotated = table[boxes["index"], :5].astype(np.float32) if table.shape[1] == 7 else None
    if rotated is not None and rotated_iou is not None:
        overlaps["shares"] = rotated_iou(rotated[overlaps["own"]], rotated[overlaps["other"]])[:, None]
    return overlaps, rotated


def _doubles(boxes: Records, overlaps: Records, detected_classes: Floats) -> Ints:
    """Return the boxes that repeat a more confident one, and that the detector kept only for their other class."""
    own, other = overlaps["own"], overlaps["other"]
    ranks = np.argsort(-boxes["score"], kind="stable").argsort()
    aliased = (boxes["cls"][own] == boxes["cls"][other]) & (detected_classes[own] != detected_classes[other])
    doubles: Ints = own[aliased & (overlaps["shares"][:, 0] > SAME_OBJECT_IOU) & (ranks[own] > ranks[other])]
    return doubles


@compiled
def variance(box: Records, axis: int) -> float:
    """Return the measurement variance of a box's x, y, width or height. A side has twice the error of the centre."""
    deviation: float = box.noise * max(box.xywh[2], box.xywh[3])
    return deviation**2 * (1 if axis < 2 else 4)


@compiled
def _read(table: Floats, frame_width: int, frame_height: int, least_score: float, boxes: Records) -> tuple[int, int]:
    """Fill `boxes` from the detector's table, and return the counts of usable boxes and of invalid rows."""
    count = invalid = 0
    for index in range(len(table)):
        x, y, width, height = table[index, 0], table[index, 1], table[index, 2], table[index, 3]
        valid = width > 1e-3 and height > 1e-3
        for column in range(table.shape[1]):
            valid &= abs(table[index, column]) < _FARTHEST
        if valid and table.shape[1] == 7:
            cos, sin = abs(math.cos(table[index, 4])), abs(math.sin(table[index, 4]))
            width, height = width * cos + height * sin, width * sin + height * cos
        left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        if frame_width:
            valid &= right > 0 and bottom > 0 and left < frame_width and top < frame_height
        invalid += not valid
        if valid and np.float32(table[index, -2]) >= np.float32(least_score):
            box = boxes[count]
            box.index = index
            for axis, (middle, corner) in enumerate(((x, left), (y, top), (width, right), (height, bottom))):
                box.xywh[axis] = middle
                box.xyxy[axis] = corner
            box.score = table[index, -2]
            box.cls = int(table[index, -1])
            count += 1
    return count, invalid


@compiled
def _overlaps(boxes: Records) -> Records:
    """Return an `OVERLAP` for each ordered pair of boxes of one class family that intersect.

    Other families don't count, since a sofa's box hides no cat on it.
    """
    pairs = []
    for first in range(len(boxes)):
        for second in range(first):
            a, b = boxes[first], boxes[second]
            if a.xyxy[0] < b.xyxy[2] and b.xyxy[0] < a.xyxy[2] and a.family == b.family:
                height = min(a.xyxy[3], b.xyxy[3]) - max(a.xyxy[1], b.xyxy[1])
                if height > 0:
                    shared = height * (min(a.xyxy[2], b.xyxy[2]) - max(a.xyxy[0], b.xyxy[0]))
                    pairs.append((first, second, shared))
                    pairs.append((second, first, shared))
    overlaps = np.empty(len(pairs), OVERLAP)
    for place, (own, other, shared) in enumerate(pairs):
        own_area = boxes[own].xywh[2] * boxes[own].xywh[3]
        other_area = boxes[other].xywh[2] * boxes[other].xywh[3]
        overlap = overlaps[place]
        overlap.own = own
        overlap.other = other
        overlap.shares[0] = shared / (own_area + other_area - shared)
        overlap.shares[1] = shared / own_area
        overlap.shares[2] = shared / other_area
    return overlaps


@compiled
def _rate_boxes(boxes: Records, overlaps: Records, threshold: float, box_noise: float, poor_noise: float) -> None:
    """Give each box its occlusion, standing and noise. The lower of two boxes is more likely in front."""
    for box in boxes:
        box.occlusion = 0
    for overlap in overlaps:
        own = boxes[overlap.own]
        in_front = 1 if boxes[overlap.other].xyxy[3] > own.xyxy[3] else 0.5
        own.occlusion = max(own.occlusion, overlap.shares[1] * in_front)
    for box in boxes:
        if box.score < threshold:
            box.standing = FITTED_THRESHOLD * box.score / threshold
        else:
            box.standing = min(FITTED_THRESHOLD + (1 - FITTED_THRESHOLD) * (box.score - threshold) / (1 - threshold), 1)
        box.noise = box_noise * (1 + poor_noise * (1 - box.standing + box.occlusion))


@compiled
def table_of(xyxy: Floats, scores: Floats, classes: Floats) -> Floats:
    """Join boxes `[box, 4]`, scores and classes into a table `[box, 6]` of xywh, score and class."""
    table = np.empty((len(xyxy), 6), np.float64)
    for row in range(len(xyxy)):
        for axis in range(2):
            table[row, axis] = np.float32(xyxy[row, axis] + xyxy[row, 2 + axis]) / 2
            table[row, 2 + axis] = xyxy[row, 2 + axis] - xyxy[row, axis]
        table[row, 4] = scores[row]
        table[row, 5] = classes[row]
    return table
