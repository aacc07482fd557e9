"""The rate and the name of each frame's source."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import cv2

from ..common.recording import Position, Recording
from ..core.clock import ASSUMED_RATE, Rate
from .hooks import pipelines

_LAST = "_reidplus_position"


def is_one_frame(predictor: Any) -> bool:
    """Whether the source is what a per-frame loop passes: one image file, or arrays."""
    return bool(predictor.dataset.mode == "image" and getattr(predictor.dataset, "nf", 1) == 1)


def is_at_end(predictor: Any) -> bool:
    """Whether the batch ends a video file or a folder of images. A stream doesn't say so ahead."""
    dataset = predictor.dataset
    if dataset.mode == "video":
        return not dataset.cap.isOpened()
    return dataset.mode == "image" and not is_one_frame(predictor) and dataset.count >= dataset.nf


def source_rate(predictor: Any, index: int) -> Rate:
    dataset = predictor.dataset
    if dataset.mode == "stream" and not getattr(dataset, "buffer", False):
        return "live"  # frames are dropped, so the stream's own rate is not the rate at which they arrive
    fps = dataset.fps[index] if dataset.mode == "stream" else dataset.fps if dataset.mode == "video" else 0
    return float(fps / predictor.args.vid_stride) if 0 < fps < math.inf else None


def source_names(predictor: Any) -> list[str]:
    """A name for each frame of the batch. A stream's path is its URL, password included, so that is never used."""
    paths, mode = predictor.batch[0], predictor.dataset.mode
    streams = len(paths) if mode == "stream" else 1
    if (ours := pipelines(predictor)) and (cameras := ours[0].settings.cameras(streams)):
        return list(cameras if mode == "stream" else cameras * len(paths))
    if mode == "stream":
        return [f"webcam_{path}" if path.isdigit() else f"stream_{index}" for index, path in enumerate(paths)]
    if mode == "video":
        return [Path(path).stem for path in paths]
    from_files = hasattr(predictor.dataset, "files")
    return [Path(path).parent.name if from_files else "frames" for path in paths]


def positions(predictor: Any) -> list[Position | None]:
    """Where each frame of the batch is in its video file."""
    dataset, (paths, _, notes), found = predictor.dataset, predictor.batch, list[Position | None]()
    for path, note in zip(paths, notes, strict=True):
        if (count := re.search(r"\(frame (\d+)/", note)) is None:  # an image among the videos of a folder
            found.append(None)
            continue
        last_path, last = vars(dataset).get(_LAST, (None, None))
        last = (
            last
            if last_path == path
            else Position(Recording.of(Path(path), quiet=not pipelines(predictor)[0].settings.gallery), 1, 0.0)
        )
        frame = int(count[1]) * dataset.vid_stride
        # The capture is at the last frame that it read, and tells that frame's own timestamp.
        stamp = dataset.cap.get(cv2.CAP_PROP_POS_MSEC) / 1000 if len(paths) == 1 and dataset.cap.isOpened() else 0
        second = stamp or last.second + (frame - last.frame) / (dataset.fps or ASSUMED_RATE)
        found.append(Position(last.recording, frame, second))
        setattr(dataset, _LAST, (path, found[-1]))
    return found
