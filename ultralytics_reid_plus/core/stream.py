"""The state of one video stream, and the parts of a tracking step that concern that stream alone."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common import limits
from ..common.arrays import Floats, Records
from ..common.measurements import Movement
from ..common.settings import Settings
from .clock import Tick
from .crops import CropBudget, Quality
from .identity.protocols import SharedIdentities, Spaces
from .identity.stage import IdentityStage
from .motion.detections import Detections
from .motion.features import inset
from .motion.freezes import Freezes
from .motion.networks import REAL, SECOND
from .motion.table import TrackTable
from .parameters import Parameters

_CUT_TRAVEL = 1e6  # pixels that the camera counts as having moved at a cut


class StreamFrame(NamedTuple):
    """The engine's input for one frame of one stream."""

    found: Detections
    tick: Tick
    movement: Movement
    quality: Quality | None = None  # without it, no crops are asked for


class Canvas:
    """The pixel coordinates of a stream's first frame, in which its tracks stay if the resolution changes."""

    def __init__(self) -> None:
        self.size = (0, 0)  # width and height, once there has been an image
        self._scale: Floats | None = None  # [4]: the present frame's pixels per pixel of the first, by x, y, x, y

    def take(self, found: Detections, movement: Movement) -> tuple[Detections, Movement]:
        """Return a frame's boxes and camera motion in the pixels of the first frame."""
        if found.frame is not None:
            self.size = self.size if any(self.size) else found.frame
            self._scale = None if found.frame == self.size else np.tile(np.divide(found.frame, self.size), 2)
        if self._scale is None:
            return found, movement
        scale = self._scale
        if movement.warp is not None:
            movement = movement._replace(warp=movement.warp * [scale[0], scale[1], 1] / scale[:2, None])
        boxes = found.boxes.copy()
        boxes["xywh"] /= scale
        boxes["xyxy"] /= scale
        return replace(found, boxes=boxes), movement

    def give(self, rows: Floats) -> None:
        """Scale the xyxy in the first four columns of `rows` back to the present frame's pixels, in place."""
        if self._scale is not None:
            rows[:, :4] *= self._scale


class Stream:
    """The tracks, identities and crop budget of one stream. A `row` in its methods is a row of its own track table."""

    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        spaces: Spaces,
        gallery: SharedIdentities | None = None,
    ) -> None:
        self._settings = settings
        self._p = params
        self.spaces = spaces
        self.canvas = Canvas()
        self.table = TrackTable(params)
        self.budget = CropBudget(settings, params, spaces)
        self.identity_stage = IdentityStage(settings, params, self.table, spaces, gallery)
        self.life = self.identity_stage.life
        self.frames = 0
        self.prompt = False  # show a track by its second box, for a caller that counts objects as they come
        # For the key of each track whose absence ends on this frame: whether it was lost at the picture's edge
        self._returned: dict[int, bool] = {}
        self._freezes = Freezes(self.table, params)
        self._exits: list[
            tuple[float, int, float]
        ] = []  # of each lost track that is leaving: when, its key, its `seen`

    def begin(self, frame: StreamFrame) -> StreamFrame:
        """Begin a frame, and return it in the pixels of the stream's first frame."""
        found, movement = self.canvas.take(frame.found, frame.movement)
        self.life.begin_frame(frame.tick)
        self._returned.clear()
        self._freezes.watch(found, frame.tick)
        self._end_departed()
        if movement.cut:
            self._end_shot()
        return frame if found is frame.found else frame._replace(found=found, movement=movement)

    def follow_spaces(self) -> None:
        """Move each track to its class's embedding space, after an encoder has become ready."""
        for row in range(len(self.table)):
            self.life.reclassify(row)

    def lose(self, row: int) -> None:
        """Take in that a track has missed its first box."""
        self.life.lose(row)
        seconds = self._seconds_to_leave(row)
        if seconds < math.inf and self.table.identity[row].appearance is not None:
            seen = float(self.table.seen[row])
            self._exits.append((seen + max(seconds, self._p.leaving_seconds), int(self.table.key[row]), seen))

    def is_leaving(self, row: int) -> bool:
        return self._seconds_to_leave(row) < self._p.course_seconds

    def end_stand_ins(self, row: int, away: float, pairs: Records) -> None:
        """A track has got a box after `away` seconds. End any that began meanwhile, and has lost that box to it."""
        table = self.table
        rivals = pairs["row"][(pairs["col"] == table.col[row]) & (pairs["overlap"] > 0.5)]
        for rival in rivals[table.misses[rivals] == 1].tolist():
            began_meanwhile = table.young(rival, self.life.now) and table.born[rival] > self.life.now - away
            if began_meanwhile and not table.ended[rival] and table.identity[rival].name is None:
                self.life.supersede(rival, row)

    def notice_return(self, row: int, away: float) -> None:
        """Note that a track is about to get a box after `away` seconds without one.

        If it had left the picture, its id is reported as retired, so that no line is drawn from where it left.
        """
        id = self.table.identity[row].id
        if not id or away <= self._p.same_seconds:
            return
        had_left = self._is_at_edge(row)
        self._returned[int(self.table.key[row])] = had_left
        if had_left:
            self.life.changes.retired.append(id)

    def reentered(self) -> set[int]:
        """Return the keys of the tracks that came back in the last step, and left or returned at the picture's edge."""
        keys = enumerate(self.table.key.tolist())
        return {key for row, key in keys if key in self._returned and (self._returned[key] or self._is_at_edge(row))}

    def reclassify(self, row: int) -> None:
        """Take in that a track's class has changed."""
        self.table.scene.meet([int(self.table.family[row])])
        self.life.reclassify(row)

    def confirm(self, row: int, verdict: Floats, next_frame: float) -> bool:
        """Give a tentative track an id if it is ready, and return whether it got one.

        `verdict` is the box network's output for its box. With `hold` at 0, or on the first frame, which may be the
        only one, any box that is not a duplicate counts as real.
        """
        is_due = self.prompt and self.table.born[row] < self.life.now
        at_once = not self._settings.hold or not self.frames
        real = verdict[SECOND] < 0 if at_once else verdict[REAL] > self._p.showing_odds
        real = real or (is_due and verdict[SECOND] < 0)
        if not real or self._waits_for_views(row, next_frame):
            return False
        self.life.confirm(row)
        return True

    def end_oldest(self) -> None:
        """End the tracks that have been lost for longest, if there are more than the limit."""
        if len(self.table) > limits.TRACKS:
            for row in np.argsort(self.table.seen, kind="stable")[: -limits.TRACKS].tolist():
                self.life.end(row)

    def _is_at_edge(self, row: int) -> bool:
        return bool(inset(self.table.box[row], *self.canvas.size) <= 0)

    def _seconds_to_leave(self, row: int) -> float:
        """Return how long a track's course takes from its last box out of the picture. Inside, that is infinite."""
        box = self.table.box[row].tolist()
        seconds = math.inf
        for centre, side, speed, end in zip(
            box, box[2:], self.table.course[row].tolist(), self.canvas.size, strict=False
        ):
            room = (end - centre if speed > 0 else centre) - side / 2
            if end and room < self._p.edge_inset * side and abs(speed) > self._p.still_speed * max(box[2:]):
                seconds = min(seconds, self._p.leaving_share * side / abs(speed))
        return seconds

    def _end_departed(self) -> None:
        """End the tracks whose objects have left. If one comes back, appearance alone finds it again."""
        now = self.life.now
        for when, key, seen in self._exits:
            if when <= now:
                for row in np.flatnonzero((self.table.key == key) & (self.table.seen == seen)).tolist():
                    self.life.end(row, leaving=True)
        self._exits = [exit for exit in self._exits if exit[0] > now]

    def _end_shot(self) -> None:
        """End the tracks at a cut.

        Positions mean nothing in another shot, so appearance alone finds the objects again.
        """
        for row, views in enumerate(self.table.views):
            if views.embedding is not None:
                self.life.end(row)
        self.table.travel += _CUT_TRAVEL

    def _waits_for_views(self, row: int, next_frame: float) -> bool:
        """Tell whether a tentative track should wait, within `hold`, for views that may show it to be known."""
        table = self.table
        if self.prompt or not self._settings.hold or not self.identity_stage.undecided(row):
            return False
        if not self.frames:
            return table.views[row].embedding is None
        in_time = next_frame - table.born[row] <= self._settings.hold + 1e-6
        return bool(in_time and self.budget.affords(table.identity[row].space))
