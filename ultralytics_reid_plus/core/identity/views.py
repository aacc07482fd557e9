"""What a track has shown, apart from what its identity remembers."""

from __future__ import annotations

import math

from ...common import limits
from ...common.arrays import Floats
from ..parameters import Parameters
from ..tracklet import Identity, Tracklet, View, pooled, remembered
from .decisions import Comparison


class Views:
    def __init__(self, params: Parameters) -> None:
        self._p = params
        self.viewed = -math.inf  # when the last one came
        self.checked = 0.0  # the weight of those since the track last may have changed objects
        self.recalled = -math.inf  # when they were last compared with the absent identities
        self.compared = Comparison()
        self.clear()

    def clear(self) -> None:
        self.count = 0  # since its object came on the track
        self.recent: Tracklet | None = None  # their moving average
        self.embedding: Floats | None = None  # its unit vector
        self.visit: Tracklet | None = None  # all since its object came on the track
        self.pending: list[View] = []  # those that may be of another object than its identity's
        self.claimed: Tracklet | None = None  # the earlier ones of a track that may have been taken for the wrong one
        self.settled: tuple[View, ...] = ()  # the latest that are in its identity's look
        self.disagree = False  # the pending ones spoke against the identity, when they were last compared

    @property
    def query(self) -> Tracklet | None:
        """All that has yet to be settled."""
        return pooled([self.claimed, *(view.appearance for view in self.pending)])

    def see(self, view: View, smoothing: float) -> None:
        """A view that follows closely on the last says much the same, and weighs less."""
        self.count += 1
        self.checked += view.appearance.weight
        news = min((view.appearance.time - self.viewed) / self._p.same_seconds / 2, 1)
        appearance = view.appearance._replace(weight=view.appearance.weight * news)
        view = view._replace(appearance=appearance)
        if self.visit is None or self.visit.takes(appearance):
            past = self.recent and self.recent._replace(weight=smoothing * self.recent.weight)
            self._set_recent(past.then(appearance) if past else appearance)
        self.visit = self.visit.then(appearance, self._p.memory) if self.visit else appearance
        self.pending.append(view)
        self.viewed = appearance.time

    def settle(self, identity: Identity) -> None:
        """The pending views are of this identity."""
        for appearance in filter(None, [self.claimed, *(view.appearance for view in self.pending)]):
            identity.appearance = remembered(identity.appearance, appearance, self._p.memory)
        self.settled = (*self.settled, *self.pending)[-limits.VIEWS :]
        self.pending = []
        self.claimed = None
        self.disagree = False

    def change_object(self) -> None:
        """The views before the pending ones were of another object."""
        self.visit = self.query
        self.count = len(self.pending)
        self._set_recent(self.visit)
        self.settled = ()
        self.disagree = False

    def _set_recent(self, recent: Tracklet | None) -> None:
        self.recent = recent
        self.embedding = recent and recent.vector
