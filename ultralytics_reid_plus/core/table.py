"""The table of a stream's live tracks: all of their state, with a row for each track."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Bools, Floats, Ints, Records
from . import motion
from .compiled import compiled
from .detections import Detections
from .memory import Identity, Place
from .parameters import Parameters
from .scene import Scene

Objects = NDArray[Any]
TRACK = np.dtype(
    [
        ("key", "i8"),  # never used twice, where a row's number changes
        # Its boxes. A mean fades over `Parameters.recent_boxes`, or over `course_seconds`.
        ("born", "f8"),  # when it had its first
        ("seen", "f8"),  # and its last
        ("hits", "i8"),
        ("misses", "i8"),  # frames since its last
        ("box", "f8", 4),  # the last, as xywh, moved with the camera since
        ("step", "f8", 2),  # pixels a second, between the last two
        ("course", "f8", 2),  # their mean
        ("bulk", "f8", 2),  # its mean width and height
        ("score", "f8"),  # of the last
        ("usual_score", "f8"),
        ("flicker", "f8"),  # the mean change of its score from box to box
        ("surprise", "f8"),  # the mean log distance of its boxes from their predictions
        ("steadiness", "f8"),  # the mean share of the frames that gave it a box
        ("occlusion", "f8"),  # of the last
        ("cover", "f8"),  # the share of its prediction that some box covered on the last frame
        # The mixture of its filters, by x, y, width and height
        ("kind", "i8"),  # the scene's, that they go by
        ("predicted", "f8", 4),  # for this frame
        ("variance", "f8", 4),  # of that
        ("shake", "f8", 4),  # the factor on a detection's variance
        ("estimate", "f8", 4),  # with this frame's box too
        ("speed", "f8", 4),
        # Its class
        ("cls", "i8"),  # that most of its boxes had
        ("family", "i8"),
        ("lead", "i8"),  # of that class over the others, in boxes
        ("strays", "f8"),  # the share of its boxes that were of another family
        # Who it is. Only `Lifecycle` writes these.
        ("asked", "f8"),  # when its identity was last put in question
        ("away", "f8"),  # seconds without a box before that
        ("stay", "f8"),  # the prior log odds that it is still that one
        ("fresh", "?"),  # its identity began with it
        ("unbroken", "?"),  # nothing has left a doubt that it follows one object
        ("unknown", "?"),  # it has shown enough to be none of a gallery's names
        ("ended", "?"),  # it has given up its identity, and leaves the table on this frame
    ],
    align=True,
)
_OBJECTS = ("identity", "views", "start", "origin")
_STILL = np.eye(2, 3)


class TrackTable:
    """A track is tentative until its identity has an id, and visible while it misses no box.

    Each field of `TRACK` is also an attribute, which is that column.
    """

    identity: Objects  # an `Identity`
    views: Objects  # its latest `Views`
    start: Objects  # the `Place` where its object came on it
    origin: Objects  # the `Place` where it last may have changed objects

    def __init__(self, params: Parameters, scene: Scene) -> None:
        self._p = params
        self._scene = scene
        self.tracks: Records = np.zeros(0, TRACK)
        self._bank: Records = np.zeros((0, 4, motion.FILTERS), motion.FILTER)
        self.travel = 0.0  # how far the camera has moved in all, in pixels
        self._keys = 0
        for name in _OBJECTS:
            setattr(self, name, np.zeros(0, object))

    def __len__(self) -> int:
        return len(self.tracks)

    def __getattr__(self, field: str) -> NDArray[Any]:
        if field not in (TRACK.names or ()):
            raise AttributeError(field)
        column: NDArray[Any] = self.tracks[field]
        setattr(self, field, column)
        return column

    def __getstate__(self) -> dict[str, Any]:
        """A copy of a column would be a view no more."""
        return {name: value for name, value in vars(self).items() if name not in (TRACK.names or ())}

    @property
    def ids(self) -> Ints:
        return np.array([identity.id for identity in self.identity.tolist()], np.int64)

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
        moved = _STILL if warp is None else np.array(warp, np.float64, order="C")
        motion.predict(self.tracks, self._bank, self._scene.kinds, seconds, moved, self._p.drag, self._p.wander)
        if warp is not None:
            self.travel += _follow(self.tracks, moved)

    def correct(self, matches: Records, found: Detections, shown: Bools, now: float, seconds: float) -> Ints:
        """Give the matched tracks their boxes; the others miss one. Returns the rows whose class changed."""
        p = self._p
        kinds = self._scene.kinds
        fading = math.exp(-seconds / p.habit_seconds)
        settled = _filter(self.tracks, self._bank, kinds, matches, found.boxes, shown, fading)
        motion.learn(self.tracks, self._bank, kinds, settled, min(seconds, 1.0))
        _continue(self.tracks, matches, found.boxes, now, p.course_seconds, p.recent_boxes)
        changed = _vote(self.tracks, matches, found.boxes, p.window)
        if len(changed):
            self._scene.meet(self.family[changed].tolist())
        return changed

    def add(
        self, found: Detections, cols: Ints, now: float, identities: Sequence[Identity], views: Sequence[Any]
    ) -> Ints:
        """Start a track from each box in `cols`. Returns their rows."""
        rows = len(self) + np.arange(len(cols))
        self._rearrange(np.arange(len(self)), len(cols))
        self._scene.meet(found["family"][cols].tolist())
        _start(self.tracks, self._bank, self._scene.kinds, found.boxes, cols, now, self._keys)
        self._keys += len(cols)
        for row, identity, own in zip(rows.tolist(), identities, views, strict=True):
            self.identity[row] = identity
            self.views[row] = own
            self.start[row] = self.origin[row] = self.place(row)
        return rows

    def drop_ended(self) -> None:
        if np.count_nonzero(self.ended):
            self._rearrange(np.flatnonzero(~self.ended), 0)

    def _rearrange(self, kept: Ints, blank: int) -> None:
        """Keep some rows, and add some of zeros."""
        for name in ("tracks", "_bank", *_OBJECTS):
            old = getattr(self, name)
            new = np.zeros((len(kept) + blank, *old.shape[1:]), old.dtype)
            old.take(kept, axis=0, out=new[: len(kept)], mode="clip")
            setattr(self, name, new)
        for field in TRACK.names or ():
            vars(self).pop(field, None)


@compiled
def _start(tracks: Records, bank: Records, kinds: Records, boxes: Records, cols: Ints, now: float, key: int) -> None:
    """The last rows."""
    for place, col in enumerate(cols):
        row = len(tracks) - len(cols) + place
        track = tracks[row]
        box = boxes[col]
        motion.start(tracks, bank, kinds, row, box)
        track.key = key + place
        track.born = track.seen = now
        track.asked = -math.inf
        track.hits = track.lead = 1
        track.steadiness = 1
        for axis in range(4):
            track.box[axis] = box.xywh[axis]
        track.bulk[0] = box.xywh[2]
        track.bulk[1] = box.xywh[3]
        track.score = track.usual_score = box.standing
        track.occlusion = box.occlusion
        track.cls = box.cls
        track.family = box.family
        track.fresh = track.unbroken = True


@compiled
def _follow(tracks: Records, warp: Floats) -> float:
    """Move the last boxes with the picture. Returns how far they went, in the mean."""
    travel = 0.0
    for track in tracks:
        x, y = motion.turned(warp, track.box[0], track.box[1])
        travel += math.hypot(x + warp[0, 2] - track.box[0], y + warp[1, 2] - track.box[1])
        track.box[0] = x + warp[0, 2]
        track.box[1] = y + warp[1, 2]
        track.box[2] *= math.hypot(warp[0, 0], warp[1, 0])
        track.box[3] *= math.hypot(warp[0, 1], warp[1, 1])
    return travel / len(tracks) if len(tracks) else math.hypot(warp[0, 2], warp[1, 2])


@compiled
def _filter(
    tracks: Records, bank: Records, kinds: Records, matches: Records, boxes: Records, shown: Bools, fading: float
) -> Ints:
    """Correct the filters. Returns the rows that are settled enough for the scene to learn from."""
    settled = np.empty(len(matches), np.int64)
    count = 0
    for match in matches:
        motion.correct(tracks, bank, kinds, match.row, boxes[match.col], fading)
        if shown[match.row] and tracks[match.row].hits > 1:
            settled[count] = match.row
            count += 1
    return settled[:count]


@compiled
def _continue(
    tracks: Records, matches: Records, boxes: Records, now: float, course_seconds: float, recent_boxes: int
) -> None:
    for track in tracks:
        track.misses += 1
    for match in matches:
        track = tracks[match.row]
        box = boxes[match.col]
        unseen = max(now - track.seen, 1e-3)
        by_time = max(1 - math.exp(-unseen / course_seconds), 1 / track.hits)
        for axis in range(2):
            track.step[axis] = (box.xywh[axis] - track.box[axis]) / unseen
            track.course[axis] += by_time * (track.step[axis] - track.course[axis])
            track.bulk[axis] += by_time * (box.xywh[2 + axis] - track.bulk[axis])
        by_count = 1 / min(track.hits, recent_boxes)
        track.flicker += by_count * (abs(box.standing - track.score) - track.flicker)
        track.surprise += by_count * (match.surprise - track.surprise)
        track.usual_score += by_count * (track.score - track.usual_score)
        for axis in range(4):
            track.box[axis] = box.xywh[axis]
        track.score = box.standing
        track.occlusion = box.occlusion
        track.seen = now
        track.hits += 1
        track.misses = 0
    for track in tracks:
        track.steadiness += ((track.misses == 0) - track.steadiness) / recent_boxes


@compiled
def _vote(tracks: Records, matches: Records, boxes: Records, most: int) -> Ints:
    """Count the boxes' classes, by Boyer and Moore's majority vote. Returns the rows whose class changed."""
    changed = np.empty(len(matches), np.int64)
    count = 0
    for match in matches:
        track = tracks[match.row]
        box = boxes[match.col]
        lead = min(track.lead + (1 if box.cls == track.cls else -1), most)
        stray = box.family != track.family
        track.strays += (stray - track.strays) / min(track.hits, most)
        track.lead = abs(lead)
        if lead < 0 or (lead == 0 and track.hits == 2):  # a second box beats a first
            track.cls = box.cls
            track.family = box.family
            track.strays = 1 - track.strays if stray else track.strays
            changed[count] = match.row
            count += 1
    return changed[:count]
