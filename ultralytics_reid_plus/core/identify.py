"""The identity stage: takes in a frame's views, and finds the candidates for each track that is in question."""

from __future__ import annotations

import math

import numpy as np

from ..common.classes import Space
from ..common.settings import Settings
from .calibration import Calibration, scene_cosine
from .lifecycle import Lifecycle
from .memory import Identity, View
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .reidentify import Candidate, Scene, decide
from .track import Track, TrackState

SHORTLIST, COHORT = 5, 12  # of the identities nearest to a track: how many it may take, and how many are looked at
WORTH_WAITING = 0.75  # the reliability under which no box is held back for its appearance
APART_SECONDS = 0.4  # closer views are alike whatever the encoder


class Identifier:
    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        tracks: list[Track],
        spaces: Spaces,
        gallery: SharedIdentities | None,
    ) -> None:
        self._settings, self._params, self._tracks, self._spaces = settings, params, tracks, spaces
        self._gallery, self._calibrations = gallery, dict[Space, Calibration]()
        self.life = Lifecycle(settings, params, tracks, gallery)

    def calibration(self, space: Space) -> Calibration:
        if space not in self._calibrations:
            prior = scene_cosine(self._spaces.sample_cosine(space), space.family)
            prior = self._gallery.stranger_cosine(space, prior) if self._gallery else prior
            self._calibrations[space] = Calibration(prior, self._params)
        return self._calibrations[space]

    def identify(self, views: dict[Track, View]) -> None:
        """Take in this frame's views, and move identities to where they belong."""
        now = self.life.now
        if self._gallery is not None:
            self.life.follow_gallery(self._gallery)
        for track, view in views.items():
            self._compare_with_past(view, track)
            track.see(view, now, self._settings.smoothing)
        asking = dict.fromkeys(views)
        if self._gallery is not None and self._gallery.met_elsewhere():  # a young track may be that very object
            asking |= {t: None for t in self._tracks if t.visible and t.young(now) and t.embedding is not None}
        for space in dict.fromkeys(track.identity.space for track in asking):
            peers = [t for t in self._tracks if t.identity.space == space and t.state is not TrackState.REMOVED]
            own = [track for track in asking if track.identity.space == space]
            self._learn(space, [track for track in own if track in views], peers)
            if doubtful := [track for track in own if track.in_question(now) or track.young(now)]:
                self._reidentify(space, doubtful, peers)
        if self._gallery is not None:
            self._recognise(self._gallery, views)

    def report(self) -> None:
        """Tell the gallery what this frame showed."""
        if self._gallery is not None:
            self._gallery.report(self._tracks, self.life.outcome.merged, self.life.now)

    def undecided(self, track: Track) -> bool:
        """Whether more views might yet show a tentative track to be someone known."""
        space = track.identity.space
        if not space.encoder or track.checked >= self._params.enough_weight:
            return False
        if track.compared.score < track.compared.needed:  # it is probably new, and can still be merged later
            return False
        if self.calibration(space).reliability < WORTH_WAITING:
            return False
        lost = (t for t in self._tracks if not t.visible and t.identity.id and t.identity.space == space)
        return self.life.registry.count(space) > 0 or any(lost) or bool(self._gallery and self._gallery.count(space))

    def _recognise(self, gallery: SharedIdentities, views: dict[Track, View]) -> None:
        for track in self._tracks:
            self.life.name(track, gallery.name_of(track.identity))
        self.life.recognise(gallery.review_names(views, self._tracks))

    def _compare_with_past(self, view: View, track: Track) -> None:
        """Learn what the same object scores, and question a track that no longer resembles itself."""
        if view.clean != track.clean or track.embedding is None or not track.comparable(view):
            return
        calibration, now = self.calibration(track.identity.space), self.life.now
        repeat = now - track.viewed > APART_SECONDS and track.checked > 0
        settled = view.clean and not track.in_question(now)
        if not (repeat or settled):
            return
        peers = (t for t in self._tracks if repeat and t.visible and t.identity.space == track.identity.space)
        rivals = [t.embedding for t in peers if t is not track and t.comparable(view)]
        scores = calibration.scores(view.vector[None], np.array([track.embedding, *rivals]))[0]
        if repeat:
            calibration.scatter.learn(view.vector - track.embedding)
            calibration.learn_repeat(float(scores[0]), scores[1:])
        if settled and scores[0] + 1 - calibration.contrast < 0:
            self.life.question(track)

    def _learn(self, space: Space, viewed: list[Track], peers: list[Track]) -> None:
        clean = [track for track in peers if track.state is TrackState.TRACKED and track.clean]
        teacher = next((track for track in viewed if track in clean), None)
        if teacher is None or teacher.embedding is None:
            return
        others, absent = [t.embedding for t in clean if t is not teacher], self.life.registry.count(space)
        if absent >= 3 * SHORTLIST:  # so many that hardly any of them is this object
            others += list(self.life.registry.sample(space, SHORTLIST))
        if others:
            crowd = len(clean) - 1 + absent * absent / (absent + 8) / SHORTLIST
            self.calibration(space).learn(teacher.embedding, np.array(others), crowd)

    def _reidentify(self, space: Space, doubtful: list[Track], peers: list[Track]) -> None:
        now, registry, gallery = self.life.now, self.life.registry, self._gallery
        known = [track for track in peers if track.identity.appearance.mean is not None]
        holders = [t for t in known if t.identity.id and not (t.visible and t.young(now) and not t.questioned)]
        loose = [t for t in holders if not t.visible or t.in_question(now)]
        shortlist = [track for track in doubtful if track in holders]
        absent: dict[Identity, None] = {}
        neighbours: dict[int, Identity] = {t.identity.id: t.identity for t in holders if not t.visible}
        held = {track.identity.id for track in self._tracks} if gallery else set()
        means, calibration = np.array([track.identity.appearance.mean for track in loose]), self.calibration(space)
        for track in doubtful:
            if (query := track.evidence(now)[0]) is not None:
                query = calibration.direction(query)
                shortlist += (
                    [loose[n] for n in np.argsort(-(means @ query), kind="stable")[:SHORTLIST]] if loose else []
                )
                stored = (
                    gallery.nearest(track, query, COHORT, lambda id: id in held or id in registry) if gallery else []
                )
                for found in (registry.nearest(space, query, COHORT, now), stored):
                    absent |= dict.fromkeys([neighbours.setdefault(one.id, one) for one in found][:SHORTLIST])
        candidates = [Candidate(t.identity, t.origin if t.visible else t.place, t) for t in dict.fromkeys(shortlist)]
        candidates += [Candidate(identity, identity.place) for identity in absent]
        if candidates:
            rows = list(dict.fromkeys([*doubtful, *(track for track in shortlist if track.visible)]))
            away = gallery.count(space) - sum(track.identity.id > 0 for track in peers) if gallery else 0
            population = max(registry.count(space), away)
            if self._settings.forgets_early:  # that is to mean fewer candidates, and not a lower threshold
                population += self.life.evicted
            present = [track.identity for track in known if track.visible]
            scene = Scene(now, calibration, present, list(neighbours.values()), population, self.life.return_share)
            changes, comparisons = decide(rows, candidates, scene, self._settings, self._params)
            for track, compared in comparisons.items():
                track.compared = compared
                track.agreement = math.inf if math.isnan(compared.own) else compared.own + 1 - calibration.contrast
            self.life.reassign(changes)
