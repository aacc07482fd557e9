"""The footage with its final ids and names."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from ultralytics.utils.plotting import Annotator, colors

from ...common.arrays import Floats, Pixels
from ...common.progress import progress
from ...formats.video import Video
from ...formats.writer import VideoWriter


def draw(source: Path, tables: Iterable[Floats], labels: Mapping[int, str], output: Path) -> None:
    """`tables` have rows of `[frame, id, left, top, width, height, ...]`, in the order of their frames."""
    video = Video(source)
    by_frame = itertools.groupby((row.tolist() for table in tables for row in table), key=lambda row: row[0])
    no_more = (np.inf, iter(()))
    due, rows = next(by_frame, no_more)
    with VideoWriter(output) as writer:
        for frame in progress(video.frames(), f"Drawing {source.name}", video.length or None):
            while due < frame.number:
                due, rows = next(by_frame, no_more)
            image = _with_boxes(frame.image, list(rows), labels) if due == frame.number else frame.image
            writer.write(image, frame.second)


def _with_boxes(image: Pixels, rows: Sequence[Sequence[float]], labels: Mapping[int, str]) -> Pixels:
    annotator = Annotator(image, example="".join(labels[int(row[1])] for row in rows))
    for _, id, left, top, width, height, *_ in rows:
        annotator.box_label([left, top, left + width, top + height], labels[int(id)], colors(int(id), True))
    drawn: Pixels = annotator.result()
    return drawn
