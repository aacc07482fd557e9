"""What is going on now. The loop's thread only leaves references here, and the server's threads do all the work."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterable

from ..watching.observers import Message, Observer, TrackedFrame

LATEST_EVENTS = 50
STALL_SECONDS = 10.0  # without a turn, after which the loop counts as stuck


class StatusBoard(Observer):
    def __init__(self, cameras: Iterable[str]) -> None:
        self.frames: dict[str, TrackedFrame | None] = dict.fromkeys(cameras)  # each camera's latest
        self.reasons: dict[str, str | None] = dict.fromkeys(self.frames)  # why a camera is down
        self.first_sizes: dict[str, tuple[int, int]] = {}  # the width and height that a camera's places are in
        self.events: deque[Message] = deque(maxlen=LATEST_EVENTS)  # the newest first
        self._turned = -math.inf

    def on_frame(self, frame: TrackedFrame) -> None:
        if frame.image is not None:
            self.first_sizes.setdefault(frame.camera, (frame.image.shape[1], frame.image.shape[0]))
        self.frames[frame.camera] = frame

    def on_message(self, message: Message) -> None:
        self.events.appendleft(message)
        if message["event"] in ("camera_down", "camera_up"):
            self.reasons[message["camera"]] = message.get("reason")

    def on_turn(self) -> None:
        self._turned = time.monotonic()

    @property
    def is_turning(self) -> bool:
        return time.monotonic() - self._turned < STALL_SECONDS

    def is_up(self, camera: str) -> bool:
        frame = self.frames[camera]
        return frame is not None and frame.image is not None and self.reasons[camera] is None
