"""The method, as one frame's step. docs/architecture.md explains it."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import NamedTuple

import numpy as np

from ..common import limits
from ..common.arrays import Bools, Floats, Ints
from ..common.classes import Space
from ..common.measurements import Embedded, Movement
from ..common.settings import Settings
from ..profiling.meter import OFF, Meter
from .association import Matches, Pairs, assign
from .budget import CropBudget
from .canvas import Canvas
from .clock import Tick
from .detections import Detections
from .features import inset
from .geometry import corners
from .identify import Identifier
from .judge import Judge, Situation, Verdict
from .metric import Scorer
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .quality import Quality
from .result import Result, Track
from .scene import Scene
from .summaries import summaries
from .table import TrackTable
from .tracklet import View

_CUT_TRAVEL = 1e6  # pixels that the camera counts as having moved at a cut


class Frame(NamedTuple):
    found: Detections
    tick: Tick
    movement: Movement
    quality: Quality | None = None  # without it, no crops are asked for


Step = Generator[dict[int, Space], Mapping[int, Embedded], Result]


def finish(step: Step, embedded: Mapping[int, Embedded]) -> Result:
    """Give a step the crops that it has asked for, and run it to its end."""
    try:
        step.send(embedded)
    except StopIteration as end:
        result: Result = end.value
        return result
    raise AssertionError("a step asks once")


class Engine:
    """One stream's tracking."""

    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        judge: Judge,
        scorer: Scorer,
        spaces: Spaces,
        gallery: SharedIdentities | None = None,
    ) -> None:
        self._settings = settings
        self._p = params
        self._judge = judge
        self._spaces = spaces
        self._canvas = Canvas()
        self._scene = Scene(params)
        self._table = TrackTable(params)
        self._budget = CropBudget(settings, params, spaces)
        self._identifier = Identifier(settings, params, scorer, self._table, spaces, gallery)
        self._life = self._identifier.life
        self.frames = 0

    def step(self, frame: Frame, meter: Meter = OFF) -> Step:
        """Track one frame. It yields the boxes that it wants encoded, so that many streams can share a forward pass."""
        table = self._table
        now = frame.tick.now
        seconds = frame.tick.step - frame.tick.gap
        found, movement = self._canvas.take(frame.found, frame.movement)
        self._life.begin_frame(frame.tick)

        # 1. Predict where each track is, and end those whose object has gone.
        if movement.cut:
            self._cut()
        table.predict(frame.tick.step, movement.warp)
        situation = self._judge.describe(table, found, self._scene, self._canvas.size, now, seconds)
        self._end_gone(situation, bool(frame.tick.gap))

        # 2. Match by motion, and judge which boxes are real.
        pairs = self._judge.same(situation)
        matches = assign(pairs)
        verdict = self._judge.real(situation, pairs, matches)
        new = self._starting(found, matches)

        # 3. Encode the few boxes that are new or in doubt.
        wanted = self._budget.choose(situation, matches, new, verdict, frame.quality, self._identifier.metric, seconds)
        embedded = yield wanted
        views = frame.quality.views(embedded, now) if frame.quality else {}

        # 4. Add what their appearance says, and match again.
        evidence = self._identifier.likelihood_ratios(pairs, matches, views, wanted)
        if evidence.any():
            by_motion = matches
            pairs = pairs._replace(odds=pairs.odds + evidence)
            matches = assign(pairs)
            if not np.array_equal(matches.pairs, by_motion.pairs):
                verdict = self._judge.real(situation, pairs, matches)
                new = self._starting(found, matches)

        # 5. Update the matched tracks, and start one from each box that is left.
        predicted = np.concatenate([table.motion.xywh[matches.rows], found.xywh[new]])
        self._continue(found, pairs, matches, now, seconds)
        rows = np.concatenate([matches.rows, self._life.start(found, new)])
        cols = np.concatenate([matches.cols, new])
        xywh = self._judge.estimate(verdict, cols, found.xywh[cols], predicted, table.motion.xywh[rows])

        with meter.profile("matcher"):
            # 6. Settle who is on each track.
            viewed = {row: col for row, col in zip(rows.tolist(), cols.tolist(), strict=True) if col in views}
            own_views = {row: views[col] for row, col in viewed.items() if table.identity[row].space == wanted[col]}
            self._identifier.identify(own_views)

            # 7. Give ids to the new tracks that are real, and show the boxes that are.
            births = self._confirm(rows, cols, verdict, now, seconds)
            shown = (table.ids[rows] > 0) & ((verdict.real[cols] > self._p.hiding_odds) | births)
            self._scene.learn(table, rows[shown], int(births.sum()), len(found))
            self._identifier.update_cohorts(list(own_views))
            self._end_oldest()
            result = self._result(frame.found, rows, cols, shown, xywh, verdict, own_views)
            table.drop_ended()
            self.frames += 1
        return result

    def follow_spaces(self) -> None:
        """Take in that an encoder has become ready."""
        for row in range(len(self._table)):
            self._life.reclassify(row)

    def _cut(self) -> None:
        """Positions mean nothing in another shot, so appearance alone finds the objects again."""
        for row, views in enumerate(self._table.views):
            if views.embedding is not None:
                self._life.end(row)
        self._table.travel += _CUT_TRAVEL

    def _end_gone(self, situation: Situation, after_gap: bool) -> None:
        table = self._table
        rows = np.flatnonzero(((table.misses > 0) | after_gap) & ~table.ended)
        if len(rows):
            expired = situation.now - table.seen[rows] > self._settings.max_age
            for row in rows[expired | (self._judge.gone(situation, rows) > 0)].tolist():
                self._life.end(row)

    def _end_oldest(self) -> None:
        if len(self._table) > limits.TRACKS:
            for row in np.argsort(self._table.seen, kind="stable")[: -limits.TRACKS].tolist():
                self._life.end(row)

    def _starting(self, found: Detections, matches: Matches) -> Ints:
        free = found.score >= self._settings.new_track_thresh
        free[matches.cols] = False
        return np.flatnonzero(free)

    def _continue(self, found: Detections, pairs: Pairs, matches: Matches, now: float, seconds: float) -> None:
        table = self._table
        rows = matches.rows
        unseen = now - table.seen[rows]
        away = np.where((table.misses[rows] > 0) | (unseen > seconds + self._p.same_seconds), unseen, 0)
        for row in rows[away > self._p.same_seconds].tolist():
            if table.identity[row].id and inset(table.box[row : row + 1], self._canvas.size)[0] <= 0:
                self._life.changes.retired.append(table.identity[row].id)  # it had left the picture
        table.cover[:] = 0
        np.maximum.at(table.cover, pairs.rows, pairs.features.cover)
        table.correct(rows, found, matches.cols, pairs.features.surprise[matches.pairs], now, seconds)
        doubtful = (matches.belief < self._p.doubt_odds) | (away > self._p.same_seconds)
        for place in np.flatnonzero(doubtful).tolist():
            self._life.question(int(rows[place]), float(matches.belief[place]), float(away[place]))
        for row in np.flatnonzero(table.misses == 1).tolist():
            self._life.lose(row)
        for row in table.vote(rows, found, matches.cols).tolist():
            self._life.reclassify(row)

    def _confirm(self, rows: Ints, cols: Ints, verdict: Verdict, now: float, seconds: float) -> Bools:
        """Which of the tracks get a new id. Without `hold`, or on what may be the only frame, none waits for proof."""
        table = self._table
        at_once = not self._settings.hold or not self.frames
        real = verdict.second[cols] < 0 if at_once else verdict.real[cols] > self._p.showing_odds
        ready: Bools = real & (table.ids[rows] == 0)
        for place in np.flatnonzero(ready).tolist():
            row = int(rows[place])
            if self._waits_for_views(row, now + seconds):
                ready[place] = False
            else:
                self._life.confirm(row)
        return ready

    def _waits_for_views(self, row: int, next_frame: float) -> bool:
        """Whether a tentative track may yet turn out to be someone known, within `hold`."""
        table = self._table
        if not self._settings.hold or not self._identifier.undecided(row):
            return False
        if not self.frames:
            return table.views[row].embedding is None
        in_time = next_frame - table.born[row] <= self._settings.hold + 1e-6
        return bool(in_time and self._budget.affords(table.identity[row].space))

    def _result(
        self,
        found: Detections,
        rows: Ints,
        cols: Ints,
        shown: Bools,
        xywh: Floats,
        verdict: Verdict,
        views: Mapping[int, View],
    ) -> Result:
        table = self._table
        boxes = np.full(len(table), -1)
        boxes[rows] = cols
        tracks = summaries(table, self._spaces, boxes, views)
        chosen = cols[shown]
        geometry = self._canvas.give(corners(xywh[shown])) if found.rotated is None else found.rotated[chosen]
        shown_tracks: list[Track] = [tracks[row] for row in rows[shown].tolist()]
        ids = np.array([track.id for track in shown_tracks])
        columns: list[Floats | Ints] = [geometry, ids, found.score[chosen], found.cls[chosen], found.index[chosen]]
        return Result(
            now=self._life.now,
            rows=np.column_stack(columns).astype(np.float32),
            shown=shown_tracks,
            tracks=[track for track, ended in zip(tracks, table.ended.tolist(), strict=True) if not ended],
            changes=self._life.changes,
            xyxy=found.xyxy,
            scores=found.score,
            real=verdict.real,
            remembered=len(self._life.registry),
            metric=self._identifier.metric,
        )
