"""Chooses the frames of a stream that the detector sees: none while the scene is still, and more as it gets faster."""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Callable, Container, Sequence
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from ..common.arrays import Floats, Pixels
from .changes import Changes

USUAL_STEP = 0.2  # seconds between the frames that are tracked, unless objects are fast
LOOK_STEP = 0.1  # seconds between looks at a still scene
CHECK_STEP = 10.0  # seconds between detections of a still scene
LINGER_SECONDS = 0.7  # for which objects are still detected after the last change, so that their tracks settle
LONGEST_MOVE = 0.3  # sizes that the faster objects should move between two frames. A size is a box's longer side
STILL_SPEED = 0.25  # sizes a second, under which a box may only be jittering
PACE_SECONDS = 2.0  # over which a fast pace is forgotten
ERRATIC_SWERVE = 0.37  # sizes a second: a median change of velocity between moves from which every frame is needed
EVEN_SWERVE = 0.33  # and under which that ends. People and cars have about 0.2, and fish 0.4 to 1
COMPANY_SECONDS = 10.0  # an object that is alone for this long has no other to be mixed up with
FEWEST_SWERVES = 6
KEPT_SWERVES = 200
SURE_SCORE = 0.5
CLOSE = 0.5  # sizes between two boxes' centres
STEADY_SHARE = 0.6  # of a frame's best score. A weaker box is mostly of something half hidden, and jitters


class Action(Enum):
    SKIP = "skip"
    REPEAT = "repeat"  # nothing has changed, so give the tracker the last detections again
    DETECT = "detect"


class Followed(Protocol):
    """What is read of the tracker's `Track`."""

    @property
    def key(self) -> int: ...
    @property
    def id(self) -> int: ...
    @property
    def box(self) -> int: ...
    @property
    def where(self) -> tuple[float, ...]: ...


class PacedFrame(Protocol):
    """What is read of the tracker's `Result`."""

    @property
    def tracks(self) -> Sequence[Followed]: ...
    @property
    def xyxy(self) -> Floats: ...
    @property
    def scores(self) -> Floats: ...


class FrameChooser:
    """Ask `choose` about each frame, and tell `observe` of each that was detected. It reads no wall clock."""

    def __init__(self) -> None:
        self._changes = Changes()
        self._offered = self._looked = self._tracked = self._detected = -math.inf  # the second of the latest such frame
        self._changed = -math.inf  # when the picture last changed, or a track last moved
        self._pace = _Pace()
        self._has_newcomer = False
        self._boxes = 0  # how many tracks had one on the last detected frame
        self._has_boxes = False
        self._together = -math.inf  # when several objects were last in view
        self._has_company = False
        self.busy = False  # whether something is going on

    @property
    def step(self) -> float:
        """The seconds that should pass between detections while something is going on."""
        if self._pace.is_erratic and self._has_company:  # their paths can't be foreseen, so they would be mixed up
            return 0.0
        step = LONGEST_MOVE / max(self._pace.speed, LONGEST_MOVE / USUAL_STEP)
        return min(step, USUAL_STEP / 2) if self._has_newcomer else step

    def choose(self, second: float, thumbnail: Callable[[], Pixels] | None) -> Action:
        """What to do with the frame at `second`. Without a `thumbnail`, the scene never counts as still."""
        if second < self._offered:  # the stream began again
            self._looked = self._tracked = self._detected = self._changed = self._together = -math.inf
        slack = min(max(second - self._offered, 0), USUAL_STEP) * 0.49  # so that the nearest frame is taken
        self._offered = second
        due = second + slack
        if due - self._detected >= self.step and due - self._looked >= (self.step if self.busy else LOOK_STEP):
            self._looked = second
            if thumbnail is None or self._changes.differs(thumbnail()):
                self._changed = second
            self.busy = second - self._changed <= (LINGER_SECONDS if self._has_boxes else 0)
            if self.busy or due - self._detected >= CHECK_STEP:
                self._tracked = self._detected = second
                return Action.DETECT
        if not self.busy and due - self._tracked >= USUAL_STEP:
            self._tracked = second
            return Action.REPEAT
        return Action.SKIP

    def observe(self, second: float, result: PacedFrame, thumbnail: Pixels | None, size: tuple[int, int]) -> None:
        """Take in a detected frame, whose width and height are `size`."""
        if thumbnail is not None:
            self._changes.detected(thumbnail, second, result.xyxy / np.tile(size, 2))
        seen = [track for track in result.tracks if track.box >= 0]
        steady = result.scores >= STEADY_SHARE * result.scores.max(initial=0)
        self._pace.observe(second, result.tracks, {track.key for track in seen if track.id and steady[track.box]})
        missed = not self.busy and len(seen) < self._boxes  # nothing has changed, so the detector may have erred
        self._boxes = len(seen)
        self._has_boxes = bool(seen) or missed
        self._together = second if len(seen) > 1 else self._together
        self._has_company = second - self._together < COMPANY_SECONDS
        unsure = (track for track in seen if not track.id and result.scores[track.box] >= SURE_SCORE)
        self._has_newcomer = any(_stands_apart(track, seen) for track in unsure)
        if self._has_newcomer or self._pace.is_moving or missed:
            self._changed = max(self._changed, second)
            self.busy = True


def _stands_apart(track: Followed, others: Sequence[Followed]) -> bool:
    """A new box close to one that has an id is a second box, or of someone who comes out slowly from behind it."""
    places = (other.where for other in others if other.id)
    return all(math.dist(track.where[1:3], place[1:3]) > CLOSE * place[3] for place in places)


class _LatestMove(NamedTuple):
    """A track's latest measured move."""

    time: float  # at its end
    centre: complex  # there, in pixels
    velocity: complex | None  # sizes a second


class _Pace:
    """How fast and how evenly objects move. Each move is measured over about `USUAL_STEP`, so jitter adds little."""

    def __init__(self) -> None:
        self._legs: dict[int, _LatestMove] = {}  # by track
        self._swerves = deque[float](maxlen=KEPT_SWERVES)
        self._second = -math.inf
        self.speed = 0.0  # sizes a second, of the faster objects lately
        self.is_moving = False  # by the latest frame
        self.is_erratic = True  # until it is measured

    def observe(self, second: float, tracks: Sequence[Followed], steady: Container[int]) -> None:
        """Only the tracks whose keys are `steady` count for how evenly objects move."""
        legs = {}
        speeds = []
        for track in tracks:
            time, x, y, size, *_ = track.where
            leg = self._legs.get(track.key) or _LatestMove(time, complex(x, y), None)
            if time - leg.time >= 0.7 * USUAL_STEP:
                velocity = (complex(x, y) - leg.centre) / max(size, 1) / (time - leg.time)
                speeds.append(abs(velocity))
                if leg.velocity is not None and track.key in steady:
                    self._swerves.append(abs(velocity - leg.velocity))
                leg = _LatestMove(time, complex(x, y), velocity if track.key in steady else None)
            legs[track.key] = leg
        self._legs = legs
        speed = float(np.quantile(speeds, 0.8)) if speeds else 0.0
        self.speed = max(speed, self.speed * math.exp(-abs(second - self._second) / PACE_SECONDS))
        self._second = second
        self.is_moving = speed > STILL_SPEED
        if speeds and len(self._swerves) >= FEWEST_SWERVES:
            self.is_erratic = statistics.median(self._swerves) > (EVEN_SWERVE if self.is_erratic else ERRATIC_SWERVE)
