"""A track as the identity stage sees it: the identity that it holds, and the views that may yet dispute that."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from .memory import Identity, Place, View
from .vectors import smooth, unit

PENDING_VIEWS = 3
DISAGREE = 0.27  # pending views that score less against their identity are dropped rather than remembered
YOUNG_SECONDS = 4.0  # in which a new track may still turn out to be someone known
OPEN_SECONDS = 2.6  # for which a track's identity is in question after it may have changed objects


@dataclass(eq=False)
class Tracklet:
    identity: Identity
    place: Place
    origin: Place  # where it began, or last may have changed objects
    cls: str  # the name of the class that most of its boxes had
    visible: bool = True
    fresh: bool = True  # its identity began with it
    unbroken: bool = True  # motion never left a doubt that it follows one object
    born: float = 0.0
    embedding: Floats | None = None
    clean: bool = False  # the embedding is made of clean views
    grey: bool = False  # its last view was
    pending: list[View] = field(default_factory=list)  # its latest views, not yet in the identity's memory
    unreported: deque[View] = field(default_factory=lambda: deque(maxlen=6))  # those that a gallery hasn't had yet
    viewed: float = -math.inf  # when it last had a view
    checked: float = 0.0  # weight of its views since `origin`
    agreement: float = math.inf  # how the pending views scored against the identity, when last compared

    def young(self, now: float) -> bool:
        return self.fresh and now - self.born <= YOUNG_SECONDS

    def open(self, now: float) -> bool:
        return now - self.origin.time <= OPEN_SECONDS

    def comparable(self, view: View) -> bool:
        return self.embedding is not None and view.grey == self.grey

    def see(self, view: View, now: float, past_weight: float) -> None:
        if self.embedding is not None and view.grey != self.grey:  # the camera changed, not the object
            self.commit()
            self.identity.appearance.fade()
            self.identity.appearance.add(view)
            self.embedding, self.clean, self.checked = None, False, 0.0
        self.grey = view.grey
        if view.clean or not self.clean:
            self.embedding = smooth(self.embedding if view.clean == self.clean else None, view.vector, past_weight)
            self.clean = view.clean
        self.viewed, self.agreement = now, math.inf
        self.checked += view.weight
        self.pending.append(view)
        self.unreported.append(view)
        while len(self.pending) > PENDING_VIEWS:
            self.identity.appearance.add(self.pending.pop(0))

    def commit(self) -> None:
        for view in self.pending:
            self.identity.appearance.add(view)
        self.pending, self.agreement = [], math.inf

    def merge_into(self, identity: Identity) -> None:
        """Turn out to have been `identity` all along. The views stay pending, so that this can still be undone."""
        self.pending[:0] = self.identity.appearance.views()
        self.identity, self.fresh, self.agreement = identity, False, math.inf

    def become(self, identity: Identity, now: float) -> None:
        """Turn out to have changed objects: to a known one, or to a new one if `identity` has no id yet."""
        self.identity, self.fresh, self.born, self.agreement = identity, not identity.id, now, math.inf
        known = identity.appearance
        self.embedding, self.clean = self.evidence(now)[0] if known.mean is None else known.mean, known.clean

    def evidence(self, now: float) -> tuple[Floats | None, float]:
        """What the object on this track looks like now, and the weight of the views that say so."""
        return self.portrait() if self.young(now) else _blend(self.pending)

    def portrait(self) -> tuple[Floats | None, float]:
        """The same from all the views of its identity."""
        return _blend(self.pending + self.identity.appearance.views())


def _blend(views: list[View]) -> tuple[Floats | None, float]:
    if not views:
        return None, 0.0
    weights = np.array([view.weight for view in views], np.float32)
    return unit(weights @ np.array([view.vector for view in views])), float(weights.sum())
