"""Detects and tracks the newest frame of every camera, round after round."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..common import log
from ..common.arrays import Pixels
from ..common.places import Place
from ..common.settings import Settings
from ..tracker.api import Tracker
from ..tracker.report import TrackResult
from .cameras import CameraSource
from .detecting import LiveDetector
from .feed import Feed
from .messages import Message, Places, message, of_visit

IDLE_SECONDS = 0.25  # after which the loop looks whether to stop, and moves on the time of the cameras that are down
FIRST_DROP_WARNING = 10.0  # seconds until the first warning that frames are dropped
DROP_WARNING_INTERVAL = 600.0  # seconds between two such warnings
DROP_WARNING_SHARE = 0.05  # of a camera's frames that must be dropped for a warning


class _Camera:
    def __init__(self, feed: Feed, places: Places | None) -> None:
        self.feed = feed
        self.places = places
        self.time = 0.0  # of its last step
        self.size: tuple[int, ...] | None = None  # the width and height of its first frame, which its places are in
        self.is_late = False  # it was down at the start
        self.told = (0, 0)  # frames given and dropped, when their shares were last judged


class Loop:
    def __init__(
        self,
        sources: Mapping[str, CameraSource],
        places: Mapping[str, Sequence[Place]],
        settings: Settings,
        timeout: float,
        tell: Callable[[Message], None],
    ) -> None:
        self._news = threading.Event()
        self._tell = tell
        self._has_started = False  # some camera has given a frame
        self._cameras: dict[str, _Camera] = {}
        for name, source in sources.items():
            own = Places(name, places[name], settings.visit_gap, settings.kinds) if name in places else None
            self._cameras[name] = _Camera(Feed(name, source, timeout, self._news), own)

    def run(self, detector: LiveDetector, tracker: Tracker, stopped: Callable[[], bool]) -> None:
        """Until all cameras have ended, or it is `stopped`. However it ends, each open visit is ended and stored."""
        feeds = [camera.feed for camera in self._cameras.values()]
        telling = time.monotonic() + FIRST_DROP_WARNING
        try:
            for feed in feeds:
                feed.start()
            while self._cameras and not stopped():
                self._news.wait(IDLE_SECONDS)
                self._news.clear()
                ended = [name for name, camera in self._cameras.items() if camera.feed.has_ended]
                self._check_start()
                if self._has_started:
                    self._round(detector, tracker)
                for name in ended:
                    self._end(name, tracker)
                if time.monotonic() > telling:
                    warned = [_warn_of_drops(camera) for camera in self._cameras.values()]
                    telling = time.monotonic() + (DROP_WARNING_INTERVAL if any(warned) else FIRST_DROP_WARNING)
        finally:
            for feed in feeds:
                feed.stop()
            try:
                for name in list(self._cameras):
                    self._end(name, tracker)
            finally:
                tracker.close()
            deadline = time.monotonic() + 1
            for feed in feeds:
                feed.join(max(deadline - time.monotonic(), 0))

    def _round(self, detector: LiveDetector, tracker: Tracker) -> None:
        images: dict[str, Pixels] = {}
        frames: dict[str, tuple[Any, ...]] = {}
        for name, camera in self._cameras.items():
            self._follow_state(camera)
            frame = camera.feed.take()
            if frame is not None:
                images[name] = frame.image()
                camera.time = max(frame.time, camera.time + 1e-3)
            elif camera.feed.is_down and camera.time and time.time() > camera.time + IDLE_SECONDS:
                camera.time = time.time()
                frames[name] = np.empty((0, 4)), (), np.empty(0), None, camera.time  # so that its visits end in time
        for (name, image), found in zip(images.items(), detector.detect(list(images.values())), strict=True):
            frames[name] = *found, image, self._cameras[name].time
        for name, result in tracker.step_many(frames).items():
            for event in result.events:
                self._tell(of_visit(event))
            camera = self._cameras[name]
            if camera.places is not None:
                classes = [detector.names[int(number)] for number in frames[name][2]]
                self._follow_places(camera, camera.places, result, classes, images.get(name), tracker.beginnings(name))

    def _check_start(self) -> None:
        """It is an error if no camera can be read, or if a file can't, since that will not change."""
        feeds = [camera.feed for camera in self._cameras.values()]
        self._has_started = self._has_started or any(feed.frames for feed in feeds)
        failed = [(feed, reason) for feed in feeds if (reason := feed.failure)]
        if self._has_started or len(failed) < len(feeds):
            failed = [(feed, reason) for feed, reason in failed if not feed.is_live]
        if failed:
            sentences = [f"The camera '{feed.name}' can't be read: {_advised(reason)}" for feed, reason in failed]
            raise ValueError(" ".join(sentences))

    def _follow_state(self, camera: _Camera) -> None:
        feed = camera.feed
        if feed.is_live and (reason := feed.failure):
            log.warn_once(f"the camera '{feed.name}' joins once it can be read: {_advised(reason)}")
        while feed.changes:
            kind, when, why = feed.changes.popleft()
            camera.is_late = camera.is_late or not camera.time
            self._tell(message(kind, feed.name, when, {"reason": why}))

    def _follow_places(
        self,
        camera: _Camera,
        places: Places,
        result: TrackResult,
        classes: list[str],
        image: Pixels | None,
        beginnings: Mapping[int, tuple[float, float, float]],
    ) -> None:
        shown = np.flatnonzero(result.ids)
        xyxy = result.boxes[shown]
        if image is not None:
            camera.size = camera.size or image.shape[1::-1]
            xyxy = xyxy * np.tile(np.divide(camera.size, image.shape[1::-1]), 2)
        objects = [{"id": int(result.ids[n]), "name": result.names[n], "class": classes[n]} for n in shown]
        try:
            messages = places.observe(camera.time, objects, xyxy, result.merged, camera.size, beginnings)
        except ValueError as error:  # a place misses the picture
            if not camera.is_late:
                raise
            log.warn(f"the camera '{camera.feed.name}' is watched without its places. {error}")
            camera.places = None
            return
        for told in messages:
            self._tell(told)

    def _end(self, name: str, tracker: Tracker) -> None:
        camera = self._cameras.pop(name)
        _warn_of_drops(camera)
        for told in camera.places.close() if camera.places else ():
            self._tell(told)
        for event in tracker.close(name):
            self._tell(of_visit(event))


def _advised(reason: str) -> str:
    """Why a camera fails, with advice. A reason that ends in a full stop has its own already."""
    return reason if reason.endswith(".") else f"{reason}. Check its address and password."


def _warn_of_drops(camera: _Camera) -> bool:
    """Warn if many of the camera's frames were dropped since the last check. Returns whether it warned."""
    counts = camera.feed.frames, camera.feed.dropped
    given, dropped = np.subtract(counts, camera.told).tolist()
    camera.told = counts
    dropping = bool(dropped > max(DROP_WARNING_SHARE * given, 1))
    if dropping:
        log.warn(
            f"this machine can't keep up with camera '{camera.feed.name}': {dropped} of its last {given} "
            "frames were dropped. Times stay true. A smaller --imgsz or a lower frame rate helps."
        )
    return dropping
