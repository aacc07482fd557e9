"""Turns a stream's tracks into the reports that a gallery stores."""

from __future__ import annotations

import math
import time
import uuid
from dataclasses import dataclass, field

from ..common.arrays import Floats
from ..common.recording import Position
from ..core.result import Track
from .records import Encoder, Visit

LEAST_SECONDS, LEAST_FRAMES = 0.6, 5  # a shorter track is a flicker, and is not stored
REPORT_SECONDS = 1.0  # of footage or of real time, whichever passes first
PICTURE_SECONDS = (0.0, 1.0, 2.0)  # into a stay, from which each of its pictures is taken


@dataclass
class Stay:
    """An identity's time on one track."""

    track: Track  # as it was when it last had this stay's id
    id: int
    first_id: int
    first_seen: float
    began: float  # in the stream's time
    camera: str
    seen: float = math.inf  # last, in the stream's time
    last_seen: float = 0.0
    span: tuple[Position, Position] | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    frames: int = 0
    reported: tuple[float, float] | None = None  # the stream's time and the real time
    pictures: int = 0
    pictured: bool = False  # by a clean view
    moved: bool = False
    sent: float = -math.inf  # the time of the latest view that was reported
    vectors: list[Floats] = field(default_factory=list)  # that its camera has yet to learn from

    def see(self, now: float, clock: float, position: Position | None) -> None:
        self.seen, self.last_seen, self.frames = now, clock, self.frames + 1
        if position is not None:
            self.span = self.span[0] if self.span else position, position

    def due(self, now: float, clock: float) -> bool:
        track = self.track
        if self.reported is None:
            lasting = track.place.time - self.began >= LEAST_SECONDS - 1e-6 and self.frames >= LEAST_FRAMES
            return lasting and track.embedding is not None
        if track.box < 0:
            return self.last_seen > self.reported[1]
        return max(now - self.reported[0], clock - self.reported[1]) >= REPORT_SECONDS

    def report(self, encoder: Encoder, now: float) -> Visit:
        track = self.track
        times = self.first_seen, self.last_seen
        visit = Visit(self.id, track.cls, encoder, self.camera, *times, self.token, self.first_id, self.span)
        views = [view for view in track.trusted if view.time > self.sent]
        self.sent = max((view.time for view in views), default=self.sent)
        for view in views:
            visit.views.add(view)
        self.vectors = [v for v in self.vectors if v.shape == encoder.signature[0].shape] + [v.vector for v in views]
        best = max(views, key=lambda view: (view.clean, view.weight), default=None)
        if best is not None and best.picture:
            if not self.pictured:
                visit.thumbnail, self.pictured = best.picture(), best.clean
            if sum(now - self.began >= seconds for seconds in PICTURE_SECONDS) > self.pictures:
                visit.pictures, self.pictures = [visit.thumbnail or best.picture()], self.pictures + 1
        visit.moved, self.moved, self.reported = self.moved, False, (now, time.time())
        return visit
