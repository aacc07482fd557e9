"""The rate and the name of each frame's source."""

from __future__ import annotations

import math
import re
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..common import log
from ..common.recording import LAST_CHANGE, Position, Recording, start_of
from ..common.video import Video
from ..core.clock import ASSUMED_RATE, Rate
from .hooks import pipelines

_FILE = "_reidplus_file"


class FileFrame(NamedTuple):
    position: Position
    rate: float  # at which the file's frames typically reach the tracker
    step: float | None  # seconds since the last frame that did, if there was one


class _File:
    """The times of a video file's frames, read alongside Ultralytics, which hands over only their pixels."""

    def __init__(self, path: str, stride: int, stated_rate: float, warn_of_start: bool) -> None:
        self.path = path
        self.ended = False
        self._stride = stride
        try:
            video = Video(Path(path))
        except ValueError:
            self._rate = stated_rate or ASSUMED_RATE
            self._times = iter(list[float]())
            log.warn_once(
                f"PyAV can't read the timestamps of {Path(path).name}, so its frames count as {self._rate:g} a second. "
                "If that is wrong, set 'frame_rate' in the tracker's YAML.",
                topic="file timestamps",
            )
        else:
            self._rate = video.rate
            self._times = video.times()
        start = start_of(Path(path))
        if warn_of_start and start.origin == LAST_CHANGE:
            log.warn_once(
                f"{Path(path).name} doesn't say when it was filmed, so such files count as ending when they were last "
                "changed. 'reidplus track --start' gives the real time.",
                topic="creation time",
            )
        self._last = Position(Recording.of(Path(path), start.time), 0, -1 / self._rate)
        self._ahead = deque[float]()  # the seconds of the frames after the last

    def advance(self, number: int) -> FileFrame:
        """Move on to the frame with this number."""
        last = self._last
        count = number - last.frame
        self._ahead.extend(islice(self._times, count + self._stride - len(self._ahead)))
        known = len(self._ahead) >= count
        passed = [self._ahead.popleft() for _ in range(min(count, len(self._ahead)))]
        second = passed[-1] if known else last.second + count / self._rate
        self.ended = known and len(self._ahead) < self._stride
        self._last = Position(last.recording, number, second)
        return FileFrame(self._last, self._rate / self._stride, second - last.second if last.frame else None)


def is_one_frame(predictor: Any) -> bool:
    """Whether the source is what a per-frame loop passes: one image file, or arrays."""
    return bool(predictor.dataset.mode == "image" and getattr(predictor.dataset, "nf", 1) == 1)


def is_at_end(predictor: Any) -> bool:
    """Whether the batch ends a video file or a folder of images. A stream doesn't say so ahead."""
    dataset = predictor.dataset
    if dataset.mode == "video":
        # Ultralytics closes a file at the frame count that OpenCV estimates, which may never come.
        file = vars(dataset).get(_FILE)
        return not dataset.cap.isOpened() or (file is not None and file.ended)
    return dataset.mode == "image" and not is_one_frame(predictor) and dataset.count >= dataset.nf


def source_rate(predictor: Any, index: int) -> Rate:
    """Of a stream. `file_frames` gives that of a video file."""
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


def file_frames(predictor: Any) -> list[FileFrame | None]:
    """Where each frame of the batch is in its video file."""
    dataset = predictor.dataset
    paths, _, notes = predictor.batch
    found: list[FileFrame | None] = []
    for path, note in zip(paths, notes, strict=True):
        count = re.search(r"\(frame (\d+)/", note)
        if count is None:  # an image among the videos of a folder
            found.append(None)
            continue
        number = int(count[1]) * dataset.vid_stride
        file = vars(dataset).get(_FILE)
        if file is None or file.path != path or number == dataset.vid_stride:  # a list may name one file twice
            has_gallery = bool(pipelines(predictor)[0].settings.gallery)
            file = _File(path, dataset.vid_stride, dataset.fps, warn_of_start=has_gallery)
            setattr(dataset, _FILE, file)
        found.append(file.advance(number))
    return found
