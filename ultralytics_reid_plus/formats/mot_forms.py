"""Boxes and scores that a MOT file gives in another form than MOT's own, told from the values themselves."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common import log
from ..common.arrays import Floats

LARGEST_FRACTION = 1.5  # a box may reach beyond the picture
MOST_OUTSIDE = 1 / 3  # the share of boxes that may miss the picture
WEAK_SCORE = 0.25  # the default `new_track_thresh`, under which a box starts no track
NO_SCORE = -1.0  # MOT's mark of a value that is missing
EDGE = 0.5  # pixels, by which rounding may move a box that was clipped to the picture
CLIPPED_SIZES = 10  # so many sizes of box that end on the picture's edge show that boxes were clipped


@dataclass(frozen=True)
class BoxForm:
    scale: tuple[int, int]  # from the file's units to pixels
    corners: bool = False  # the last two values are right and bottom
    centres: bool = False  # the first two values are the centre

    def convert(self, boxes: Floats) -> Floats:
        """From the file's (n, 4) values to left, top, width and height in pixels."""
        first, second = boxes[:, :2] * self.scale, boxes[:, 2:] * self.scale
        sizes = second - first if self.corners else second
        return np.column_stack([first - sizes / 2 if self.centres else first, sizes])


@dataclass(frozen=True)
class ScoreForm:
    full: float = 1.0  # the score of a certain box
    missing: float = np.nan  # stands for no score, and such a box counts as certain

    def convert(self, scores: Floats) -> Floats:
        """To scores from 0 to 1."""
        return np.where(scores == self.missing, 1.0, scores / self.full).clip(0, 1)


def box_form(path: Path, boxes: Floats, size: tuple[int, int]) -> BoxForm:
    """How to read a file's (n, 4) `boxes` on a picture of this width and height. Any form but MOT's is logged."""
    in_fractions = bool(np.abs(boxes).max() <= LARGEST_FRACTION)
    scale = size if in_fractions else (1, 1)
    pixels = BoxForm(scale).convert(boxes).clip(-1e9, 1e9)
    corners = _are_corners(pixels[:, :2], pixels[:, 2:], size)
    centres = not corners and _are_centres(pixels[:, :2], pixels[:, 2:], size)
    form = BoxForm(scale, corners, centres)

    picture = f"the picture of {size[0]}x{size[1]}"
    starts, sizes = np.hsplit(form.convert(boxes), 2)
    outside = ((starts >= size) | (starts <= -sizes) | (sizes <= 0)).any(axis=1).mean()
    if outside > MOST_OUTSIDE:
        raise ValueError(
            f"{path}: {outside:.0%} of the boxes are empty or lie outside {picture}. Give left, top, width and height "
            "in this footage's pixels. If they are of a larger copy of it, use that copy, or scale them."
        )
    if in_fractions or corners or centres:
        values = "left, top, right and bottom" if corners else "left, top, width and height"
        values = "the centre, width and height" if centres else values
        log.warn(
            f"the boxes of {path} are read as {values}, in {'fractions' if in_fractions else 'pixels'} of {picture}."
        )
    return form


def _are_corners(first: Floats, second: Floats, size: tuple[int, int]) -> bool:
    """Whether boxes are xyxy. That `second` exceeds `first` is no proof, since sizes in a close-up do too."""
    sides = second - first
    if (sides < 0).any(axis=1).mean() > 0.01:
        return False
    travels = (first.std(axis=0) > sides.mean(axis=0) / 4).any()
    if travels and sides.var(axis=0).sum() < second.var(axis=0).sum() / 4:  # the "size" moves with the box
        return True
    far_out_as_sizes = (first + 0.75 * second > size).any(axis=1).mean() > 0.05
    return bool(far_out_as_sizes and (second <= np.multiply(size, 1.1)).all(axis=1).mean() > 0.9)


def _are_centres(first: Floats, sizes: Floats, size: tuple[int, int]) -> bool:
    """Detectors clip their boxes, so about their centres none leaves the picture, and many end just on its edge."""
    margins = np.minimum(first - sizes / 2, size - (first + sizes / 2))
    on_edge = (margins < EDGE).any(axis=1)
    return bool(margins.min() > -EDGE and len(np.unique(sizes[on_edge], axis=0)) >= CLIPPED_SIZES)


def score_form(path: Path, scores: Floats) -> ScoreForm:
    """How to read a file's detection scores. Any form but that from 0 to 1 is logged."""
    low, high = float(scores.min()), float(scores.max())
    span = f"the scores of {path} go from {low:g} to {high:g}"
    if low == high <= 0:
        log.warn(f"every score of {path} is {low:g}, so it has none, and every box counts as certain.")
        return ScoreForm(missing=low)
    if low == NO_SCORE and high <= 1 and (scores[scores < 0] == NO_SCORE).all():
        log.warn(f"some boxes of {path} have no score but -1, and count as certain.")
        return ScoreForm(missing=NO_SCORE)
    if low >= 0 and WEAK_SCORE * 100 <= high <= 100:
        log.warn(f"{span}, and are read as percentages.")
        return ScoreForm(full=100)
    if low < 0 and high < WEAK_SCORE:
        raise ValueError(
            f"{path}: the scores go from {low:g} to {high:g}, so no box would count. Scale them from 0 to 1."
        )
    if low < 0 or high > 1:
        log.warn(
            f"{span}, so they are a detector's raw scores. Boxes under 0 are left out, and those over 1 count as "
            "certain. For another cut, scale the scores from 0 to 1."
        )
    elif high < WEAK_SCORE:
        log.warn(f"{span}, and by default it takes {WEAK_SCORE} to start a track. Check that column 7 has the scores.")
    return ScoreForm()
