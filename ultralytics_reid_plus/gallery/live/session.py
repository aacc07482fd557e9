"""One stream's use of a gallery: its ids, the identities that others know, names, and reporting what it sees."""

from __future__ import annotations

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping

from ...appearance.pool import Encoders
from ...common import limits, log
from ...common.arrays import Floats
from ...common.classes import Classes, Space
from ...common.settings import Settings
from ...core.identity.camera import Camera, Cohort
from ...core.identity.matcher import Names
from ...core.identity.scores import Metric
from ...core.result import Result, Track
from ...core.tracklet import Tracklet
from ...core.visits import Moment, Visit
from ...formats.recording import Position
from .. import recorded_encoders
from ..store.periods import Period
from ..store.records import Encoder, Merge, Statistics, StoreChanges, VisitReport, check_encoder
from ..store.reruns import FileRun
from .reporting import REPORT_SECONDS, Reporter
from .sync import Sync, connect

LEARNING_SECONDS = 30.0  # after which a visit that goes on reports what its camera has learned


class Session:
    def __init__(self, settings: Settings, encoders: Encoders) -> None:
        self._settings, self._models = settings, encoders
        self.camera_name = settings.first_camera
        self.position: Position | None = None  # of this frame, in a recording
        self._date: float | None = None  # when it was filmed, if its footage says so
        self._file: FileRun | None = None
        self._encoders: dict[Space, Encoder] = {}
        self._reporters: dict[int, Reporter] = {}  # by track
        self._sent: OrderedDict[int, tuple[float, float]] = OrderedDict()  # by id: the stream's time and the real time
        self._metric: Callable[[Space], Metric]  # the stream's own
        self._learned: dict[Space, float] = {}  # when that was last reported
        self._always: set[str] = set()
        self._now, self._news, self._connected, self.is_open = 0.0, 0, False, False
        self._arrivals = 0
        self._met = -math.inf  # when `met_elsewhere` was last true
        self._highest = 0  # id given, which a copy in another process must not get again from `memory`
        self._names: dict[Space, Names] = {}  # as they are for this frame
        self._reviewed: object = None
        self._told: set[int] = set()  # the ids that others merged, on this frame
        self._own: set[int] = set()  # ids that this stream merged, and has reported already
        self._connect()

    def __getstate__(self) -> dict[str, object]:
        self.flush()
        return vars(self) | {"sync": None, "_names": {}, "_reviewed": None, "_connected": False, "is_open": False}

    def open(self, names: Mapping[int, str]) -> Classes:
        """Reserve ids, unless the gallery has another encoder's vectors for one of the detector's classes."""
        if not self._connected:
            self._connect()
        try:
            known = self.sync.cache.encoders
            classes = recorded_encoders.follow(self._models, names, known, self._settings)
            for space, cls in map(self._models.kind_of, names):
                if cls in known and space.encoder:
                    check_encoder(cls, known[cls], self._encoder(space))
            self._always = classes.chosen(self._settings.always_name, "always_name")
            self.sync.start(self._highest)
        except ValueError:
            self.close()
            raise
        self.is_open = True
        return classes

    def begin_frame(self, camera: str, position: Position | None, date: float | None) -> None:
        """`date` is when the frame was filmed, if that is known. A file's `position` says so itself."""
        run = position.recording.run if position else None
        if run != (self._file.recording.run if self._file else None):
            self._leave_file()
            self._file = self.sync.begin_file(position.recording) if position else None
        if position and self._file:
            position = position._replace(recording=self._file.recording)
            date = position.recording.began + position.second
        self.camera_name = camera
        self.position = position
        self._date = date
        self.sync.cover(self.date())

    def date(self) -> float:
        """Of this frame. Footage with no date counts as filmed when it is tracked."""
        date = self._date
        return time.time() if date is None else date

    def end_file(self) -> None:
        """The file was read to its end, so this run's visits replace those of others."""
        if self._connected and self._file is not None and not self._file.ended:
            self.report_all()
            self.sync.send(self._file.end())

    def flush(self) -> None:
        if self._connected:
            self.report_all()
            self.sync.flush()

    def restart(self) -> None:
        if self._connected:
            self._leave_file()
        self._reporters = {}
        self._sent.clear()
        self._learned.clear()

    def close(self) -> None:
        self.restart()
        if self._connected:
            self._connected = self.is_open = False
            self.sync.leave(self)

    def next_id(self) -> int:
        return self.stored_id() or self.sync.temporary_id()

    def stored_id(self) -> int | None:
        self._highest = max(self._highest, (id := self.sync.next_id()) or 0)
        return id

    def count(self, space: Space) -> int:
        return self.sync.cache.count(self._shared(space), self._matched())

    def nearest(self, space: Space, query: Floats, count: int, before: int) -> list[Tracklet]:
        """The unnamed identities most like a query.

        Two cameras that meet someone at once would each give way to the other. So only those from `before` an id count.
        """
        cache = self.sync.cache
        found = cache.nearest(self._shared(space), query, count, self._matched())
        since = cache.first_seen(before)
        return [
            appearance
            for appearance in found
            if not since or (cache.first_seen(appearance.id), appearance.id) < (since, before)
        ]

    def camera(self, space: Space) -> Camera:
        """What this stream's camera has learned before."""
        return self.sync.cache.cameras(self._shared(space)).camera(self.camera_name)

    def cohorts(self, space: Space) -> tuple[str, Mapping[str, Cohort]]:
        """The name of this stream's camera, and the cohort of each."""
        return self.camera_name, self.sync.cache.cameras(self._shared(space)).cohorts

    def met_elsewhere(self) -> bool:
        """Whether another stream has added an identity since it last said so.

        It says so once in a while at most, or each stream's queries would grow with the number of streams.
        """
        if self._arrivals == self.sync.cache.arrivals or abs(self._now - self._met) < REPORT_SECONDS:
            return False
        self._arrivals = self.sync.cache.arrivals
        self._met = self._now
        return True

    def news(self) -> list[Merge]:
        """The merges and deletions that others made since the last call."""
        self._news, merges, self._names = self.sync.cache.news(self._news)
        self._told = {merge.id for merge in merges}
        news = [merge for merge in merges if merge.id not in self._own]
        self._own -= self._told
        return news

    def names(self, space: Space) -> Names | None:
        return self._names.get(self._shared(space)) if self._names and space.encoder else None

    def names_changed(self) -> bool:
        """Since the last call."""
        changed = self._names is not self._reviewed
        self._reviewed = self._names
        return changed

    def always_named(self, cls: str) -> bool:
        return cls in self._always

    def report(self, result: Result, guessed: float) -> None:
        """Tell the gallery of the tracks that are due, that changed identity, or that ended.

        `guessed` is the second of the latest frame that came at a guessed rate.
        """
        now = self._now = result.now
        self._metric = result.metric
        clock = time.time()
        merged = result.changes.merged
        for gone, into in merged.items():
            if gone not in self._told and self.sync.cache.first_seen(gone):
                self._own.add(gone)
                self._merge(Merge(gone, into))
        moment = Moment(now, clock, self.position)
        ended = self._reporters
        self._reporters = {}
        for track in result.tracks:
            if not 0 < track.id <= limits.STORED_IDS or not track.space.encoder:
                continue
            reporter = self._reporter_of(track, ended.get(track.key), moment, merged)
            if reporter is None:
                continue
            if reporter is ended.get(track.key):
                del ended[track.key]
            self._reporters[track.key] = reporter
            reporter.track = track
            if track.box >= 0:
                reporter.see(moment)
                reporter.timed = reporter.visit.is_timed(guessed)
            if reporter.due(now, clock):
                self._send(reporter, track.box < 0)
        self._send_all(ended.values())
        # Footage with no date may play faster than real time, so what this stream saw ages by its own clock too.
        while self._sent and now - next(iter(self._sent.values()))[0] > self._settings.matched_seconds + REPORT_SECONDS:
            id, (_, seen) = self._sent.popitem(last=False)
            self.sync.cache.outdate(id, seen)

    def report_all(self) -> None:
        self._send_all(list(self._reporters.values()))

    def _send_all(self, reporters: Iterable[Reporter]) -> None:
        for reporter in reporters:
            if reporter.due(self._now, time.time(), ending=True):
                self._send(reporter, True)

    def _matched(self) -> Period:
        date = self.date()
        return Period(date, date).widened(self._settings.matched_seconds)

    def _leave_file(self) -> None:
        self.report_all()
        if self._file is not None and self._file.reports and not self._file.ended:
            log.info(f"{self._file.recording.file} was not read to its end, so the gallery keeps the visits it had.")
        self._file = None

    def _merge(self, merge: Merge) -> None:
        self.sync.cache.apply(StoreChanges(0, gone=[merge]))
        if self._file and self.position and self.position.frame <= self._file.stored_frames:
            self._file.merges.append(merge)
        else:
            self.sync.send(merge)

    def _store(self, report: VisitReport) -> None:
        """A track may outlast its file, whose visits were all reported when it was left."""
        if report.span is None:
            self.sync.send(report)
        elif self._file is not None and self._file.recording == report.span[0].recording:
            if report.span[0].frame > self._file.stored_frames:
                self.sync.send(report)
            else:
                self._file.hold(report)

    def _connect(self) -> None:
        self.sync: Sync = connect(str(self._settings.gallery), self._settings, self)
        self._news, self._arrivals, self._connected = self.sync.cache.news_count, self.sync.cache.arrivals, True

    def _reporter_of(
        self, track: Track, before: Reporter | None, moment: Moment[Position | None], merged: dict[int, int]
    ) -> Reporter | None:
        """The one from `before` if its visit goes on. A visit begins with a box."""
        sent = -math.inf
        if before is not None and before.visit.id != track.id:
            self._follow(before, track, merged)
        if before is not None and before.visit.id == track.id:
            if track.box < 0 or self._goes_on(before.visit):
                return before
            sent = before.visit.last.second
        if track.box < 0:
            return None
        return Reporter(Visit(track.id, self.camera_name, moment, moment), track, track.id, self._date, sent=sent)

    def _goes_on(self, visit: Visit[Position | None]) -> bool:
        """A track may outlast a visit, as that of a parked car does, and with `persist` its file."""
        if visit.is_over(self._now, self._settings.visit_gap):
            return False
        recordings = [position and position.recording for position in (visit.first.position, self.position)]
        return visit.camera == self.camera_name and recordings[0] == recordings[1]

    def _follow(self, reporter: Reporter, track: Track, merged: dict[int, int]) -> None:
        """Take a visit along to its track's new id, if that was the same object all along."""
        visit = reporter.visit
        if merged.get(visit.id) == track.id:
            visit.id = track.id
        elif track.whole and any(visit.id in names.known for names in self._names.values()):  # the name was a mistake
            visit.id = track.id
            reporter.moved = True
            reporter.sent = -math.inf

    def _send(self, reporter: Reporter, last: bool) -> None:
        space = reporter.track.space
        report = reporter.report(self._encoder(space), self._now, last)
        if last or self._now - self._learned.get(space, -math.inf) > LEARNING_SECONDS:
            camera = self._metric(space).camera
            report.learned = Statistics(camera.scatter, camera.spreads)
            self._learned[space] = self._now
        before = self.sync.cache.arrivals
        self.sync.cache.see(report)
        self._arrivals += self.sync.cache.arrivals - before
        self._store(report)
        if report.filmed is not None:
            return
        self._sent[report.id] = reporter.visit.last.second, report.last_seen
        self._sent.move_to_end(report.id)
        if len(self._sent) > self._settings.gallery_size:
            self._sent.popitem(last=False)

    def _encoder(self, space: Space) -> Encoder:
        if space not in self._encoders:
            self._encoders[space] = recorded_encoders.describe(self._models, space)
        return self._encoders[space]

    def _shared(self, space: Space) -> Space:
        return Space(self.sync.cache.key(self._encoder(space)), space.family)
