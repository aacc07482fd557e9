"""Passes the cameras' frames to the schedule, and tells what happens. It sleeps while no frame comes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..common import log
from ..common.places import Place
from ..common.settings import Settings
from ..tracker.api import Tracker
from .cameras import CameraSource
from .detecting import LiveDetector
from .feed import Feed
from .messages import CameraEvents, message
from .observers import Message, Observer, PictureMaker, TrackedFrame
from .schedule import Schedule
from .tracking import CameraStep, LiveTracker

IDLE_SECONDS = 0.25  # after which the loop looks whether to stop, and moves on the time of the cameras that are down
FIRST_LATE_WARNING = 10.0  # seconds until the first warning that the machine can't keep up
LATE_WARNING_INTERVAL = 600.0  # seconds between two such warnings
LATE_WARNING_SHARE = 0.25  # of a camera's detected frames that must be late for a warning


class _Camera:
    def __init__(self, feed: Feed, places: Sequence[Place], events: CameraEvents) -> None:
        self.feed = feed
        self.places = places
        self.events = events
        self.size: tuple[int, int] | None = None  # the width and height of its first frame, which its places are in
        self.is_late = False  # it was down at the start
        self.told = (0, 0)  # frames detected and late, when their shares were last judged


class Loop:
    def __init__(
        self,
        sources: Mapping[str, CameraSource],
        places: Mapping[str, Sequence[Place]],
        settings: Settings,
        timeout: float,
        tell: Callable[[Message], None],
        observers: Sequence[Observer] = (),
        picture: PictureMaker | None = None,
    ) -> None:
        self._news = threading.Event()
        self._send = tell
        self._observers = observers
        self._began = time.time()
        self._has_started = False  # some camera has given a frame
        self._cameras: dict[str, _Camera] = {}
        told_ids: dict[int, None] | None = {} if settings.gallery else None  # only a gallery shares ids
        for name, source in sources.items():
            events = CameraEvents(name, settings, picture, told_ids)
            self._cameras[name] = _Camera(Feed(name, source, timeout, self._news), places.get(name, ()), events)
        self.counters = {name: camera.feed.counters for name, camera in self._cameras.items()}

    def run(
        self, detector: LiveDetector, tracker: LiveTracker, most_fps: float | None, stopped: Callable[[], bool]
    ) -> None:
        """Until all cameras have ended, or it is `stopped`. However it ends, each open visit is ended and stored."""
        feeds = [camera.feed for camera in self._cameras.values()]
        schedule = Schedule(self.counters, detector, tracker, most_fps)
        telling = time.monotonic() + FIRST_LATE_WARNING
        try:
            for feed in feeds:
                feed.start()
            while self._cameras and not stopped():
                if not schedule.waiting:
                    self._news.wait(IDLE_SECONDS)
                self._news.clear()
                ended = [name for name, camera in self._cameras.items() if camera.feed.has_ended]
                for observer in self._observers:
                    observer.on_turn()
                self._check_start()
                if self._has_started:
                    self._round(schedule)
                for name in ended:
                    if name not in schedule.waiting:
                        self._end(name, tracker)
                if time.monotonic() > telling:
                    warned = [_warn_if_late(camera) for camera in self._cameras.values()]
                    telling = time.monotonic() + (LATE_WARNING_INTERVAL if any(warned) else FIRST_LATE_WARNING)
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

    def _round(self, schedule: Schedule) -> None:
        """Offer each camera's newest frame, and then detect one batch, so that the next is chosen from fresh frames."""
        for name, camera in self._cameras.items():
            self._follow_state(camera)
            if (frame := camera.feed.take()) is not None:
                self._tell_steps(schedule.offer(name, frame, time.monotonic()))
            elif camera.feed.is_down:
                self._tell_steps(schedule.miss(name, time.time()))
        self._tell_steps(schedule.detect_next())

    def _tell_steps(self, steps: Sequence[CameraStep]) -> None:
        for step in steps:
            camera = self._cameras[step.camera]
            if camera.size is None and step.size is not None:
                camera.size = step.size
                _fit_places(camera, step.size)
            self._tell_frame(*camera.events.observe(step))

    def _tell_frame(self, messages: Sequence[Message], frame: TrackedFrame) -> None:
        for told in messages:
            self._tell(told)
        for observer in self._observers:
            observer.on_frame(frame)

    def _tell(self, told: Message) -> None:
        self._send(told)
        for observer in self._observers:
            observer.on_message(told)

    def _check_start(self) -> None:
        """It is an error if no camera can be read, or if a file can't, since that will not change."""
        feeds = [camera.feed for camera in self._cameras.values()]
        had_started = self._has_started
        self._has_started = had_started or any(feed.counters.decoded for feed in feeds)
        failed = [(feed, reason) for feed in feeds if (reason := feed.failure)]
        if self._has_started or len(failed) < len(feeds):
            failed = [(feed, reason) for feed, reason in failed if not feed.is_live]
        if failed:
            sentences = [f"The camera '{feed.name}' can't be read: {_advised(reason)}" for feed, reason in failed]
            raise ValueError(" ".join(sentences))
        if self._has_started and not had_started:
            for name in self._cameras:
                self._tell(message("started", name, self._began))

    def _follow_state(self, camera: _Camera) -> None:
        feed = camera.feed
        if feed.is_live and (reason := feed.failure):
            log.warn_once(f"the camera '{feed.name}' joins once it can be read: {_advised(reason)}")
        while feed.changes:
            kind, when, why = feed.changes.popleft()
            camera.is_late = camera.is_late or camera.size is None
            self._tell(message(kind, feed.name, when, {"reason": why}))

    def _end(self, name: str, tracker: Tracker) -> None:
        camera = self._cameras.pop(name)
        _warn_if_late(camera)
        self._tell_frame(camera.events.close(), TrackedFrame(name, time.time(), None, [], []))
        tracker.close(name)


def _fit_places(camera: _Camera, size: tuple[int, int]) -> None:
    """A place that misses the picture is an error at the start, but must not stop the other cameras later."""
    if not camera.places:
        return
    try:
        camera.events.use_places(camera.places, size)
    except ValueError as error:
        if not camera.is_late:
            raise
        log.warn(f"the camera '{camera.feed.name}' is watched without its places. {error}")


def _advised(reason: str) -> str:
    """Why a camera fails, with advice. A reason that ends in a full stop has its own already."""
    return reason if reason.endswith(".") else f"{reason}. Check its address and password."


def _warn_if_late(camera: _Camera) -> bool:
    """Warn if many of the camera's detections were late since the last check. Returns whether it warned."""
    counts = camera.feed.counters.detected, camera.feed.counters.late
    detected, late = np.subtract(counts, camera.told).tolist()
    camera.told = counts
    is_behind = bool(late > max(LATE_WARNING_SHARE * detected, 1))
    if is_behind:
        log.warn(
            f"this machine can't keep up with camera '{camera.feed.name}': {late} of its last {detected} "
            "detections were late. Times stay true. A smaller --imgsz or a lower --fps helps."
        )
    return is_behind
