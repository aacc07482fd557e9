"""Between a caller's arrays and the engine's."""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Ints, Records
from .compiled import compiled


@compiled
def table_of(xyxy: Floats, scores: Floats, classes: Floats) -> Floats:
    """Rows of `[xywh, score, class]`."""
    table = np.empty((len(xyxy), 6), np.float64)
    for row in range(len(xyxy)):
        for axis in range(2):
            table[row, axis] = np.float32(xyxy[row, axis] + xyxy[row, 2 + axis]) / 2
            table[row, 2 + axis] = xyxy[row, 2 + axis] - xyxy[row, axis]
        table[row, 4] = scores[row]
        table[row, 5] = classes[row]
    return table


@compiled
def rows_of(xyxy: Floats, boxes: Records, cols: Ints) -> Floats:
    """Rows of `[xyxy, id, score, class, detection index]`, whose ids are yet to be filled in."""
    rows = np.empty((len(cols), 8), np.float32)
    for place, col in enumerate(cols):
        for column in range(4):
            rows[place, column] = xyxy[place, column]
        rows[place, 5] = boxes[col].score
        rows[place, 6] = boxes[col].cls
        rows[place, 7] = boxes[col].index
    return rows


@compiled
def spread_rows(rows: Floats, xyxy: Floats) -> tuple[Ints, Ints]:
    """Put the rows' boxes in place of their detections'. Returns each detection's id or 0, and its row or -1."""
    ids = np.zeros(len(xyxy), np.int64)
    places = np.empty(len(xyxy), np.int64)
    for index in range(len(xyxy)):
        places[index] = -1
    for place in range(len(rows)):
        index = int(rows[place, -1])
        ids[index] = rows[place, 4]
        places[index] = place
        for axis in range(4):
            xyxy[index, axis] = rows[place, axis]
    return ids, places
