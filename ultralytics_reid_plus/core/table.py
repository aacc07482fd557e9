"""The table of live tracks: all of their state, with a row in each array for each track."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Bools, Floats, Ints
from .detections import Detections
from .geometry import warped
from .memory import Identity, Place
from .motion import Motion
from .parameters import Parameters

Objects = NDArray[Any]
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("key", "stream", "hits", "misses", "cls", "family", "lead"), np.int64),
    **dict.fromkeys(("born", "seen", "asked"), np.float64),
    **dict.fromkeys(("score", "usual_score", "flicker", "surprise", "steadiness", "strays"), np.float32),
    **dict.fromkeys(("occlusion", "cover", "stay", "away"), np.float32),
    **dict.fromkeys(("step", "course", "bulk"), (np.float32, 2)),
    "box": (np.float32, 4),
    **dict.fromkeys(("fresh", "unbroken", "unknown", "ended"), bool),
    **dict.fromkeys(("identity", "views", "start", "origin"), object),
}


class TrackTable:
    """A track is tentative until its identity has an id, and visible while it misses no box."""

    key: Ints  # never used twice, where a row's number changes
    stream: Ints  # the stream that it is of; 0 while a table serves one

    # Its boxes. A mean fades over `Parameters.recent_boxes`, or over `course_seconds`.
    born: Floats  # when it had its first
    seen: Floats  # and its last
    hits: Ints
    misses: Ints  # frames since its last
    box: Floats  # the last, as xywh, moved with the camera since
    step: Floats  # pixels a second, between the last two
    course: Floats  # their mean
    bulk: Floats  # its mean width and height
    score: Floats  # of the last
    usual_score: Floats
    flicker: Floats  # the mean change of its score from box to box
    surprise: Floats  # the mean log distance of its boxes from their predictions
    steadiness: Floats  # the mean share of the frames that gave it a box
    occlusion: Floats  # of the last
    cover: Floats  # the share of its prediction that some box covered on the last frame

    # Its class
    cls: Ints  # that most of its boxes had
    family: Ints
    lead: Ints  # of that class over the others, in boxes
    strays: Floats  # the share of its boxes that were of another family

    # Who it is. Only `Lifecycle` writes these.
    identity: Objects  # an `Identity`
    views: Objects  # its latest `Views`
    start: Objects  # the `Place` where its object came on it
    origin: Objects  # the `Place` where it last may have changed objects
    asked: Floats  # when its identity was last put in question
    away: Floats  # seconds without a box before that
    stay: Floats  # the prior log odds that it is still that one
    fresh: Bools  # its identity began with it
    unbroken: Bools  # nothing has left a doubt that it follows one object
    unknown: Bools  # it has shown enough to be none of a gallery's names
    ended: Bools  # it has given up its identity, and leaves the table on this frame

    def __init__(self, params: Parameters) -> None:
        self._p = params
        self.motion = Motion(params)
        self.travel = 0.0  # how far the camera has moved in all, in pixels
        self._keys = 0
        for name, kind in _COLUMNS.items():
            setattr(self, name, np.zeros(0, kind))

    def __len__(self) -> int:
        return len(self.key)

    @property
    def ids(self) -> Ints:
        return np.array([identity.id for identity in self.identity], np.int64)

    @property
    def visible(self) -> Bools:
        visible: Bools = (self.misses == 0) & ~self.ended
        return visible

    def place(self, row: int) -> Place:
        x, y, width, height = self.box[row].tolist()
        return Place(float(self.seen[row]), x, y, max(width, height), self.travel)

    def sure_place(self, row: int) -> Place:
        """About where and when its identity was last seen beyond doubt."""
        origin: Place = self.origin[row]
        return origin._replace(time=origin.time - float(self.away[row]))

    def young(self, row: int, now: float) -> bool:
        """Whether it may still turn out to be someone known."""
        return bool(self.fresh[row] and now - self.start[row].time <= self._p.young_seconds)

    def in_question(self, row: int, now: float) -> bool:
        return bool(now - self.asked[row] <= self._p.question_seconds)

    def predict(self, seconds: float, warp: Floats | None) -> None:
        """Move every track to where it should be on this frame."""
        self.motion.predict(seconds, warp)
        if warp is not None:
            before = self.box if len(self) else np.zeros((1, 4), np.float32)
            after = warped(before, warp)
            self.travel += float(np.hypot(*(after - before).T[:2]).mean())
            self.box = after[: len(self)]

    def correct(self, rows: Ints, found: Detections, cols: Ints, surprise: Floats, now: float, seconds: float) -> None:
        """Give the tracks in `rows` the boxes in `cols`. The others miss a box."""
        xywh = found.xywh[cols]
        score = found.standing[cols]
        settled = (self.ids[rows] > 0) & (self.hits[rows] > 1)
        self.motion.correct(rows, xywh, found.variance[cols], seconds, settled)

        hits = self.hits[rows]
        unseen = np.maximum(now - self.seen[rows], 1e-3)
        step = (xywh[:, :2] - self.box[rows, :2]) / unseen[:, None]
        by_time = np.maximum(1 - np.exp(-unseen / self._p.course_seconds), 1 / hits)[:, None]
        self.course[rows] += by_time * (step - self.course[rows])
        self.bulk[rows] += by_time * (xywh[:, 2:] - self.bulk[rows])
        by_count = 1 / np.minimum(hits, self._p.recent_boxes)
        self.flicker[rows] += by_count * (np.abs(score - self.score[rows]) - self.flicker[rows])
        self.surprise[rows] += by_count * (surprise - self.surprise[rows])
        self.usual_score[rows] += by_count * (self.score[rows] - self.usual_score[rows])

        self.misses += 1
        self.misses[rows] = 0
        self.steadiness += ((self.misses == 0) - self.steadiness) / self._p.recent_boxes
        self.hits[rows] = hits + 1
        self.seen[rows] = now
        self.box[rows] = xywh
        self.step[rows] = step
        self.score[rows] = score
        self.occlusion[rows] = found.occlusion[cols]

    def vote(self, rows: Ints, found: Detections, cols: Ints) -> Ints:
        """Count the boxes' classes, by Boyer and Moore's majority vote. Returns the rows whose class changed."""
        most = self._p.window
        lead = np.minimum(self.lead[rows] + np.where(found.cls[cols] == self.cls[rows], 1, -1), most)
        stray = found.family[cols] != self.family[rows]
        self.strays[rows] += (stray - self.strays[rows]) / np.minimum(self.hits[rows], most)
        self.lead[rows] = np.abs(lead)
        overturned = lead < (self.hits[rows] == 2)  # a second box beats a first
        if not overturned.any():
            return rows[:0]
        changed: Ints = rows[overturned]
        self.cls[changed] = found.cls[cols[overturned]]
        self.family[changed] = found.family[cols[overturned]]
        self.strays[rows[overturned & stray]] = 1 - self.strays[rows[overturned & stray]]
        return changed

    def add(
        self, found: Detections, cols: Ints, now: float, identities: Sequence[Identity], views: Sequence[Any]
    ) -> Ints:
        """Start a track from each box in `cols`. Returns their rows."""
        xywh = found.xywh[cols]
        self.motion.add(xywh, found.variance[cols], found.family[cols])
        rows = len(self) + np.arange(len(cols))
        for name, kind in _COLUMNS.items():
            setattr(self, name, np.concatenate([getattr(self, name), np.zeros(len(cols), kind)]))
        self.key[rows] = self._keys + np.arange(len(cols))
        self._keys += len(cols)
        self.born[rows] = self.seen[rows] = now
        self.asked[rows] = -np.inf
        self.hits[rows] = self.lead[rows] = self.steadiness[rows] = 1
        self.box[rows] = xywh
        self.bulk[rows] = xywh[:, 2:]
        self.score[rows] = self.usual_score[rows] = found.standing[cols]
        self.occlusion[rows] = found.occlusion[cols]
        self.cls[rows] = found.cls[cols]
        self.family[rows] = found.family[cols]
        self.fresh[rows] = self.unbroken[rows] = True
        for row, identity, own in zip(rows.tolist(), identities, views, strict=True):
            self.identity[row] = identity
            self.views[row] = own
            self.start[row] = self.origin[row] = self.place(row)
        return rows

    def drop_ended(self) -> None:
        if self.ended.any():
            kept = ~self.ended
            self.motion.keep(kept)
            for name in _COLUMNS:
                setattr(self, name, getattr(self, name)[kept])
