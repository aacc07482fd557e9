"""Turns a stream's visits into the reports from which a gallery stores them, as sightings."""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common import limits
from ...core.result import Track
from ...core.tracklet import View
from ...core.visits import LiveVisit, Moment, Transfer, Visit, VisitChanges, is_a_visit
from ...formats.recording import Position
from ..store.records import Encoder, VisitReport

REPORT_SECONDS = 1.0  # between two reports of a visit, in footage time or real time, whichever passes first
PICTURE_SECONDS = (0.0, 1.0, 2.0)  # a visit gets one picture from each of these times after its start


class FrameStamp(NamedTuple):
    """What a gallery stores of the frame with which a sighting begins or ends."""

    camera: str
    position: Position | None  # in a video file
    filmed: float | None  # in seconds since the epoch, if the footage is dated
    tracked: float  # in seconds since the epoch, by this machine's clock

    def same_source(self, other: FrameStamp) -> bool:
        if self.position is None or other.position is None:
            return self.camera == other.camera and self.position is other.position
        return self.camera == other.camera and self.position.recording == other.position.recording


@dataclass(eq=False)
class Reporter:
    """Reports one sighting: a visit, or as much of it as came from one video file under one camera name.

    The first report waits for a view, which is a crop and its vector, so that a user can see and correct the sighting.
    """

    id: int
    first_id: int  # that it was first shown with
    first: Moment[FrameStamp]
    last: Moment[FrameStamp]
    track: Track  # as it was when it last had this id
    sent_until: float  # views up to this second are not reported, or not again
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # by which the store knows the sighting
    shown: float = 0.0  # seconds with a box
    timed: bool = True  # its frame rate is known
    in_view: bool = True  # it has a box on this frame
    stored: bool = False  # it has been reported
    reported_second: float = -math.inf  # on the stream's clock, when its views were last reported
    reported_time: float = -math.inf  # on this machine's clock, when it was last reported
    pictures: int = 0
    has_clean_thumbnail: bool = False
    moved: bool = False  # its id was corrected since the last report
    best: View | None = None  # reported if the track ends while all its views might still be of another object
    undoably_merged: bool = False  # its visit was joined to another by a merge that a user may undo
    absorbed: list[str] = field(default_factory=list)  # tokens of the sightings taken in since the last report

    def see(self, visit: LiveVisit) -> None:
        """Take in the visit's latest box."""
        self.last = visit.last
        self.track = visit.track
        self.timed = visit.timed
        self.in_view = True
        if self.stored:
            return
        if visit.first.position.same_source(visit.last.position):
            self.first = visit.first
        self.shown = min(visit.shown, self.last.second - self.first.second)
        view = visit.track.view
        if view and (self.best is None or _merit(view) > _merit(self.best)):
            self.best = view

    def is_due(self, now: float, real_time: float, ending: bool = False) -> bool:
        """`now` is on the stream's clock. `ending` says that there may be no later chance to report."""
        if not self.stored:
            return is_a_visit(self.shown) and bool(self._new_views() or (ending and self.best))
        if ending:
            return True
        if not self.in_view:
            return self.last.position.tracked > self.reported_time
        return max(now - self.reported_second, real_time - self.reported_time) >= REPORT_SECONDS

    def report(self, encoder: Encoder, now: float, ending: bool) -> VisitReport:
        """Views go by the stream's clock alone, so that what a gallery learns doesn't depend on the machine's speed."""
        visit = Visit(self.id, self.first.position.camera, _as_tracked(self.first), _as_tracked(self.last))
        report = VisitReport.of(visit, self.track.cls, encoder, self.token, self.first_id)
        report.filmed = self.first.position.filmed
        report.seconds = report.seconds if self.timed else None
        report.moved = self.moved
        report.absorbed = self.absorbed
        self.absorbed = []
        if ending or self.moved or now - self.reported_second >= REPORT_SECONDS:
            self._add_views(report, now)
        self.moved = False
        self.stored = True
        self.reported_time = time.time()
        return report

    def absorb(self, later: Reporter) -> None:
        """Cover a later sighting of the same visit too, which the store then deletes."""
        self.absorbed += [later.token, *later.absorbed]
        if later.last.second > self.last.second:
            self.last = later.last
            self.track = later.track
            self.sent_until = later.last.second
        self.timed = self.timed and later.timed

    def _add_views(self, report: VisitReport, now: float) -> None:
        views = self._new_views() or ([self.best] if self.best else [])
        self.reported_second = now
        self.best = None
        if not views:
            return
        self.sent_until = views[-1].appearance.time
        report.add([view.appearance for view in views])
        best = max(views, key=_merit)
        if not best.picture:
            return
        if not self.has_clean_thumbnail:
            report.thumbnail = best.picture()
            self.has_clean_thumbnail = best.appearance.clean
        pictures_due = sum(now - self.first.second >= seconds for seconds in PICTURE_SECONDS)
        if self.pictures < pictures_due:
            report.pictures = [report.thumbnail or best.picture()]
            self.pictures += 1

    def _new_views(self) -> list[View]:
        return [view for view in self.track.settled if view.appearance.time > self.sent_until]


class Reporters:
    """Keeps a reporter for each of a stream's open visits. Its moments have a `FrameStamp` as their position."""

    def __init__(self) -> None:
        self._by_visit: dict[int, Reporter] = {}  # by the visit's key
        self._by_track: dict[int, Reporter] = {}  # by the track's key: those whose track goes on

    @property
    def on_tracks(self) -> list[Reporter]:
        """Those that may have more to report. The others have reported all, and wait for their object's return."""
        return list(self._by_track.values())

    def update(self, changes: VisitChanges, tracks: list[Track], undoable: Container[int] = ()) -> list[Reporter]:
        """Take in a frame, and all tracks that go on after it. Returns the reporters that must report now.

        Those have lost their track, or have absorbed a sighting. `undoable` has the ids whose merge may be undone.
        """
        absorbing = []
        moving = [self._take(transfer) for transfer in changes.transfers]  # all first, since visits may swap ids
        for reporter, transfer in zip(moving, changes.transfers, strict=True):
            if reporter and transfer.target.id <= limits.STORED_IDS:
                reporter.undoably_merged |= transfer.source.id in undoable
                absorbing += self._give(reporter, transfer, tracks)
        for visit in changes.ended:
            self._by_visit.pop(visit.key, None)
        by_track = {}
        for visit in changes.seen:
            if visit.id <= limits.STORED_IDS and visit.track.space.encoder:
                reporter = self._reporter_of(visit)
                reporter.see(visit)
                by_track[visit.track.key] = reporter
        for track in tracks:
            hidden = None if track.key in by_track else self._by_track.get(track.key)
            if hidden and hidden.id == track.id and hidden.track.key == track.key:
                hidden.track = track  # a track settles its last views once it has missed a box
                hidden.in_view = False
                by_track[track.key] = hidden
        going_on = set(by_track.values())
        without_track = [reporter for reporter in self._by_track.values() if reporter not in going_on]
        self._by_track = by_track
        return without_track + absorbing

    def end_visits(self) -> None:
        """Whatever is seen from now on is a new sighting."""
        self._by_visit = {}

    def _reporter_of(self, visit: LiveVisit) -> Reporter:
        reporter = self._by_visit.get(visit.key)
        if reporter and reporter.first.position.same_source(visit.last.position):
            return reporter
        # A track may outlast a visit, as a parked car's does. Its views until then belong to the earlier sighting.
        earlier = self._by_track.get(visit.track.key)
        sent_until = earlier.last.second if earlier and earlier.id == visit.id else -math.inf
        reporter = Reporter(visit.id, visit.id, visit.last, visit.last, visit.track, sent_until)
        self._by_visit[visit.key] = reporter
        return reporter

    def _take(self, transfer: Transfer) -> Reporter | None:
        """The reporter that goes to another visit. One that began before the boxes that go stays, and is shortened."""
        reporter = self._by_visit.get(transfer.source.key)
        if reporter and not transfer.whole and reporter.first.second < transfer.since:
            _shorten(reporter, transfer.source)
            return None
        return self._by_visit.pop(transfer.source.key, None)

    def _give(self, reporter: Reporter, transfer: Transfer, tracks: list[Track]) -> list[Reporter]:
        """Returns the reporter that has absorbed a stored sighting, if there is one."""
        reporter.id = transfer.target.id
        if not transfer.merged:  # the new id has learned nothing from this track yet
            reporter.moved = True
            reporter.sent_until = -math.inf
        other = self._by_visit.get(transfer.target.key)
        if other and transfer.merged and _can_be_one(reporter, other, tracks):
            earlier, later = sorted((reporter, other), key=lambda one: one.first.second)
            earlier.absorb(later)
            self._by_visit[transfer.target.key] = earlier
            return [earlier]
        self._by_visit[transfer.target.key] = self._join(reporter, other) if other else reporter
        return []

    def _join(self, one: Reporter, other: Reporter) -> Reporter:
        """Two sightings are of one visit. Returns the one that goes on.

        A sighting that is stored stays, so if both are, the later one goes on beside the earlier.
        """
        dropped, kept = sorted((one, other), key=lambda reporter: (reporter.stored, reporter.last.second))
        if dropped.stored or not dropped.first.position.same_source(kept.first.position):
            return max(one, other, key=lambda reporter: reporter.last.second)
        if self._by_track.get(dropped.track.key) is dropped:
            del self._by_track[dropped.track.key]
        if dropped.last.second > kept.last.second:
            kept.last = dropped.last
            kept.track = dropped.track
            self._by_track[kept.track.key] = kept
        return kept


def _can_be_one(one: Reporter, other: Reporter, tracks: list[Track]) -> bool:
    """Whether two stored sightings may become one. While a track goes on, it may yet prove to be another object."""
    going_on = any(track.key in (one.track.key, other.track.key) for track in tracks)
    undoable = one.undoably_merged or other.undoably_merged
    if going_on or undoable:
        return False
    return one.stored and other.stored and one.first.position.same_source(other.first.position)


def _shorten(reporter: Reporter, visit: LiveVisit) -> None:
    """The visit has lost its latest track, which was of another object."""
    reporter.last = visit.last
    reporter.track = visit.track
    reporter.shown = min(reporter.shown, visit.shown)
    reporter.best = None


def _as_tracked(moment: Moment[FrameStamp]) -> Moment[Position | None]:
    return Moment(moment.second, moment.position.tracked, moment.position.position)


def _merit(view: View) -> tuple[bool, float]:
    return view.appearance.clean, view.appearance.weight
