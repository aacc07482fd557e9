"""What a tracker returns for a frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, SupportsFloat

import numpy as np

from ..common.arrays import Floats, Ints
from ..core.merges import Merges
from ..core.result import Track
from ..core.visits import Event

Status = Literal["named", "unknown", "undecided"]
_Fields = tuple[list[str | None], Floats, list[Floats | None], dict[int, int], list[Status], list[Event], Merges]


@dataclass(frozen=True)
class Report:
    """`result.reid`. All but `merged` and `events` have an entry for each box."""

    names: list[str | None]  # the gallery's name
    similarity: Floats  # (boxes,): the cosine to that name, or NaN
    embeddings: list[Floats | None] = field(repr=False)  # the track's smoothed unit vector
    merged: dict[int, int]  # {id shown so far: id that it turned out to be}, decided on this frame
    status: list[Status]
    events: list[Event]  # decided on this frame
    _merges: Merges = field(repr=False, compare=False)  # the tracker's own table, which later frames add to

    def resolve(self, id: SupportsFloat) -> int:
        """The id that an id has turned out to be by now, or else itself."""
        return self._merges.resolve(id)


@dataclass(frozen=True)
class TrackResult(Report):
    """What `Tracker.step` returns, with an entry for each detection."""

    ids: Ints  # (detections,): 0 where none is shown
    boxes: Floats  # (detections, 4): xyxy of the track, or the detection's own where the id is 0


def fields_of(tracks: Sequence[Track | None], merged: dict[int, int], events: list[Event], merges: Merges) -> _Fields:
    """The fields of a `Report`, in their order. A detection that is not shown has None for its track."""
    names: list[str | None] = [None] * len(tracks)
    similarity = [math.nan] * len(tracks)
    embeddings: list[Floats | None] = [None] * len(tracks)
    status: list[Status] = ["undecided"] * len(tracks)
    for place, track in enumerate(tracks):
        if track is None:
            continue
        if track.embedding is not None:
            embeddings[place] = track.embedding.copy()
        if track.name:
            names[place] = track.name.text
            similarity[place] = track.name.similarity
            status[place] = "named"
        elif track.unknown:
            status[place] = "unknown"
    return names, np.array(similarity, np.float32), embeddings, merged, status, events, merges


def select(report: Report, rows: list[int]) -> Report:
    """A report of just the boxes in `rows`, where -1 gives a blank entry."""
    names = [report.names[row] if row >= 0 else None for row in rows]
    embeddings = [report.embeddings[row] if row >= 0 else None for row in rows]
    similarity = np.append(report.similarity, np.float32("nan"))[rows]
    status: list[Status] = [report.status[row] if row >= 0 else "undecided" for row in rows]
    return replace(report, names=names, similarity=similarity, embeddings=embeddings, status=status)
