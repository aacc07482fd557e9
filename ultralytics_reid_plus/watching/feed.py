"""Reads one camera in a thread of its own, keeps its newest frame, and connects again whenever it fails."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ..common import log
from ..formats.live import Live, LiveFrame, is_live, webcam_frames
from ..formats.video import Video
from .cameras import CameraSource
from .counters import FrameCounters

FIRST_WAIT = 0.5  # seconds between two tries to connect
LONGEST_WAIT = 15.0


class Change(NamedTuple):
    kind: Literal["camera_down", "camera_up"]
    time: float
    reason: str | None = None


class Feed:
    def __init__(self, name: str, source: CameraSource, timeout: float, news: threading.Event) -> None:
        """`news` is set whenever there is something to take."""
        self.name = name
        self._source = source
        self.is_live = is_live(source.address)
        self._timeout = timeout
        self._news = news
        self._stopping = threading.Event()
        self._newest: deque[LiveFrame] = deque(maxlen=1)
        self.changes: deque[Change] = deque()
        self.counters = FrameCounters()
        self.is_down = False
        self.has_ended = False  # as a file does
        self.failure: str | None = None  # why it has given no frame yet
        self._thread = threading.Thread(target=self._run, name=f"reidplus-camera-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(seconds)

    def take(self) -> LiveFrame | None:
        return self._newest.pop() if self._newest else None

    def _run(self) -> None:
        wait = FIRST_WAIT
        while not self._stopping.is_set():
            before = self.counters.decoded
            try:
                self._play()
                self.has_ended = True
            except Exception as error:
                self._fail(str(error) if isinstance(error, (OSError, ValueError)) else type(error).__name__)
            self._news.set()
            if self.has_ended:
                return
            wait = FIRST_WAIT if self.counters.decoded > before else min(2 * wait, LONGEST_WAIT)
            self._stopping.wait(wait)

    def _fail(self, reason: str) -> None:
        if not self.is_down:
            self.changes.append(Change("camera_down", time.time(), reason))
            self.is_down = True
        if not self.counters.decoded:
            self.failure = reason
        self.has_ended = not self.is_live

    def _frames(self) -> Iterator[LiveFrame]:
        address, certificate = self._source
        if "://" in address:
            return Live(address, self._timeout, certificate).frames()
        return webcam_frames(address) if self.is_live else self._of_file()

    def _play(self) -> None:
        for frame in self._frames():
            if self._stopping.wait(max(frame.time - time.time(), 0)):  # a file plays at its own speed
                return
            if self.is_down:
                self.is_down = False
                self.failure = None
                self.changes.append(Change("camera_up", frame.time))
            self.counters.decoded += 1
            self._newest.append(frame)
            self._news.set()

    def _of_file(self) -> Iterator[LiveFrame]:
        video = Video(Path(self._source.address).expanduser())
        began = time.time()
        for frame in video.frames(in_a_hurry=False):
            yield LiveFrame(began + frame.second, frame.convert, partial(getattr, frame, "thumbnail"))
        if video.lost:
            log.warn(f"the file of camera '{self.name}' is damaged, and {video.lost:.1f} s of it can't be read.")
