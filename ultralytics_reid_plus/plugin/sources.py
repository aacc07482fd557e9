"""The rate and the name of each frame's source."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from ..core.clock import Rate
from .hooks import pipelines


def is_one_frame(predictor: Any) -> bool:
    """Whether the source is what a per-frame loop passes: one image file, or arrays."""
    return bool(predictor.dataset.mode == "image" and getattr(predictor.dataset, "nf", 1) == 1)


def source_rate(predictor: Any, index: int) -> Rate:
    """The frame rate of a stream. That of a video file comes from `files.Files`."""
    dataset = predictor.dataset
    if dataset.mode != "stream":
        return None
    if not getattr(dataset, "buffer", False):
        return "live"  # frames are dropped, so the stream's own rate is not the rate at which they arrive
    fps = dataset.fps[index]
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
