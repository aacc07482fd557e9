"""All that is kept of one stream, and the parts of a frame's step that concern it alone."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common import limits
from ..common.arrays import Floats
from ..common.measurements import Movement
from ..common.settings import Settings
from .clock import Tick
from .crops import CropBudget, Quality
from .identity.protocols import SharedIdentities, Spaces
from .identity.scores import Scorer
from .identity.stage import IdentityStage
from .motion.detections import Detections
from .motion.features import inset
from .motion.networks import REAL, SECOND
from .motion.table import TrackTable
from .parameters import Parameters


class Canvas:
    def __init__(self) -> None:
        self.size = (0, 0)  # width and height, once there has been an image
        self._scale: Floats | None = None  # the present frame's pixels to one of these, by x, y, x, y

    def take(self, found: Detections, movement: Movement) -> tuple[Detections, Movement]:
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
        """Put the xyxy that some rows begin with into the present frame's pixels."""
        if self._scale is not None:
            rows[:, :4] *= self._scale


_CUT_TRAVEL = 1e6  # pixels that the camera counts as having moved at a cut


class Stream:
    """Its methods take rows of its own table."""

    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        scorer: Scorer,
        spaces: Spaces,
        gallery: SharedIdentities | None = None,
    ) -> None:
        self._settings = settings
        self._p = params
        self.spaces = spaces
        self.canvas = Canvas()
        self.table = TrackTable(params)
        self.budget = CropBudget(settings, params, spaces)
        self.identity_stage = IdentityStage(settings, params, scorer, self.table, spaces, gallery)
        self.life = self.identity_stage.life
        self.frames = 0
        self.prompt = False  # for a reader that counts as boxes come: a track is shown by its second box
        self._returned: dict[int, bool] = {}  # by key, the tracks whose absence ends on this frame: had each left?

    def begin(self, frame: StreamFrame) -> StreamFrame:
        """Returns the frame in the pixels of the stream's first."""
        found, movement = self.canvas.take(frame.found, frame.movement)
        self.life.begin_frame(frame.tick)
        self._returned.clear()
        if movement.cut:
            self._cut()
        return frame if found is frame.found else frame._replace(found=found, movement=movement)

    def follow_spaces(self) -> None:
        """Take in that an encoder has become ready."""
        for row in range(len(self.table)):
            self.life.reclassify(row)

    def notice_return(self, row: int, away: float) -> None:
        """Before a track gets a box after so many seconds. If it had left the picture, its trail ends there."""
        id = self.table.identity[row].id
        if not id or away <= self._p.same_seconds:
            return
        had_left = self._is_at_edge(row)
        self._returned[int(self.table.key[row])] = had_left
        if had_left:
            self.life.changes.retired.append(id)

    def reentered(self) -> set[int]:
        """After a step, the keys of the tracks that came back into the picture: they left or return at its edge."""
        keys = enumerate(self.table.key.tolist())
        return {key for row, key in keys if key in self._returned and (self._returned[key] or self._is_at_edge(row))}

    def reclassify(self, row: int) -> None:
        self.table.scene.meet([int(self.table.family[row])])
        self.life.reclassify(row)

    def confirm(self, row: int, verdict: Floats, next_frame: float) -> bool:
        """Give a tentative track an id if it is ready, by the verdict on its box. Says whether it has.

        Without `hold`, or on what may be the only frame, none waits for proof.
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
        if len(self.table) > limits.TRACKS:
            for row in np.argsort(self.table.seen, kind="stable")[: -limits.TRACKS].tolist():
                self.life.end(row)

    def _is_at_edge(self, row: int) -> bool:
        return bool(inset(self.table.box[row], *self.canvas.size) <= 0)

    def _cut(self) -> None:
        """Positions mean nothing in another shot, so appearance alone finds the objects again."""
        for row, views in enumerate(self.table.views):
            if views.embedding is not None:
                self.life.end(row)
        self.table.travel += _CUT_TRAVEL

    def _waits_for_views(self, row: int, next_frame: float) -> bool:
        """Whether a tentative track may yet turn out to be someone known, within `hold`."""
        table = self.table
        if self.prompt or not self._settings.hold or not self.identity_stage.undecided(row):
            return False
        if not self.frames:
            return table.views[row].embedding is None
        in_time = next_frame - table.born[row] <= self._settings.hold + 1e-6
        return bool(in_time and self.budget.affords(table.identity[row].space))


class StreamFrame(NamedTuple):
    found: Detections
    tick: Tick
    movement: Movement
    quality: Quality | None = None  # without it, no crops are asked for
