"""Which crops there are to learn from, before any is cut. Their number is bounded, however long the footage is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..appearance.crops import cut
from ..common.arrays import Bools, Floats, Ints, Pixels
from ..core.geometry import areas, shared_areas

MOST_CROPS = 8000
MOST_OWNERS = 1000
CROPS_A_SECOND = 25  # the most to take of one object, since more would be all alike
MOST_COVERED = 0.5  # a box is left out if another covers more than this share of it
HELD_BACK = 0.2  # the last share of each camera's crops, which is kept for the check
FRAME, SECOND, OWNER = range(3)  # the columns of a table of boxes
XYXY = slice(3, 7)


class Picks(NamedTuple):
    """The crops that are chosen to learn from.

    Each has an owner: a piece of a track that is surely of one object, or a labelled individual.
    """

    owners: Ints  # [crop]
    seconds: Floats  # [crop]: its time; two of one owner count as different views from a second apart
    sizes: Floats  # [crop, 2]: width and height
    held_back: Bools  # [crop]: it is kept for the check
    apart: Bools  # [owner, owner]: they are known to be different objects
    labelled: bool  # the owners are labelled individuals; otherwise two may be one object
    read: Callable[[], Iterator[tuple[int, Pixels]]]  # yields the index and pixels of each readable crop


class Take(NamedTuple):
    """The chosen boxes of one video."""

    camera: str
    boxes: Floats  # [box, 7]: frame, second, owner and xyxy, sorted by frame
    frames: Callable[[], Iterable[tuple[int, Pixels]]]


def chances(boxes: Ints, seconds: Floats) -> Floats:
    """Return the share of each owner's boxes to take, given its count of `boxes` and its `seconds`, both `[owner]`.

    An owner's number of crops grows with the square root of its boxes.
    """
    shares = np.sqrt(boxes) / max(np.sqrt(boxes).sum(), 1)
    wanted = np.minimum(MOST_CROPS * shares, CROPS_A_SECOND * seconds + 2)
    chance: Floats = wanted / np.maximum(boxes, 1)
    return chance


def thinned(boxes: Floats, chance: Floats, random: Generator) -> Floats:
    """Sample a table's boxes, each with its owner's `chance`, leaving out those that are covered or have no owner.

    The table is `[box, 7]`, and must be sorted by frame.
    """
    owners = boxes[:, OWNER].astype(np.int64)
    usable = (owners >= 0) & (boxes[:, XYXY][:, 2:] - boxes[:, XYXY][:, :2] >= 2).all(axis=1)
    kept = []
    for place in np.flatnonzero(usable & (random.random(len(boxes)) < chance[owners])):
        first, stop = np.searchsorted(boxes[:, FRAME], boxes[place, FRAME] + np.array([0, 1]))
        own = boxes[place : place + 1, XYXY]
        others = np.delete(boxes[first:stop, XYXY], place - first, axis=0)
        if shared_areas(own, others).max(initial=0) <= MOST_COVERED * areas(own)[0]:
            kept.append(place)
    return boxes[kept]


def of_takes(takes: Sequence[Take], apart: Bools, labelled: bool) -> Picks:
    """Join the chosen boxes of several videos, and hold back the last of each camera's."""
    boxes = np.concatenate([take.boxes for take in takes])
    cameras = np.repeat([take.camera for take in takes], [len(take.boxes) for take in takes])
    held_back = np.zeros(len(boxes), bool)
    for camera in np.unique(cameras):
        seconds = boxes[cameras == camera, SECOND]
        held_back[cameras == camera] = seconds > np.quantile(seconds, 1 - HELD_BACK)
    sizes = boxes[:, XYXY][:, 2:] - boxes[:, XYXY][:, :2]
    owners = boxes[:, OWNER].astype(np.int64)
    return Picks(owners, boxes[:, SECOND], sizes, held_back, apart, labelled, lambda: _crops(takes))


def _crops(takes: Sequence[Take]) -> Iterator[tuple[int, Pixels]]:
    before = 0
    for _, boxes, frames in takes:
        for number, image in frames() if len(boxes) else ():
            for place in range(*np.searchsorted(boxes[:, FRAME], [number, number + 1])):
                left, top, right, bottom = boxes[place, XYXY].tolist()
                crop = cut(image, [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top])
                if crop is not None:
                    yield before + place, crop
            if number >= boxes[-1, FRAME]:
                break
        before += len(boxes)
