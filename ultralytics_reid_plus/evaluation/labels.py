"""MOT text: `frame, id, left, top, width, height, score, class, visibility`."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from ..common.arrays import Floats
from ..common.tables import Line, read_table, to_number

_COLUMNS = ("frame", "id", "left", "top", "width", "height")
_HEADINGS = (r"frame|^f(n|id)?$|time", r"id|track|object|target", r"left|x", r"top|y", r"w", r"height|h$")


def read_labels(path: Path, frames: int, truth: bool) -> Floats:
    """Rows of 8 columns; a missing score or class is 1. In the `truth`, an id may come only once a frame."""
    lines = read_table(path)
    first = next(
        (n for n, line in enumerate(lines) if re.match(r"[-+.]?\d", line.cells[0]) and len(line.cells) > 1), len(lines)
    )
    if first and len(lines[first - 1].cells) >= len(_COLUMNS):
        _check_header(lines[first - 1])
    if first == len(lines):
        raise ValueError(f"{path} has no boxes. Each line must be: {', '.join(_COLUMNS)}, score.")
    table, seen = np.ones((len(lines) - first, 8)), set()
    for row, line in zip(table, lines[first:], strict=True):
        if len(line.cells) < len(_COLUMNS) or len(line.cells) != len(lines[first].cells):
            wanted = max(len(lines[first].cells), len(_COLUMNS))
            raise line.error(f"{len(line.cells)} values, but there must be {wanted}: {', '.join(_COLUMNS)}, ...")
        row[: len(line.cells)] = [to_number(line, column) for column in range(min(len(line.cells), 8))]
        if not (row[0].is_integer() and 1 <= row[0] <= frames):
            raise line.error(f"the frame is {row[0]:g}, but must be a whole number from 1 to {frames}.")
        if truth and (not row[1].is_integer() or row[1] < 0 or (row[0], row[1]) in seen):
            raise line.error(f"the id is {row[1]:g}, but must be a whole number, 0 or more, that comes once a frame.")
        seen.add((row[0], row[1]))
    return table


def _check_header(line: Line) -> None:
    """Columns go by position, so a header that says otherwise must not be skipped in silence."""
    for number, (cell, pattern) in enumerate(zip(line.cells, _HEADINGS, strict=False)):
        if not re.search(pattern, cell.lower()):
            raise line.error(f"column {number + 1} is '{cell}', but the columns must be: {', '.join(_COLUMNS)}, ...")


def write_tracks(path: Path, rows: Floats) -> None:
    """`rows` are `[frame, id, left, top, width, height, score]`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack([rows, np.full((len(rows), 3), -1)]), fmt="%.10g", delimiter=",")
