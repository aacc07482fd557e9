"""The table of live tracks: one row in each array per track."""

from __future__ import annotations

from collections import Counter
from itertools import compress

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from . import motion
from .assignment import corners
from .track import Track, TrackState

MOST_VOTES = 300  # halved when a class reaches it, so that an old majority can be overturned


class TrackTable:
    def __init__(self) -> None:
        self.states: Floats = np.empty((0, 5, 4))
        self.seen: Floats = np.empty(0)  # when each last had a box
        self.sure: Floats = np.empty(0)  # and when a confident one
        self.misses: Ints = np.empty(0, np.int64)  # frames since then
        self.hits: Ints = np.empty(0, np.int64)
        self.score: Floats = np.empty(0)
        self.at_edge: Bools = np.empty(0, bool)
        self.cls: Ints = np.empty(0, np.int64)  # the class that most of its boxes had
        self.family: Ints = np.empty(0, np.int64)
        self.tracks: list[Track] = []
        self._votes: list[Counter[int]] = []

    def __len__(self) -> int:
        return len(self.tracks)

    @property
    def xywh(self) -> Floats:
        return motion.boxes(self.states)

    @property
    def xyxy(self) -> Floats:
        return corners(self.xywh).astype(np.float32)

    def in_state(self, state: TrackState) -> Bools:
        return np.array([track.state is state for track in self.tracks], dtype=bool)

    def add(self, states: Floats, score: Floats, cls: Ints, family: Ints, tracks: list[Track]) -> None:
        count = len(tracks)
        self.states = np.concatenate([self.states, states])
        born = [track.born for track in tracks]
        self.seen, self.sure = np.append(self.seen, born), np.append(self.sure, born)
        self.misses = np.append(self.misses, np.zeros(count, np.int64))
        self.hits = np.append(self.hits, np.ones(count, np.int64))
        self.score = np.append(self.score, score)
        self.at_edge = np.append(self.at_edge, np.zeros(count, bool))
        self.cls = np.append(self.cls, cls)
        self.family = np.append(self.family, family)
        self.tracks += tracks
        self._votes += [Counter([number]) for number in cls.tolist()]

    def keep(self, kept: Bools) -> None:
        for name in ("states", "seen", "sure", "misses", "hits", "score", "at_edge", "cls", "family"):
            setattr(self, name, getattr(self, name)[kept])
        self.tracks[:] = list(compress(self.tracks, kept))
        self._votes = list(compress(self._votes, kept))

    def vote(self, rows: Ints, cls: Ints, family: Ints) -> list[int]:
        """Count the classes of the matched boxes, and return the rows whose majority changed."""
        changed = []
        for row, number, leader, code in zip(
            rows.tolist(), cls.tolist(), self.cls[rows].tolist(), family.tolist(), strict=True
        ):
            votes = self._votes[row]
            votes[number] += 1
            if votes[number] > votes[leader]:
                self.cls[row], self.family[row] = number, code
                changed.append(row)
            if votes[number] >= MOST_VOTES:
                self._votes[row] = Counter({key: count // 2 for key, count in votes.items()})
        return changed
