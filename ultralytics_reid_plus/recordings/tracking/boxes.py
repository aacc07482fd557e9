"""Final boxes: smoothed with hindsight and with gaps filled, as far as each object's own motion makes that safe."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...common.arrays import Bools, Floats
from ...core.geometry import paired_iou
from .rows import Labels, Rows

FRAME, ID, SCORE, FILLED, SECOND = 0, 1, 6, 7, 8  # columns; left, top, width and height lie between
FILLED_SECONDS = 1.5
FILLED_IOU = 0.6  # that a straight line must reach over gaps of the same length in the object's known boxes
WINDOWS = (0.3, 0.2, 0.1, 0.05)  # seconds: deviations of the window in which a line is fitted, of which one is chosen
SMOOTH_IOU = 0.92  # the least mean IoU of smoothed boxes with the given ones. More change is motion, and not noise
REACH = 12  # boxes on each side, at most, in a window


def final_boxes(rows: Rows, labels: Labels, stride: int = 1) -> Iterator[Floats]:
    """`[N, 9]` tables in the order of frame and id. The frames that a `stride` has skipped are always filled."""
    done = 0
    before = None
    for chunk in rows.chunks():
        first = chunk["second"][0] if before is None else before
        around = rows.between(first - 2 * FILLED_SECONDS, chunk["second"][-1] + 2 * FILLED_SECONDS)
        ids = labels.of(around)
        order = np.lexsort((-around["score"], around["frame"], ids))
        order = order[ids[order] > 0]
        objects = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1) if len(order) else []
        table = np.concatenate([np.empty((0, 9)), *(_one_object(around[own], ids[own[0]], stride) for own in objects)])
        table = table[(table[:, FRAME] > done) & (table[:, FRAME] <= chunk["frame"][-1])]
        done = chunk["frame"][-1]
        before = chunk["second"][-1]
        yield table[np.lexsort((table[:, ID], table[:, FRAME]))]


def boxes_between(rows: Rows, labels: Labels, id: int, first: float, last: float, stride: int = 1) -> Floats:
    """One id's rows of `final_boxes`, from second `first` to second `last`."""
    around = rows.between(first - 2 * FILLED_SECONDS, last + 2 * FILLED_SECONDS)
    own = around[labels.of(around) == id]
    if not len(own):
        return np.empty((0, 9))
    table = _one_object(own[np.lexsort((-own["score"], own["frame"]))], id, stride)
    within: Floats = table[(table[:, SECOND] >= first) & (table[:, SECOND] <= last)]
    return within


def _one_object(rows: Any, id: int, stride: int) -> Floats:
    rows = rows[np.diff(rows["frame"], prepend=0) > 0]  # of two boxes on a frame, the better
    frames = rows["frame"]
    seconds = rows["second"]
    xyxy = _smoothed(seconds, rows["xyxy"].astype(np.float64), rows["score"])
    gaps = np.diff(frames)
    filled = (gaps <= stride) | ((np.diff(seconds) <= FILLED_SECONDS) & _predictable(frames, xyxy, gaps))
    counts = np.append(np.where(filled, gaps, 1), 1)
    wanted = np.repeat(frames - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    left, top, right, bottom, score, second = (
        np.interp(wanted, frames, own) for own in (*xyxy.T, rows["score"], seconds)
    )
    columns = [wanted, np.full(len(wanted), id), left, top, right - left, bottom - top, score]
    return np.column_stack([*columns, ~np.isin(wanted, frames), second])


def _predictable(frames: Floats, xyxy: Floats, gaps: Floats) -> Bools:
    """For each gap: whether interpolating over that many frames reproduces the object's known boxes."""
    answers = np.zeros(len(gaps), bool)
    for gap in np.unique(gaps[gaps > 1]).tolist():
        inner = (frames - gap / 2 >= frames[0]) & (frames + gap / 2 <= frames[-1])
        ends = [np.interp(frames[inner] + side * gap / 2, frames, column) for side in (-1, 1) for column in xyxy.T]
        line = (np.array(ends[:4]) + ends[4:]).T / 2
        answers[gaps == gap] = inner.any() and np.median(paired_iou(line, xyxy[inner])) >= FILLED_IOU
    return answers


def _smoothed(seconds: Floats, xyxy: Floats, scores: Floats) -> Floats:
    """A weighted line through each box's neighbours, in the widest window that changes the boxes but little."""
    places = np.arange(len(seconds))[:, None] + np.arange(-REACH, REACH + 1)
    inside = (places >= 0) & (places < len(seconds))
    places = places.clip(0, len(seconds) - 1)
    trust = inside * np.clip(scores[places], 0.01, 1) ** 2
    for window in WINDOWS:
        apart = (seconds[places] - seconds[:, None]) / window
        weights = trust * np.exp(-(apart**2) / 2)
        s0, s1, s2 = ((weights * apart**power).sum(axis=1, keepdims=True) for power in range(3))
        s2 = s2 + 1e-3 * s0
        line = np.einsum("nk,nkc->nc", weights * (s2 - s1 * apart) / (s0 * s2 - s1**2), xyxy[places])
        line = np.where((line[:, 2:] > line[:, :2]).all(axis=1, keepdims=True), line, xyxy)
        if paired_iou(line, xyxy).mean() >= SMOOTH_IOU:
            return line
    return xyxy
