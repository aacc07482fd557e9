"""Visits as they happen: an arrival, a name and a departure, each told once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..common import limits
from .result import Track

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
    track: int  # its key
    latest: tuple[int, str | None, str, str, float]  # id, name, class, camera and real time
    shown: float = 0.0  # seconds
    arrived: bool = False
    named: bool = False

    def event(self, kind: Literal["arrived", "named", "left"]) -> Event:
        id, name, cls, camera, time = self.latest
        return Event(kind, id, name, cls, camera, self.began if kind == "arrived" else time, self.last - self.first)


class Visits:
    def __init__(self, gap: float) -> None:
        self._gap, self._open = gap, dict[int, _Visit]()
        self._now = 0.0

    def update(
        self, shown: Sequence[Track], merged: Mapping[int, int], now: float, time: float, camera: str
    ) -> list[Event]:
        events = [
            event for id, own in list(self._open.items()) if now - own.last > self._gap for event in self._end(id)
        ]
        for gone, into in merged.items():
            events += self._join(gone, into)
        ids = {track.id for track in shown}
        holders = {own.track: id for id, own in self._open.items()}
        for track in shown:
            id = track.id
            name = track.name
            before = holders.get(track.key, id)
            if before not in ids and track.whole:
                events += self._join(before, id)  # its name was corrected
            latest = id, name.text if name else None, track.cls, camera, time
            visit = self._open.get(id) or self._open.setdefault(id, _Visit(now, now, time, track.key, latest))
            visit.shown += min(now - visit.last, now - self._now)
            visit.last = now
            visit.track = track.key
            visit.latest = latest
            wait = SETTLE_SECONDS if track.strays <= STRAYS else 2 * SETTLE_SECONDS
            if not visit.arrived and visit.shown >= wait - 1e-6:
                visit.arrived = True
                events.append(visit.event("arrived"))
            if visit.arrived and name and not visit.named:
                visit.named = True
                events.append(visit.event("named"))
        self._now = now
        return events

    def close(self) -> list[Event]:
        return [event for id in list(self._open) for event in self._end(id)]

    def _end(self, id: int) -> list[Event]:
        visit = self._open.pop(id)
        if visit.arrived:
            return [visit.event("left")]
        if visit.shown < limits.VISIT_SECONDS - 1e-6:
            return []
        named = visit.event("named")
        return [visit.event("arrived"), *[named] * bool(named.name), visit.event("left")]

    def _join(self, gone: int, into: int) -> list[Event]:
        """Two ids are one visit. Where both were announced, the one that ends gets a `left` of no length."""
        if (old := self._open.pop(gone, None)) is None:
            return []
        kept = self._open.setdefault(into, old)
        if kept is not old and kept.arrived and old.arrived:
            return [replace(old.event("left"), seconds=0.0)]
        kept.first, kept.last, kept.began = (
            min(kept.first, old.first),
            max(kept.last, old.last),
            min(kept.began, old.began),
        )
        kept.arrived, kept.named, kept.latest = (
            kept.arrived or old.arrived,
            kept.named or old.named,
            (into, *kept.latest[1:]),
        )
        return []
