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
from .budget import CropBudget, urgencies
from .clock import Tick
from .detections import Detections
from .evidence import CONFIRM_SECONDS, MISS, Evidence
from .geometry import paired_iou
from .identify import Identifier
from .memory import Place, View
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .table import TrackTable
from .track import Track, TrackState

FLICKER_BOXES = 10  # over which a track's flicker is averaged
PARKED_PACE, PARKED_BUFFERS = 0.03, 10  # an object slower in sizes a second is waited for so many times as long
EXIT_SECONDS = 1.4  # after which a track that was lost at the frame's edge ends
CROP_EVIDENCE = 0.4  # that a tentative track needs to get a crop
IDLE_SHARE = 0.25  # of the crop budget that an encoder keeps where it tells nothing apart
SURE_MARGINS = 3  # a match that is won by so many times `doubt_margin` is left to motion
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
        self._evidence = Evidence(settings.new_track_thresh, params)
        self.table = TrackTable(params)
        self._identifier = Identifier(settings, params, self.table.tracks, spaces, gallery)
        self.life, self.calibration = self._identifier.life, self._identifier.calibration
        self._now = self._step = self._travel = 0.0
        self.frames = 0
        self.matched: tuple[Detections, dict[Track, int], dict[Track, View]]  # the last frame, tentative tracks too

    def advance(self, tick: Tick, camera: Movement) -> None:
        """Move every track to where it should be on this frame."""
        table, self._now, self._step = self.table, tick.now, tick.step - tick.gap
        self.life.begin_frame(tick)
        if tick.gap:
            self._end(self._overdue())
        if camera.cut:
            self._travel += _CUT_TRAVEL
            self._end(np.array([track.embedding is not None for track in table.tracks], dtype=bool))
        table.motion.predict(tick.step, camera.warp)
        if camera.warp is not None:
            points = table.xywh[:, :2] if len(table) else np.zeros((1, 2))
            moved = points @ camera.warp[:, :2].T + camera.warp[:, 2] - points
            self._travel += float(np.abs(moved).mean()) * math.sqrt(2)

    def plan(self, found: Detections, quality: tuple[Floats, Bools] | None) -> Plan:
        """Match by motion alone, to learn which boxes need their appearance. No `quality` means no crops."""
        table, params = self.table, self._params
        variance = motion.box_variance(found.xywh, found.score, found.occlusion, params)
        costs = association.motion_costs(table, found, variance, self._now, self._settings, params)
        plan = Plan(found, variance, costs, self._match(found, costs), quality)
        if quality is not None:
            plan.wanted = self._choose_crops(plan, *quality)
        return plan

    def follow_spaces(self) -> None:
        """Take in that an encoder has become ready."""
        for track, cls in zip(self.table.tracks, self.table.cls.tolist(), strict=True):
            self.life.reclassify(track, *self._spaces.kind_of(cls))

    def associate(self, plan: Plan, embedded: dict[int, Embedded]) -> Ints:
        """Give the boxes to tracks, new ones included. Returns `[track, detection]` pairs."""
        verdict, settings, params = plan.trial, self._settings, self._params
        if embedded and plan.quality is not None:
            costs, (weights, clean) = plan.costs._replace(total=plan.costs.total.copy()), plan.quality
            rows, cols = verdict.matches.T
            settled = cols[
                (verdict.margins > SURE_MARGINS * params.doubt_margin) & (self.table.misses[rows] == 0)
            ].tolist()
            for column, crop in embedded.items():
                sharp, space = crop.sharpness >= settings.min_sharpness, plan.wanted[column]
                weight = float(weights[column]) * (1 if sharp else params.poor_crop)
                view = View(crop.vector, weight, sharp and bool(clean[column]), crop.grey, crop.picture)
                plan.views[column] = view
                if column in settled:  # appearance doesn't overrule motion that is not in doubt
                    continue
                pairs = np.flatnonzero((costs.cols == column) & (costs.overlap >= settings.proximity_thresh))
                tracks = {pair: self.table.tracks[costs.rows[pair]] for pair in pairs.tolist()}
                known = {n: t.embedding for n, t in tracks.items() if t.identity.space == space and t.comparable(view)}
                if known:
                    costs.total[list(known)] += self._appearance_costs(view, np.array(list(known.values())), space)
            verdict = self._match(plan.found, costs)
        self._continue_tracks(plan, verdict)
        if not len(verdict.new):
            return verdict.matches
        return np.concatenate([verdict.matches, self._start_tracks(plan, verdict)])

    def identify(self, plan: Plan, matches: Ints) -> tuple[Floats, list[Track]]:
        """Settle who is on each track. Returns rows of `[box, id, score, class, detection index]`, and their tracks."""
        owners = {column: self.table.tracks[row] for row, column in matches.tolist() if column in plan.views}
        views = {t: plan.views[column] for column, t in owners.items() if t.identity.space == plan.wanted[column]}
        self._identifier.identify(views)
        shown = self._show(plan.found, matches)
        likely = matches[self.table.evidence[matches[:, 0]] > 0].tolist()
        self.matched = plan.found, {self.table.tracks[row]: column for row, column in likely}, views
        self._retire()
        self._identifier.report()
        self.frames += 1
        return shown

    def _choose_crops(self, plan: Plan, weights: Floats, clean: Bools) -> dict[int, Space]:
        table, params, (rows, cols), cls = self.table, self._params, plan.trial.matches.T, plan.found.cls.copy()
        cls[cols] = table.cls[rows]
        numbers = cls.tolist()
        kinds = {number: self._spaces.kind_of(number)[0] for number in set(numbers)}
        costs = {number: self._spaces.crop_cost(space) for number, space in kinds.items() if space.encoder}
        encodable = np.array([number in costs for number in numbers], dtype=bool)
        worth = max((self._identifier.calibration(kinds[number]).contrast for number in costs), default=1)
        earned = self._step * max(IDLE_SHARE, worth)
        self._budget.earn(max(costs.values(), default=1), int(encodable[cols].sum()), earned)
        unseen = len(plan.trial.new) or any(table.tracks[row].embedding is None for row in rows.tolist())
        if self._budget.collecting and not unseen:
            return {}
        urgency = urgencies(table, plan.trial, weights, clean, self._now, params) * encodable
        if self.frames and (len(plan.trial.new) or (table.evidence < 1).any()):
            evidence = self._gains(plan.found, plan.trial)
            evidence[cols] = np.where(table.evidence[rows] < 1, evidence[cols] + table.evidence[rows], 1)
            urgency *= evidence >= CROP_EVIDENCE  # a box that may be nothing gets no crop
        chosen = self._budget.spend(urgency, np.array([costs.get(number, 1) for number in numbers]))
        return {column: kinds[numbers[column]] for column in chosen.tolist()}

    def _match(self, found: Detections, costs: association.Costs) -> association.Verdict:
        return association.match(self.table, found, costs, self._now, self._settings, self._params)

    def _appearance_costs(self, view: View, embeddings: Floats, space: Space) -> Floats:
        """What a box's view adds to its cost for tracks with these embeddings: less than 0 for those it resembles."""
        calibration, p = self._identifier.calibration(space), self._params
        trust = calibration.contrast
        evidence: Floats = (calibration.scores(view.vector[None], embeddings)[0] - p.neutral_score) * trust
        evidence[(evidence > 0) & (embeddings @ view.vector < self._settings.least_cosine)] = 0
        return -p.appearance_cost * view.weight * evidence

    def _gains(self, found: Detections, verdict: association.Verdict) -> Floats:
        flicker = np.full(len(found), self._evidence.flicker)
        flicker[verdict.matches[:, 1]] = self.table.flicker[verdict.matches[:, 0]]
        return self._evidence.gains(found, verdict.standing, flicker, self._step)

    def _places(self, xywh: Floats) -> list[Place]:
        return [Place(self._now, x, y, max(w, h), self._travel) for x, y, w, h in xywh.tolist()]

    def _continue_tracks(self, plan: Plan, verdict: association.Verdict) -> None:
        table, found, params, (rows, cols) = self.table, plan.found, self._params, verdict.matches.T
        doubtful = verdict.margins < params.doubt_margin
        doubtful |= (table.misses[rows] > 0) & (self._now - table.seen[rows] > params.same_seconds)
        (matched, touched), (own, other) = np.zeros((2, len(found)), bool), found.contacts
        matched[cols] = True
        touched[own[matched[other]]] = True
        doubtful |= touched[cols]
        settled = (table.evidence[rows] >= 1) & (table.hits[rows] > 1)
        table.motion.correct(rows, found.xywh[cols], plan.variance[cols], self._step, settled)
        table.parked[rows] = (table.motion.paces()[rows] < PARKED_PACE) & (table.watched[rows] >= 0.5)
        jumps = np.abs(table.score[rows] - found.score[cols])
        table.flicker[rows] += (jumps - table.flicker[rows]) / np.minimum(table.hits[rows] + 1, FLICKER_BOXES)
        self._evidence.learn(found, found.score[cols], jumps)
        if (tentative := table.evidence < 1).any():
            gains = np.full(len(table), -MISS * self._step / CONFIRM_SECONDS)
            gains[rows] = self._gains(found, verdict)[cols]
            table.evidence[tentative] += gains[tentative]
            kept = rows[verdict.standing[cols] >= self._settings.new_track_thresh]  # it would only start again
            table.evidence[kept] = np.maximum(table.evidence[kept], 0)
        table.misses += 1
        table.misses[rows], table.seen[rows], table.score[rows] = 0, self._now, found.score[cols]
        table.hits[rows] += 1
        table.watched[rows] += self._step * (verdict.standing[cols] == found.score[cols])
        table.sure[rows[found.score[cols] >= self._settings.confident]] = self._now
        table.at_edge[rows], table.top[rows] = found.leaving[cols], found.xyxy[cols, 1]
        places, margins = self._places(found.xywh[cols]), verdict.margins.tolist()
        for row, place, margin, doubt in zip(rows.tolist(), places, margins, doubtful.tolist(), strict=True):
            self.life.follow(table.tracks[row], place, margin, doubt)
        for row in np.flatnonzero(np.where(table.evidence < 1, table.evidence < 0, table.misses == 1)).tolist():
            self.life.lose(table.tracks[row])
        for row in table.vote(rows, found.cls[cols], found.family[cols]):
            self.life.reclassify(table.tracks[row], *self._spaces.kind_of(int(table.cls[row])))

    def _start_tracks(self, plan: Plan, verdict: association.Verdict) -> Ints:
        found, new, first = plan.found, verdict.new, len(self.table)
        starts = zip(found.cls[new].tolist(), self._places(found.xywh[new]), strict=True)
        tracks = [self.life.start(*self._spaces.kind_of(cls), place) for cls, place in starts]
        evidence, flicker = np.maximum(self._gains(found, verdict)[new], 0), np.full(len(new), self._evidence.flicker)
        if self._step <= self._settings.hold:  # there is time for a second box to confirm one that is not sure
            evidence[(found.score[new] < self._params.sure_confidence) & (evidence >= 1)] = 0.99
        self.table.add(found, new, plan.variance[new], tracks, evidence=evidence, flicker=flicker)
        return np.column_stack([first + np.arange(len(new)), new])

    def _show(self, found: Detections, matches: Ints) -> tuple[Floats, list[Track]]:
        table, params = self.table, self._params
        for row in matches[:, 0].tolist():
            if table.tracks[row].state is TrackState.TENTATIVE and self._ready(row):
                self.life.confirm(table.tracks[row])
        ids = np.array([table.tracks[row].identity.id for row in matches[:, 0].tolist()], dtype=np.int64)
        table.evidence[matches[ids > 0, 0]] = 1
        rows, cols = matches[ids > 0].T
        if found.rotated is None:
            share = np.clip(params.filtered * (1 - found.score[cols, None]), 0, 1)
            boxes = share * table.xyxy[rows] + (1 - share) * found.xyxy[cols]
        else:
            boxes = found.rotated[cols]
        shown = np.column_stack([boxes, ids[ids > 0], found.score[cols], found.cls[cols], found.index[cols]])
        return shown.astype(np.float32), [table.tracks[row] for row in rows.tolist()]

    def _ready(self, row: int) -> bool:
        table, track = self.table, self.table.tracks[row]
        if not self._settings.hold:
            return True
        if not self.frames:  # it may be the only frame, so only a track that a gallery has yet to see waits
            return track.embedding is not None or not self._identifier.undecided(track)
        if table.evidence[row] < 1:
            return False
        if self._now + self._step - track.born > self._settings.hold + 1e-6:
            return True
        if self._identifier.undecided(track) and self._budget.affords(self._spaces.crop_cost(track.identity.space)):
            return False
        # A box where a lost track should be may be that object under another class.
        return not (paired_iou(table.xyxy[row : row + 1], table.xyxy[table.misses > 0]) > association.FLICKER_IOU).any()

    def _overdue(self) -> Bools:
        table, seconds = self.table, self._settings.track_buffer / 30
        waits = np.where(table.at_edge, min(seconds, EXIT_SECONDS), seconds)
        # An old prediction catches other objects' boxes, so appearance takes over sooner where it has the crops to.
        if 0 < len(lost := np.flatnonzero(table.misses > 1)) <= self._settings.crop_budget:
            known = [row for row in lost.tolist() if table.tracks[row].embedding is not None]
            waits[known] = np.minimum(waits[known], seconds / 2)
        return self._now - table.seen > np.minimum(
            np.where(table.parked, PARKED_BUFFERS * seconds, waits), self._settings.max_age
        )

    def _retire(self) -> None:
        table = self.table
        if (overdue := table.misses > 1).any():
            overdue &= self._overdue()
        if len(table) > limits.TRACKS:
            overdue[np.argsort(table.seen, kind="stable")[: -limits.TRACKS]] = True
        self._end(overdue | table.in_state(TrackState.REMOVED))

    def _end(self, ended: Bools) -> None:
        if ended.any():
            for row in np.flatnonzero(ended).tolist():
                self.life.end(self.table.tracks[row])
            self.table.keep(~ended)
