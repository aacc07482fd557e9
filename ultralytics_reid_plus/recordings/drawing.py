"""The footage with its final ids and names."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path

import cv2
from ultralytics.utils.plotting import Annotator, colors

from ..common.arrays import Floats
from ..common.progress import progress
from ..common.video import Video
from ..core.clock import ASSUMED_RATE


def draw(source: Path, lots: Iterable[Floats], labels: Mapping[int, str], output: Path) -> None:
    video, writer = Video(source), cv2.VideoWriter()
    frames = itertools.groupby((row for lot in lots for row in lot), key=lambda row: int(row[0]))
    due, rows = next(frames, (0, iter(())))
    try:
        for frame, image in enumerate(progress(video, f"Drawing {source.name}", video.length or None), 1):
            if frame == due:
                boxes = [(row[2:6].tolist(), int(row[1])) for row in rows]
                annotator = Annotator(image, example="".join(labels[id] for _, id in boxes))
                for (left, top, width, height), id in boxes:
                    annotator.box_label([left, top, left + width, top + height], labels[id], colors(id, True))
                image, (due, rows) = annotator.result(), next(frames, (0, iter(())))
            if frame == 1:
                size = image.shape[1], image.shape[0]
                if not writer.open(str(output), cv2.VideoWriter.fourcc(*"mp4v"), video.rate or ASSUMED_RATE, size):
                    raise OSError(f"{output} can't be written. Check the folder and its free space.")
            writer.write(image if image.shape[1::-1] == size else cv2.resize(image, size))
    finally:
        writer.release()
