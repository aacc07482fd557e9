"""From objects to their stays at each camera."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from ..common.recording import Position
from ..common.tables import csv_writer
from .groups import Group, Slot
from .reels import File, Reel

StayKey = tuple[int, str, int]  # its id, its file's name and its first frame


@dataclass
class Stay:
    """The part of a visit that is in one file, which is what a gallery stores."""

    camera: str
    file: File
    first: Position
    last: Position
    slots: list[Slot] = field(default_factory=list)
    goes_on: bool = False  # from its camera's file before

    def key(self, group: Group) -> StayKey:
        return group.id, self.file.name, self.first.frame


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


def stays_of(group: Group, reels: Sequence[Reel], gap: float) -> list[Stay]:
    stays: list[Stay] = []
    for camera, slots in sorted(group.slots.items()):
        ended = -float("inf")
        for slot in slots:
            goes_on = slot.first - ended <= gap
            ended = max(ended, slot.last)
            for file, first, last in _by_file(slot, reels[slot.piece.reel]):
                if not goes_on or stays[-1].file != file:
                    stays.append(Stay(camera, file, first, last, goes_on=goes_on))
                stays[-1].last = max(stays[-1].last, last)
                stays[-1].slots.append(slot)
                goes_on = True
    return stays


def _by_file(slot: Slot, reel: Reel) -> Iterator[tuple[File, Position, Position]]:
    span = slot.span
    files = reel.files[reel.files.index(reel.file_at(span.first_frame)) :]
    for file in (file for file in files if file.frames_before < span.last_frame):
        start = Position(file.recording, span.first_frame - file.frames_before, span.first - file.seconds_before)
        end = Position(file.recording, span.last_frame - file.frames_before, span.last - file.seconds_before)
        last = Position(file.recording, file.frames, file.seconds * (1 - 1 / file.frames))
        yield (
            file,
            start if start.frame > 0 else Position(file.recording, 1, 0.0),
            end if end.frame <= file.frames else last,
        )


def visits_of(
    groups: Sequence[Group],
    reels: Sequence[Reel],
    gap: float,
    zone: tzinfo | None,
    numbers: Mapping[StayKey, int] | None,
) -> list[tuple[int | None, Visit]]:
    """In order, each with its number: that of its first stay among a gallery's `numbers`, or else its place."""
    visits: list[tuple[int | None, Visit]] = []
    for group in groups:
        for stay in stays_of(group, reels, gap):
            recording = stay.file.recording
            start = real_time(recording.began + stay.first.second, zone)
            end = real_time(recording.began + stay.last.second, zone)
            seconds = stay.last.second - stay.first.second
            places = recording.file, stay.first.second, recording.file, stay.last.second
            head = group.id, group.name, group.cls, stay.camera, stay.first.frame, stay.last.frame
            visit = Visit(*head, start, end, seconds, *places)
            number = (numbers or {}).get(stay.key(group))
            if stay.goes_on and end > visits[-1][1].end:
                number, before = visits.pop()
                beginning = {key: getattr(before, key) for key in ("first_frame", "start", "file", "first_second")}
                visit = visit._replace(seconds=(end - before.start).total_seconds(), **beginning)
            visits.append((number, visit))
    visits.sort(key=lambda one: (one[1].start.timestamp(), one[1].id))
    return visits if numbers is not None else [(place, visit) for place, (_, visit) in enumerate(visits, 1)]


def real_time(seconds: float, zone: tzinfo | None) -> datetime:
    """With a fixed offset, so that a difference is right across a change of summer time."""
    time = datetime.fromtimestamp(seconds, timezone.utc).astimezone(zone)
    return time.astimezone(timezone(time.utcoffset() or timedelta()))


def write_visits(path: Path, visits: Sequence[tuple[int | None, Visit]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
        write = csv_writer(file)
        write(["visit", *("class" if key == "cls" else key for key in Visit._fields)])
        for number, visit in visits:
            write([number, *(v.isoformat(timespec="milliseconds") if isinstance(v, datetime) else v for v in visit)])
