"""Turns a stream's tracks into the reports that a gallery stores."""

from __future__ import annotations

import math
import time
import uuid
from dataclasses import dataclass, field

from ...core.result import Track
from ...core.tracklet import View
from ...core.visits import Moment, Visit, is_a_visit
from ...formats.recording import Position
from ..store.records import Encoder, VisitReport

REPORT_SECONDS = 1.0  # of footage or of real time, whichever passes first
PICTURE_SECONDS = (0.0, 1.0, 2.0)  # into a visit, from which each of its pictures is taken


@dataclass
class Reporter:
    """Reports a visit for as long as it is on one track. It is stored once it has a view, to be seen and corrected."""

    visit: Visit[Position | None]
    track: Track  # as it was when it last had the visit's id
    first_id: int
    filmed: float | None  # when it began, if its footage is dated
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    reported: tuple[float, float] | None = None  # the stream's time and the real time
    pictures: int = 0
    pictured: bool = False  # by a clean view
    moved: bool = False
    timed: bool = True  # its frame rate is known
    sent: float = -math.inf  # the time of the latest view that was reported
    best: View | None = None  # which stands in if it ends before any view is settled

    def see(self, moment: Moment[Position | None]) -> None:
        self.visit.last = moment
        view = self.track.view
        if view and not self.reported and (self.best is None or _merit(view) > _merit(self.best)):
            self.best = view

    def due(self, now: float, clock: float, ending: bool = False) -> bool:
        if self.reported is None:
            return is_a_visit(self.visit.seconds) and bool(self._views() or (ending and self.best))
        if self.track.box < 0:
            return ending or self.visit.last.time > self.reported[1]
        return ending or max(now - self.reported[0], clock - self.reported[1]) >= REPORT_SECONDS

    def report(self, encoder: Encoder, now: float, ending: bool) -> VisitReport:
        """Views go by the stream's time alone, so that what a gallery learns doesn't depend on the machine's speed."""
        report = VisitReport.of(self.visit, self.track.cls, encoder, self.token, self.first_id)
        report.filmed = self.filmed
        report.seconds = report.seconds if self.timed else None
        report.moved = self.moved
        self.moved = False
        if self.reported and not (ending or report.moved) and now - self.reported[0] < REPORT_SECONDS:
            self.reported = self.reported[0], time.time()
            return report
        views = self._views() or ([self.best] if self.best else [])
        self.reported = now, time.time()
        self.best = None
        if not views:
            return report
        self.sent = views[-1].appearance.time
        report.add([view.appearance for view in views])
        best = max(views, key=_merit)
        if best.picture:
            if not self.pictured:
                report.thumbnail = best.picture()
                self.pictured = best.appearance.clean
            if sum(now - self.visit.first.second >= seconds for seconds in PICTURE_SECONDS) > self.pictures:
                report.pictures = [report.thumbnail or best.picture()]
                self.pictures += 1
        return report

    def _views(self) -> list[View]:
        return [view for view in self.track.settled if view.appearance.time > self.sent]


def _merit(view: View) -> tuple[bool, float]:
    return view.appearance.clean, view.appearance.weight
