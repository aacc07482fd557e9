"""Visits as they happen: an arrival, a name and a departure, each told once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..common import limits
from .result import Result, Track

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
    seconds: float  # for which the visit has lasted


@dataclass
class _Visit:
    first: float  # in the stream's time
    last: float
    began: float  # in real time
    last_time: float
    track: Track  # as it was last shown
    camera: str
    shown: float = 0.0  # seconds
    arrival: Event | None = None
    named: bool = False

    def event(self, kind: Literal["arrived", "named", "left"]) -> Event:
        name = self.track.name and self.track.name.text
        time = self.began if kind == "arrived" else self.last_time
        return Event(kind, self.track.id, name, self.track.cls, self.camera, time, self.last - self.first)

    def departure(self) -> Event:
        """With the id and the camera that its arrival was told with."""
        assert self.arrival is not None
        return replace(self.event("left"), id=self.arrival.id, camera=self.arrival.camera)


class Visits:
    """Every `arrived` is followed by one `left` of the same id and camera, and by no other `arrived` before that."""

    def __init__(self, gap: float) -> None:
        self._gap = gap
        self._open: dict[int, _Visit] = {}
        self._now = 0.0

    def update(self, result: Result, time: float, camera: str) -> list[Event]:
        now = result.now
        events = []
        for id in [id for id, visit in self._open.items() if now - visit.last > self._gap]:
            events += self._end(id)
        for gone, into in result.changes.merged.items():
            events += self._join(gone, into)
        step = now - self._now
        for track in result.shown:
            visit = self._open.get(track.id)
            if visit is None or visit.track.key != track.key:
                events += self._follow_correction(track, result.shown)
                visit = self._open.setdefault(track.id, _Visit(now, now, time, time, track, camera))
            if visit.arrival is None:
                visit.shown += min(now - visit.last, step)
            visit.last = now
            visit.last_time = time
            visit.track = track
            visit.camera = camera
            if visit.arrival is None or (track.name and not visit.named):
                events += self._announce(visit, SETTLE_SECONDS if track.strays <= STRAYS else 2 * SETTLE_SECONDS)
        self._now = now
        return events

    def close(self) -> list[Event]:
        return [event for id in list(self._open) for event in self._end(id)]

    def _announce(self, visit: _Visit, wait: float) -> list[Event]:
        events = []
        if visit.arrival is None and visit.shown >= wait - 1e-6:
            visit.arrival = visit.event("arrived")
            events.append(visit.arrival)
        if visit.arrival and visit.track.name and not visit.named:
            visit.named = True
            events.append(visit.event("named"))
        return events

    def _end(self, id: int) -> list[Event]:
        visit = self._open.pop(id)
        events = self._announce(visit, limits.VISIT_SECONDS)
        return [*events, visit.departure()] if visit.arrival else []

    def _follow_correction(self, track: Track, shown: Sequence[Track]) -> list[Event]:
        """A track that was one object all along takes its visit to its new id, as when its name is corrected."""
        before = next((id for id, visit in self._open.items() if visit.track.key == track.key), None)
        if before is None or not track.whole or any(other.id == before for other in shown):
            return []
        return self._join(before, track.id)

    def _join(self, gone: int, into: int) -> list[Event]:
        """Two ids are one visit. The one that ends gets a `left` of no length, and the other arrives in its place."""
        old = self._open.pop(gone, None)
        if old is None:
            return []
        events = [replace(old.departure(), seconds=0.0)] if old.arrival else []
        kept = self._open.get(into)
        if kept is None:
            self._open[into] = replace(old, track=old.track._replace(id=into), arrival=None, named=False)
            return events
        kept.first = min(kept.first, old.first)
        kept.last = max(kept.last, old.last)
        kept.began = min(kept.began, old.began)
        kept.last_time = max(kept.last_time, old.last_time)
        kept.shown = max(kept.shown, old.shown)
        return events
