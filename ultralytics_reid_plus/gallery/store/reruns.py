"""A live run over a video file of which the gallery may have visits already."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.tracklet import Tracklet, pooled
from ...formats.recording import Recording
from . import sightings
from .database import Database
from .records import Merge, VisitReport, enqueue, unpack
from .sightings import Stored

SHARED_FRAMES = 0.5  # the share of its frames that a visit has in common with a stored one that is the same


class Replacement(NamedTuple):
    """What a run that reached a file's end puts in the place of other runs' visits."""

    recording: Recording
    reports: list[VisitReport]
    merges: list[Merge]


@dataclass
class FileRun:
    """Holds back what is seen in the frames that the gallery has visits of, until the file's end."""

    recording: Recording
    stored_frames: float  # the last frame of those visits, or 0
    reports: dict[str, VisitReport] = field(default_factory=dict)  # by token
    merges: list[Merge] = field(default_factory=list)
    ended: bool = False

    def hold(self, report: VisitReport) -> None:
        enqueue(self.reports, report, increments=1)

    def end(self) -> Replacement:
        replacement = Replacement(self.recording, list(self.reports.values()), self.merges)
        self.reports = {}
        self.merges = []
        self.ended = True
        return replacement


def begin(database: Database, recording: Recording) -> FileRun:
    """A file keeps the start that it was stored with, which a user may have given."""
    earlier = of_other_runs(database, recording)
    if not earlier:
        return FileRun(recording, 0)
    (began,) = database.one("SELECT began FROM reidplus_sightings WHERE number = ?", earlier[-1].number)
    return FileRun(recording._replace(began=began), max(one.last_frame for one in earlier))


def of_other_runs(database: Database, recording: Recording) -> list[Stored]:
    former = sightings.former_fingerprints(database, [recording]).get(recording.fingerprint, [])
    statement = "SELECT token FROM reidplus_sightings WHERE fingerprint = ? AND run = ?"
    own = {token for (token,) in database.run(statement, recording.fingerprint, recording.run)}
    return [one for one in sightings.stored(database, [recording.fingerprint, *former]) if one.token not in own]


def make_room(database: Database, earlier: Sequence[Stored], reports: Sequence[VisitReport]) -> list[VisitReport]:
    """Delete the `earlier` visits, but for those that someone has corrected. Returns the reports that repeat none."""
    corrected = [one for one in earlier if one.stated]
    new = []
    for report in reports:
        if any(_shares_frames(report, one) for one in corrected):
            rivals = [one for one in earlier if _shares_frames(report, one)]
            if _most_alike(database, report, rivals).stated:
                continue
        new.append(report)
    for one in earlier:
        if not one.stated:
            database.run("DELETE FROM reidplus_sightings WHERE number = ?", one.number)
    return new


def _shares_frames(report: VisitReport, one: Stored) -> bool:
    assert report.span
    first, last = (position.frame for position in report.span)
    shared = min(last, one.last_frame) - max(first, one.first_frame) + 1
    return shared >= SHARED_FRAMES * min(last - first + 1, one.last_frame - one.first_frame + 1)


def _most_alike(database: Database, report: VisitReport, rivals: Sequence[Stored]) -> Stored:
    appearance = pooled(report.views)

    def cosine(one: Stored) -> float:
        (blob,) = database.one("SELECT vector FROM reidplus_sightings WHERE number = ?", one.number)
        if appearance is None or not blob or len(blob) != 2 * len(appearance.mean):
            return -1.0
        return float(appearance.vector @ Tracklet(unpack(blob, 1)[0], 1.0).vector)

    return max(rivals, key=cosine)
