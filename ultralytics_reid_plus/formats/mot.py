"""MOT text: `frame, id, left, top, width, height, score, class, visibility`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from ..common.arrays import Floats
from .tables import TableLine, table_lines, to_number

_COLUMNS = ("frame", "id", "left", "top", "width", "height")
_HEADINGS = (r"frame|^f(n|id)?$|time", r"id|track|object|target", r"left|x", r"top|y", r"w", r"height|h$")


def read_labels(path: Path, frames: float, truth: bool) -> Floats:
    """Rows of 8 columns; a missing score or class is 1. In the `truth`, an id may come only once a frame."""
    if not len(table := np.array(list(label_rows(path, frames, truth)))):
        raise ValueError(f"{path} has no boxes. Each line must be: {', '.join(_COLUMNS)}, score.")
    return table


def label_rows(path: Path, frames: float, truth: bool) -> Iterator[list[float]]:
    """The rows of `read_labels`, a line at a time."""
    heading, width, seen = None, 0, set()
    for line in table_lines(path):
        if not width and not (re.match(r"[-+.]?\d", line.cells[0]) and len(line.cells) > 1):
            heading = line
            continue
        if not width and heading and len(heading.cells) >= len(_COLUMNS):
            _check_header(heading)
        if len(line.cells) != (width := width or max(len(line.cells), len(_COLUMNS))):
            raise line.error(f"{len(line.cells)} values, but there must be {width}: {', '.join(_COLUMNS)}, ...")
        row = [to_number(line, column) if column < width else 1.0 for column in range(8)]
        if not (row[0].is_integer() and 1 <= row[0] <= frames):
            limit = f"to {frames}" if math.isfinite(frames) else "up"
            raise line.error(f"the frame is {row[0]:g}, but must be a whole number from 1 {limit}.")
        if truth:
            if not row[1].is_integer() or row[1] < 0 or (row[0], row[1]) in seen:
                raise line.error(
                    f"the id is {row[1]:g}, but must be a whole number, 0 or more, that comes once a frame."
                )
            seen.add((row[0], row[1]))
        yield row
    if heading and not width:
        raise ValueError(f"{path} has no boxes. Each line must be: {', '.join(_COLUMNS)}, score.")


def _check_header(line: TableLine) -> None:
    """Columns go by position, so a header that says otherwise must not be skipped in silence."""
    for number, (cell, pattern) in enumerate(zip(line.cells, _HEADINGS, strict=False)):
        if not re.search(pattern, cell.lower()):
            raise line.error(f"column {number + 1} is '{cell}', but the columns must be: {', '.join(_COLUMNS)}, ...")


def write_tracks(path: Path, rows: Floats) -> None:
    """`rows` are `[frame, id, left, top, width, height, score]`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack([rows, np.full((len(rows), 3), -1)]), fmt="%.10g", delimiter=",")


def append_tracks(file: TextIO, rows: Floats) -> None:
    """Write rows of `[frame, id, left, top, width, height, score]`, to a hundredth of a pixel."""
    file.writelines(map("{:.0f},{:.0f},{:.2f},{:.2f},{:.2f},{:.2f},{:.3f},-1,-1,-1\n".format, *rows.T.tolist()))
