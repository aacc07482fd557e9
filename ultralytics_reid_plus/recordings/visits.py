"""From objects to their stays at each camera."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from ..common.recording import Recording
from ..common.tables import csv_writer
from .joining import Group
from .pieces import Piece, Span


@dataclass
class Stay:
    """The part of a visit that is in one file."""

    file: int
    first: Span
    last: Span
    pieces: list[Piece] = field(default_factory=list)


class Visit(NamedTuple):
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


def stays_of(group: Group, gap: float) -> list[Stay]:
    stays: list[Stay] = []
    spans = ((piece.file, span, place) for place, piece in enumerate(group.pieces) for span in piece.spans)
    for file, span, place in sorted(spans):
        if not stays or stays[-1].file != file or span.first - stays[-1].last.last > gap:
            stays.append(Stay(file, span, span))
        stays[-1].last = max(stays[-1].last, span, key=lambda one: one.last_frame)
        stays[-1].pieces += [group.pieces[place]] * (group.pieces[place] not in stays[-1].pieces)
    return stays


def visits_of(
    group: Group, cameras: Sequence[str], recordings: Sequence[Recording], gap: float, zone: tzinfo | None
) -> list[Visit]:
    """A visit goes on into its camera's next file."""
    visits: list[Visit] = []
    stays = stays_of(group, gap)
    for stay in sorted(stays, key=lambda one: (cameras[one.file], recordings[one.file].began, one.file)):
        recording = recordings[stay.file]
        visit = Visit(
            id=group.id,
            name=group.name,
            cls=group.cls,
            camera=cameras[stay.file],
            first_frame=stay.first.first_frame,
            last_frame=stay.last.last_frame,
            start=_real_time(recording.began + stay.first.first, zone),
            end=_real_time(recording.began + stay.last.last, zone),
            seconds=stay.last.last - stay.first.first,
            file=recording.file,
            first_second=stay.first.first,
            last_file=recording.file,
            last_second=stay.last.last,
        )
        if visits and _goes_on(visits[-1], visit, gap):
            before = visits.pop()
            beginning = {key: getattr(before, key) for key in ("first_frame", "start", "file", "first_second")}
            visit = visit._replace(seconds=(visit.end - before.start).total_seconds(), **beginning)
        visits.append(visit)
    return visits


def _real_time(seconds: float, zone: tzinfo | None) -> datetime:
    """With a fixed offset, so that a difference is right across a change of summer time."""
    time = datetime.fromtimestamp(seconds, timezone.utc).astimezone(zone)
    return time.astimezone(timezone(time.utcoffset() or timedelta()))


def _goes_on(before: Visit, visit: Visit, gap: float) -> bool:
    in_next_file = before.camera == visit.camera and before.last_file != visit.file
    return in_next_file and before.end < visit.end and abs((visit.start - before.end).total_seconds()) <= gap


def write_visits(path: Path, visits: Sequence[Visit]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
        write = csv_writer(file)
        write(["visit", *("class" if key == "cls" else key for key in Visit._fields)])
        for number, visit in enumerate(visits, 1):
            write([number, *(v.isoformat(timespec="milliseconds") if isinstance(v, datetime) else v for v in visit)])
