"""A visit, as events, a gallery and recordings all mean it."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar

from ..common import limits

P = TypeVar("P")
_SECOND = attrgetter("second")


@dataclass(frozen=True, slots=True)
class Moment(Generic[P]):
    second: float  # on its camera's clock, which never runs backwards
    time: float  # since the epoch
    position: P  # in a recording, or None


@dataclass
class Visit(Generic[P]):
    """An id's time at one camera, from its first box to its last."""

    id: int
    camera: str
    first: Moment[P]
    last: Moment[P]

    @property
    def seconds(self) -> float:
        return self.last.second - self.first.second

    def is_timed(self, guessed: float) -> bool:
        """Whether its length is known, if frames up to the second `guessed` came at a guessed rate."""
        return self.first.second > guessed

    def is_over(self, second: float, gap: float) -> bool:
        """Whether a box at `second` would begin another visit."""
        return second - self.last.second > gap

    def take_in(self, other: Visit[P]) -> None:
        self.first = min(self.first, other.first, key=_SECOND)
        self.last = max(self.last, other.last, key=_SECOND)


def is_a_visit(seconds: float) -> bool:
    """And not a flicker."""
    return seconds >= limits.VISIT_SECONDS - 1e-4
