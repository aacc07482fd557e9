"""What a frame's step gives. Events, recordings and a gallery read this, and nothing else of the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.arrays import Floats
from ..common.classes import Space
from .decisions import Decision
from .memory import Name, Place
from .metric import Metric
from .tracklet import View


class Track(NamedTuple):
    """A track as it is after a frame."""

    key: int  # the same on every frame
    id: int  # 0 while it is tentative
    name: Name | None
    cls: str  # that most of its boxes had
    strays: float  # the share of its boxes that were of another family
    space: Space
    where: tuple[float, ...]  # `place`, as a plain tuple, which the garbage collector soon leaves alone
    origin: Place  # where it began, or last may have changed objects
    box: int  # its place among the frame's boxes, or -1 if it has none
    whole: bool  # nothing has left a doubt that it follows one object
    unknown: bool  # it has shown enough to be none of a gallery's names
    embedding: Floats | None
    view: View | None  # of this frame
    settled: tuple[View, ...]  # its latest views, without those that may turn out to be of another object

    @property
    def place(self) -> Place:
        """Of its last box."""
        return Place._make(self.where)


@dataclass
class Changes:
    """What happened to ids on one frame."""

    merged: dict[int, int] = field(default_factory=dict)
    retired: list[int] = field(default_factory=list)  # ids whose trail ends here
    deleted: set[int] = field(default_factory=set)  # from the gallery
    restored: int = 0
    evictions: int = 0
    decisions: list[Decision] = field(default_factory=list)


class Result(NamedTuple):
    now: float
    rows: Floats  # [box, id, score, class, detection index]
    shown: list[Track]  # one for each row
    tracks: list[Track]  # all that go on
    changes: Changes
    xyxy: Floats  # the frame's usable boxes, as they were given
    scores: Floats
    real: Floats  # the log odds of each
    remembered: int  # identities that no track holds
    metric: Callable[[Space], Metric]
