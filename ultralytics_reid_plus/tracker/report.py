"""What a tracker returns for a frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..common.arrays import Floats, Ints
from ..core.events import Event
from ..core.result import Track

Status = Literal["named", "unknown", "undecided"]


@dataclass(frozen=True)
class Report:
    """`result.reid`. All but `merged` and `events` have an entry for each box."""

    names: list[str | None]  # the gallery's name
    similarity: Floats  # to that name, or NaN
    embeddings: list[Floats | None]  # the track's smoothed unit vector
    merged: dict[int, int]  # {id shown so far: id that it turned out to be}, decided on this frame
    status: list[Status]
    events: list[Event]  # decided on this frame


@dataclass(frozen=True)
class TrackResult(Report):
    """What `Tracker.step` returns, with an entry for each detection."""

    ids: Ints  # 0 where none is shown
    boxes: Floats  # xyxy: the track's, or the detection's own where the id is 0


def report_of(tracks: Sequence[Track], merged: dict[int, int], events: list[Event]) -> Report:
    embeddings = [None if track.embedding is None else track.embedding.copy() for track in tracks]
    names = [track.name for track in tracks]
    similarity = np.array([name.similarity if name else np.nan for name in names], np.float32)
    status: list[Status] = ["named" if t.name else "unknown" if t.unknown else "undecided" for t in tracks]
    return Report([name.text if name else None for name in names], similarity, embeddings, merged, status, events)


def select(report: Report, rows: list[int]) -> Report:
    """The entries of `rows`, where -1 gives a blank one."""
    names, embeddings = [*report.names, None], [*report.embeddings, None]
    similarity = np.append(report.similarity, np.float32("nan"))[rows]
    status: list[Status] = [report.status[n] if n >= 0 else "undecided" for n in rows]
    names, embeddings = [names[n] for n in rows], [embeddings[n] for n in rows]
    return replace(report, names=names, similarity=similarity, embeddings=embeddings, status=status)
