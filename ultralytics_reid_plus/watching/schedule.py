"""Shares one detector among cameras. It reads no clock."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..detection.pace import USUAL_STEP, Action, FrameChooser
from ..formats.live import LiveFrame
from .counters import FrameCounters
from .detecting import NOTHING, LiveDetector
from .tracking import CameraFrame, CameraStep, LiveTracker

CHECK_PATIENCE = 1.0  # seconds for which the check of a still scene lets busy cameras go first
LATE_FACTOR = 1.75  # a detection is late if it comes so many times the wanted seconds after the one before


class _Turn:
    """One camera's place in the schedule."""

    def __init__(self, counters: FrameCounters) -> None:
        self.counters = counters
        self.chooser = FrameChooser()
        self.waiting: LiveFrame | None = None  # for the detector
        self.deadline = 0.0  # of that frame
        self.time = 0.0  # of its last step
        self.rests_until = 0.0  # the time before which the cap on its rate allows no detection
        self.size: tuple[int, int] | None = None  # of its first picture, in whose pixels the tracks stay
        self.late_after = math.inf  # the time after which its next detection is late
        self.decoded = 0  # its count of frames at its last detection

    def advance(self, time: float) -> float:
        self.time = max(time, self.time + 1e-3)
        return self.time


class Schedule:
    """Each camera's `FrameChooser` says which frames want the detector, and the earliest deadline gets it first.

    A busy camera's deadline is at once, and a still one's a little later. A deadline stands until it is met, so no
    camera starves.
    """

    def __init__(
        self,
        counters: Mapping[str, FrameCounters],
        detector: LiveDetector,
        tracker: LiveTracker,
        most_fps: float | None = None,
    ) -> None:
        self._turns = {camera: _Turn(own) for camera, own in counters.items()}
        self._detector = detector
        self._tracker = tracker
        self._least_step = 1 / most_fps if most_fps else 0.0

    @property
    def waiting(self) -> list[str]:
        """The cameras that wait for the detector, in the order in which they will get it."""
        cameras = [camera for camera, turn in self._turns.items() if turn.waiting is not None]
        return sorted(cameras, key=lambda camera: self._turns[camera].deadline)

    def offer(self, camera: str, frame: LiveFrame, now: float) -> list[CameraStep]:
        """Take a camera's newest frame. `now` is in seconds, on one clock for all cameras."""
        turn = self._turns[camera]
        if turn.waiting is not None:
            turn.waiting = frame
            return []
        time = max(frame.time, turn.time)
        if time < turn.rests_until:
            return []
        action = turn.chooser.choose(time, frame.thumbnail)
        if not turn.chooser.busy:
            turn.late_after = math.inf
        if action is Action.DETECT:
            turn.waiting = frame
            turn.deadline = now if turn.chooser.busy else now + CHECK_PATIENCE
        return [self._tracker.repeat(camera, turn.advance(time))] if action is Action.REPEAT else []

    def miss(self, camera: str, time: float) -> list[CameraStep]:
        """Move on the time of a camera that is down, so that its visits end."""
        turn = self._turns[camera]
        if turn.waiting is not None or not turn.time or time < turn.time + USUAL_STEP:
            return []
        self._forget_picture(turn)
        return self._tracker.track({camera: CameraFrame(NOTHING, None, turn.advance(time))})

    def detect_next(self) -> list[CameraStep]:
        """Detect and track one batch of the frames that wait."""
        frames = {camera: self._take(camera) for camera in self.waiting[: self._detector.batch_size]}
        if not frames:
            return []
        images = [frame.image() for frame in frames.values()]
        batch = self._detector.detect(images)
        given = {
            camera: CameraFrame(found, image, self._turns[camera].advance(frames[camera].time))
            for camera, image, found in zip(frames, images, batch or [NOTHING] * len(images), strict=True)
        }
        steps = self._tracker.track(given)
        for step in steps:
            turn = self._turns[step.camera]
            turn.size = turn.size or step.size
            if batch is None:
                self._forget_picture(turn)
            else:
                self._observe(step, frames[step.camera])
        return steps

    def _take(self, camera: str) -> LiveFrame:
        turn = self._turns[camera]
        frame = turn.waiting
        assert frame is not None
        turn.waiting = None
        # Counted from the last rest's end, so that the mean rate is the cap, whatever the camera's own rate is.
        turn.rests_until = max(turn.rests_until, frame.time - self._least_step / 2) + self._least_step
        return frame

    def _observe(self, step: CameraStep, frame: LiveFrame) -> None:
        turn = self._turns[step.camera]
        assert turn.size is not None
        turn.chooser.observe(step.time, step.result, frame.thumbnail(), turn.size)
        had_earlier_frames = turn.counters.decoded > turn.decoded + 1  # or else the camera itself is slow
        turn.counters.late += step.time > turn.late_after and had_earlier_frames
        turn.counters.detected += 1
        turn.decoded = turn.counters.decoded
        turn.late_after = step.time + LATE_FACTOR * max(self._least_step, USUAL_STEP)

    def _forget_picture(self, turn: _Turn) -> None:
        """What the camera shows is not known, so its next frame is detected, even if it looks like the last."""
        turn.chooser = FrameChooser()
        turn.late_after = math.inf
