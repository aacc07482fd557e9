"""`identities.csv`, `hours.csv` and `moves.csv`, which a results folder and a gallery both make from their visits.

Times are seconds since the epoch. None stands for what can't be known, and is an empty cell.
"""

from __future__ import annotations

import bisect
import functools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from ..formats.tables import csv_writer
from .passages import Passage
from .travel import Travel

TABLE_FILES = ("identities.csv", "hours.csv", "moves.csv")
HOUR = 3600
QUARTER_HOUR = 900  # every time zone's hours begin at a multiple of this
_HEADINGS = {"cls": "class", "origin": "from", "destination": "to"}
_TIMES = ("first_seen", "last_seen", "hour", "left", "arrived")


class Visitor(NamedTuple):
    """What the tables need to know of an identity, besides its visits."""

    name: str | None
    cls: str
    returning: bool = False  # it was known before these visits
    travel: Travel | None = None


class Presence(NamedTuple):
    """An identity's time at a camera, which is a visit, or at one of the camera's lines and zones."""

    id: int
    camera: str
    start: float
    end: float  # NaN if its length is not known
    place: str | None = None

    @property
    def last(self) -> float:
        """The last time at which it is known to have been there."""
        return self.start if math.isnan(self.end) else self.end

    @property
    def where(self) -> str:
        return self.camera if self.place is None else f"{self.camera}: {self.place}"


class IdentityTotal(NamedTuple):
    """A row of `identities.csv`."""

    id: int
    name: str | None
    cls: str
    first_seen: float
    last_seen: float
    visits: int
    seconds: float | None
    cameras: tuple[str, ...]
    returning: bool
    distance: float | None
    speed: float | None
    unit: str | None


class HourTotal(NamedTuple):
    """A row of `hours.csv`: a camera's whole view, a zone, or one direction of a line."""

    hour: float  # its beginning
    camera: str
    place: str | None
    cls: str
    direction: str | None
    visitors: int
    new: int
    peak: int | None
    crossings: int | None
    seconds: float | None


class Move(NamedTuple):
    """A row of `moves.csv`."""

    id: int
    name: str | None
    origin: str
    destination: str
    left: float
    arrived: float
    kind: str  # camera or place


class Tables(NamedTuple):
    """In the order of `TABLE_FILES`."""

    identities: list[IdentityTotal]
    hours: list[HourTotal]
    moves: list[Move]


def tables_of(
    visitors: Mapping[int, Visitor], visits: Sequence[Presence], passages: Sequence[Passage], zone: tzinfo | None
) -> Tables:
    """`visitors` is by id. A `zone` of None is the machine's own."""
    return Tables(
        identity_totals(visitors, visits),
        hour_totals(visitors, visits, passages, zone),
        moves_of(visitors, visits, passages),
    )


def write_table(path: Path, name: str, tables: Tables, zone: tzinfo | None) -> None:
    """Write the table that `TABLE_FILES` calls `name`."""
    index = TABLE_FILES.index(name)
    fields = (IdentityTotal._fields, HourTotal._fields, Move._fields)[index]
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
        write = csv_writer(file)
        write(_HEADINGS.get(field, field) for field in fields)
        for row in tables[index]:
            write(_cell(field, value, zone) for field, value in zip(fields, row, strict=True))


def identity_totals(visitors: Mapping[int, Visitor], visits: Sequence[Presence]) -> list[IdentityTotal]:
    """A row for each id that has a visit."""
    rows = []
    for id, own in sorted(_by_id(visits).items()):
        visitor = visitors[id]
        travel = visitor.travel
        row = IdentityTotal(
            id=id,
            name=visitor.name,
            cls=visitor.cls,
            first_seen=own[0].start,
            last_seen=max(visit.last for visit in own),
            visits=len(own),
            seconds=seconds_present(own),
            cameras=tuple(sorted({visit.camera for visit in own})),
            returning=visitor.returning,
            distance=travel.distance if travel else None,
            speed=travel.distance / travel.seconds if travel else None,
            unit=travel.unit if travel else None,
        )
        rows.append(row)
    return rows


def hour_totals(
    visitors: Mapping[int, Visitor], visits: Sequence[Presence], passages: Sequence[Passage], zone: tzinfo | None
) -> list[HourTotal]:
    """A row for each local hour, camera, place, class and direction that had a visitor."""
    clock = _LocalHours(zone)
    new_in = {id: clock.hour_of(own[0].start) for id, own in _by_id(visits).items() if not visitors[id].returning}
    cells = defaultdict(list)
    directions = [None] * len(visits) + [passage.direction for passage in passages]
    for presence, direction in zip([*visits, *_at_places(passages)], directions, strict=True):
        for hour, part in clock.cut(presence):
            cells[hour, part.camera, part.place or "", visitors[part.id].cls, direction or ""].append(part)
    rows = []
    for (hour, camera, place, cls, crossed), parts in sorted(cells.items()):
        ids = {part.id for part in parts}
        seconds = None if crossed else seconds_present(parts)
        row = HourTotal(
            hour=hour,
            camera=camera,
            place=place or None,
            cls=cls,
            direction=crossed or None,
            visitors=len(ids),
            new=sum(new_in.get(id) == hour for id in ids),
            peak=None if seconds is None else _peak(parts),
            crossings=len(parts) if crossed else None,
            seconds=seconds,
        )
        rows.append(row)
    return rows


def moves_of(visitors: Mapping[int, Visitor], visits: Sequence[Presence], passages: Sequence[Passage]) -> list[Move]:
    """The moves from camera to camera, and those from place to place, in the order of their arrivals."""
    moves = [
        Move(id, visitors[id].name, origin.where, destination.where, origin.end, destination.start, kind)
        for kind, presences in (("camera", visits), ("place", _at_places(passages)))
        for id, own in _by_id(presences).items()
        for origin, destination in _steps(own)
    ]
    return sorted(moves, key=lambda move: (move.arrived, move.id))


def seconds_present(presences: Sequence[Presence]) -> float | None:
    """The time of all ids together. One id's time on several cameras at once counts once."""
    if any(math.isnan(presence.end) for presence in presences):
        return None
    return sum((end - start for start, end in _periods(presences)), 0.0)


def real_time(seconds: float, zone: tzinfo | None) -> datetime:
    """The time in a zone, with a fixed offset, so that a difference is right across a change of summer time."""
    time = datetime.fromtimestamp(seconds, timezone.utc).astimezone(zone)
    return time.astimezone(timezone(time.utcoffset() or timedelta()))


def iso_time(seconds: float, zone: tzinfo | None) -> str:
    return real_time(seconds, zone).isoformat(timespec="milliseconds")


class _LocalHours:
    """The hours of a time zone. The one that comes twice when summer time ends is two hours."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._minute = functools.cache(lambda quarter: real_time(quarter * QUARTER_HOUR, zone).minute)

    def hour_of(self, time: float) -> float:
        quarter = time // QUARTER_HOUR
        return quarter * QUARTER_HOUR - 60 * self._minute(quarter)

    def cut(self, presence: Presence) -> Iterator[tuple[float, Presence]]:
        """Each hour that a presence reaches into, with the part that lies in it."""
        hour = self.hour_of(presence.start)
        while presence.end > hour + HOUR:
            yield hour, presence._replace(end=hour + HOUR)
            presence = presence._replace(start=hour + HOUR)
            hour = self.hour_of(presence.start)
        yield hour, presence


def _steps(route: Sequence[Presence]) -> Iterator[tuple[Presence, Presence]]:
    """Pair each arrival of one id with its latest departure since the arrival before. `route` is in order of time.

    It has not moved while another camera still shows it. Nor has it if it was at both before and is at both after,
    as with two cameras on one room. A zone that lies around others hides no move between those.
    """
    starts_ahead = defaultdict[str, deque[float]](deque)
    for presence in route:
        starts_ahead[presence.where].append(presence.start)
    last_at: dict[str, float] = {}
    ongoing: list[Presence] = []
    for arrival in route:
        ended = [presence for presence in ongoing if presence.last < arrival.start]
        ongoing = [presence for presence in ongoing if presence.last >= arrival.start]
        if ended and all(presence.camera == arrival.camera for presence in ongoing):
            origin = max(ended, key=lambda presence: presence.last)
            was_at_both = last_at.get(arrival.where, -math.inf) >= origin.start
            is_at_both = next(iter(starts_ahead[origin.where]), math.inf) <= arrival.last
            has_left = origin.where != arrival.where and not math.isnan(origin.end)
            if has_left and not (was_at_both and is_at_both):
                yield origin, arrival
        starts_ahead[arrival.where].popleft()
        last_at[arrival.where] = arrival.last
        ongoing.append(arrival)


def _periods(presences: Iterable[Presence]) -> Iterator[tuple[float, float]]:
    """The start and end of each time for which an id was present without a break."""
    for own in _by_id(presences).values():
        start = own[0].start
        end = own[0].end
        for presence in own:
            if presence.start > end:
                yield start, end
                start = presence.start
            end = max(end, presence.end)
        yield start, end


def _peak(presences: Iterable[Presence]) -> int:
    """The most ids that were present at once."""
    starts, ends = map(sorted, zip(*_periods(presences), strict=True))
    return max(arrived - bisect.bisect_left(ends, start) for arrived, start in enumerate(starts, 1))


def _at_places(passages: Iterable[Passage]) -> list[Presence]:
    return [Presence(one.id, one.camera, one.start, one.end, one.place) for one in passages]


def _by_id(presences: Iterable[Presence]) -> dict[int, list[Presence]]:
    """Each id's own, in the order of their starts."""
    by_id = defaultdict(list)
    for presence in sorted(presences, key=lambda presence: presence.start):
        by_id[presence.id].append(presence)
    return by_id


def _cell(field: str, value: object, zone: tzinfo | None) -> object:
    if field in _TIMES and isinstance(value, (int, float)):
        return real_time(value, zone).isoformat() if field == "hour" else iso_time(value, zone)
    if isinstance(value, tuple):
        return ", ".join(value)
    return int(value) if isinstance(value, bool) else value
