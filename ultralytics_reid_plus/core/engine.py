"""The method, as one frame's step. docs/architecture.md explains it."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..common import limits
from ..common.arrays import Bools, Floats, Ints, Records
from ..common.classes import Space
from ..common.measurements import Embedded, Movement
from ..common.settings import Settings
from ..profiling.meter import OFF, Meter
from .association import assign
from .budget import CropBudget
from .canvas import Canvas
from .clock import Tick
from .compiled import compiled
from .detections import Detections
from .features import inset
from .identify import Identifier
from .judge import REAL, SECOND, Judge, Situation
from .metric import Scorer
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .quality import Quality
from .result import Result
from .rows import rows_of
from .scene import Scene
from .summaries import summaries
from .table import TrackTable
from .tracklet import View

_CUT_TRAVEL = 1e6  # pixels that the camera counts as having moved at a cut
_DOUBT = np.dtype([("row", "i8"), ("belief", "f8"), ("away", "f8")], align=True)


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
        self._table = TrackTable(params, self._scene)
        self._budget = CropBudget(settings, params, spaces)
        self._identifier = Identifier(settings, params, scorer, self._table, spaces, gallery)
        self._life = self._identifier.life
        self.frames = 0

    def step(self, frame: Frame, meter: Meter = OFF) -> Step:
        """Track one frame. It yields the boxes that it wants encoded, so that many streams can share a forward pass."""
        table = self._table
        now = float(frame.tick.now)
        seconds = float(frame.tick.step - frame.tick.gap)
        found, movement = self._canvas.take(frame.found, frame.movement)
        self._life.begin_frame(frame.tick)

        # 1. Predict where each track is, and end those whose object has gone.
        if movement.cut:
            self._cut()
        table.predict(float(frame.tick.step), movement.warp)
        situation = self._judge.describe(table, found, self._scene, self._canvas.size, now, seconds)
        self._end_gone(situation, bool(frame.tick.gap))

        # 2. Match by motion, and judge which boxes are real.
        pairs, of_pairs = self._judge.same(situation)
        matches = assign(pairs, len(table), len(found))
        verdict = self._judge.real(situation, pairs, of_pairs, matches)
        new = _starting(found.boxes, matches, self._settings.new_track_thresh)

        # 3. Encode the few boxes that are new or in doubt.
        wanted = self._budget.choose(situation, matches, new, verdict, frame.quality, self._identifier.metric, seconds)
        embedded = yield wanted
        views = frame.quality.views(embedded, now) if frame.quality else {}

        # 4. Add what their appearance says, and match again.
        if views and (evidence := self._identifier.likelihood_ratios(pairs, matches, views, wanted)).any():
            by_motion = matches
            pairs["odds"] += evidence
            matches = assign(pairs, len(table), len(found))
            if not np.array_equal(matches["place"], by_motion["place"]):
                verdict = self._judge.real(situation, pairs, of_pairs, matches)
                new = _starting(found.boxes, matches, self._settings.new_track_thresh)

        # 5. Update the matched tracks, and start one from each box that is left.
        self._continue(situation, pairs, matches, seconds)
        rows = np.concatenate([matches["row"], self._life.start(found, new)])
        cols = np.concatenate([matches["col"], new])
        xyxy = self._judge.estimate(situation, verdict, rows, cols)
        boxes = dict(zip(rows.tolist(), cols.tolist(), strict=True))

        with meter.profile("matcher"):
            # 6. Settle who is on each track.
            viewed = {row: col for row, col in boxes.items() if col in views} if views else {}
            own_views = {row: views[col] for row, col in viewed.items() if table.identity[row].space == wanted[col]}
            self._identifier.identify(own_views)

            # 7. Give ids to the new tracks that are real, and show the boxes that are.
            real = verdict[:, REAL]
            shown = real[cols] > self._p.hiding_odds
            births = self._confirm(boxes, verdict, shown, now + seconds)
            self._scene.learn(table.tracks, rows[shown], births, len(found))
            self._identifier.update_cohorts(list(own_views))
            self._end_oldest()
            result = self._result(frame.found, boxes, rows[shown], cols[shown], xyxy[shown], real, own_views)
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
        rows = _unseen(table.tracks, after_gap)
        if len(rows):
            expired = situation.now - table.seen[rows] > self._settings.max_age
            for row in rows[expired | (self._judge.gone(situation, rows) > 0)].tolist():
                self._life.end(row)

    def _end_oldest(self) -> None:
        if len(self._table) > limits.TRACKS:
            for row in np.argsort(self._table.seen, kind="stable")[: -limits.TRACKS].tolist():
                self._life.end(row)

    def _continue(self, situation: Situation, pairs: Records, matches: Records, seconds: float) -> None:
        table = self._table
        p = self._p
        _cover(table.tracks, pairs)
        doubts = _doubts(table.tracks, matches, situation.now, seconds, p.same_seconds, p.doubt_odds).tolist()
        for row, _, away in doubts:
            id = table.identity[row].id
            if id and away > p.same_seconds and inset(table.box[row], *self._canvas.size) <= 0:
                self._life.changes.retired.append(id)  # it had left the picture
        reclassified = table.correct(matches, situation.found, situation.shown, situation.now, seconds)
        for row, belief, away in doubts:
            self._life.question(row, belief, away)
        for row, misses in enumerate(table.misses.tolist()):
            if misses == 1:
                self._life.lose(row)
        for row in reclassified.tolist():
            self._life.reclassify(row)

    def _confirm(self, boxes: Mapping[int, int], verdict: Floats, shown: Bools, next_frame: float) -> int:
        """Give ids to the tentative tracks that are ready, show just those among them, and count them.

        Without `hold`, or on what may be the only frame, none waits for proof.
        """
        at_once = not self._settings.hold or not self.frames
        identities = self._table.identity.tolist()
        births = 0
        for place, (row, col) in enumerate(boxes.items()):
            if identities[row].id:
                continue
            real = verdict[col, SECOND] < 0 if at_once else verdict[col, REAL] > self._p.showing_odds
            shown[place] = real and not self._waits_for_views(row, next_frame)
            if shown[place]:
                self._life.confirm(row)
                births += 1
        return births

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
        boxes: Mapping[int, int],
        rows: Ints,
        cols: Ints,
        xyxy: Floats,
        real: Floats,
        views: Mapping[int, View],
    ) -> Result:
        """`rows`, `cols` and `xyxy` are of the boxes that are shown."""
        table = self._table
        tracks = summaries(table, self._spaces, boxes, views)
        shown = [tracks[row] for row in rows.tolist()]
        geometry = self._canvas.give(xyxy) if found.rotated is None else found.rotated[cols].astype(np.float64)
        output = rows_of(geometry, found.boxes, cols)
        output[:, -4] = [track.id for track in shown]
        return Result(
            now=self._life.now,
            rows=output,
            shown=shown,
            tracks=list(compress(tracks, (~table.ended).tolist())),
            changes=self._life.changes,
            xyxy=found["xyxy"],
            scores=found["score"],
            real=real,
            remembered=len(self._life.registry),
            metric=self._identifier.metric,
        )


@compiled
def _unseen(tracks: Records, after_gap: bool) -> Ints:
    """The rows that have missed their last box. After a gap in the footage, all have."""
    rows = np.empty(len(tracks), np.int64)
    count = 0
    for row, track in enumerate(tracks):
        if (track.misses > 0 or after_gap) and not track.ended:
            rows[count] = row
            count += 1
    return rows[:count]


@compiled
def _starting(boxes: Records, matches: Records, least_score: float) -> Ints:
    """The boxes that have no track, and may start one."""
    matched = np.zeros(len(boxes), np.int64)
    for match in matches:
        matched[match.col] = 1
    cols = np.empty(len(boxes), np.int64)
    count = 0
    for col, box in enumerate(boxes):
        if not matched[col] and np.float32(box.score) >= np.float32(least_score):
            cols[count] = col
            count += 1
    return cols[:count]


@compiled
def _cover(tracks: Records, pairs: Records) -> None:
    for track in tracks:
        track.cover = 0
    for pair in pairs:
        tracks[pair.row].cover = max(tracks[pair.row].cover, pair.cover)


@compiled
def _doubts(tracks: Records, matches: Records, now: float, seconds: float, same_seconds: float, sure: float) -> Records:
    """The matches that were contested, or that end an absence."""
    doubts = np.empty(len(matches), _DOUBT)
    count = 0
    for match in matches:
        track = tracks[match.row]
        unseen = now - track.seen
        away = unseen if track.misses > 0 or unseen > seconds + same_seconds else 0.0
        if match.belief < sure or away > same_seconds:
            doubts[count].row = match.row
            doubts[count].belief = match.belief
            doubts[count].away = away
            count += 1
    return doubts[:count]
