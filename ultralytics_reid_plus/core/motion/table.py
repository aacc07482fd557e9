"""The table of a stream's live tracks: all of their state, with a row for each track."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Bools, Ints, Records
from ..compiled import compiled
from ..parameters import Parameters
from ..tracklet import Identity, Location
from . import kalman
from .detections import Detections
from .scene import Scene

Objects = NDArray[Any]
TRACK = np.dtype(
    [
        ("key", "i8"),  # identifies the track for good, whereas its row changes
        ("frame", "i8"),  # its stream's place in the batch
        ("col", "i8"),  # the index of its box in that stream's present frame, or -1
        # Its boxes. A mean fades over `Parameters.recent_boxes`, or over `course_seconds`.
        ("born", "f8"),  # the time of its first box
        ("seen", "f8"),  # the time of its last box
        ("hits", "i8"),
        ("misses", "i8"),  # frames since its last box
        ("box", "f8", 4),  # its last box as xywh, moved with the camera since
        ("step", "f8", 2),  # its velocity between the last two boxes, in pixels a second
        ("course", "f8", 2),  # its mean velocity
        ("bulk", "f8", 2),  # its mean width and height
        ("score", "f8"),  # the `standing` of its last box
        ("usual_score", "f8"),
        ("flicker", "f8"),  # the mean change of its score from box to box
        ("surprise", "f8"),  # the mean log distance of its boxes from their predictions
        ("steadiness", "f8"),  # the mean share of the frames that gave it a box
        ("occlusion", "f8"),  # that of its last box
        ("cover", "f8"),  # the share of its prediction that some box covered on the last frame
        # The mixture of its Kalman filters, by x, y, width and height
        ("kind", "i8"),  # the index of their prior among the scene's kinds
        ("predicted", "f8", 4),  # the prediction for this frame
        ("variance", "f8", 4),  # the variance of that prediction
        ("shake", "f8", 4),  # the factor on a detection's variance
        ("estimate", "f8", 4),  # the prediction, corrected by this frame's box
        ("speed", "f8", 4),
        # Its class
        ("cls", "i8"),  # the class that most of its boxes had
        ("family", "i8"),
        ("lead", "i8"),  # that class's lead over the others, in boxes
        ("strays", "f8"),  # the share of its boxes that were of another family
        # Its identity. Only `Lifecycle` writes these.
        ("asked", "f8"),  # when its identity was last put in question
        ("away", "f8"),  # seconds without a box before that
        ("stay", "f8"),  # the prior log odds that it still has the same identity
        ("fresh", "?"),  # its identity began with it
        ("unbroken", "?"),  # there has been no doubt that it follows one object
        ("unknown", "?"),  # it has enough views to rule out every name in the gallery
        ("ended", "?"),  # it has given up its identity, and leaves the table on this frame
    ],
    align=True,
)
_OBJECTS = ("identity", "views", "start", "origin")


class TrackTable:
    """The live tracks of one stream. Each field of `TRACK` is also an attribute, which is that column.

    A track is tentative until its identity has an id, and visible while it misses no box.
    """

    identity: Objects  # an `Identity`
    views: Objects  # its latest `Views`
    start: Objects  # the `Location` at which it began to follow its object
    origin: Objects  # the `Location` at which it last may have switched to another object

    def __init__(self, params: Parameters) -> None:
        self._p = params
        self.scene = Scene()
        self._tracks: Records = np.zeros(0, TRACK)
        self._columns: list[str] = []  # the fields whose columns are cached as attributes
        self.bank: Records = np.zeros((0, 4, kalman.FILTERS), kalman.FILTER)
        self.travel = 0.0  # how far the camera has moved in all, in pixels
        self._keys = 0
        for name in _OBJECTS:
            setattr(self, name, np.zeros(0, object))

    def __len__(self) -> int:
        return len(self._tracks)

    def __getattr__(self, field: str) -> NDArray[Any]:
        if field not in (TRACK.names or ()):
            raise AttributeError(field)
        column: NDArray[Any] = self._tracks[field]
        setattr(self, field, column)
        self._columns.append(field)
        return column

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached columns, since a copy of one would no longer be a view of the table."""
        return {name: value for name, value in vars(self).items() if name not in self._columns} | {"_columns": []}

    @property
    def tracks(self) -> Records:
        return self._tracks

    @tracks.setter
    def tracks(self, tracks: Records) -> None:
        self._tracks = tracks
        while self._columns:
            delattr(self, self._columns.pop())

    @property
    def ids(self) -> Ints:
        return np.array([identity.id for identity in self.identity.tolist()], np.int64)

    @property
    def visible(self) -> Bools:
        visible: Bools = (self.misses == 0) & ~self.ended
        return visible

    def place(self, row: int) -> Location:
        """Return where and when a track had its last box."""
        x, y, width, height = self.box[row].tolist()
        return Location(float(self.seen[row]), x, y, max(width, height), self.travel)

    def sure_place(self, row: int) -> Location:
        """Return roughly where and when a track's identity was last seen beyond doubt."""
        origin: Location = self.origin[row]
        return origin._replace(time=origin.time - float(self.away[row]))

    def young(self, row: int, now: float) -> bool:
        """Tell whether a track is new enough that it may still turn out to be a known identity."""
        return bool(self.fresh[row] and now - self.start[row].time <= self._p.young_seconds)

    def in_question(self, row: int, now: float) -> bool:
        """Tell whether a track may have switched to another object lately."""
        return bool(now - self.asked[row] <= self._p.question_seconds)

    def add(
        self, found: Detections, cols: Ints, now: float, identities: Sequence[Identity], views: Sequence[Any]
    ) -> None:
        """Start a track from each box in `cols`."""
        rows = len(self) + np.arange(len(cols))
        self._rearrange(np.arange(len(self)), len(cols))
        self.scene.meet(found["family"][cols].tolist())
        _start(self.tracks, self.bank, self.scene.kinds, found.boxes, cols, now, self._keys)
        self._keys += len(cols)
        for row, identity, own in zip(rows.tolist(), identities, views, strict=True):
            self.identity[row] = identity
            self.views[row] = own
            self.start[row] = self.origin[row] = self.place(row)

    def drop_ended(self) -> None:
        self._rearrange(np.flatnonzero(~self.ended), 0)

    def _rearrange(self, kept: Ints, blank: int) -> None:
        """Keep only the rows in `kept`, and append `blank` rows of zeros."""
        for name in ("tracks", "bank", *_OBJECTS):
            old = getattr(self, name)
            new = np.zeros((len(kept) + blank, *old.shape[1:]), old.dtype)
            old.take(kept, axis=0, out=new[: len(kept)], mode="clip")
            setattr(self, name, new)


@compiled
def _start(tracks: Records, bank: Records, kinds: Records, boxes: Records, cols: Ints, now: float, key: int) -> None:
    """Fill the table's last rows with a new track for each box in `cols`. Their keys count up from `key`."""
    for place, col in enumerate(cols):
        row = len(tracks) - len(cols) + place
        track = tracks[row]
        box = boxes[col]
        kalman.start(tracks, bank, kinds, row, box)
        track.key = key + place
        track.col = col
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
