"""A track: the identity that it holds, and the views that may yet dispute that."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum

from ..common.arrays import Floats
from .decisions import Comparison
from .memory import Identity, Place, View, blend
from .parameters import Parameters
from .vectors import smooth, unit

PENDING_VIEWS = 3  # the latest, which stay out of an identity's memory
FADE = 0.9  # per view
TrackState = Enum("TrackState", "TENTATIVE TRACKED LOST REMOVED")


@dataclass(eq=False)
class Track:
    params: Parameters
    # Only `Lifecycle` writes these.
    identity: Identity
    cls: str  # the name of the class that most of its boxes had
    place: Place
    origin: Place  # where it began, or last may have changed objects
    born: float = 0.0
    state: TrackState = TrackState.TENTATIVE
    fresh: bool = True  # its identity began with it
    unbroken: bool = True  # motion never left a doubt that it follows one object
    questioned: bool = False  # its views since `origin` may be of another object than those before
    unknown: bool = False  # it has shown enough to be none of a gallery's names
    denied: int | None = None  # the id of a name that it turned out not to be
    # What its views showed.
    summed: Floats | None = None  # its weighted views since `origin`, of which the older fade
    embedding: Floats | None = None
    clean: bool = False  # the embedding is made of clean views
    grey: bool = False  # its last view was
    pending: list[View] = field(default_factory=list)  # its latest views, not yet in the identity's memory
    viewed: float = -math.inf  # when it last had a view
    checked: float = 0.0  # weight of its views since `origin`
    agreement: float = math.inf  # how the pending views scored against the identity, when last compared
    compared: Comparison = field(default_factory=Comparison)

    @property
    def visible(self) -> bool:
        return self.state is TrackState.TRACKED or self.state is TrackState.TENTATIVE

    @property
    def disagrees(self) -> bool:
        return self.agreement < self.params.neutral_score

    def young(self, now: float) -> bool:
        return self.fresh and now - self.born <= self.params.young_seconds

    def in_question(self, now: float) -> bool:
        return now - self.origin.time <= self.params.question_seconds

    def comparable(self, view: View) -> bool:
        return self.embedding is not None and view.grey == self.grey

    def see(self, view: View, now: float, past_weight: float) -> None:
        if self.embedding is not None and view.grey != self.grey:  # the camera changed, not the object
            self.commit()
            self.identity.appearance.fade()
            self.identity.remember(view)
            self.embedding, self.clean, self.checked = None, False, 0.0
        self.grey = view.grey
        if view.clean or not self.clean:
            self.embedding = smooth(self.embedding if view.clean == self.clean else None, view.vector, past_weight)
            self.clean = view.clean
        self.pending.append(view)
        while len(self.pending) > PENDING_VIEWS:
            oldest = self.pending.pop(0)
            if not self.disagrees:
                self.identity.remember(oldest)
        self.viewed, self.agreement = now, math.inf
        past = 0 if self.summed is None or not self.checked else FADE * self.summed
        self.summed, self.checked = past + view.weight * view.vector, self.checked + view.weight

    def latest(self) -> tuple[Floats | None, float]:
        """The embedding from its views since it last may have changed objects, and their weight."""
        return (unit(self.summed), self.checked) if self.summed is not None and self.checked else (None, 0.0)

    def take_unsynced(self, now: float) -> list[View]:
        """The views that a gallery has not had yet, without those that may turn out to be of another object."""
        views = [*self.identity.unsynced]
        self.identity.unsynced.clear()
        if not self.disagrees and not (self.questioned and self.in_question(now)):
            views += [view for view in self.pending if not view.synced]
            self.pending = [view._replace(synced=True) for view in self.pending]
        return views

    def commit(self) -> None:
        for view in self.pending:
            self.identity.remember(view)
        self.pending, self.agreement = [], math.inf

    def evidence(self, now: float) -> tuple[Floats | None, float]:
        """The embedding of the object that is on this track now, and the weight of the views that say so."""
        return self.portrait() if self.young(now) and not self.questioned else blend(self.pending)

    def portrait(self) -> tuple[Floats | None, float]:
        """The same from all the views of its identity."""
        return blend(self.pending + self.identity.appearance.views())
