"""One stream's tracking, split where the encoder runs so that many streams can share a forward pass."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..arrays import Bools, Floats, Ints
from ..config import Settings
from ..identity.memory import Place, Space, View
from ..identity.stage import IdentityStage
from ..identity.tracklet import Tracklet
from . import association, budget, motion
from .assignment import iou, match_batch
from .camera import Movement
from .detections import Detections
from .tracks import Tracks

SURE_SCORE = 0.66  # a weaker box has to be seen twice before it is shown
FILTERED = 0.2  # share of the filter in a box that is shown; the rest is the detector's, which doesn't lag
FILTERED_WEAK = 2.0  # it rises so steeply as the score falls, since a weak box is often a part of its object
DOUBT = 0.19  # a match won by less than this leaves the track's identity in question
CONTACT = 0.7  # and so does this IoU with another track's box
EXIT_SECONDS = 1.4  # a track last seen at the frame's edge has more likely left than hidden, and ends sooner
_CUT_TRAVEL = 1e6  # pixels that the camera counts as having moved at a cut


@dataclass
class Plan:
    """A frame after motion has had its say, waiting for the crops in `wanted`."""

    found: Detections
    variance: Floats
    costs: association.Costs
    trial: association.Verdict  # by motion alone
    weights: Floats
    clean: Bools
    wanted: dict[int, Space]  # by column of `found`


@dataclass
class Shown:
    rows: Floats
    tracklets: list[Tracklet]


class Engine:
    def __init__(
        self, settings: Settings, stage: IdentityStage, kind_of: Callable[[int], tuple[Space, str]], chunk: int = 1
    ) -> None:
        self._settings, self._kind_of = settings, kind_of
        self._budget = budget.CropBudget(settings, chunk)
        self.stage = stage
        self.tracks = Tracks()
        self._now = self._step = self._travel = 0.0
        self._frames = 0

    def advance(self, now: float, step: float, camera: Movement) -> None:
        """Move every track to where it should be on this frame."""
        self._now, self._step = now, step
        self._frames += 1
        self.stage.begin_frame(now)
        motion.predict(self.tracks.states, step)
        if camera.warp is not None:
            before = self.tracks.xywh[:, :2].copy()
            motion.follow_camera(self.tracks.states, camera.warp)
            moved = np.abs(self.tracks.xywh[:, :2] - before) if len(before) else np.abs(camera.warp[:, 2])
            self._travel += float(moved.mean()) * math.sqrt(2)
        if camera.cut:
            self._travel += _CUT_TRAVEL
            self._end(np.array([t.embedding is not None for t in self.tracks.tracklets], dtype=bool))

    def plan(self, found: Detections, quality: tuple[Floats, Bools] | None) -> Plan:
        """Match by motion alone, to learn which boxes need their appearance. No `quality` means no crops."""
        settings, tracks = self._settings, self.tracks
        variance = motion.box_variance(found.xywh, found.score, found.occlusion)
        costs = association.motion_costs(tracks, found, variance, self._now, settings)
        trial = self._match(found, costs)
        if quality is None:
            return Plan(found, variance, costs, trial, np.zeros(len(found)), np.zeros(len(found), bool), {})
        weights, clean = quality
        matches, margins, new = trial
        urgency = budget.urgencies(tracks, matches, margins, new, weights, clean, self._now)
        cls = found.cls.copy()
        cls[matches[:, 1]] = tracks.cls[matches[:, 0]]
        spaces = [self._kind_of(number)[0] for number in cls.tolist()]
        encodable = np.array([bool(space.encoder) for space in spaces], dtype=bool)
        objects = int(encodable[matches[:, 1]].sum())
        chosen = self._budget.spend(urgency * encodable, objects, self._step).tolist()
        return Plan(found, variance, costs, trial, weights, clean, {column: spaces[column] for column in chosen})

    def associate(self, plan: Plan, views: dict[int, View]) -> Ints:
        """Give the boxes to tracks, new ones included. Returns `[track, detection]` pairs."""
        looks = {column: (plan.wanted[column], view) for column, view in views.items()}
        association.add_appearance(plan.costs, self.tracks, looks, self.stage, self._settings)
        matches, margins, new = self._match(plan.found, plan.costs) if looks else plan.trial
        self._continue_tracks(plan, matches, margins)
        return np.concatenate([matches, self._start_tracks(plan, new)]) if len(new) else matches

    def identify(self, plan: Plan, views: dict[int, View], matches: Ints) -> Shown:
        """Settle who is on each track, and return the rows to show."""
        tracklets = self.tracks.tracklets
        owners = {column: tracklets[row] for row, column in matches.tolist() if column in views}
        seen = {t: views[column] for column, t in owners.items() if t.identity.space == plan.wanted[column]}
        self.stage.follow_gallery(tracklets)
        self.stage.identify(seen, tracklets)
        shown = self._show(plan.found, matches)
        self._retire()
        self.stage.tell_gallery(seen, self.tracks.tracklets)
        return shown

    def _match(self, found: Detections, costs: association.Costs) -> association.Verdict:
        limit = self._settings.match_thresh
        ((matches, _, free),) = match_batch([self.tracks.xyxy], [found.xyxy], max_cost=limit, added_costs=[costs.added])
        new = association.newcomers(found, matches[:, 1], free, self._settings.new_track_thresh)
        if len(new):
            tops = association.tops(self.tracks, found, costs, matches[:, 0], new, self._now)
            matches, new = np.concatenate([matches, tops]), np.setdiff1d(new, tops[:, 1])
        return association.Verdict(matches, association.margins(costs.total, matches, limit), new)

    def _places(self, xywh: Floats) -> list[Place]:
        return [Place(self._now, x, y, max(w, h), self._travel) for x, y, w, h in xywh.tolist()]

    def _continue_tracks(self, plan: Plan, matches: Ints, margins: Floats) -> None:
        tracks, found, (rows, cols) = self.tracks, plan.found, matches.T
        doubtful = margins < DOUBT
        doubtful |= (tracks.misses[rows] > 0) & (self._now - tracks.seen[rows] > budget.RETURN_SECONDS)
        doubtful |= found.overlap[cols][:, cols].max(axis=1, initial=0) > CONTACT
        motion.correct(tracks.states, rows, found.xywh[cols], plan.variance[cols])
        tracks.misses += 1
        tracks.misses[rows], tracks.seen[rows], tracks.score[rows] = 0, self._now, found.score[cols]
        tracks.hits[rows] += 1
        tracks.sure[rows[found.score[cols] >= self._settings.confident]] = self._now
        tracks.at_edge[rows] = found.leaving[cols]
        for row, place, doubt in zip(rows.tolist(), self._places(found.xywh[cols]), doubtful.tolist(), strict=True):
            tracklet = tracks.tracklets[row]
            tracklet.place, tracklet.visible = place, True
            if doubt:
                tracklet.unbroken = False
                self.stage.question(tracklet)
        for row in np.flatnonzero(tracks.misses == 1).tolist():
            self.stage.hide(tracks.tracklets[row])
        for row in tracks.vote(rows, found.cls[cols], found.family[cols]):
            self.stage.reclassify(tracks.tracklets[row], *self._kind_of(int(tracks.cls[row])))

    def _start_tracks(self, plan: Plan, new: Ints) -> Ints:
        found, first = plan.found, len(self.tracks)
        starts = zip(found.cls[new].tolist(), self._places(found.xywh[new]), strict=True)
        tracklets = [self.stage.start(*self._kind_of(cls), place) for cls, place in starts]
        states = motion.first_states(found.xywh[new], plan.variance[new])
        self.tracks.add(states, found.score[new], found.cls[new], found.family[new], tracklets)
        return np.column_stack([first + np.arange(len(new)), new])

    def _show(self, found: Detections, matches: Ints) -> Shown:
        tracks = self.tracks
        for row in matches[:, 0].tolist():
            if not tracks.tracklets[row].identity.id and self._ready(row):
                self.stage.show(tracks.tracklets[row])
        ids = np.array([tracks.tracklets[row].identity.id for row in matches[:, 0].tolist()], dtype=np.int64)
        rows, cols = matches[ids > 0].T
        if found.rotated is None:
            share = np.clip(FILTERED + FILTERED_WEAK * (1 - found.score[cols, None]), FILTERED, 1)
            boxes = share * tracks.xyxy[rows] + (1 - share) * found.xyxy[cols]
        else:
            boxes = found.rotated[cols]
        table = np.column_stack([boxes, ids[ids > 0], found.score[cols], found.cls[cols], found.index[cols]])
        return Shown(table.astype(np.float32), [tracks.tracklets[row] for row in rows.tolist()])

    def _ready(self, row: int) -> bool:
        tracklet = self.tracks.tracklets[row]
        if self._now + self._step - tracklet.born > self._settings.hold + 1e-6:
            return True
        if self._frames == 1:  # it may be the only frame, so only a track that a gallery has yet to see waits
            return tracklet.embedding is not None or not self.stage.undecided(tracklet, [])
        confirmed = self.tracks.hits[row] > 1 or self.tracks.score[row] >= SURE_SCORE
        return bool(confirmed) and not self.stage.undecided(tracklet, self.tracks.tracklets) and not self._usurps(row)

    def _usurps(self, row: int) -> bool:
        """Whether a track lies where a hidden one should be, as when a person is called a car for a frame."""
        boxes = self.tracks.xyxy
        return bool((iou(boxes[row : row + 1], boxes[self.tracks.misses > 0]) > association.FLICKER_IOU).any())

    def _retire(self) -> None:
        tracks = self.tracks
        if replaced := self.stage.outcome.replaced:
            tracks.keep(np.array([tracklet not in replaced for tracklet in tracks.tracklets]))
        patience = np.minimum(self._settings.track_buffer / 30, np.where(tracks.at_edge, EXIT_SECONDS, np.inf))
        overdue = (tracks.misses > 1) & (self._now - tracks.seen > patience)
        if len(tracks) > limits.TRACKS:
            overdue[np.argsort(tracks.seen, kind="stable")[: -limits.TRACKS]] = True
        self._end(overdue | ((tracks.misses > 0) & tracks.unshown))

    def _end(self, ended: Bools) -> None:
        if ended.any():
            for row in np.flatnonzero(ended).tolist():
                self.stage.end(self.tracks.tracklets[row])
            self.tracks.keep(~ended)
