"""The table of live tracks: one row in each array per track."""

from __future__ import annotations

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from .detections import Detections
from .geometry import corners
from .motion import Motion
from .parameters import Parameters
from .track import Track, TrackState

MOST_VOTES = 300  # halved when a class reaches it, so that an old majority can be overturned
_COLUMNS = (
    "seen",
    "sure",
    "misses",
    "hits",
    "watched",
    "score",
    "evidence",
    "flicker",
    "top",
    "at_edge",
    "parked",
    "cls",
    "family",
    "first_family",
)


class TrackTable:
    def __init__(self, params: Parameters) -> None:
        self.motion = Motion(params)
        self.seen: Floats = np.empty(0)  # when each last had a box
        self.sure: Floats = np.empty(0)  # and when a confident one
        self.misses: Ints = np.empty(0, np.int64)  # frames since its last box
        self.hits: Ints = np.empty(0, np.int64)
        self.watched: Floats = np.empty(0)  # seconds for which it had boxes
        self.score: Floats = np.empty(0)
        self.evidence: Floats = np.empty(0)  # that a tentative one is real, which 1 settles
        self.flicker: Floats = np.empty(0)  # the mean change of its score from box to box
        self.top: Floats = np.empty(0)  # of its last box
        self.at_edge: Bools = np.empty(0, bool)
        self.parked: Bools = np.empty(0, bool)
        self.cls: Ints = np.empty(0, np.int64)  # the class that most of its boxes had
        self.family: Ints = np.empty(0, np.int64)
        self.first_family: Ints = np.empty(0, np.int64)
        self.tracks: list[Track] = []
        self._votes: list[Counter[int]] = []

    def __len__(self) -> int:
        return len(self.tracks)

    @property
    def xywh(self) -> Floats:
        return self.motion.xywh

    @property
    def xyxy(self) -> Floats:
        return corners(self.xywh)

    def in_state(self, state: TrackState) -> Bools:
        return np.array([track.state is state for track in self.tracks], dtype=bool)

    def add(self, found: Detections, new: Ints, variance: Floats, tracks: list[Track], **given: Floats) -> None:
        """A column that is neither `given` nor a fact of the boxes starts at 0."""
        self.motion.add(found.xywh[new], variance, found.family[new])
        born = [track.born for track in tracks]
        columns: dict[str, Any] = {
            "seen": born,
            "sure": born,
            "hits": [1] * len(new),
            "score": found.score[new],
            "top": found.xyxy[new, 1],
            **given,
        }
        columns |= {
            "at_edge": found.leaving[new],
            "cls": found.cls[new],
            **dict.fromkeys(("family", "first_family"), found.family[new]),
        }
        for name in _COLUMNS:
            old = getattr(self, name)
            setattr(self, name, np.append(old, columns.get(name, np.zeros(len(new), old.dtype))))
        self.tracks += tracks
        self._votes += [Counter([number]) for number in found.cls[new].tolist()]

    def keep(self, kept: Bools) -> None:
        self.motion.keep(kept)
        for name in _COLUMNS:
            setattr(self, name, getattr(self, name)[kept])
        self.tracks[:] = list(compress(self.tracks, kept))
        self._votes = list(compress(self._votes, kept))

    def vote(self, rows: Ints, cls: Ints, family: Ints) -> list[int]:
        """Count the matched boxes' classes, and return the rows whose majority changed. A second box beats a first."""
        changed = []
        for row, number, leader, code in zip(
            rows.tolist(), cls.tolist(), self.cls[rows].tolist(), family.tolist(), strict=True
        ):
            votes = self._votes[row]
            votes[number] += 1
            if votes[number] > votes[leader] or (number != leader and votes.total() == 2):
                self.cls[row], self.family[row] = number, code
                changed.append(row)
            if votes[number] >= MOST_VOTES:
                self._votes[row] = Counter({key: count // 2 for key, count in votes.items()})
        return changed
