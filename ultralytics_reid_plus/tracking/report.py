"""`result.reid`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..identity.tracklet import Tracklet


@dataclass(frozen=True)
class Report:
    """What the tracker knows beyond the ids. All but `merged` have an entry per row of `result.boxes` or `.obb`."""

    names: list[str | None]  # the gallery's name
    similarity: Floats  # to that name, or NaN
    embeddings: list[Floats | None]  # the track's smoothed unit vector
    merged: dict[int, int]  # {id shown so far: id that it turned out to be}, decided on this frame

    @classmethod
    def of(cls, tracklets: Sequence[Tracklet], merged: dict[int, int]) -> Report:
        embeddings = [None if t.embedding is None else t.embedding.copy() for t in tracklets]
        names = [tracklet.identity.name for tracklet in tracklets]
        similarity = np.array([name.similarity if name else np.nan for name in names], np.float32)
        return cls([name.text if name else None for name in names], similarity, embeddings, merged)

    @classmethod
    def blank(cls, rows: int, merged: dict[int, int]) -> Report:
        return cls([None] * rows, np.full(rows, np.nan, np.float32), [None] * rows, merged)

    def _select(self, rows: list[int]) -> Report:
        names, embeddings = [self.names[row] for row in rows], [self.embeddings[row] for row in rows]
        return Report(names, self.similarity[rows], embeddings, self.merged)
