"""Cuts a stream's tracks into pieces that are each surely one object, and keeps their boxes on disk.

A track is cut into stretches wherever it may have changed objects. A piece is one stretch, or several in a row whose id
and appearance leave no doubt that they are of one object.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np

from ...common.classes import Space
from ...core.identity.matcher import Matcher
from ...core.parameters import Parameters
from ...core.result import Result, Track
from ...core.tracklet import Location, Tracklet, View, pooled
from .rows import ROW

SURE_ODDS = 3.0  # log odds by appearance, from which a stretch joins the piece before it


class Span(NamedTuple):
    """A time in which a piece had boxes. Frames and seconds are those of its reel."""

    first_frame: int
    last_frame: int
    first: float
    last: float
    start: Location
    end: Location


@dataclass(eq=False)
class Piece:
    stretches: list[int]  # their numbers, as in the `stretch` column of the boxes on disk
    cls: str
    space: Space
    spans: list[Span] = field(default_factory=list)
    live_id: int = 0  # the last id that the tracker showed it with; 0 if none
    boxes: int = 0
    scores: float = 0.0  # the sum of its boxes' scores
    appearance: Tracklet | None = None
    picture: bytes | None = None
    picture_weight: float = 0.0
    stride: int = 1  # frames from one that is tracked to the next
    reel: int = 0
    since: int = 0  # if a correction cut it off another piece: the frame of the cut
    forgotten: bool = False  # its object was forgotten, so it has no appearance or picture, and gets no id
    picture_second: float = 0.0  # in its reel

    @property
    def seconds(self) -> float:
        return sum(span.last - span.first for span in self.spans)

    @property
    def weight(self) -> float:
        return self.appearance.weight if self.appearance else 0.0

    @property
    def pictured_at(self) -> float | None:
        """The second that its picture shows. None if it has none, or a correction has cut that moment off."""
        within = self.spans[0].first <= self.picture_second <= self.spans[-1].last
        return self.picture_second if self.picture and within else None

    def see(self, view: View, second: float) -> None:
        self.appearance = pooled([self.appearance, view.appearance])
        if view.picture and view.appearance.weight > 1.1 * self.picture_weight:
            self.picture = view.picture()
            self.picture_weight = view.appearance.weight
            self.picture_second = second

    def extend(self, span: Span) -> None:
        last = self.spans[-1] if self.spans else None
        if last and (
            span.first - last.last <= Parameters.same_seconds or span.first_frame <= last.last_frame + self.stride
        ):
            span = self.spans.pop()._replace(last_frame=span.last_frame, last=span.last, end=span.end)
        self.spans.append(span)

    def absorb(self, later: Piece) -> None:
        for span in later.spans:
            self.extend(span)
        self.appearance = pooled([self.appearance, later.appearance])
        if later.picture_weight > self.picture_weight:
            self.picture = later.picture
            self.picture_weight = later.picture_weight
            self.picture_second = later.picture_second
        self.stretches = self.stretches + later.stretches
        self.cls = later.cls
        self.live_id = later.live_id
        self.boxes += later.boxes
        self.scores += later.scores


class _OpenTrack(NamedTuple):
    origin: Location
    stretch: Piece  # since the track last may have changed objects
    before: Piece | None


class Cutter:
    def __init__(self, rows: BinaryIO, stride: int = 1) -> None:
        self._rows = rows
        self._stride = stride
        self._open: dict[int, _OpenTrack] = {}  # by track
        self._merged: dict[int, int] = {}
        self._pieces: list[Piece] = []
        self.matcher: Callable[[Space], Matcher]  # how the stream compares appearances in each space
        self.stretches = 0

    def observe(self, result: Result, frame: int, second: float) -> None:
        """Take in a frame. A tentative track's boxes count too, in case it gets an id."""
        self._merged |= result.changes.merged
        self.matcher = result.matcher
        tentative = [track for track in result.tracks if track.box >= 0 and not track.id]
        tracks = [*result.shown, *tentative]
        rows = np.empty(len(tracks), ROW)
        rows["frame"] = frame
        rows["second"] = second
        rows["stretch"] = [self._add(track, result, frame, second) for track in tracks]
        rows["xyxy"] = result.xyxy[[track.box for track in tracks]]
        rows["score"] = result.scores[[track.box for track in tracks]]
        if result.rows.shape[1] == 8:  # or else they are oriented
            rows["xyxy"][: len(result.shown)] = result.rows[:, :4]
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

    def _add(self, track: Track, result: Result, frame: int, second: float) -> int:
        """Returns the number of the track's stretch."""
        piece = self._stretch(track)
        piece.extend(Span(frame, frame, second, second, track.place, track.place))
        piece.cls = track.cls
        piece.live_id = track.id
        piece.boxes += 1
        piece.scores += float(result.scores[track.box])
        if track.view:
            piece.see(track.view, second)
        return piece.stretches[0]

    def _stretch(self, track: Track) -> Piece:
        own = self._open.get(track.key)
        if own is not None and own.stretch.space == track.space:
            just_cut = own.before and track.origin.time - own.stretch.spans[0].start.time < Parameters.same_seconds
            if own.origin == track.origin or just_cut:
                self._open[track.key] = own._replace(origin=track.origin)
                return own.stretch
        stretch = Piece([self.stretches], track.cls, track.space, stride=self._stride)
        self._open[track.key] = _OpenTrack(track.origin, stretch, own and self._settle(own))
        self.stretches += 1
        return stretch

    def _settle(self, own: _OpenTrack) -> Piece:
        """Join a stretch to the one before it, if its id and its views leave no doubt that it is of the same object."""
        _, stretch, before = own
        if before is None:
            return stretch
        if before.space == stretch.space and (not before.live_id or self._is_same(before, stretch)):
            before.absorb(stretch)
            return before
        if before.live_id:
            self._pieces.append(before)
        return stretch

    def _is_same(self, before: Piece, stretch: Piece) -> bool:
        if stretch.live_id not in (before.live_id, self._merged.get(before.live_id)):
            return False
        if before.appearance is None or stretch.appearance is None:
            return False
        seen, known = (piece.appearance._replace(id=stretch.live_id) for piece in (stretch, before) if piece.appearance)
        return bool(self.matcher(stretch.space).compare([seen], [known]).ratios[0, 0] > SURE_ODDS)

    def _end(self, key: int) -> None:
        piece = self._settle(self._open.pop(key))
        if piece.live_id:
            self._pieces.append(piece)
