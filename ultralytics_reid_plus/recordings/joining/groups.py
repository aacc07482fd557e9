"""The pieces of one object, and where they lie in each camera's time."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from ...common.classes import Space
from ...core.parameters import Parameters
from ...core.tracklet import Tracklet, pooled
from ..tracking.pieces import Piece, Span
from ..tracking.reels import ReelStart

_FIRST = attrgetter("first")


class Slot(NamedTuple):
    """A span in its camera's time."""

    first: float
    last: float
    span: Span
    piece: Piece


class Join(NamedTuple):
    """A decision on two groups, as they were then."""

    a: Piece  # the longest of each
    b: Piece
    odds: float
    seconds: float  # of the shorter


@dataclass(eq=False)
class Group:
    pieces: list[Piece]
    slots: dict[str, list[Slot]]  # by camera, in order
    appearance: Tracklet | None  # with the camera that saw most of it
    by_camera: dict[str, Tracklet]  # its appearance on each
    longest: Piece
    seconds: float  # of its pieces
    joins: list[Join]  # that made it
    id: int = 0
    name: str | None = None
    stated_cls: str | None = None  # the class that a correction has given it, whatever its boxes had

    @classmethod
    def of(cls, piece: Piece, line: ReelStart) -> Group:
        slots = [Slot(line.offset + span.first, line.offset + span.last, span, piece) for span in piece.spans]
        appearance = piece.appearance and piece.appearance._replace(camera=line.camera)
        by_camera = {line.camera: appearance} if appearance else {}
        return cls([piece], {line.camera: slots}, appearance, by_camera, piece, piece.seconds, [])

    @property
    def space(self) -> Space:
        return self.longest.space

    @property
    def weight(self) -> float:
        return self.appearance.weight if self.appearance else 0.0

    @cached_property
    def score(self) -> float:
        """The mean of its boxes'."""
        return sum(piece.scores for piece in self.pieces) / sum(piece.boxes for piece in self.pieces)

    @cached_property
    def cls(self) -> str:
        if self.stated_cls:
            return self.stated_cls
        boxes = Counter[str]()
        for piece in self.pieces:
            boxes[piece.cls] += piece.boxes
        return boxes.most_common(1)[0][0]

    @cached_property
    def period(self) -> tuple[float, float]:
        return min(own[0].first for own in self.slots.values()), max(own[-1].last for own in self.slots.values())

    @cached_property
    def arrivals(self) -> int:
        """How often it came into a camera's view. A short gap is no absence."""
        gaps = (after.first - before.last for own in self.slots.values() for before, after in itertools.pairwise(own))
        return len(self.slots) + sum(gap > Parameters.near_seconds for gap in gaps)

    def neighbouring(self, other: Group) -> Iterator[tuple[Slot, Slot]]:
        """Each slot of either, after the other's that began last before it."""
        for camera in self.slots.keys() & other.slots.keys():
            few, many = sorted((self.slots[camera], other.slots[camera]), key=len)
            for place, slot in enumerate(few):
                at = bisect.bisect_right(many, slot.first, key=_FIRST)
                if at and (not place or few[place - 1].first < many[at - 1].first or many[at - 1].last >= slot.first):
                    yield many[at - 1], slot
                following = few[place + 1].first if place + 1 < len(few) else float("inf")
                if at < len(many) and many[at].first <= following:
                    yield slot, many[at]
                    at += 1
                while at < len(many) and many[at].first <= slot.last:
                    yield slot, many[at]
                    at += 1

    def together(self, other: Group) -> list[tuple[Slot, Slot]]:
        """The slots in which a camera shows both."""
        return [(before, after) for before, after in self.neighbouring(other) if after.first <= before.last]

    def joined(self, other: Group, odds: float) -> Group:
        """It has the id, the name and the embedding space of this one, or else the other's."""
        alike = [self, other]
        if self.space != other.space:
            alike = [self if self.appearance or not other.appearance else other]
        slots = {**other.slots, **self.slots}
        for camera in self.slots.keys() & other.slots.keys():
            slots[camera] = sorted(self.slots[camera] + other.slots[camera], key=_FIRST)
        by_camera = {**alike[-1].by_camera, **alike[0].by_camera}
        for camera in self.by_camera.keys() & other.by_camera.keys() if len(alike) == 2 else ():
            by_camera[camera] = self.by_camera[camera].then(other.by_camera[camera])
        join = Join(self.longest, other.longest, odds, min(self.seconds, other.seconds))
        return Group(
            self.pieces + other.pieces,
            slots,
            pooled(group.appearance for group in sorted(alike, key=lambda group: group.weight)),
            by_camera,
            max((group.longest for group in alike), key=lambda piece: piece.seconds),
            self.seconds + other.seconds,
            [*self.joins, *other.joins, join],
            self.id or other.id,
            self.name or other.name,
            self.stated_cls or other.stated_cls,
        )
