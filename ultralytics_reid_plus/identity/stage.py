"""The identity stage of one stream: gives tracks their ids, and keeps the identities of those that ended."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from .. import log
from ..config import Settings
from .calibration import Calibration, Prior
from .gallery.link import Link
from .gallery.records import EXACT_IDS, LAST_ID
from .memory import Appearance, Identity, Place, Space, View
from .registry import Registry
from .reidentify import Candidate, Rules, decide
from .tracklet import DISAGREE, Tracklet

SHORTLIST = 5  # identities looked at closely for each view
SURPRISE = 0.1  # a clean view that scores less against its own track puts the track in question
APART_SECONDS = 0.4  # views closer in time are alike whatever the encoder
ENOUGH = 2.2  # weight of views after which a new track is shown though nobody matched


@dataclass
class Outcome:
    """What changed on one frame."""

    merged: dict[int, int] = field(default_factory=dict)
    retired: list[int] = field(default_factory=list)  # ids whose trail ends here
    replaced: list[Tracklet] = field(default_factory=list)  # hidden tracks whose object turned up on another
    restored: int = 0
    evictions_before: int = 0


class IdentityStage:
    def __init__(self, settings: Settings, prior: Callable[[Space], Prior], link: Link | None = None) -> None:
        self._settings, self._prior, self.link = settings, prior, link
        self._calibrations: dict[Space, Calibration] = {}
        self._ids = itertools.count()
        self._tracklets: list[Tracklet] = []
        self.registry = Registry(settings.max_tracks, settings.max_age)
        self.outcome = Outcome()
        self._now = 0.0

    def begin_frame(self, now: float) -> None:
        self._now, self.outcome = now, Outcome(evictions_before=self.registry.evictions)
        self.registry.expire(now)

    def calibration(self, space: Space) -> Calibration:
        if space not in self._calibrations:
            prior, names = self._prior(space), self.link and self.link.names(space)
            self._calibrations[space] = Calibration(names.prior(prior) if names else prior)
        return self._calibrations[space]

    def start(self, space: Space, cls: str, place: Place) -> Tracklet:
        return Tracklet(Identity(space), place, place, cls, born=place.time)

    def question(self, tracklet: Tracklet) -> None:
        """Note that the track may have changed objects on this frame."""
        if tracklet.young(self._now):
            return
        if tracklet.agreement < DISAGREE:
            tracklet.pending = tracklet.pending[-1:]
        else:
            tracklet.commit()
        tracklet.origin, tracklet.checked = tracklet.place, 0.0

    def reclassify(self, tracklet: Tracklet, space: Space, cls: str) -> None:
        """Move a track whose majority class changed. It keeps its id, but not the vectors of another encoder."""
        identity = tracklet.identity
        if space.encoder != identity.space.encoder:
            identity.appearance = Appearance()
            tracklet.pending, tracklet.embedding, tracklet.clean = [], None, False
            tracklet.unreported.clear()
        identity.space, tracklet.cls = space, cls

    def identify(self, views: dict[Tracklet, View], tracklets: list[Tracklet]) -> None:
        """Take in this frame's views, and move identities to where they belong."""
        self._tracklets = tracklets
        for tracklet, view in views.items():
            self._compare_with_past(view, tracklet)
            tracklet.see(view, self._now, self._settings.smoothing)
        for space in dict.fromkeys(tracklet.identity.space for tracklet in views):
            peers = [tracklet for tracklet in tracklets if tracklet.identity.space == space]
            viewed = [tracklet for tracklet in views if tracklet.identity.space == space]
            self._learn(space, viewed, peers)
            doubtful = [t for t in viewed if t.open(self._now) or t.young(self._now)]
            if doubtful:
                self._reidentify(space, doubtful, peers)

    def follow_gallery(self, tracklets: list[Tracklet]) -> None:
        """Take in the merges and deletions made elsewhere, and give stored ids to tracks that have temporary ones."""
        if self.link is None:
            return
        for gone, into in self.link.news():
            self.registry.take(gone)
            if (holder := next((t for t in tracklets if t.identity.id == gone), None)) is None:
                continue
            if into is None or any(t.identity.id == into for t in tracklets):  # an id is never on two tracks
                self.outcome.retired.append(gone)
                holder.pending = []
                holder.become(Identity(holder.identity.space), self._now)
                self.show(holder)
            else:
                self.registry.take(into)
                self._renumber(holder.identity, into)
        for tracklet in tracklets:
            if tracklet.identity.id > LAST_ID and (id := self.link.hub.next_id()):
                self._renumber(tracklet.identity, id)

    def tell_gallery(self, viewed: Collection[Tracklet], tracklets: list[Tracklet]) -> None:
        """Settle the names, and report what this frame showed."""
        if self.link is not None:
            self.link.name(viewed, tracklets, self.calibration)
            self.link.report(tracklets, self.outcome.merged, self._now)

    def undecided(self, tracklet: Tracklet, tracklets: list[Tracklet]) -> bool:
        """Whether more views might yet show a new track to be someone known."""
        space = tracklet.identity.space
        if not space.encoder or tracklet.checked >= ENOUGH:
            return False
        hidden = (t for t in tracklets if not t.visible and t.identity.id and t.identity.space == space)
        return self.registry.count(space) > 0 or any(hidden) or bool(self.link and self.link.count(space))

    def show(self, tracklet: Tracklet) -> None:
        tracklet.identity.id = self._next_id() if self.link is None else self.link.next_id()

    def _next_id(self) -> int:
        while True:
            laps, id = divmod(next(self._ids), EXACT_IDS)
            if not laps:
                return id + 1
            log.warn_once(f"{EXACT_IDS} ids are used up, so they count from 1 again, without those still in use.")
            if id + 1 not in self.registry and all(t.identity.id != id + 1 for t in self._tracklets):
                return id + 1

    def hide(self, tracklet: Tracklet) -> None:
        tracklet.visible = False
        if tracklet.identity.id and tracklet.agreement >= DISAGREE:
            tracklet.commit()

    def end(self, tracklet: Tracklet) -> None:
        if tracklet.visible:
            self.hide(tracklet)
        self._release(tracklet.identity, tracklet.place)

    def _renumber(self, identity: Identity, id: int) -> None:
        self._note_merge(identity.id, id)
        identity.id = id

    def _note_merge(self, gone: int, into: int) -> None:
        merged = self.outcome.merged
        merged.update({old: into for old, new in merged.items() if new == gone} | {gone: into})
        self.outcome.retired.append(gone)

    def _release(self, identity: Identity, place: Place) -> None:
        if identity.id:
            identity.place = place
            self.registry.put(identity, self._now)
            self.outcome.retired.append(identity.id)

    def _compare_with_past(self, view: View, tracklet: Tracklet) -> None:
        """Learn what the same object scores, and question a track that no longer looks like itself."""
        if not view.clean or not tracklet.clean or tracklet.embedding is None or not tracklet.comparable(view):
            return
        calibration = self.calibration(tracklet.identity.space)
        score = float(calibration.scores(view.vector[None], tracklet.embedding[None])[0, 0])
        if self._now - tracklet.viewed > APART_SECONDS:
            calibration.learn_repeat(score)
        if score < SURPRISE and not tracklet.open(self._now):
            self.question(tracklet)

    def _learn(self, space: Space, viewed: list[Tracklet], peers: list[Tracklet]) -> None:
        clean = [t for t in peers if t.visible and t.clean and t.identity.id]
        teacher = next((t for t in viewed if t in clean), None)
        if teacher is not None and teacher.embedding is not None and len(clean) > 1:
            others = np.array([t.embedding for t in clean if t is not teacher])
            self.calibration(space).learn(teacher.embedding, others)

    def _reidentify(self, space: Space, doubtful: list[Tracklet], peers: list[Tracklet]) -> None:
        now = self._now
        holders = [t for t in peers if t.identity.id and t.identity.appearance.mean is not None]
        holders = [t for t in holders if not t.visible or not t.young(now)]
        loose = [t for t in holders if not t.visible or t.open(now)]
        shortlist = {t.identity: t for t in doubtful if t in holders}
        absent: dict[Identity, None] = {}
        elsewhere: dict[int, Identity] = {}
        held = {tracklet.identity.id for tracklet in self._tracklets} if self.link else set()
        means = np.array([t.identity.appearance.mean for t in loose])
        for tracklet in doubtful:
            query, _ = tracklet.evidence(now)
            if query is not None:
                nearest = np.argsort(-(means @ query), kind="stable")[:SHORTLIST].tolist() if loose else []
                shortlist |= {loose[row].identity: loose[row] for row in nearest}
                absent |= dict.fromkeys(self.registry.nearest(space, query, SHORTLIST))
                if self.link is not None:
                    found = self.link.nearest(tracklet, query, SHORTLIST, lambda id: id in held or id in self.registry)
                    elsewhere |= {identity.id: identity for identity in found}
        candidates = [Candidate(i, t.origin if t.visible else t.place, t) for i, t in shortlist.items()]
        candidates += [Candidate(identity, identity.place) for identity in absent]
        if self.link is not None:
            candidates += [Candidate(identity, None, crowd=self.link.count(space)) for identity in elsewhere.values()]
        if candidates:
            rows = list(dict.fromkeys([*doubtful, *(t for t in shortlist.values() if t.visible)]))
            population = self.registry.count(space) + sum(not t.visible for t in holders)
            floor = 2 * self._settings.appearance_thresh - 1
            present = [t for t in peers if t.visible and t.identity.appearance.mean is not None]
            rules = Rules(now, self.calibration(space), self._settings.reid_thresh, floor, population, present)
            self._apply(decide(rows, candidates, rules))

    def _apply(self, changes: dict[Tracklet, Candidate | None]) -> None:
        taken = {candidate.identity for candidate in changes.values() if candidate is not None}
        for tracklet, candidate in changes.items():
            old = tracklet.identity
            if candidate is None:
                tracklet.become(Identity(old.space), self._now)
                self.show(tracklet)
            else:
                self._claim(candidate)
                whole = tracklet.fresh and tracklet.unbroken and old not in taken  # the old id was never anyone else
                if whole or tracklet.young(self._now) or old.appearance.mean is None:
                    tracklet.merge_into(candidate.identity)
                    if old.id:
                        self._note_merge(old.id, candidate.identity.id)
                    continue
                tracklet.become(candidate.identity, self._now)
            if old not in taken:
                self._release(old, tracklet.origin)

    def _claim(self, candidate: Candidate) -> None:
        if candidate.holder is None:
            self.registry.take(candidate.identity.id)
        elif candidate.holder.visible:
            return
        else:
            self.outcome.replaced.append(candidate.holder)
        self.outcome.restored += 1
