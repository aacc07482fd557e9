"""Follows Ultralytics through the files of a source: each frame's time, and where each file stops."""

from __future__ import annotations

import re
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..common import log
from ..core.clock import ASSUMED_RATE
from ..core.visits import Event
from ..formats.recording import LAST_CHANGE, Position, Recording, start_of
from ..formats.video import SHORTEST_CUT, Video
from ..tracker.pipeline import Pipeline

_NOTE = re.compile(r"video (\d+)/\d+ \(frame (\d+)/")  # as Ultralytics prints a frame's file and number
MISCOUNTED_FRAMES = 2  # by which OpenCV may fall short of a sound file's end


class FileFrame(NamedTuple):
    position: Position
    rate: float  # at which the file's frames typically reach the tracker
    step: float | None  # seconds since the last frame that did, if there was one


class Files:
    """One `track` call's way through images and videos.

    Where Ultralytics reads ahead, `predictor.dataset` is a new copy of its loader for each batch, whose capture may be
    closed already. So nothing is kept on that, and only its plain numbers are read.
    """

    def __init__(self, loader: Any, pipeline: Pipeline) -> None:
        self._loader = loader  # the original, which may be a batch ahead
        self._pipeline = pipeline
        self._begun = loader.ni  # how many of the files have been reached. Images come before videos
        self._video: _VideoFile | None = None
        self._ended = True  # no frame has come since visits were last ended

    def begin_batch(self, dataset: Any, notes: list[str]) -> tuple[list[FileFrame | None], list[Event]]:
        """Where each frame is in its video, or None for an image, and the events of a file that stopped unforeseen."""
        frames: list[FileFrame | None] = []
        events = []
        for note in notes:
            found = _NOTE.match(note)
            if found and int(found[1]) > self._begun:
                events += self._end()
                self._open(int(found[1]), dataset)
            frames.append(self._video.advance(int(found[2]) * dataset.vid_stride) if found and self._video else None)
        self._ended = False
        return frames, events

    def end_batch(self, dataset: Any) -> list[Event]:
        """Once a batch is tracked: the events of the video or the run of images that it ends, if it does."""
        # Ultralytics leaves a file at the frame count that OpenCV estimates, which may never come.
        has_left = dataset.count >= self._begun
        return self._end() if has_left or (self._video and self._video.ended) else []

    def end_source(self) -> list[Event]:
        """The events of a last file that stopped unforeseen."""
        if self._loader.count < self._loader.nf:  # the user closed the window
            self._video = None
            return self._end()
        events = self._end()
        self._warn_of_unread(self._loader.nf)
        return events

    def _open(self, number: int, dataset: Any) -> None:
        self._warn_of_unread(number - 1)
        self._begun = number
        has_gallery = bool(self._pipeline.settings.gallery)
        self._video = _VideoFile(Path(dataset.files[number - 1]), dataset, warn_of_start=has_gallery)

    def _end(self) -> list[Event]:
        if self._ended:
            return []
        self._ended = True
        is_whole = self._video is not None and self._video.finish()
        return self._pipeline.end_file() if is_whole else self._pipeline.end_visits()

    def _warn_of_unread(self, end: int) -> None:
        for path in self._loader.files[self._begun : end]:
            log.warn(f"Ultralytics read no frame of {Path(path).name}. 'reidplus track' reads on after a bad packet.")


class _VideoFile:
    """The times of a video file's frames, read alongside Ultralytics, which hands over only their pixels."""

    def __init__(self, path: Path, dataset: Any, warn_of_start: bool) -> None:
        self._name = path.name
        self._stride: int = dataset.vid_stride
        self.ended = False  # no frame is left that the stride would reach
        try:
            video = Video(path)
        except ValueError:
            self._rate: float = dataset.fps or ASSUMED_RATE
            self._times = iter(number / self._rate for number in range(dataset.frames * self._stride))
            log.warn_once(
                f"PyAV can't read the timestamps of {path.name}, so its frames count as {self._rate:g} a second. "
                "If that is wrong, set 'frame_rate' in the tracker's YAML.",
                topic="file timestamps",
            )
        else:
            self._rate = video.rate
            self._times = video.times()
        start = start_of(path)
        if warn_of_start and start.origin == LAST_CHANGE:
            log.warn_once(
                f"{path.name} doesn't say when it was filmed, so such files count as ending when they were last "
                "changed. 'reidplus track --start' gives the real time.",
                topic="creation time",
            )
        self._last = Position(Recording.of(path, start.time), 0, -1 / self._rate)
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

    def finish(self) -> bool:
        """Ultralytics gives no more frames. Says whether it got to the end, and warns if it did not."""
        self._ahead.extend(self._times)
        if len(self._ahead) < self._stride + MISCOUNTED_FRAMES:
            return True
        left = self._ahead[-1] - self._last.second
        if left <= SHORTEST_CUT:
            return True
        read = self._last.frame
        log.warn(
            f"Ultralytics read only {read} of the {read + len(self._ahead)} frames of {self._name}: it stopped at "
            f"{self._last.second:.1f} s with {left:.1f} s left, or it passed over as much. The file is damaged, or "
            "states too short a length. 'reidplus track' reads on."
        )
        return False
