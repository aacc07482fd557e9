"""The data of `report.html`: the count, the decisions in doubt, occupancy, places, and each identity."""

from __future__ import annotations

import shlex
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...common.places import Place
from ...results.overview import summarise
from ...results.pages import TimelineBar, local_time, render
from ...results.passages import Passage
from ...results.tables import Presence, Tables, Visitor
from ..joining.anchors import Footage
from ..joining.groups import Group
from ..joining.questions import NameDoubt, Question, Side, doubt_of, side_of
from ..plan import Plan
from ..tracking.reels import Reel
from . import report_places
from .visits import VisitRow

COLUMNS = 500  # into which the occupancy chart divides the time
PICTURES = 8  # the most that are shown of one identity


class ReportPicture(NamedTuple):
    jpeg: bytes | None
    file: str
    second: float  # in that file


class ReportCard(NamedTuple):
    """What the report shows of one identity."""

    id: int
    name: str | None
    cls: str
    visit_count: int
    seconds: float
    pictures: list[ReportPicture]
    timelines: dict[str, list[TimelineBar]]  # by camera


class NameQuestion(NamedTuple):
    """Whether a visit is of a name."""

    visit: int
    id: int
    name: str
    given: bool
    side: Side
    doubt: float  # the chance that the results are wrong in this

    @property
    def picture(self) -> bytes | None:
        return self.side.picture

    @property
    def words(self) -> str:
        """What follows `name` or `reject` in the command that answers it."""
        return shlex.join([f"v{self.visit}", self.name])


def name_questions(
    doubts: Sequence[NameDoubt],
    groups: Sequence[Group],
    visits: Sequence[tuple[int | None, VisitRow]],
    footage: Footage,
) -> list[NameQuestion]:
    """Each is about the visit that has the object's longest piece."""
    ids = {piece: group.id for group in groups for piece in group.pieces}
    questions = []
    for group, name, given, odds in doubts:
        piece = group.longest
        camera, slot = next((camera, one) for camera, own in group.slots.items() for one in own if one.piece is piece)
        own = [(number, one) for number, one in visits if number and (one.id, one.camera) == (ids.get(piece), camera)]
        begun = [number for number, visit in own if visit.start.timestamp() <= (slot.first + slot.last) / 2 + 0.01]
        if begun:
            side = side_of(piece, ids[piece], footage)
            questions.append(NameQuestion(begun[-1], side.id, name, given, side, doubt_of(odds, given)))
    return questions


def page(
    plan: Plan,
    groups: Sequence[Group],
    visits: Sequence[VisitRow],
    questions: Sequence[Question],
    names: Sequence[NameQuestion],
    places: Mapping[str, Sequence[Place]],
    passages: Sequence[Passage],
    tables: Tables,
    notes: list[str],
) -> str:
    files = [file for reel in plan.reels for file in reel.files]
    start = min(file.recording.began for file in files)
    end = max(file.recording.began + file.seconds for file in files)
    seconds = {total.id: total.seconds or 0.0 for total in tables.identities}
    by_id = defaultdict(list)
    by_camera = defaultdict(list)
    for visit in visits:
        by_id[visit.id].append(visit)
        by_camera[visit.camera].append(visit)
    visitors = {group.id: Visitor(group.name, group.cls) for group in groups}
    presences = [Presence(one.id, one.camera, one.start.timestamp(), one.end.timestamp()) for one in visits]
    return render(
        "report.html",
        overview=summarise(visitors, presences, plan.zone),
        median_seconds=statistics.median(visit.seconds for visit in visits) if visits else None,
        warnings=[note for note in (plan.caveat, *notes) if note],
        questions=questions,
        name_questions=names,
        places=report_places.summarise(plan, places, passages, tables.moves),
        start=start,
        end=end,
        zone=plan.zone,
        occupancy={camera: _occupancy(by_camera[camera], start, end) for camera in sorted(by_camera)},
        identities=[_card(group, by_id[group.id], seconds[group.id], plan.reels) for group in groups],
    )


def _occupancy(visits: Sequence[VisitRow], start: float, end: float) -> list[int]:
    """The most visits at once, in each of `COLUMNS` equal parts of the time from `start` to `end`."""
    arrivals = [visit.start.timestamp() for visit in visits]
    departures = [visit.end.timestamp() for visit in visits]
    times = np.array(arrivals + departures)  # (events,), as are the next four
    order = np.argsort(times, kind="stable")
    present_after = np.repeat([1, -1], len(visits))[order].cumsum()
    progress = (times[order] - start) / max(end - start, 1e-3)
    columns = (progress * COLUMNS).astype(int).clip(0, COLUMNS - 1)

    events_before = np.searchsorted(columns, np.arange(COLUMNS))  # (COLUMNS,)
    peaks = np.append(0, present_after)[events_before]  # those present as each column begins
    np.maximum.at(peaks, columns, present_after)
    return [int(peak) for peak in peaks]


def _card(group: Group, visits: Sequence[VisitRow], seconds: float, reels: Sequence[Reel]) -> ReportCard:
    timelines = defaultdict(list)
    for visit in visits:
        first = visit.start.timestamp()
        tooltip = f"{local_time(first, visit.start.tzinfo)}, for {visit.seconds:.1f} s"
        timelines[visit.camera].append(TimelineBar(first, visit.end.timestamp(), tooltip))
    pictures = _pictures(group, reels)
    return ReportCard(group.id, group.name, group.cls, len(visits), seconds, pictures, timelines)


def _pictures(group: Group, reels: Sequence[Reel]) -> list[ReportPicture]:
    """A picture of each of the identity's pieces of track that have most evidence, in the order of their times."""
    pieces = [piece for piece in group.pieces if piece.pictured_at is not None]
    best = sorted(pieces, key=lambda piece: -piece.weight)[:PICTURES]
    best.sort(key=lambda piece: reels[piece.reel].offset + piece.spans[0].first)
    pictures = []
    for piece in best:
        files = reels[piece.reel].files
        file = next((one for one in reversed(files) if one.seconds_before <= piece.picture_second), files[0])
        pictures.append(ReportPicture(piece.picture, file.name, piece.picture_second - file.seconds_before))
    return pictures
