"""Why an id changed, for the log of `dev: true` and the page of mistakes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..tracklet import Identity, Location, Name, Tracklet


class Comparison(NamedTuple):
    """The log-likelihood ratios of a track's latest views."""

    own: float = math.nan  # for its own identity
    rival: int = 0  # the id that it took, or else came nearest to taking
    ratio: float = math.nan  # for that one
    needed: float = math.nan  # to outweigh the prior


class Decision(NamedTuple):
    kind: Literal["new", "return", "merge", "change", "contest", "reunion"]
    id: int
    before: int = 0  # the id that the track had
    compared: Comparison = Comparison()
    amount: float = math.nan  # the log odds of a contested match, or the seconds before a reunion

    def __str__(self) -> str:
        what = {
            "new": f"id {self.id} is new" + f", on the track of id {self.before}" * bool(self.before),
            "return": f"id {self.id} returned",
            "merge": f"id {self.before} turned out to be id {self.id}",
            "change": f"id {self.id} took over the track of id {self.before}",
            "contest": f"id {self.id} got a contested box, at log odds of {self.amount:.1f}",
            "reunion": f"id {self.id} got a box after {self.amount:.1f} s without one",
        }[self.kind]
        own, rival, ratio, needed = self.compared
        if math.isfinite(ratio):
            what += f"; its appearance gave log odds of {ratio:.1f} for id {rival}"
            what += f", where {needed:.1f} were needed" if math.isfinite(needed) else ", by its name"
        if self.before and math.isfinite(own):
            what += f"; for its former id it gave {own:.1f}"
        return what


@dataclass
class IdChanges:
    """What happened to ids on one frame."""

    merged: dict[int, int] = field(default_factory=dict)
    retired: list[int] = field(default_factory=list)  # ids whose trail ends here
    deleted: set[int] = field(default_factory=set)  # from the gallery
    restored: int = 0
    evictions: int = 0
    decisions: list[Decision] = field(default_factory=list)


class TrackQuery(NamedTuple):
    """A track that may change its identity."""

    row: int
    appearance: Tracklet | None  # its views since `origin`
    origin: Location


class Candidate(NamedTuple):
    """An identity that a track may have."""

    identity: Identity
    place: Location | None  # where it was last known to be; None if that was on another camera or in another run
    holder: int | None = None  # the row of the track that has it
    in_view: bool = False  # whether that track has a box


class Choice(NamedTuple):
    candidate: Candidate | None  # None is someone new
    prior: float  # the log odds of that, without the appearance
    compared: Comparison


class NameChoice(NamedTuple):
    """What a gallery's names say of a track."""

    name: Name | None
    whole: bool = False  # the name fits all that is known of its identity, and not only this visit
    unknown: bool = False  # it has shown enough to be a stranger
