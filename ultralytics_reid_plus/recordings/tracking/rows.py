"""The tracked boxes of consecutive files of one camera, on disk and in the order of their frames.

Each row names its stretch: a part of a track within which the track can't have changed objects.
"""

from __future__ import annotations

import bisect
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...common.arrays import Floats, Ints
from ...core.geometry import paired_iou

ROW = np.dtype([("frame", "<i4"), ("stretch", "<i4"), ("second", "<f8"), ("xyxy", "<f4", 4), ("score", "<f4")])
SECOND_OFFSET = 8  # bytes into a row
CHUNK = 50_000  # rows that are read at a time
NEAR_SECONDS = 0.6  # within which a stretch must have a box, to be found at some time
LEAST_IOU = 0.3  # with a box that is looked for


class Labels(NamedTuple):
    """The final id of each row, or 0."""

    ids: Ints  # by stretch
    cuts: list[tuple[list[int], int, int]]  # stretches, the frame from which they have another id, and that id

    def of(self, rows: Any) -> Ints:
        ids: Ints = self.ids[rows["stretch"]]
        for stretches, frame, id in self.cuts:
            ids[np.isin(rows["stretch"], stretches) & (rows["frame"] >= frame)] = id
        return ids


class Rows:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._count = path.stat().st_size // ROW.itemsize

    def chunks(self) -> Iterator[Any]:
        return (self._read(start, start + CHUNK) for start in range(0, self._count, CHUNK))

    def between(self, first: float, last: float) -> Any:
        """The rows from second `first` to second `last`, both included."""
        with self._path.open("rb", buffering=0) as file:

            def second_of(place: int) -> float:
                file.seek(place * ROW.itemsize + SECOND_OFFSET)
                return float(struct.unpack("<d", file.read(8))[0])

            start = bisect.bisect_left(range(self._count), first, key=second_of)
            stop = bisect.bisect_right(range(self._count), last, lo=start, key=second_of)
        return self._read(start, stop)

    def find(self, second: float, xyxy: Floats) -> Any:
        """The row nearest to `second` of the stretch whose box then best matches `xyxy`. None if none matches."""
        rows = self.between(second - NEAR_SECONDS, second + NEAR_SECONDS)
        best = None
        most = 0.0
        for stretch in np.unique(rows["stretch"]):
            own = rows[rows["stretch"] == stretch]
            box = np.array([[np.interp(second, own["second"], column) for column in own["xyxy"].T]])
            nearest = own[np.abs(own["second"] - second).argmin()]
            overlap = float(paired_iou(box, xyxy[None])[0])
            merit = overlap * (1 - abs(nearest["second"] - second))
            if overlap >= LEAST_IOU and merit > most:
                best = nearest
                most = merit
        return best

    def _read(self, start: int, stop: int) -> Any:
        return np.fromfile(self._path, ROW, max(min(stop, self._count) - start, 0), offset=start * ROW.itemsize)
