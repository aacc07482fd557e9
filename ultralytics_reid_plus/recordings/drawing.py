"""The footage with its final ids and names."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from ultralytics.utils.plotting import Annotator, colors

from ..common.arrays import Floats, Pixels
from ..common.progress import progress
from ..common.video import Video, VideoWriter

CODEC_ERROR = 40  # grey levels by which compression may have changed a drawn colour


def draw(source: Path, lots: Iterable[Floats], labels: Mapping[int, str], output: Path) -> None:
    """`lots` have rows of `[frame, id, left, top, width, height, ...]`, in the order of their frames."""
    video = Video(source)
    by_frame = itertools.groupby((row.tolist() for lot in lots for row in lot), key=lambda row: row[0])
    no_more = (np.inf, iter(()))
    due, rows = next(by_frame, no_more)
    with VideoWriter(output) as writer:
        for frame in progress(video.frames(), f"Drawing {source.name}", video.length or None):
            while due < frame.number:
                due, rows = next(by_frame, no_more)
            image = _with_boxes(frame.image, list(rows), labels) if due == frame.number else frame.image
            writer.write(image, frame.second)


def is_drawn(video: Path, boxes: Path) -> bool:
    """Whether a video shows the first box of some MOT text, in its id's colour, as `draw` would have made it."""
    with boxes.open() as lines:
        line = lines.readline()
    if not line or not video.is_file():
        return False
    row = [float(cell) for cell in line.split(",")]
    try:
        image = next(frame.image for frame in Video(video).frames() if frame.number == row[0])
    except (ValueError, StopIteration):
        return False
    id = int(row[1])
    colour = np.array(colors(id, True))
    marks = _with_boxes(np.zeros_like(image), [row], {id: str(id)})
    marked = image[(marks == colour).all(axis=2)]
    return bool(len(marked) and np.median(np.abs(marked - colour).max(axis=1)) < CODEC_ERROR)


def _with_boxes(image: Pixels, rows: Sequence[Sequence[float]], labels: Mapping[int, str]) -> Pixels:
    annotator = Annotator(image, example="".join(labels[int(row[1])] for row in rows))
    for _, id, left, top, width, height, *_ in rows:
        annotator.box_label([left, top, left + width, top + height], labels[int(id)], colors(int(id), True))
    drawn: Pixels = annotator.result()
    return drawn
