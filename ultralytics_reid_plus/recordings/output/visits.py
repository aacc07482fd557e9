"""The visits of the objects in recordings, and `visits.csv`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from ...core.visits import Moment, Visit, VisitBuilder
from ...formats.recording import Position
from ...formats.tables import csv_writer
from ...results.tables import Presence, real_time
from ..joining.groups import Group, Slot
from ..tracking.reels import File, Reel

PartKey = tuple[int, str, int]  # a part's id, its file's name and its first frame


@dataclass
class VisitPart(Visit[Position]):
    """The part of a visit that lies in one video file. A gallery stores each part as a sighting."""

    file: File
    slots: list[Slot] = field(default_factory=list)  # the stretches of tracks that it is made of
    goes_on: bool = False  # it continues a visit from its camera's previous file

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
    file: str  # in which the visit begins
    first_second: float  # from the start of that file
    last_file: str  # in which it ends
    last_second: float

    @property
    def presence(self) -> Presence:
        return Presence(self.id, self.camera, self.start.timestamp(), self.end.timestamp())


def parts_of(group: Group, reels: Sequence[Reel], gap: float) -> list[VisitPart]:
    """An object's visits, cut at the ends of files, by camera and then by time."""
    parts: list[VisitPart] = []
    for camera, slots in sorted(group.slots.items()):
        builder = VisitBuilder[Visit[Position]](gap)
        for part in (part for slot in slots for part in _by_file(group.id, camera, slot, reels[slot.piece.reel])):
            stretch = Visit(part.id, camera, part.first, part.last)
            part.goes_on = builder.add(stretch) is not stretch
            if part.goes_on and part.file == parts[-1].file:
                parts[-1].take_in(part)
                parts[-1].slots += part.slots
            else:
                parts.append(part)
    return parts


def _by_file(id: int, camera: str, slot: Slot, reel: Reel) -> Iterator[VisitPart]:
    """Cut a stretch of a track at the ends of files. A reel is the files that were tracked as one video."""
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
        began = Moment(offset + first.second, file.recording.began + first.second, first)
        ended = Moment(offset + last.second, file.recording.began + last.second, last)
        yield VisitPart(id, camera, began, ended, file, [slot])


def visits_of(
    groups: Sequence[Group],
    reels: Sequence[Reel],
    gap: float,
    zone: tzinfo | None,
    numbers: Mapping[PartKey, int] | None,
) -> list[tuple[int | None, VisitRow]]:
    """All visits in the order of time, each with its number.

    With a gallery's `numbers`, a visit has that of its first part, if that is stored. Otherwise they count from 1.
    """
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


def write_visits(path: Path, visits: Sequence[tuple[int | None, VisitRow]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
        write = csv_writer(file)
        write(["visit", *("class" if key == "cls" else key for key in VisitRow._fields)])
        for number, visit in visits:
            write([number, *(v.isoformat(timespec="milliseconds") if isinstance(v, datetime) else v for v in visit)])
