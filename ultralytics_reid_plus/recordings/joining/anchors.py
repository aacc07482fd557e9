"""Finds the tracked box that a correction points at, and points at a tracked box."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...corrections.entries import Anchor
from ..tracking.pieces import Piece, Span
from ..tracking.reels import File, Reel
from ..tracking.rows import Rows


class Spot(NamedTuple):
    """One tracked box: a row of a first pass."""

    reel: int
    stretch: int
    frame: int

    def is_in(self, piece: Piece) -> bool:
        within = piece.spans[0].first_frame <= self.frame <= piece.spans[-1].last_frame
        return piece.reel == self.reel and within and self.stretch in piece.stretches


class Footage:
    def __init__(self, reels: Sequence[Reel], work: Path) -> None:
        self.reels = reels
        self.rows = [Rows(work / f"{reel.key}.rows") for reel in reels]
        files = [(number, file) for number, reel in enumerate(reels) for file in reel.files]
        self._spots: dict[Anchor, Spot | None] = {}  # each correction asks again for those of all stored visits
        self._middles: dict[tuple[float, ...], Any] = {}  # by reel, span and stretches
        self._by_name = {file.name: (number, file) for number, file in files}
        self._by_content = {file.recording.fingerprint: (number, file) for number, file in files}

    def file_of(self, anchor: Anchor) -> tuple[int, File] | None:
        """With the number of its reel. A video is known by its content, since other footage may have its name."""
        content = anchor.fingerprint.partition("-")[0]  # copies in one run differ after the dash
        named = self._by_name.get(anchor.file)
        if named and named[1].recording.fingerprint.startswith(content):
            return named
        return self._by_content.get(anchor.fingerprint) or self._by_content.get(content)

    def find(self, anchor: Anchor) -> Spot | None:
        if anchor not in self._spots:
            self._spots[anchor] = self._find(anchor)
        return self._spots[anchor]

    def _find(self, anchor: Anchor) -> Spot | None:
        found = self.file_of(anchor)
        if found is None:
            return None
        reel, file = found
        left, top, width, height = anchor.box
        row = self.rows[reel].find(
            file.seconds_before + anchor.second, np.array([left, top, left + width, top + height])
        )
        return None if row is None else Spot(reel, int(row["stretch"]), int(row["frame"]))

    def anchor(self, reel: int, row: Any) -> Anchor:
        file = self.reels[reel].file_at(row["frame"])
        left, top, right, bottom = row["xyxy"].tolist()
        box = round(left, 1), round(top, 1), round(right - left, 1), round(bottom - top, 1)
        second = round(float(row["second"]) - file.seconds_before, 3)
        return Anchor(file=file.name, second=second, box=box, fingerprint=file.recording.fingerprint)

    def middle(self, piece: Piece, span: Span | None = None) -> Any:
        """The row in the middle of a span of a piece, by default its longest. Those at the ends are often in doubt."""
        span = span or max(piece.spans, key=lambda one: one.last - one.first)
        key = piece.reel, span.first, span.last, *piece.stretches
        if key not in self._middles:
            self._middles[key] = self._middle(piece, span).copy()
        return self._middles[key]

    def _middle(self, piece: Piece, span: Span) -> Any:
        second = (span.first + span.last) / 2
        for reach in (1.0, span.last - span.first + 1):
            rows = self.rows[piece.reel].between(max(second - reach, span.first), min(second + reach, span.last))
            rows = rows[np.isin(rows["stretch"], piece.stretches)]
            if len(rows):
                break
        return rows[np.abs(rows["second"] - second).argmin()]

    def cut(self, piece: Piece, frame: int) -> list[Piece]:
        """A piece before a frame and from it on. Its appearance goes to the longer part, since it can't be divided."""
        if not piece.spans[0].first_frame < frame <= piece.spans[-1].last_frame:
            return [piece]
        before = [span for span in piece.spans if span.last_frame < frame]
        after = [span for span in piece.spans if span.first_frame >= frame]
        for span in (span for span in piece.spans if span.first_frame < frame <= span.last_frame):
            rows = self.rows[piece.reel].between(span.first, span.last)
            rows = rows[np.isin(rows["stretch"], piece.stretches)]
            last = rows[rows["frame"] < frame][-1]
            first = rows[rows["frame"] >= frame][0]
            before.append(
                span._replace(last_frame=int(last["frame"]), last=float(last["second"]), end=_place(span, last))
            )
            after.insert(
                0,
                span._replace(first_frame=int(first["frame"]), first=float(first["second"]), start=_place(span, first)),
            )
        parts = [replace(piece, spans=before), replace(piece, spans=after, since=frame)]
        shorter = min(parts, key=lambda part: part.seconds)
        shorter.appearance = None
        for part in parts:
            part.boxes = max(round(piece.boxes * part.seconds / max(piece.seconds, 1e-6)), 1)
            part.scores = piece.scores * part.boxes / piece.boxes
        return parts


def _place(span: Span, row: Any) -> Any:
    left, top, right, bottom = row["xyxy"].tolist()
    size = max(right - left, bottom - top)
    return span.end._replace(time=float(row["second"]), x=(left + right) / 2, y=(top + bottom) / 2, size=size)
