"""One stream's tracking, split where the encoder runs so that many streams can share a forward pass."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ..common import limits
from ..common.arrays import Bools, Floats, Ints
from ..common.classes import Space
from ..common.measurements import Embedded, Movement
from ..common.settings import Settings
from . import association, motion
from .assignment import iou
from .budget import CropBudget, urgencies
from .clock import Tick
from .detections import Detections
from .identify import Identifier
from .memory import Place, View
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .table import TrackTable
from .track import Track, TrackState

_CUT_TRAVEL = 1e6  # pixels that the camera counts as having moved at a cut


@dataclass
class Plan:
    """A frame after matching by motion alone, waiting for the crops in `wanted`. Its keys are columns of `found`."""

    found: Detections
    variance: Floats
    costs: association.Costs
    trial: association.Verdict
    quality: tuple[Floats, Bools] | None
    wanted: dict[int, Space] = field(default_factory=dict)
    views: dict[int, View] = field(default_factory=dict)


class Engine:
    def __init__(
        self, settings: Settings, params: Parameters, spaces: Spaces, gallery: SharedIdentities | None = None
    ) -> None:
        self._settings, self._params, self._spaces = settings, params, spaces
        self._budget = CropBudget(settings, params, spaces.smallest_chunk())
        self.table = TrackTable()
        self._identifier = Identifier(settings, params, self.table.tracks, spaces, gallery)
        self.life = self._identifier.life
        self._now = self._step = self._travel = 0.0
        self.frames = 0

    def advance(self, tick: Tick, camera: Movement) -> None:
        """Move every track to where it should be on this frame."""
        table, self._now, self._step = self.table, tick.now, tick.step - tick.gap
        self.life.begin_frame(tick)
        if tick.gap:
            self._end(self._overdue())
        motion.predict(table.states, tick.step, self._params)
        if camera.warp is not None:
            before = table.xywh[:, :2].copy()
            motion.follow_camera(table.states, camera.warp)
            moved = np.abs(table.xywh[:, :2] - before) if len(before) else np.abs(camera.warp[:, 2])
            self._travel += float(moved.mean()) * math.sqrt(2)
        if camera.cut:
            self._travel += _CUT_TRAVEL
            self._end(np.array([track.embedding is not None for track in table.tracks], dtype=bool))

    def plan(self, found: Detections, quality: tuple[Floats, Bools] | None) -> Plan:
        """Match by motion alone, to learn which boxes need their appearance. No `quality` means no crops."""
        table, params = self.table, self._params
        variance = motion.box_variance(found.xywh, found.score, found.occlusion, params)
        costs = association.motion_costs(table, found, variance, self._now, self._settings, params)
        plan = Plan(found, variance, costs, self._match(found, costs), quality)
        if quality is not None:
            (rows, cols), cls = plan.trial.matches.T, found.cls.copy()
            cls[cols] = table.cls[rows]
            spaces = [self._spaces.kind_of(number)[0] for number in cls.tolist()]
            encodable = np.array([bool(space.encoder) for space in spaces], dtype=bool)
            urgency = urgencies(table, plan.trial, *quality, self._now, params) * encodable
            chosen = self._budget.spend(urgency, int(encodable[cols].sum()), self._step)
            plan.wanted = {column: spaces[column] for column in chosen.tolist()}
        return plan

    def associate(self, plan: Plan, embedded: dict[int, Embedded]) -> Ints:
        """Give the boxes to tracks, new ones included. Returns `[track, detection]` pairs."""
        verdict, settings, params = plan.trial, self._settings, self._params
        if embedded and plan.quality is not None:
            costs, (weights, clean) = association.Costs(plan.costs.overlap, plan.costs.added.copy()), plan.quality
            for column, crop in embedded.items():
                sharp, space = crop.sharpness >= settings.min_sharpness, plan.wanted[column]
                weight = float(weights[column]) * (1 if sharp else params.small_or_blurred)
                view = View(crop.vector, weight, sharp and bool(clean[column]), crop.grey, crop.picture)
                plan.views[column] = view
                possible = np.isfinite(costs.added[:, column]) & (costs.overlap[:, column] >= settings.proximity_thresh)
                tracks = {row: self.table.tracks[row] for row in np.flatnonzero(possible).tolist()}
                if known := {
                    r: t.embedding for r, t in tracks.items() if t.identity.space == space and t.comparable(view)
                }:
                    costs.added[list(known), column] += association.appearance_costs(
                        view, np.array(list(known.values())), self._identifier.calibration(space), settings, params
                    )
            verdict = self._match(plan.found, costs)
        self._continue_tracks(plan, verdict)
        return np.concatenate([verdict.matches, self._start_tracks(plan, verdict.new)])

    def identify(self, plan: Plan, matches: Ints) -> tuple[Floats, list[Track]]:
        """Settle who is on each track. Returns rows of `[box, id, score, class, detection index]`, and their tracks."""
        owners = {column: self.table.tracks[row] for row, column in matches.tolist() if column in plan.views}
        views = {t: plan.views[column] for column, t in owners.items() if t.identity.space == plan.wanted[column]}
        self._identifier.identify(views)
        shown = self._show(plan.found, matches)
        self._retire()
        self._identifier.report(views)
        self.frames += 1
        return shown

    def _match(self, found: Detections, costs: association.Costs) -> association.Verdict:
        return association.match(self.table, found, costs, self._now, self._settings, self._params)

    def _places(self, xywh: Floats) -> list[Place]:
        return [Place(self._now, x, y, max(w, h), self._travel) for x, y, w, h in xywh.tolist()]

    def _continue_tracks(self, plan: Plan, verdict: association.Verdict) -> None:
        table, found, params, (rows, cols) = self.table, plan.found, self._params, verdict.matches.T
        doubtful = verdict.margins < params.doubt_margin
        doubtful |= (table.misses[rows] > 0) & (self._now - table.seen[rows] > params.return_seconds)
        doubtful |= found.overlap[cols][:, cols].max(axis=1, initial=0) > params.contact_iou
        motion.correct(table.states, rows, found.xywh[cols], plan.variance[cols])
        table.misses += 1
        table.misses[rows], table.seen[rows], table.score[rows] = 0, self._now, found.score[cols]
        table.hits[rows] += 1
        table.sure[rows[found.score[cols] >= self._settings.confident]] = self._now
        table.at_edge[rows] = found.leaving[cols]
        for row, place, doubt in zip(rows.tolist(), self._places(found.xywh[cols]), doubtful.tolist(), strict=True):
            self.life.follow(table.tracks[row], place, doubt)
        for row in np.flatnonzero(table.misses == 1).tolist():
            self.life.lose(table.tracks[row])
        for row in table.vote(rows, found.cls[cols], found.family[cols]):
            self.life.reclassify(table.tracks[row], *self._spaces.kind_of(int(table.cls[row])))

    def _start_tracks(self, plan: Plan, new: Ints) -> Ints:
        found, first = plan.found, len(self.table)
        if len(new):
            starts = zip(found.cls[new].tolist(), self._places(found.xywh[new]), strict=True)
            tracks = [self.life.start(*self._spaces.kind_of(cls), place) for cls, place in starts]
            states = motion.first_states(found.xywh[new], plan.variance[new], self._params)
            self.table.add(states, found.score[new], found.cls[new], found.family[new], tracks)
        return np.column_stack([first + np.arange(len(new)), new])

    def _show(self, found: Detections, matches: Ints) -> tuple[Floats, list[Track]]:
        table, params = self.table, self._params
        for row in matches[:, 0].tolist():
            if table.tracks[row].state is TrackState.TENTATIVE and self._ready(row):
                self.life.confirm(table.tracks[row])
        ids = np.array([table.tracks[row].identity.id for row in matches[:, 0].tolist()], dtype=np.int64)
        rows, cols = matches[ids > 0].T
        if found.rotated is None:
            share = np.clip(params.filtered + params.filtered_weak * (1 - found.score[cols, None]), params.filtered, 1)
            boxes = share * table.xyxy[rows] + (1 - share) * found.xyxy[cols]
        else:
            boxes = found.rotated[cols]
        shown = np.column_stack([boxes, ids[ids > 0], found.score[cols], found.cls[cols], found.index[cols]])
        return shown.astype(np.float32), [table.tracks[row] for row in rows.tolist()]

    def _ready(self, row: int) -> bool:
        table, track = self.table, self.table.tracks[row]
        if self._now + self._step - track.born > self._settings.hold + 1e-6:
            return True
        if not self.frames:  # it may be the only frame, so only a track that a gallery has yet to see waits
            return track.embedding is not None or not self._identifier.undecided(track)
        if (table.hits[row] == 1 and table.score[row] < self._params.sure_confidence) or self._identifier.undecided(
            track
        ):
            return False
        # A box where a lost track should be may be that object under another class.
        return not (iou(table.xyxy[row : row + 1], table.xyxy[table.misses > 0]) > self._params.flicker_iou).any()

    def _overdue(self) -> Bools:
        seconds = min(self._settings.track_buffer / 30, self._settings.max_age)
        return self._now - self.table.seen > np.where(
            self.table.at_edge, min(seconds, self._params.exit_seconds), seconds
        )

    def _retire(self) -> None:
        table = self.table
        overdue = (table.misses > 1) & self._overdue()
        if len(table) > limits.TRACKS:
            overdue[np.argsort(table.seen, kind="stable")[: -limits.TRACKS]] = True
        self._end(overdue | table.in_state(TrackState.REMOVED))

    def _end(self, ended: Bools) -> None:
        if ended.any():
            for row in np.flatnonzero(ended).tolist():
                self.life.end(self.table.tracks[row])
            self.table.keep(~ended)
