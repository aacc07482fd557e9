"""A track's latest views, which may yet dispute the identity that it holds."""

from __future__ import annotations

import math
from collections import deque

from ..common import limits
from ..common.arrays import Floats
from .decisions import Comparison
from .memory import Identity, View, blend
from .parameters import Parameters
from .vectors import smooth, unit


class Views:
    def __init__(self, params: Parameters) -> None:
        self._p = params
        self.embedding: Floats | None = None  # their moving average
        self.clean = False  # the embedding is made of clean views
        self.grey = False  # the last one was
        self.pending: list[View] = []  # the latest, not yet in the identity's memory
        self.remembered = deque[View](maxlen=limits.VIEWS)  # the latest that are
        self.viewed = -math.inf  # when the last one came
        self.summed: Floats | None = None  # those since the track last may have changed objects; the older fade
        self.checked = 0.0  # their weight
        self.agreement = math.inf  # how the pending ones scored against the identity, when last compared
        self.compared = Comparison()

    @property
    def disagree(self) -> bool:
        return self.agreement < self._p.neutral_score

    def comparable(self, view: View) -> bool:
        return self.embedding is not None and view.grey == self.grey

    def see(self, view: View, identity: Identity, past_weight: float) -> None:
        if self.embedding is not None and view.grey != self.grey:  # the camera changed, not the object
            self.commit(identity)
            identity.appearance.fade()
            self._remember(view, identity)
            self._restart()
        self.grey = view.grey
        if view.clean or not self.clean:
            self.embedding = smooth(self.embedding if view.clean == self.clean else None, view.vector, past_weight)
            self.clean = view.clean
        self.pending.append(view)
        while len(self.pending) > self._p.pending_views:
            oldest = self.pending.pop(0)
            if not self.disagree:
                self._remember(oldest, identity)
        self.viewed = view.time
        self.agreement = math.inf
        past = 0 if self.summed is None or not self.checked else self._p.view_fade * self.summed
        self.summed = past + view.weight * view.vector
        self.checked += view.weight

    def latest(self) -> tuple[Floats | None, float]:
        """The embedding from the views since the track last may have changed objects, and their weight."""
        return (unit(self.summed), self.checked) if self.summed is not None and self.checked else (None, 0.0)

    def blended(self, identity: Identity | None) -> tuple[Floats | None, float]:
        """The embedding from the pending views, with those of an identity if one is given, and their weight."""
        return blend(self.pending + identity.appearance.views() if identity else self.pending)

    def commit(self, identity: Identity) -> None:
        for view in self.pending:
            self._remember(view, identity)
        self.pending = []
        self.agreement = math.inf

    def clear(self) -> None:
        self.pending = []
        self.remembered.clear()
        self._restart()

    def _restart(self) -> None:
        self.embedding = None
        self.clean = False
        self.checked = 0.0

    def _remember(self, view: View, identity: Identity) -> None:
        identity.appearance.add(view)
        self.remembered.append(view)
