"""Cuts a stream's tracks into pieces that are each surely one object, and keeps their boxes on disk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.classes import Space
from ..core.calibration import Calibration
from ..core.memory import Place, View
from ..core.result import Result, Track

ROW = np.dtype([("frame", "<i4"), ("stretch", "<i4"), ("second", "<f8"), ("xyxy", "<f4", 4), ("score", "<f4")])
SPAN_GAP = 0.3  # seconds without a box that end a span
RESIDUALS = 8
CUT_WEIGHT, CUT_SCORE = 1.5, 0.15  # a stretch with views of this weight is cut from its track if it scores lower


class Span(NamedTuple):
    first_frame: int
    last_frame: int
    first: float  # seconds in the footage
    last: float
    start: Place
    end: Place


@dataclass(eq=False)
class Piece:
    stretches: list[int]  # the numbers that its rows have
    cls: str
    space: Space
    spans: list[Span] = field(default_factory=list)
    live_id: int = 0  # the last that it was shown with; 0 if it never was
    boxes: int = 0
    scores: float = 0.0  # their sum
    summed: Floats | None = None  # its weighted views
    weight: float = 0.0
    picture: bytes | None = None
    picture_weight: float = 0.0
    residuals: list[Floats] = field(default_factory=list)  # a few of its views, less the mean of those before
    stride: int = 1  # frames from one that is tracked to the next
    file: int = 0

    def see(self, view: View) -> None:
        if self.summed is not None and len(self.residuals) < RESIDUALS and self.weight > 3 * (1 + len(self.residuals)):
            self.residuals.append((view.vector - self.summed / self.weight).astype(np.float16))
        weighted = view.weight * view.vector
        self.summed = weighted if self.summed is None else self.summed + weighted
        self.weight += view.weight
        if view.picture and view.weight > 1.1 * self.picture_weight:
            self.picture, self.picture_weight = view.picture(), view.weight

    def extend(self, span: Span) -> None:
        last = self.spans[-1] if self.spans else None
        if last and (span.first - last.last <= SPAN_GAP or span.first_frame <= last.last_frame + self.stride):
            span = self.spans.pop()._replace(last_frame=span.last_frame, last=span.last, end=span.end)
        self.spans.append(span)

    def absorb(self, later: Piece) -> None:
        for span in later.spans:
            self.extend(span)
        if later.summed is not None:
            self.summed = later.summed if self.summed is None else self.summed + later.summed
        if later.picture_weight > self.picture_weight:
            self.picture, self.picture_weight = later.picture, later.picture_weight
        self.stretches, self.residuals = (
            self.stretches + later.stretches,
            (self.residuals + later.residuals)[:RESIDUALS],
        )
        self.cls, self.live_id, self.weight = later.cls, later.live_id, self.weight + later.weight
        self.boxes, self.scores = self.boxes + later.boxes, self.scores + later.scores


class _Open(NamedTuple):
    origin: Place
    stretch: Piece  # since the track last may have changed objects
    before: Piece | None


class Cutter:
    def __init__(self, rows: BinaryIO, stride: int = 1) -> None:
        self._rows = rows
        self._stride = stride
        self._open: dict[int, _Open] = {}  # by track
        self._merged: dict[int, int] = {}
        self._pieces: list[Piece] = []
        self._calibration: Callable[[Space], Calibration]
        self.stretches = 0

    def observe(self, result: Result, frame: int, second: float) -> None:
        """Take in a frame. A tentative track's boxes count too, in case it gets an id."""
        self._merged |= result.changes.merged
        self._calibration = result.calibration
        shown = {track.key for track in result.shown}
        tracks = [track for track in result.tracks if track.key in shown or (track.box >= 0 and not track.id)]
        numbers = []
        for track in tracks:
            piece = self._stretch(track)
            piece.extend(Span(frame, frame, second, second, track.place, track.place))
            piece.cls = track.cls
            piece.live_id = track.id
            piece.boxes += 1
            piece.scores += float(result.scores[track.box])
            if track.view:
                piece.see(track.view)
            numbers.append(piece.stretches[0])
        if tracks:
            boxes = [track.box for track in tracks]
            rows = np.empty(len(tracks), ROW)
            rows["frame"] = frame
            rows["second"] = second
            rows["stretch"] = numbers
            rows["xyxy"] = result.xyxy[boxes]
            rows["score"] = result.scores[boxes]
            self._rows.write(rows.tobytes())
        for key in sorted(self._open.keys() - {track.key for track in result.tracks}):
            self._end(key)

    def finish(self) -> list[Piece]:
        for key in list(self._open):
            self._end(key)
        for piece in self._pieces:
            while piece.live_id in self._merged:
                piece.live_id = self._merged[piece.live_id]
        return self._pieces

    def _stretch(self, track: Track) -> Piece:
        own = self._open.get(track.key)
        if own is not None and own.stretch.space == track.space:
            just_cut = own.before and track.origin.time - own.stretch.spans[0].start.time < SPAN_GAP
            if own.origin == track.origin or just_cut:
                return own.stretch
        stretch = Piece([self.stretches], track.cls, track.space, stride=self._stride)
        self._open[track.key] = _Open(track.origin, stretch, own and self._settle(own))
        self.stretches += 1
        return stretch

    def _settle(self, own: _Open) -> Piece:
        """Join a stretch to the one before it, unless its id or its views say that it is of another object."""
        _, stretch, before = own
        if before is None:
            return stretch
        same = before.space == stretch.space and stretch.live_id in (before.live_id, self._merged.get(before.live_id))
        if (
            same
            and before.summed is not None
            and stretch.summed is not None
            and min(before.weight, stretch.weight) >= CUT_WEIGHT
        ):
            calibration = self._calibration(stretch.space)
            a, b = (vector[None] / np.linalg.norm(vector) for vector in (before.summed, stretch.summed))
            same = calibration.scores(a, b)[0, 0] + 1 - calibration.reliability >= CUT_SCORE
        if same or (not before.live_id and before.space == stretch.space):
            before.absorb(stretch)
            return before
        self._pieces += [before] * bool(before.live_id)
        return stretch

    def _end(self, key: int) -> None:
        piece = self._settle(self._open.pop(key))
        if piece.live_id:
            self._pieces.append(piece)
