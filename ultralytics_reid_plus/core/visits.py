"""Visits: how boxes add up to them, and the events that announce them.

A visit is an id's time at one camera, through absences of up to `visit_gap` seconds. `VisitBuilder` applies that rule.
Recordings give it whole tracks, and `LiveVisits` gives it a frame at a time, for both the events and a live gallery.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ..common import limits
from .result import Result, Track

SETTLE_SECONDS = 1.5  # an id is shown for this long before it arrives, so that an early correction makes no event
MOST_STRAYS = 0.25  # with a larger share of boxes of an unrelated class, a track takes twice as long to arrive

P = TypeVar("P")
EventKind = Literal["arrived", "named", "left"]
_SECOND = attrgetter("second")


@dataclass(frozen=True, slots=True)
class Moment(Generic[P]):
    """When a frame was filmed."""

    second: float  # on its camera's clock, which never runs backwards
    time: float  # in seconds since the epoch
    position: P  # whatever else the caller keeps of the frame, such as its number in a video file


@dataclass
class Visit(Generic[P]):
    """An id's time at one camera, from its first box to its last."""

    id: int
    camera: str
    first: Moment[P]
    last: Moment[P]

    @property
    def seconds(self) -> float:
        return self.last.second - self.first.second

    def take_in(self, other: Visit[P]) -> None:
        """Grow to cover the other's time too."""
        self.first = min(self.first, other.first, key=_SECOND)
        self.last = max(self.last, other.last, key=_SECOND)


def is_a_visit(seconds: float) -> bool:
    """Whether a stay is long enough to count. A shorter one is taken for a flicker of the detector."""
    return seconds >= limits.VISIT_SECONDS - 1e-4


V = TypeVar("V", bound=Visit[Any])


class VisitBuilder(Generic[V]):
    """Joins the stretches of time in which one camera shows an id into visits. They come in the order of time."""

    def __init__(self, gap: float) -> None:
        self.open: dict[int, V] = {}  # by id
        self._gap = gap

    def add(self, stretch: V) -> V:
        """Returns the visit that now covers the stretch: its id's open visit, or the stretch itself as a new one."""
        visit = self.open.get(stretch.id)
        if visit is None or self._is_over(visit, stretch.first.second):
            self.open[stretch.id] = stretch
            return stretch
        visit.take_in(stretch)
        return visit

    def end_absent(self, second: float) -> list[V]:
        """End the visits that a box at `second` would be too late for, and return them."""
        ended = [visit for visit in self.open.values() if self._is_over(visit, second)]
        for visit in ended:
            del self.open[visit.id]
        return ended

    def _is_over(self, visit: V, second: float) -> bool:
        return second - visit.last.second > self._gap + 1e-6


class Handover(NamedTuple):
    """Where a visit passed from one track to the next, so that the later track can be taken out of it again."""

    first: Moment[Any]  # the later track's first box
    last_before: Moment[Any]  # this and the rest are the visit's fields as they were until then
    track_before: Track
    shown_before: float


@dataclass
class LiveVisit(Visit[Any]):
    """A visit in a stream that is being tracked."""

    key: int  # no other visit of its stream has it
    track: Track  # as it was last shown
    shown: float = 0.0  # seconds with a box
    timed: bool = True  # false if any of its frames came at a guessed rate, so that its length is not known
    handover: Handover | None = None  # the latest


class Transfer(NamedTuple):
    """Boxes that were shown with one id have turned out to be of another."""

    source: LiveVisit
    target: LiveVisit
    since: float  # the second of the first of those boxes
    merged: bool  # the two ids are one object. Otherwise a track had been given another object's id
    whole: bool  # nothing is left of the source. Otherwise it has lost only its latest track


class VisitChanges(NamedTuple):
    """What one frame did to a stream's visits."""

    transfers: list[Transfer]
    ended: list[LiveVisit]
    seen: list[LiveVisit]  # those with a box


class LiveVisits:
    """Builds a stream's visits from each frame's result, and follows the tracker's corrections of ids."""

    def __init__(self, gap: float) -> None:
        self._builder = VisitBuilder[LiveVisit](gap)
        self._last_key = 0
        self._last_second = 0.0  # of the frame before

    def update(self, result: Result, moment: Moment[Any], camera: str, guessed: float = -math.inf) -> VisitChanges:
        """`guessed` is the second of the latest frame that came at a guessed rate."""
        ended = self._builder.end_absent(moment.second)
        transfers = self._follow_ids(result)
        if transfers:  # a visit that has lost its latest track may have been over for a while
            ended += self._builder.end_absent(moment.second)
        seen = [self._see(track, moment, camera, guessed) for track in result.shown]
        self._last_second = moment.second
        return VisitChanges(transfers, ended, seen)

    def close(self) -> VisitChanges:
        """End all visits, as the end of a source does."""
        self._last_second = 0.0  # the next source's clock may start again
        return VisitChanges([], self._builder.end_absent(math.inf), [])

    def _see(self, track: Track, moment: Moment[Any], camera: str, guessed: float) -> LiveVisit:
        visit = self._builder.open.get(track.id)
        if visit is None:
            visit = self._builder.add(LiveVisit(track.id, camera, moment, moment, self._new_key(), track))
        elif visit.track.key != track.key:
            visit.handover = Handover(moment, visit.last, visit.track, visit.shown)
        visit.shown += moment.second - max(visit.last.second, self._last_second)
        visit.last = moment
        visit.camera = camera
        visit.track = track
        visit.timed = visit.first.second > guessed
        return visit

    def _follow_ids(self, result: Result) -> list[Transfer]:
        """A merged id's visit goes to the id that stays. A track that was one object all along takes its boxes along.

        Such tracks leave their old visits first, since another track may take one of those ids on the same frame.
        """
        open_visits = self._builder.open
        merged = result.changes.merged
        ids = {track.key: track.id for track in result.shown if track.whole}
        mistaken = [visit for visit in open_visits.values() if ids.get(visit.track.key, visit.id) != visit.id]
        mistaken = [visit for visit in mistaken if visit.id not in merged and visit.id not in result.changes.deleted]
        stretches = [self._take_latest_track(visit) for visit in mistaken]
        transfers = []
        for gone, into in merged.items():
            if source := open_visits.pop(gone, None):
                target = self._give(source, into)
                transfers.append(Transfer(source, target, source.first.second, merged=True, whole=True))
        for source, stretch in zip(mistaken, stretches, strict=True):
            target = self._give(stretch, ids[stretch.track.key])
            transfers.append(Transfer(source, target, stretch.first.second, merged=False, whole=stretch is source))
        return transfers

    def _take_latest_track(self, visit: LiveVisit) -> LiveVisit:
        """Take out of a visit what its latest track added, and return that. It may be the whole visit."""
        handover = visit.handover
        if handover is None:
            return self._builder.open.pop(visit.id)
        stretch = replace(visit, first=handover.first, shown=visit.shown - handover.shown_before, handover=None)
        visit.last = handover.last_before
        visit.track = handover.track_before
        visit.shown = handover.shown_before
        visit.handover = None
        return stretch

    def _give(self, stretch: LiveVisit, id: int) -> LiveVisit:
        """Add a stretch to an id's visit, or begin one with it. Returns that visit."""
        stretch = replace(stretch, id=id, key=self._new_key())
        visit = self._builder.open.get(id)
        if visit is None:
            return self._builder.add(stretch)
        if stretch.last.second > visit.last.second:
            visit.handover = Handover(stretch.first, visit.last, visit.track, visit.shown)
            visit.track = stretch.track
        visit.take_in(stretch)
        visit.shown = min(visit.shown + stretch.shown, visit.seconds)
        visit.timed = visit.timed and stretch.timed
        return visit

    def _new_key(self) -> int:
        self._last_key += 1
        return self._last_key


@dataclass(frozen=True)
class Event:
    kind: EventKind
    id: int
    name: str | None
    cls: str
    camera: str
    time: float  # seconds since the epoch: when it was first seen, got its name, or was last seen
    seconds: float  # for which the visit has lasted; NaN if the frame rate is not known


class Announcer:
    """Turns the changes of visits into events.

    Every `arrived` is followed by one `left` of the same id and camera, and by no other `arrived` before that.
    """

    def __init__(self) -> None:
        self._arrivals: dict[int, Event] = {}  # of the open visits, by their keys
        self._named: set[int] = set()  # the keys of those that have had their `named`

    def events(self, changes: VisitChanges) -> list[Event]:
        events = []
        for visit in changes.ended:
            events += self._announce(visit, is_a_visit(visit.shown))
            events += self._depart(visit)
        for transfer in changes.transfers:
            if transfer.whole:  # its time counts for the other id, which arrives in its place
                events += [replace(event, seconds=0.0) for event in self._depart(transfer.source)]
        ended = {visit.key for visit in changes.ended}
        merged = [transfer.target for transfer in changes.transfers if transfer.merged]  # which may have no box
        for visit in (*changes.seen, *(visit for visit in merged if visit.key not in ended)):
            if visit.key not in self._arrivals or (visit.track.name and visit.key not in self._named):
                wait = SETTLE_SECONDS if visit.track.strays <= MOST_STRAYS else 2 * SETTLE_SECONDS
                events += self._announce(visit, visit.shown >= wait - 1e-6)
        return events

    def _announce(self, visit: LiveVisit, settled: bool) -> list[Event]:
        events = []
        if settled and visit.key not in self._arrivals:
            self._arrivals[visit.key] = _event("arrived", visit)
            events.append(self._arrivals[visit.key])
        if visit.track.name and visit.key in self._arrivals and visit.key not in self._named:
            self._named.add(visit.key)
            events.append(_event("named", visit))
        return events

    def _depart(self, visit: LiveVisit) -> list[Event]:
        """Only a visit that has arrived leaves, and under the name that its camera had then."""
        arrival = self._arrivals.pop(visit.key, None)
        self._named.discard(visit.key)
        return [replace(_event("left", visit), camera=arrival.camera)] if arrival else []


def _event(kind: EventKind, visit: LiveVisit) -> Event:
    name = visit.track.name.text if visit.track.name else None
    moment = visit.first if kind == "arrived" else visit.last
    seconds = visit.seconds if visit.timed else math.nan
    return Event(kind, visit.id, name, visit.track.cls, visit.camera, moment.time, seconds)
