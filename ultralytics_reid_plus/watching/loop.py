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
from .messages import Message, Places, message, of_visit
from .schedule import Schedule
from .tracking import CameraStep, LiveTracker

IDLE_SECONDS = 0.25  # after which the loop looks whether to stop, and moves on the time of the cameras that are down
FIRST_LATE_WARNING = 10.0  # seconds until the first warning that the machine can't keep up
LATE_WARNING_INTERVAL = 600.0  # seconds between two such warnings
LATE_WARNING_SHARE = 0.25  # of a camera's detected frames that must be late for a warning


class _Camera:
    def __init__(self, feed: Feed, places: Places | None) -> None:
        self.feed = feed
        self.places = places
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
    ) -> None:
        self._news = threading.Event()
        self._tell = tell
        self._has_started = False  # some camera has given a frame
        self._cameras: dict[str, _Camera] = {}
        for name, source in sources.items():
            own = Places(name, places[name], settings.visit_gap, settings.kinds) if name in places else None
            self._cameras[name] = _Camera(Feed(name, source, timeout, self._news), own)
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
                self._check_start()
                if self._has_started:
                    self._round(schedule, tracker, detector.names)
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

    def _round(self, schedule: Schedule, tracker: Tracker, class_names: Mapping[int, str]) -> None:
        """Offer each camera's newest frame, and then detect one batch, so that the next is chosen from fresh frames."""
        for name, camera in self._cameras.items():
            self._follow_state(camera)
            if (frame := camera.feed.take()) is not None:
                self._tell_steps(schedule.offer(name, frame, time.monotonic()), tracker, class_names)
            elif camera.feed.is_down:
                self._tell_steps(schedule.miss(name, time.time()), tracker, class_names)
        self._tell_steps(schedule.detect_next(), tracker, class_names)

    def _tell_steps(self, steps: Sequence[CameraStep], tracker: Tracker, class_names: Mapping[int, str]) -> None:
        for step in steps:
            for event in step.events:
                self._tell(of_visit(event))
            camera = self._cameras[step.camera]
            camera.size = camera.size or step.size
            if camera.places is not None:
                self._follow_places(camera, camera.places, step, class_names, tracker.beginnings(step.camera))

    def _check_start(self) -> None:
        """It is an error if no camera can be read, or if a file can't, since that will not change."""
        feeds = [camera.feed for camera in self._cameras.values()]
        self._has_started = self._has_started or any(feed.counters.decoded for feed in feeds)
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
            camera.is_late = camera.is_late or camera.size is None
            self._tell(message(kind, feed.name, when, {"reason": why}))

    def _follow_places(
        self,
        camera: _Camera,
        places: Places,
        step: CameraStep,
        class_names: Mapping[int, str],
        beginnings: Mapping[int, tuple[float, float, float]],
    ) -> None:
        assert camera.size is not None and step.size is not None
        result = step.result
        xyxy = result.rows[:, :4] * np.tile(np.divide(camera.size, step.size), 2)
        objects = [
            {"id": track.id, "name": track.name.text if track.name else None, "class": class_names[int(number)]}
            for track, number in zip(result.shown, result.rows[:, 6], strict=True)
        ]
        try:
            messages = places.observe(step.time, objects, xyxy, result.changes.merged, camera.size, beginnings)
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
        _warn_if_late(camera)
        for told in camera.places.close() if camera.places else ():
            self._tell(told)
        for event in tracker.close(name):
            self._tell(of_visit(event))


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
