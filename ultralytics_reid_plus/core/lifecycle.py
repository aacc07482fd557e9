"""Every change of state of a track or an identity. docs/architecture.md has the diagram."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..common import limits, log
from ..common.classes import Space
from ..common.settings import Settings
from .clock import Tick
from .decisions import Comparison, Decision
from .memory import Appearance, Identity, IdentityState, Name, Place, Recognition
from .parameters import Parameters
from .protocols import SharedIdentities
from .registry import Registry
from .reidentify import Candidate
from .track import Track, TrackState

PRIOR_ARRIVALS, ARRIVALS = 5, 100  # strangers that a scene is taken to begin with, and over which its own fade


@dataclass
class Outcome:
    """What changed on one frame."""

    merged: dict[int, int] = field(default_factory=dict)
    retired: list[int] = field(default_factory=list)  # ids whose trail ends here
    restored: int = 0
    evictions: int = 0
    decisions: list[Decision] = field(default_factory=list)


class Lifecycle:
    def __init__(
        self, settings: Settings, params: Parameters, tracks: list[Track], gallery: SharedIdentities | None
    ) -> None:
        self._params, self._tracks, self._gallery = params, tracks, gallery
        self.registry = Registry(settings.max_tracks, settings.max_age)
        self.outcome = Outcome()
        self.now = 0.0
        self.ids_used = self.evicted = self._arrivals = 0
        self.return_share = 0.0  # of the latest arrivals

    def begin_frame(self, tick: Tick) -> None:
        self.now, self.outcome = tick.now, Outcome()
        if tick.refuted:
            self.registry.postpone(tick.refuted)
        self._evicted(self.registry.expire(tick.now - tick.gap))  # the next frame may yet refute the gap

    def start(self, space: Space, cls: str, place: Place) -> Track:
        return Track(self._params, Identity(space), cls, place, place, place.time)

    def confirm(self, track: Track, before: int = 0) -> None:
        track.identity.id = self._next_id() if self._gallery is None else self._gallery.next_id()
        self._hold(track, track.identity)
        self._count_arrival(False)
        self.outcome.decisions.append(Decision("new", track.identity.id, before, track.compared))

    def follow(self, track: Track, place: Place, margin: float, doubtful: bool) -> None:
        """The track has a box on this frame, which it won by a `margin`."""
        if doubtful and (id := track.identity.id):
            away = place.time - track.place.time
            told = Decision("contest", id, amount=margin) if track.visible else Decision("reunion", id, amount=away)
            self.outcome.decisions.append(told)
        track.place = place
        if track.state is TrackState.LOST:
            track.state = TrackState.TRACKED
        if doubtful:
            track.unbroken = False
            self.question(track)

    def lose(self, track: Track) -> None:
        if track.state is TrackState.TRACKED and not track.disagrees:
            track.commit()
        track.state = TrackState.LOST if track.identity.id else TrackState.REMOVED

    def end(self, track: Track) -> None:
        if track.visible:
            self.lose(track)
        if track.state is TrackState.LOST or not track.identity.id:
            self._release(track.identity, track.place)
        track.state = TrackState.REMOVED

    def question(self, track: Track) -> None:
        """The track may have changed objects on this frame."""
        if track.state is TrackState.TENTATIVE:
            return
        if track.disagrees:
            track.pending = track.pending[-1:]
        else:
            track.commit()
        track.origin, track.checked, track.questioned = track.place, 0.0, True

    def reclassify(self, track: Track, space: Space, cls: str) -> None:
        """The track's majority class changed. It keeps its id, but not the embeddings of another encoder."""
        if space.encoder != track.identity.space.encoder:
            track.identity.appearance = Appearance()
            track.pending, track.embedding, track.clean, track.checked = [], None, False, 0.0
            track.identity.unsynced.clear()
        track.identity.space, track.cls = space, cls

    def recognise(self, given: Mapping[Track, Recognition]) -> None:
        """A track that is recognised takes its name's id, and one that loses its name gives that id up."""
        for track, (name, _, _, unknown) in given.items():
            old, track.unknown = track.identity, unknown
            if old.name is not None and old.name.id == old.id and (name is None or name.id != old.id):
                track.denied, track.pending = old.id, [view._replace(synced=False) for view in track.pending]
                self._release(old, track.origin)
                self._switch(track, Identity(old.space), confirm=name is None)
        for track, (name, _, whole, _) in given.items():
            if name is not None and name.id != track.identity.id:
                self._adopt(track, name, whole)
            track.identity.name = name

    def name(self, track: Track, name: Name | None) -> None:
        """Take in that the gallery has given the track's id a name, or taken it away."""
        track.identity.name = name

    def reassign(self, changes: Mapping[Track, Candidate | None]) -> None:
        """Give each track its candidate's identity, or for None a new one."""
        taken = {candidate.identity for candidate in changes.values() if candidate is not None}
        for track, candidate in changes.items():
            old = track.identity
            if candidate is None:
                self._switch(track, Identity(old.space))
            else:
                self._claim(candidate)
                swapped = old in taken or (
                    track.questioned and candidate.holder is not None and candidate.holder.visible
                )
                whole = track.young(self.now) or (track.fresh and track.unbroken)  # the old id was never anyone else
                if old.name is None and ((whole and not swapped) or old.appearance.mean is None):
                    self._merge(track, candidate.identity)
                    continue
                self._switch(track, candidate.identity)
            if old not in taken:
                self._release(old, track.origin)

    def follow_gallery(self, gallery: SharedIdentities) -> None:
        """Take in the merges and deletions made elsewhere, and give stored ids to tracks that have temporary ones."""
        for gone, into in gallery.news():
            holders = {track.identity.id: track for track in self._tracks if track.state is not TrackState.REMOVED}
            holder, rival = holders.get(gone), holders.get(into or -1)
            self._forget(self.registry.take(gone))
            if into is not None:
                self._note_merge(gone, into)
            if holder is None:
                continue
            if not holder.visible:
                holder.state = TrackState.REMOVED
                self._forget(holder.identity)
            elif into is None or (rival is not None and rival.visible):  # an id is never on two boxes
                holder.pending = []
                self._forget(holder.identity)
                self._switch(holder, Identity(holder.identity.space))
            else:
                holder.identity.id = into
                self.registry.take(into)
                if rival is not None:
                    rival.state = TrackState.REMOVED
            self.outcome.retired += [gone] * (into is None)
        for track in self._tracks:
            if track.identity.id > limits.STORED_IDS and (id := gallery.stored_id()):
                self._note_merge(track.identity.id, id)
                track.identity.id = id

    def _hold(self, track: Track, identity: Identity) -> None:
        track.identity, identity.state = identity, IdentityState.ACTIVE
        if track.state is TrackState.TENTATIVE:
            track.state = TrackState.TRACKED

    def _adopt(self, track: Track, name: Name, whole: bool) -> None:
        old, identity = track.identity, self.registry.take(name.id)
        for holder in self._tracks:
            if holder.identity.id == name.id and holder.state is TrackState.LOST:
                holder.state, identity = TrackState.REMOVED, holder.identity
        identity = identity or Identity(old.space, name.id, state=IdentityState.ABSENT)
        track.compared, track.denied = Comparison(rival=name.id, score=name.score), None
        if whole or not old.id or (track.fresh and track.unbroken):
            self._merge(track, identity)
        else:
            self._switch(track, identity)
            self._release(old, track.origin)
        if identity.appearance.mean is None:
            track.commit()

    def _claim(self, candidate: Candidate) -> None:
        if candidate.holder is None:
            self.registry.take(candidate.identity.id)
        elif candidate.holder.visible:
            return
        else:
            candidate.holder.state = TrackState.REMOVED
        self.outcome.restored += 1
        self._count_arrival(True)

    def _count_arrival(self, returned: bool) -> None:
        self._arrivals = min(self._arrivals + 1, ARRIVALS)
        self.return_share += (returned - self.return_share) / (self._arrivals + PRIOR_ARRIVALS)

    def _merge(self, track: Track, identity: Identity) -> None:
        """The track was `identity` all along. Its views stay pending, so that this can still be undone."""
        old = track.identity
        track.pending[:0] = [view._replace(synced=True) for view in old.appearance.views()]
        identity.unsynced += old.unsynced
        old.state, track.fresh, track.agreement = IdentityState.MERGED, False, math.inf
        self.outcome.decisions.append(Decision("merge" if old.id else "return", identity.id, old.id, track.compared))
        self._hold(track, identity)
        if old.id:
            self._note_merge(old.id, identity.id)

    def _switch(self, track: Track, identity: Identity, confirm: bool = True) -> None:
        """The track changed objects: to a known one, or to a new one if `identity` is provisional."""
        track.fresh, track.born, track.agreement = identity.state is IdentityState.PROVISIONAL, self.now, math.inf
        track.questioned &= not track.fresh
        track.unknown = False
        before = track.identity.id
        self._hold(track, identity)
        known = identity.appearance
        track.embedding, track.clean = track.evidence(self.now)[0] if known.mean is None else known.mean, known.clean
        if track.fresh and confirm:
            self.confirm(track, before)
        elif not track.fresh:
            self.outcome.decisions.append(Decision("change", identity.id, before, track.compared))

    def _release(self, identity: Identity, place: Place) -> None:
        if identity.id:
            self.outcome.retired.append(identity.id)
        if identity.id and identity.appearance.mean is not None:
            identity.state, identity.place = IdentityState.ABSENT, place
            self._evicted(self.registry.put(identity, place.time))
        else:  # it could never be found again
            self._forget(identity)

    def _evicted(self, identities: list[Identity]) -> None:
        self.outcome.evictions += len(identities)
        self.evicted += len(identities)
        self._forget(*identities)

    def _forget(self, *identities: Identity | None) -> None:
        for identity in filter(None, identities):
            identity.state = IdentityState.FORGOTTEN

    def _note_merge(self, gone: int, into: int) -> None:
        merged = self.outcome.merged
        merged.update({old: into for old, new in merged.items() if new == gone} | {gone: into})
        self.outcome.retired.append(gone)

    def _next_id(self) -> int:
        while True:
            laps, id = divmod(self.ids_used, limits.IDS)
            self.ids_used += 1
            if not laps:
                return id + 1
            log.warn_once(f"{limits.IDS} ids are used up, so they count from 1 again, without those still in use.")
            if id + 1 not in self.registry and all(t.identity.id != id + 1 for t in self._tracks):
                return id + 1
