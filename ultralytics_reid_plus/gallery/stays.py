"""Turns a stream's tracks into the reports that a gallery stores."""

from __future__ import annotations

import math
import time
import uuid
from dataclasses import dataclass, field

from ..common import limits
from ..common.recording import Position
from ..core.result import Track
from ..core.tracklet import View
from .records import Encoder, Visit

REPORT_SECONDS = 1.0  # of footage or of real time, whichever passes first
PICTURE_SECONDS = (0.0, 1.0, 2.0)  # into a stay, from which each of its pictures is taken


@dataclass
class Stay:
    """An identity's time on one track. It is stored once it has a view, so that it can be seen and corrected."""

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
    reported: tuple[float, float] | None = None  # the stream's time and the real time
    pictures: int = 0
    pictured: bool = False  # by a clean view
    moved: bool = False
    sent: float = -math.inf  # the time of the latest view that was reported
    best: View | None = None  # which stands in if it ends before any view is settled

    def see(self, now: float, clock: float, position: Position | None) -> None:
        self.seen = now
        self.last_seen = clock
        if position is not None:
            self.span = self.span[0] if self.span else position, position
        view = self.track.view
        if view and not self.reported and (self.best is None or _merit(view) > _merit(self.best)):
            self.best = view

    def due(self, now: float, clock: float, ending: bool = False) -> bool:
        if self.reported is None:
            lasting = self.track.place.time - self.began >= limits.VISIT_SECONDS - 1e-6
            return lasting and bool(self._views() or (ending and self.best))
        if self.track.box < 0:
            return ending or self.last_seen > self.reported[1]
        return ending or max(now - self.reported[0], clock - self.reported[1]) >= REPORT_SECONDS

    def report(self, encoder: Encoder, now: float, ending: bool) -> Visit:
        """Views go by the stream's time alone, so that what a gallery learns doesn't depend on the machine's speed."""
        times = self.first_seen, self.last_seen
        visit = Visit(self.id, self.track.cls, encoder, self.camera, *times, self.token, self.first_id, self.span)
        visit.moved = self.moved
        self.moved = False
        if self.reported and not (ending or visit.moved) and now - self.reported[0] < REPORT_SECONDS:
            self.reported = self.reported[0], time.time()
            return visit
        views = self._views() or ([self.best] if self.best else [])
        self.reported = now, time.time()
        self.best = None
        if not views:
            return visit
        self.sent = views[-1].look.time
        visit.add([view.look for view in views])
        best = max(views, key=_merit)
        if best.picture:
            if not self.pictured:
                visit.thumbnail = best.picture()
                self.pictured = best.look.clean
            if sum(now - self.began >= seconds for seconds in PICTURE_SECONDS) > self.pictures:
                visit.pictures = [visit.thumbnail or best.picture()]
                self.pictures += 1
        return visit

    def _views(self) -> list[View]:
        return [view for view in self.track.settled if view.look.time > self.sent]


def _merit(view: View) -> tuple[bool, float]:
    return view.look.clean, view.look.weight
