"""A file's final boxes: smoothed with hindsight, and with short gaps filled."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..common.arrays import Floats, Ints
from .pieces import ROW

FILLED_SECONDS = 1.5
SMOOTH_SECONDS = 0.2  # the deviation of the window in which a line is fitted
REACH = 8  # boxes on each side, at most, in that window
_CHUNK = 50_000  # rows that are read at a time


def final_boxes(path: Path, ids: Ints) -> Iterator[Floats]:
    """Lots of `[frame, id, left, top, width, height, score]`, in order. `ids` has one for each stretch, or 0."""
    count = path.stat().st_size // ROW.itemsize
    with path.open("rb") as file:

        def read(start: int, stop: int) -> Any:
            file.seek(start * ROW.itemsize)
            return np.frombuffer(file.read((stop - start) * ROW.itemsize), ROW)

        def find(second: float) -> int:
            return bisect.bisect_left(range(count), second, key=lambda place: read(place, place + 1)["second"][0])

        done = 0
        for start in range(0, count, _CHUNK):
            first, last = (read(place, place + 1)[0] for place in (max(start - 1, 0), min(start + _CHUNK, count) - 1))
            rows = read(find(first["second"] - 2 * FILLED_SECONDS), find(last["second"] + 2 * FILLED_SECONDS))
            rows = rows[ids[rows["stretch"]] > 0]
            rows = rows[np.lexsort((-rows["score"], rows["frame"], ids[rows["stretch"]]))]
            owners = np.split(rows, np.flatnonzero(np.diff(ids[rows["stretch"]])) + 1) if len(rows) else []
            table = np.concatenate([np.empty((0, 7)), *(_one_object(own, ids[own["stretch"][0]]) for own in owners)])
            table, done = table[(table[:, 0] > done) & (table[:, 0] <= last["frame"])], last["frame"]
            yield table[np.lexsort((table[:, 1], table[:, 0]))]


def _one_object(rows: Any, id: int) -> Floats:
    rows = rows[np.diff(rows["frame"], prepend=0) > 0]  # of two boxes on a frame, the better
    frames, seconds = rows["frame"], rows["second"]
    known = np.column_stack([_smoothed(seconds, rows["xyxy"].astype(np.float64), rows["score"]), rows["score"]])
    counts = np.append(np.where(np.diff(seconds) <= FILLED_SECONDS, np.diff(frames), 1), 1)
    wanted = np.repeat(frames - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    left, top, right, bottom, score = (np.interp(wanted, frames, column) for column in known.T)
    return np.column_stack([wanted, np.full(len(wanted), id), left, top, right - left, bottom - top, score])


def _smoothed(seconds: Floats, xyxy: Floats, scores: Floats) -> Floats:
    """A weighted line through each box's neighbours, in which confident boxes count most."""
    places = np.arange(len(seconds))[:, None] + np.arange(-REACH, REACH + 1)
    inside, places = (places >= 0) & (places < len(seconds)), places.clip(0, len(seconds) - 1)
    apart = (seconds[places] - seconds[:, None]) / SMOOTH_SECONDS
    weights = inside * np.exp(-(apart**2) / 2) * np.clip(scores[places], 0.01, 1) ** 2
    s0, s1, s2 = ((weights * apart**power).sum(axis=1, keepdims=True) for power in range(3))
    s2 = s2 + 1e-3 * s0
    line: Floats = np.einsum("nk,nkc->nc", weights * (s2 - s1 * apart) / (s0 * s2 - s1**2), xyxy[places])
    return np.where((line[:, 2:] > line[:, :2]).all(axis=1, keepdims=True), line, xyxy)
