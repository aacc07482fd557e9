"""From objects to their visits at each camera."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from ...core.visits import Moment, Visit
from ...formats.recording import Position
from ...formats.tables import csv_writer
from ..joining.groups import Group, Slot
from ..tracking.reels import File, Reel

PartKey = tuple[int, str, int]  # its id, its file's name and its first frame


@dataclass
class VisitPart(Visit[Position]):
    """As much of a visit as is in one file, which is what a gallery stores."""

    file: File
    slots: list[Slot] = field(default_factory=list)
    goes_on: bool = False  # from its camera's file before

    @property
    def key(self) -> PartKey:
        return self.id, self.file.name, self.first.position.frame


class VisitRow(NamedTuple):
    """A row of `visits.csv`."""

    id: int
    name: str | None
    cls: str
    camera: str
    first_frame: int
    last_frame: int
    start: datetime
    end: datetime
    seconds: float
    file: str  # that has `first_frame`
    first_second: float  # in that footage
    last_file: str  # that has `last_frame`
    last_second: float


def parts_of(group: Group, reels: Sequence[Reel], gap: float) -> list[VisitPart]:
    parts = []
    for camera, slots in sorted(group.slots.items()):
        before: VisitPart | None = None
        for part in (part for slot in slots for part in _by_file(group.id, camera, slot, reels[slot.piece.reel])):
            part.goes_on = before is not None and not before.is_over(part.first.second, gap)
            if before is not None and part.goes_on and part.file == before.file:
                before.take_in(part)
                before.slots += part.slots
            else:
                parts.append(part)
                before = part
    return parts


def _by_file(id: int, camera: str, slot: Slot, reel: Reel) -> Iterator[VisitPart]:
    span = slot.span
    files = reel.files[reel.files.index(reel.file_at(span.first_frame)) :]
    for file in (file for file in files if file.frames_before < span.last_frame):
        first = Position(file.recording, span.first_frame - file.frames_before, span.first - file.seconds_before)
        last = Position(file.recording, span.last_frame - file.frames_before, span.last - file.seconds_before)
        if first.frame <= 0:
            first = Position(file.recording, 1, 0.0)
        if last.frame > file.frames:
            last = Position(file.recording, file.frames, file.seconds * (1 - 1 / file.frames))
        offset = slot.first - span.first + file.seconds_before
        began, ended = (Moment(offset + one.second, file.recording.began + one.second, one) for one in (first, last))
        yield VisitPart(id, camera, began, ended, file, [slot])


def visits_of(
    groups: Sequence[Group],
    reels: Sequence[Reel],
    gap: float,
    zone: tzinfo | None,
    numbers: Mapping[PartKey, int] | None,
) -> list[tuple[int | None, VisitRow]]:
    """In order, each with its number: that of its first part among a gallery's `numbers`, or else its place."""
    rows = []
    for group in groups:
        visits: list[VisitPart] = []
        for part in parts_of(group, reels, gap):
            if part.goes_on and part.last.time > visits[-1].last.time:
                visits[-1].take_in(part)
            else:
                visits.append(part)
        rows += [((numbers or {}).get(visit.key), _row(visit, group, zone)) for visit in visits]
    rows.sort(key=lambda one: (one[1].start.timestamp(), one[1].id))
    return rows if numbers is not None else [(place, row) for place, (_, row) in enumerate(rows, 1)]


def _row(visit: Visit[Position], group: Group, zone: tzinfo | None) -> VisitRow:
    first = visit.first.position
    last = visit.last.position
    return VisitRow(
        id=visit.id,
        name=group.name,
        cls=group.cls,
        camera=visit.camera,
        first_frame=first.frame,
        last_frame=last.frame,
        start=real_time(visit.first.time, zone),
        end=real_time(visit.last.time, zone),
        seconds=last.recording.began - first.recording.began + last.second - first.second,
        file=first.recording.file,
        first_second=first.second,
        last_file=last.recording.file,
        last_second=last.second,
    )


def real_time(seconds: float, zone: tzinfo | None) -> datetime:
    """With a fixed offset, so that a difference is right across a change of summer time."""
    time = datetime.fromtimestamp(seconds, timezone.utc).astimezone(zone)
    return time.astimezone(timezone(time.utcoffset() or timedelta()))


def write_visits(path: Path, visits: Sequence[tuple[int | None, VisitRow]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
        write = csv_writer(file)
        write(["visit", *("class" if key == "cls" else key for key in VisitRow._fields)])
        for number, visit in visits:
            write([number, *(v.isoformat(timespec="milliseconds") if isinstance(v, datetime) else v for v in visit)])
