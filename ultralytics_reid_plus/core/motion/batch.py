"""One frame of each of several streams, with all their tracks in one table and all their boxes in another.

A row is the index of a track, and a column (`col`) that of a box, as in a cost matrix. Both count on through all
streams. A stream's `place` is its index in the batch. Nothing that is computed for one stream reads another's data.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...common.arrays import Ints, Records
from ..clock import Tick
from ..compiled import compiled
from ..tracklet import Identity
from .detections import Detections
from .table import TrackTable

FRAME = np.dtype(
    [
        ("now", "f8"),
        ("step", "f8"),  # seconds since the stream's last frame
        ("seconds", "f8"),  # `step` without any gap in the footage
        ("width", "i8"),  # 0 until the stream has had an image
        ("height", "i8"),
        # Where the stream's part of the batch's boxes, tracks, kinds and pairs begins and ends
        *((f"{side}_{part}", "i8") for part in ("col", "row", "kind", "pair") for side in ("first", "end")),
    ],
    align=True,
)


class Batch:
    """The joined tables of several streams.

    Each stream's own arrays become views of these, so a write to either changes both.
    """

    tracks: Records
    kinds: Records
    first_rows: list[int]  # each stream's first row, and then the count of all rows

    def __init__(
        self,
        tables: Sequence[TrackTable],
        detections: Sequence[Detections],
        ticks: Sequence[Tick],
        sizes: Sequence[tuple[int, int]],
    ) -> None:
        self.tables = tables
        self.boxes, self.first_cols = _joined([found.boxes for found in detections])
        self.overlaps, ends = _joined([found.overlaps for found in detections])
        if ends[1] < ends[-1]:
            shifts = np.repeat(self.first_cols[:-1], np.diff(ends))
            self.overlaps["own"] += shifts
            self.overlaps["other"] += shifts
        facts = zip(ticks, sizes, pairwise(self.first_cols), strict=True)
        self.frames: Records = np.array(
            [(tick.now, tick.step, tick.seconds, *size, *cols, 0, 0, 0, 0, 0, 0) for tick, size, cols in facts],
            FRAME,
        )
        self.bank, _ = _gathered(tables, "bank")
        self.scenes, _ = _gathered([table.scene for table in tables], "usual")
        self.gather()

    def gather(self) -> None:
        """Join the streams' tracks and kinds, as is needed again whenever a stream has added some.

        The Kalman filters in `bank` are not joined again.
        """
        self.tracks, self.first_rows = _gathered(self.tables, "tracks")
        self.kinds, first_kinds = _gathered([table.scene for table in self.tables], "kinds")
        _set_ranges(self.frames, self.tracks, self.boxes, np.array([self.first_rows, first_kinds], np.int64))

    def identities(self) -> list[Identity]:
        """Return the identity of each row."""
        return [identity for table in self.tables for identity in table.identity.tolist()]

    def owners(self, rows: Ints) -> Iterator[tuple[int, int]]:
        """Yield, for each of the batch's rows, its stream's place and its row in that stream's table."""
        if len(rows):
            for place, row in zip(self.tracks["frame"][rows].tolist(), rows.tolist(), strict=True):
                yield place, row - self.first_rows[place]

    def own_rows(self, place: int) -> slice:
        return slice(self.first_rows[place], self.first_rows[place + 1])

    def own_cols(self, place: int) -> slice:
        return slice(self.first_cols[place], self.first_cols[place + 1])

    def own_pairs(self, pairs: Records, place: int) -> Records:
        """Return a copy of one stream's pairs or matches, with rows and columns counted within that stream."""
        return _own_pairs(pairs, self.frames, place)


def _joined(parts: Sequence[Records]) -> tuple[Records, list[int]]:
    """Concatenate record arrays, and return the index at which each part begins, followed by the total length."""
    firsts = list(accumulate(map(len, parts), initial=0))
    if len(parts) == 1:
        return parts[0], firsts
    kind = parts[0].dtype
    plain = _raw_dtype(kind.itemsize)  # NumPy would compare the fields of each part, which takes 30 times as long
    return np.concatenate([part.view(plain) for part in parts]).view(kind), firsts


@cache
def _raw_dtype(size: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size))


def _gathered(owners: Sequence[Any], name: str) -> tuple[Records, list[int]]:
    """Concatenate the attribute `name` of all owners, and replace each owner's by a view of its part."""
    whole, firsts = _joined([getattr(owner, name) for owner in owners])
    if len(owners) > 1:
        for owner, (first, end) in zip(owners, pairwise(firsts), strict=True):
            setattr(owner, name, whole[first:end])
    return whole, firsts


@compiled
def _set_ranges(frames: Records, tracks: Records, boxes: Records, firsts: Ints) -> None:
    """Give each frame its ranges of rows and kinds, and each track and box its frame.

    `firsts` is `[2, stream + 1]`: where each stream's rows begin, and where its kinds do.
    """
    for place, frame in enumerate(frames):
        frame.first_row = firsts[0, place]
        frame.end_row = firsts[0, place + 1]
        frame.first_kind = firsts[1, place]
        frame.end_kind = firsts[1, place + 1]
        for row in range(frame.first_row, frame.end_row):
            tracks[row].frame = place
        for col in range(frame.first_col, frame.end_col):
            boxes[col].frame = place


@compiled
def _own_pairs(pairs: Records, frames: Records, place: int) -> Records:
    first = end = 0
    for pair in pairs:
        first += pair.frame < place
        end += pair.frame <= place
    own = pairs[first:end].copy()
    for pair in own:
        pair.row -= frames[place].first_row
        pair.col -= frames[place].first_col
    return own


@compiled
def kinds_of(frame: Records, kinds: Records) -> Records:
    """Return the part of the batch's `kinds` that belongs to one frame's stream."""
    return kinds[frame.first_kind : frame.end_kind]


@compiled
def among(frame: Records, rows: Ints) -> Ints:
    """Return those of the sorted `rows` that belong to one frame's stream."""
    return rows[np.searchsorted(rows, frame.first_row) : np.searchsorted(rows, frame.end_row)]
