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
CROPS_A_SECOND = 25  # of one object, beyond which they are all alike
MOST_COVERED = 0.5  # share of a box that another may cover
HELD_BACK = 0.2  # share of each camera's crops, the last, that is kept for the check
FRAME, SECOND, OWNER = range(3)  # the columns of a table of boxes
XYXY = slice(3, 7)


class Picks(NamedTuple):
    """An entry for each crop. An owner is a piece of a track, or a labelled individual."""

    owners: Ints
    seconds: Floats  # two of one owner are taken for different views if they are a second or more apart
    sizes: Floats  # width and height
    held_back: Bools
    apart: Bools  # [owner, owner]: they are known to be different objects
    labelled: bool  # or else two owners may be one object
    read: Callable[[], Iterator[tuple[int, Pixels]]]  # each crop that can be read, after its place


class Take(NamedTuple):
    """The chosen boxes of one video."""

    camera: str
    boxes: Floats  # by frame
    frames: Callable[[], Iterable[tuple[int, Pixels]]]


def chances(boxes: Ints, seconds: Floats) -> Floats:
    """For owners that have so many boxes in so many seconds: the share to take. A long one gets more, but not all."""
    shares = np.sqrt(boxes) / max(np.sqrt(boxes).sum(), 1)
    wanted = np.minimum(MOST_CROPS * shares, CROPS_A_SECOND * seconds + 2)
    chance: Floats = wanted / np.maximum(boxes, 1)
    return chance


def thinned(boxes: Floats, chance: Floats, random: Generator) -> Floats:
    """Some of a table's boxes, of those that have an owner and are in plain view. It is sorted by frame."""
    owners = boxes[:, OWNER].astype(np.int64)
    sound = (owners >= 0) & (boxes[:, XYXY][:, 2:] - boxes[:, XYXY][:, :2] >= 2).all(axis=1)
    kept = []
    for place in np.flatnonzero(sound & (random.random(len(boxes)) < chance[owners])):
        first, stop = np.searchsorted(boxes[:, FRAME], boxes[place, FRAME] + np.array([0, 1]))
        own = boxes[place : place + 1, XYXY]
        others = np.delete(boxes[first:stop, XYXY], place - first, axis=0)
        if shared_areas(own, others).max(initial=0) <= MOST_COVERED * areas(own)[0]:
            kept.append(place)
    return boxes[kept]


def of_takes(takes: Sequence[Take], apart: Bools, labelled: bool) -> Picks:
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
