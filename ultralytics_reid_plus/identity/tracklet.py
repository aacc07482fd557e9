"""A track as the identity stage sees it: the identity that it holds, and the views that may yet dispute that."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from ..arrays import Floats
from .memory import Identity, Place, View
from .vectors import smooth, unit

PENDING_VIEWS = 3
YOUNG_SECONDS = 2.8  # in which a new track may still turn out to be someone known
OPEN_SECONDS = 2.6  # for which a track's identity is in question after it may have changed objects


@dataclass(eq=False)
class Tracklet:
    identity: Identity
    place: Place
    origin: Place  # where it began, or last may have changed objects
    visible: bool = True
    fresh: bool = True  # its identity began with it
    born: float = 0.0
    embedding: Floats | None = None
    clean: bool = False  # the embedding is made of clean views
    pending: list[View] = field(default_factory=list)  # its latest views, not yet in the identity's memory
    viewed: float = -math.inf  # when it last had a view
    checked: float = 0.0  # weight of its views since `origin`
    agreement: float = math.inf  # how the pending views scored against the identity, when last compared

    def young(self, now: float) -> bool:
        return self.fresh and now - self.born <= YOUNG_SECONDS

    def open(self, now: float) -> bool:
        return now - self.origin.time <= OPEN_SECONDS

    def see(self, view: View, now: float, past_weight: float) -> None:
        if view.clean or not self.clean:
            self.embedding = smooth(self.embedding if view.clean == self.clean else None, view.vector, past_weight)
            self.clean = view.clean
        self.viewed, self.agreement = now, math.inf
        self.checked += view.weight
        self.pending.append(view)
        while len(self.pending) > PENDING_VIEWS:
            self.identity.appearance.add(self.pending.pop(0))

    def commit(self) -> None:
        for view in self.pending:
            self.identity.appearance.add(view)
        self.pending, self.agreement = [], math.inf

    def merge_into(self, identity: Identity) -> None:
        """Turn out to have been `identity` all along. The views stay pending, so that this can still be undone."""
        own = self.identity.appearance
        self.pending[:0] = [View(*view, own.clean) for view in zip(own.vectors, own.weights, strict=True)]
        self.identity, self.fresh, self.agreement = identity, False, math.inf

    def become(self, identity: Identity, now: float) -> None:
        """Turn out to have changed objects: to a known one, or to a new one if `identity` has no id yet."""
        self.identity, self.fresh, self.born, self.agreement = identity, not identity.id, now, math.inf
        known = identity.appearance
        self.embedding, self.clean = self.evidence(now)[0] if known.mean is None else known.mean, known.clean

    def evidence(self, now: float) -> tuple[Floats | None, float]:
        """What the object on this track looks like now, and the weight of the views that say so."""
        weighted = [(view.vector, view.weight) for view in self.pending]
        own = self.identity.appearance
        if self.young(now):
            weighted += zip(own.vectors, own.weights, strict=True)
        if not weighted:
            return None, 0.0
        total = sum((weight * vector for vector, weight in weighted[1:]), weighted[0][1] * weighted[0][0])
        return unit(total), sum(weight for _, weight in weighted)
