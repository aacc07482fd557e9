"""One stream's use of a gallery: it takes ids, looks up identities and names, and reports its visits."""

from __future__ import annotations

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping

from ...appearance.pool import Encoders
from ...common import log
from ...common.arrays import Floats
from ...common.classes import Classes, Space
from ...common.settings import Settings
from ...core.identity.camera import Camera, Cohort
from ...core.identity.matcher import Matcher, Names
from ...core.merges import Merges
from ...core.result import Result
from ...core.tracklet import Tracklet
from ...core.visits import VisitChanges
from ...formats.recording import Position
from .. import recorded_encoders
from ..store.records import Encoder, Merge, Period, StoreChanges, VisitReport, check_encoder
from ..store.reruns import FileRun
from .reporting import REPORT_SECONDS, FrameStamp, Reporter, Reporters
from .sync import Sync, connect

LEARNING_SECONDS = 30.0  # between two reports of a camera's statistics, unless a track ends sooner


class Session:
    """The core's `SharedIdentities`. A `Space` is an encoder and a family of classes, whose vectors can be compared."""

    def __init__(self, settings: Settings, encoders: Encoders) -> None:
        self._settings = settings
        self._models = encoders
        self._encoders: dict[Space, Encoder] = {}  # as the gallery describes them
        self.is_open = False
        self._connected = False
        self._always_named: set[str] = set()  # classes
        self._highest_id = 0  # given so far; a pickled copy must not get it again from a new `memory` gallery

        # The present frame.
        self.camera_name = settings.first_camera
        self.position: Position | None = None  # in a video file
        self._date: float | None = None  # when it was filmed, if its footage says so
        self._now = 0.0  # on the stream's clock
        self._file: FileRun | None = None
        self._matcher: Callable[[Space], Matcher]  # has the statistics that the camera has learned

        # What this stream has reported.
        self._reporters = Reporters()
        self._last_seen: OrderedDict[int, tuple[float, float]] = OrderedDict()  # by id: stream's clock, real time
        self._statistics_sent: dict[Space, float] = {}  # when, on the stream's clock
        self._own_merges: set[int] = set()  # the ids that it merged away, until the cache's news has them

        # What it has learned of other streams and processes.
        self._news_count = 0  # the cache's, when it was last read
        self._arrivals = 0  # the same
        self._met = -math.inf  # when `met_elsewhere` was last true
        self._gone_elsewhere: set[int] = set()  # the ids in this frame's news
        self._names: dict[Space, Names] = {}  # as they are for this frame
        self._reviewed: object = None  # `_names`, when `names_changed` was last called
        self.merges = Merges()  # the cache's, which outlasts the connection
        self._connect()

    def __getstate__(self) -> dict[str, object]:
        self.flush()
        return vars(self) | {"sync": None, "_names": {}, "_reviewed": None, "_connected": False, "is_open": False}

    def open(self, names: Mapping[int, str]) -> Classes:
        """Reserve ids. Raises ValueError if the gallery's vectors of one of these classes are another encoder's."""
        if not self._connected:
            self._connect()
        try:
            known = self.sync.cache.encoders
            classes = recorded_encoders.follow(self._models, names, known, self._settings)
            for space, cls in map(self._models.kind_of, names):
                if cls in known and space.encoder:
                    check_encoder(cls, known[cls], self._encoder(space))
            self._always_named = classes.chosen(self._settings.always_name, "always_name")
            self.sync.start(self._highest_id)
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
        """When this frame was filmed. Footage with no date counts as filmed when it is tracked."""
        date = self._date
        return time.time() if date is None else date

    def stamp(self) -> FrameStamp:
        """What a sighting keeps of this frame."""
        return FrameStamp(self.camera_name, self.position, self._date, time.time())

    def end_visits(self) -> None:
        self._reporters.end_visits()

    def end_file(self) -> None:
        """The file was read to its end, so its new visits replace those that earlier runs over it stored."""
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
        self._reporters = Reporters()
        self._last_seen.clear()
        self._statistics_sent.clear()

    def close(self) -> None:
        self.restart()
        if self._connected:
            self._connected = False
            self.is_open = False
            self.sync.leave(self)

    def next_id(self) -> int:
        return self.stored_id() or self.sync.temporary_id()

    def stored_id(self) -> int | None:
        """An id that the gallery has reserved, or None if there is none at hand."""
        id = self.sync.next_id()
        self._highest_id = max(self._highest_id, id or 0)
        return id

    def count(self, space: Space) -> dict[str, int]:
        """By the camera that saw them last, how many unnamed identities can be matched now."""
        return self.sync.cache.count(self._shared(space), self._matched())

    def nearest(self, space: Space, query: Floats, count: int, before: int, now: float) -> list[Tracklet]:
        """The unnamed identities most like a query, with their times on the clock of the stream, which shows `now`.

        Only those count that were first seen before the id `before`. Otherwise two cameras that meet someone at the
        same time would each take the other's id.
        """
        cache = self.sync.cache
        found = cache.nearest(self._shared(space), query, count, self._matched())
        since = cache.first_seen(before)
        offset = now - self.date()
        return [
            appearance._replace(time=appearance.time + offset)
            for appearance in found
            if not since or (cache.first_seen(appearance.id), appearance.id) < (since, before)
        ]

    def camera(self, space: Space) -> Camera:
        """The statistics that the gallery has of this stream's camera."""
        return self.sync.cache.cameras(self._shared(space)).camera(self.camera_name)

    def cohorts(self, space: Space) -> tuple[str, Mapping[str, Cohort]]:
        """The name of this stream's camera, and for each camera a sample of the identities that it has seen."""
        return self.camera_name, self.sync.cache.cameras(self._shared(space)).cohorts

    def met_elsewhere(self) -> bool:
        """Whether another stream has added an identity since this was last true.

        It is true once a second at most, or each stream's queries would grow with the number of streams.
        """
        if self._arrivals == self.sync.cache.arrivals or abs(self._now - self._met) < REPORT_SECONDS:
            return False
        self._arrivals = self.sync.cache.arrivals
        self._met = self._now
        return True

    def news(self) -> list[Merge]:
        """The merges and deletions that others made since the last call."""
        self._news_count, merges, self._names = self.sync.cache.news(self._news_count)
        self._gone_elsewhere = {merge.id for merge in merges}
        news = [merge for merge in merges if merge.id not in self._own_merges]
        self._own_merges -= self._gone_elsewhere
        return news

    def names(self, space: Space) -> Names | None:
        return self._names.get(self._shared(space)) if self._names and space.encoder else None

    def names_changed(self) -> bool:
        """Whether the gallery's names, or what they were taught, changed since the last call."""
        changed = self._names is not self._reviewed
        self._reviewed = self._names
        return changed

    def always_named(self, cls: str) -> bool:
        return cls in self._always_named

    def report(self, result: Result, visits: VisitChanges) -> None:
        """Send the gallery a frame's merges, and the visits whose report is due or whose track has ended."""
        self._now = result.now
        self._matcher = result.matcher
        for gone, into in result.changes.merged.items():
            if gone in self._gone_elsewhere:
                continue
            self.sync.cache.remember({gone: into})
            if self.sync.cache.first_seen(gone):
                self._own_merges.add(gone)
                self._merge(Merge(gone, into))
        finished = self._reporters.update(visits, result.tracks, undoable=self._gone_elsewhere)
        real_time = time.time()
        for reporter in self._reporters.on_tracks:
            if reporter.is_due(self._now, real_time):
                self._send(reporter, ending=not reporter.in_view)
        self._send_all(finished)
        self._outdate()

    def report_all(self) -> None:
        self._send_all(self._reporters.on_tracks)

    def _send_all(self, reporters: Iterable[Reporter]) -> None:
        for reporter in reporters:
            if reporter.is_due(self._now, time.time(), ending=True):
                self._send(reporter, ending=True)

    def _outdate(self) -> None:
        """Footage with no date may play faster than real time, so what this stream saw ages by its own clock too."""
        while self._last_seen:
            id, (second, real_time) = next(iter(self._last_seen.items()))
            if self._now - second <= self._settings.matched_seconds + REPORT_SECONDS:
                return
            del self._last_seen[id]
            self.sync.cache.outdate(id, real_time)

    def _matched(self) -> Period:
        """An unnamed identity is matched with this frame only if it was filmed in this period."""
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
        """Frames that an earlier run stored wait for the file's end. A file that was left has been reported in full."""
        if report.span is None:
            self.sync.send(report)
        elif self._file is not None and self._file.recording == report.span[0].recording:
            if report.span[0].frame > self._file.stored_frames:
                self.sync.send(report)
            else:
                self._file.hold(report)

    def _connect(self) -> None:
        self.sync: Sync = connect(str(self._settings.gallery), self._settings, self)
        self._news_count = self.sync.cache.news_count
        self._arrivals = self.sync.cache.arrivals
        if self.merges is not self.sync.cache.merges:
            self.sync.cache.remember(self.merges.final())  # a gallery lacks those of ids that it never stored
            self.merges = self.sync.cache.merges
        self._connected = True

    def _send(self, reporter: Reporter, ending: bool) -> None:
        space = reporter.track.space
        report = reporter.report(self._encoder(space), self._now, ending)
        if ending or self._now - self._statistics_sent.get(space, -math.inf) > LEARNING_SECONDS:
            report.learned = self._matcher(space).camera.statistics
            self._statistics_sent[space] = self._now
        arrivals_before = self.sync.cache.arrivals
        self.sync.cache.see(report)
        self._arrivals += self.sync.cache.arrivals - arrivals_before  # its own are no news to this stream
        self._store(report)
        if report.filmed is not None:
            return
        self._last_seen[report.id] = reporter.last.second, report.last_seen
        self._last_seen.move_to_end(report.id)
        if len(self._last_seen) > self._settings.gallery_size:
            self._last_seen.popitem(last=False)

    def _encoder(self, space: Space) -> Encoder:
        if space not in self._encoders:
            self._encoders[space] = recorded_encoders.describe(self._models, space)
        return self._encoders[space]

    def _shared(self, space: Space) -> Space:
        """The cache knows an encoder by a key for its weights, where a stream knows it by its name."""
        return Space(self.sync.cache.key(self._encoder(space)), space.family)
