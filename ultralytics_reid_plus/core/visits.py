"""Visits, and the events that tell of them: an arrival, a name and a departure, each told once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Generic, Literal, TypeVar

from ..common import limits
from .result import Result, Track

P = TypeVar("P")
_SECOND = attrgetter("second")


@dataclass(frozen=True, slots=True)
class Moment(Generic[P]):
    second: float  # on its camera's clock, which never runs backwards
    time: float  # since the epoch
    position: P  # in a recording, or None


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

    def is_timed(self, guessed: float) -> bool:
        """Whether its length is known, if frames up to the second `guessed` came at a guessed rate."""
        return self.first.second > guessed

    def is_over(self, second: float, gap: float) -> bool:
        """Whether a box at `second` would begin another visit."""
        return second - self.last.second > gap

    def take_in(self, other: Visit[P]) -> None:
        self.first = min(self.first, other.first, key=_SECOND)
        self.last = max(self.last, other.last, key=_SECOND)


def is_a_visit(seconds: float) -> bool:
    """And not a flicker."""
    return seconds >= limits.VISIT_SECONDS - 1e-4


SETTLE_SECONDS = 1.5  # for which an id must have been shown, so that a flicker or an early correction makes no visit
STRAYS = 0.25  # share of its boxes of another family, over which its class takes twice as long to settle


@dataclass(frozen=True)
class Event:
    kind: Literal["arrived", "named", "left"]
    id: int
    name: str | None
    cls: str
    camera: str
    time: float  # seconds since the epoch: when it was first seen, got its name, or was last seen
    seconds: float  # for which the visit has lasted; NaN if the frame rate is not known


@dataclass
class _OpenVisit:
    """A visit, and what has been told of it."""

    visit: Visit[None]
    track: Track  # as it was last shown
    shown: float = 0.0  # seconds
    arrival: Event | None = None
    named: bool = False
    timed: bool = True

    def announce(self, settled: bool) -> list[Event]:
        events = []
        if self.arrival is None and settled:
            self.arrival = self._event("arrived")
            events.append(self.arrival)
        if self.arrival and self.track.name and not self.named:
            self.named = True
            events.append(self._event("named"))
        return events

    def departure(self) -> list[Event]:
        """With the camera that its arrival was told with, if it was."""
        return [replace(self._event("left"), camera=self.arrival.camera)] if self.arrival else []

    def _event(self, kind: Literal["arrived", "named", "left"]) -> Event:
        visit = self.visit
        name = self.track.name and self.track.name.text
        moment = visit.first if kind == "arrived" else visit.last
        seconds = visit.seconds if self.timed else math.nan
        return Event(kind, visit.id, name, self.track.cls, visit.camera, moment.time, seconds)


class Visits:
    """Every `arrived` is followed by one `left` of the same id and camera, and by no other `arrived` before that."""

    def __init__(self, gap: float) -> None:
        self._gap = gap
        self._open: dict[int, _OpenVisit] = {}
        self._now = 0.0

    def update(self, result: Result, time: float, camera: str, guessed: float = -math.inf) -> list[Event]:
        """`guessed` is the second of the latest frame that came at a guessed rate."""
        now = result.now
        moment = Moment(now, time, None)
        events = []
        for id in [id for id, telling in self._open.items() if telling.visit.is_over(now, self._gap)]:
            events += self._end(id)
        for gone, into in result.changes.merged.items():
            events += self._join(gone, into)
        for track in result.shown:
            telling = self._open.get(track.id)
            if telling is None or telling.track.key != track.key:
                events += self._follow_correction(track, result.shown)
                telling = self._open.setdefault(track.id, _OpenVisit(Visit(track.id, camera, moment, moment), track))
            visit = telling.visit
            if telling.arrival is None:
                telling.shown += now - max(visit.last.second, self._now)
            visit.last = moment
            visit.camera = camera
            telling.track = track
            telling.timed = visit.is_timed(guessed)
            if telling.arrival is None or (track.name and not telling.named):
                wait = SETTLE_SECONDS if track.strays <= STRAYS else 2 * SETTLE_SECONDS
                events += telling.announce(telling.shown >= wait - 1e-6)
        self._now = now
        return events

    def close(self) -> list[Event]:
        self._now = 0.0  # the next source's clock may start again
        return [event for id in list(self._open) for event in self._end(id)]

    def _end(self, id: int) -> list[Event]:
        telling = self._open.pop(id)
        return telling.announce(is_a_visit(telling.shown)) + telling.departure()

    def _follow_correction(self, track: Track, shown: Sequence[Track]) -> list[Event]:
        """A track that was one object all along takes its visit to its new id, as when its name is corrected."""
        before = next((id for id, telling in self._open.items() if telling.track.key == track.key), None)
        if before is None or not track.whole or any(other.id == before for other in shown):
            return []
        return self._join(before, track.id)

    def _join(self, gone: int, into: int) -> list[Event]:
        """Two ids are one visit. The one that ends gets a `left` of no length, and the other arrives in its place."""
        old = self._open.pop(gone, None)
        if old is None:
            return []
        kept = self._open.setdefault(into, _OpenVisit(replace(old.visit, id=into), old.track))
        kept.visit.take_in(old.visit)
        kept.timed = kept.timed and old.timed
        kept.shown = max(kept.shown, old.shown)
        return [replace(event, seconds=0.0) for event in old.departure()]
