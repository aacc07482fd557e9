"""Every change in who is on a track. docs/architecture.md has the diagram."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ..common import limits, log
from ..common.arrays import Ints
from ..common.settings import Settings
from .clock import Tick
from .decisions import Comparison, Decision
from .detections import Detections
from .memory import Appearance, Identity, Name, Place, Recognition
from .parameters import Parameters
from .protocols import SharedIdentities, Spaces
from .registry import Registry
from .reidentify import Candidate
from .result import Changes
from .table import TrackTable
from .views import Views

PRIOR_ARRIVALS, ARRIVALS = 5, 100  # strangers that a scene is taken to begin with, and over which its own fade


class Lifecycle:
    """Its methods take rows of the table."""

    def __init__(
        self,
        settings: Settings,
        params: Parameters,
        table: TrackTable,
        spaces: Spaces,
        gallery: SharedIdentities | None,
    ) -> None:
        self._params = params
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self.registry = Registry(settings.max_tracks, settings.max_age)
        self.changes = Changes()
        self.now = 0.0
        self.ids_used = self.evicted = self._arrivals = 0
        self.return_share = 0.0  # of the latest arrivals

    def begin_frame(self, tick: Tick) -> None:
        self.now = tick.now
        self.changes = Changes()
        if tick.refuted:
            self.registry.postpone(tick.refuted)
        self._count_evicted(self.registry.expire(tick.now - tick.gap))  # the next frame may yet refute the gap

    def start(self, found: Detections, cols: Ints) -> Ints:
        """Returns the rows of the new tracks, which are tentative."""
        if not len(cols):
            return cols
        identities = [Identity(self._spaces.kind_of(cls)[0]) for cls in found.cls[cols].tolist()]
        return self._table.add(found, cols, self.now, identities, [Views(self._params) for _ in identities])

    def confirm(self, row: int, before: int = 0) -> None:
        identity = self._table.identity[row]
        identity.id = self._next_id() if self._gallery is None else self._gallery.next_id()
        self._count_arrival(False)
        self.changes.decisions.append(Decision("new", identity.id, before, self._table.views[row].compared))

    def doubt(self, row: int, belief: float, away: float) -> None:
        """The track got a box that may be another object's: in a contest, or after `away` seconds without one."""
        id = self._table.identity[row].id
        if id:
            told = Decision("reunion", id, amount=away) if away else Decision("contest", id, amount=belief)
            self.changes.decisions.append(told)
            self._table.unbroken[row] = False
            self.question(row)

    def lose(self, row: int) -> None:
        """The track has missed a box."""
        identity = self._table.identity[row]
        views = self._table.views[row]
        if identity.id and not views.disagree and not self._table.ended[row]:
            views.commit(identity)

    def end(self, row: int) -> None:
        table = self._table
        if not table.ended[row]:
            self.lose(row)
            self._release(table.identity[row], table.place(row))
            table.ended[row] = True

    def question(self, row: int) -> None:
        """The track may have changed objects on this frame."""
        table = self._table
        views = table.views[row]
        if not table.identity[row].id:
            return
        if views.disagree:
            views.pending = views.pending[-1:]
        else:
            views.commit(table.identity[row])
        views.checked = 0.0
        table.origin[row] = table.place(row)
        table.questioned[row] = True

    def reclassify(self, row: int) -> None:
        """The track's class or its encoder changed. It keeps its id, but not the embeddings of another encoder."""
        identity = self._table.identity[row]
        space, _ = self._spaces.kind_of(int(self._table.cls[row]))
        if space.encoder != identity.space.encoder:
            identity.appearance = Appearance()
            self._table.views[row].clear()
        identity.space = space

    def recognise(self, given: Mapping[int, Recognition]) -> None:
        """A track that is recognised takes its name's id, and one that loses its name gives that id up."""
        table = self._table
        for row, (name, _, _, unknown) in given.items():
            old = table.identity[row]
            table.unknown[row] = unknown
            if old.name is not None and old.name.id == old.id and (name is None or name.id != old.id):
                table.denied[row] = old.id
                self._release(old, table.origin[row])
                self._switch(row, Identity(old.space), confirm=name is None)
        for row, (name, _, whole, _) in given.items():
            if name is not None and name.id != table.identity[row].id:
                self._adopt(row, name, whole)
            table.identity[row].name = name

    def reassign(self, changes: Mapping[int, Candidate | None]) -> None:
        """Give each track its candidate's identity, or for None a new one."""
        table = self._table
        taken = {candidate.identity for candidate in changes.values() if candidate is not None}
        for row, candidate in changes.items():
            old = table.identity[row]
            if candidate is None:
                self._switch(row, Identity(old.space))
            else:
                self._claim(candidate)
                swapped = old in taken or (table.questioned[row] and candidate.in_view)
                whole = table.young(row, self.now) or self._is_whole(row)
                if old.name is None and ((whole and not swapped) or old.appearance.mean is None):
                    self._merge(row, candidate.identity)
                    continue
                self._switch(row, candidate.identity)
            if old not in taken:
                self._release(old, table.origin[row])

    def follow_gallery(self, gallery: SharedIdentities) -> None:
        """Take in the merges, deletions and names made elsewhere, and give stored ids for temporary ones."""
        table = self._table
        for gone, into in gallery.news():
            self.registry.take(gone)
            if into is not None:
                self._note_merge(gone, into)
            holder = self._holder_of(gone)
            if holder is None:
                continue
            rival = None if into is None else self._holder_of(into)
            if table.misses[holder]:
                table.ended[holder] = True
            elif into is None or (rival is not None and not table.misses[rival]):  # an id is never on two boxes
                table.views[holder].pending = []
                self._switch(holder, Identity(table.identity[holder].space))
            else:
                table.identity[holder].id = into
                self.registry.take(into)
                if rival is not None:
                    table.ended[rival] = True
            if into is None:
                self.changes.retired.append(gone)
        for identity in table.identity[~table.ended]:
            stored = gallery.stored_id() if identity.id > limits.STORED_IDS else None
            if stored:
                self._note_merge(identity.id, stored)
                identity.id = stored

    def follow_names(self, gallery: SharedIdentities) -> None:
        """Take in that the gallery has given ids a name, or taken it away."""
        for identity in self._table.identity:
            identity.name = gallery.name_of(identity.space, identity.id, identity.name, identity.appearance.mean)

    def _is_whole(self, row: int) -> bool:
        """Whether the track's id was never anyone else's."""
        return bool(self._table.fresh[row] and self._table.unbroken[row])

    def _holder_of(self, id: int) -> int | None:
        rows = np.flatnonzero((self._table.ids == id) & ~self._table.ended)
        return int(rows[0]) if len(rows) else None

    def _adopt(self, row: int, name: Name, whole: bool) -> None:
        table = self._table
        old = table.identity[row]
        identity = self.registry.take(name.id)
        holder = self._holder_of(name.id)
        if holder is not None and table.misses[holder]:
            table.ended[holder] = True
            identity = table.identity[holder]
        identity = identity or Identity(old.space, name.id)
        table.views[row].compared = Comparison(rival=name.id, score=name.score)
        table.denied[row] = 0
        if whole or not old.id or self._is_whole(row):
            self._merge(row, identity)
        else:
            self._switch(row, identity)
            self._release(old, table.origin[row])
        if identity.appearance.mean is None:
            table.views[row].commit(identity)

    def _claim(self, candidate: Candidate) -> None:
        if candidate.in_view:
            return
        if candidate.holder is None:
            self.registry.take(candidate.identity.id)
        else:
            self._table.ended[candidate.holder] = True
        self.changes.restored += 1
        self._count_arrival(True)

    def _count_arrival(self, returned: bool) -> None:
        self._arrivals = min(self._arrivals + 1, ARRIVALS)
        self.return_share += (returned - self.return_share) / (self._arrivals + PRIOR_ARRIVALS)

    def _merge(self, row: int, identity: Identity) -> None:
        """The track was `identity` all along. Its views stay pending, so that this can still be undone."""
        table = self._table
        old = table.identity[row]
        views = table.views[row]
        views.pending[:0] = old.appearance.views()
        views.agreement = math.inf
        table.fresh[row] = False
        table.identity[row] = identity
        self.changes.decisions.append(Decision("merge" if old.id else "return", identity.id, old.id, views.compared))
        if old.id:
            self._note_merge(old.id, identity.id)

    def _switch(self, row: int, identity: Identity, confirm: bool = True) -> None:
        """The track changed objects: to a known one, or to a new one if `identity` has no id."""
        table = self._table
        before = table.identity[row].id
        fresh = not identity.id
        table.identity[row] = identity
        table.fresh[row] = fresh
        table.since[row] = self.now
        table.questioned[row] &= not fresh
        table.unknown[row] = False
        views = table.views[row]
        known = identity.appearance
        views.agreement = math.inf
        views.remembered.clear()
        views.embedding = table.evidence(row, self.now)[0] if known.mean is None else known.mean
        views.clean = known.clean
        if not fresh:
            self.changes.decisions.append(Decision("change", identity.id, before, views.compared))
        elif confirm:
            self.confirm(row, before)

    def _release(self, identity: Identity, place: Place) -> None:
        """One with no appearance could never be found again, and is forgotten."""
        if identity.id:
            self.changes.retired.append(identity.id)
        if identity.id and identity.appearance.mean is not None:
            identity.place = place
            self._count_evicted(self.registry.put(identity, place.time))

    def _count_evicted(self, identities: list[Identity]) -> None:
        self.changes.evictions += len(identities)
        self.evicted += len(identities)

    def _note_merge(self, gone: int, into: int) -> None:
        merged = self.changes.merged
        merged.update({old: into for old, new in merged.items() if new == gone} | {gone: into})
        self.changes.retired.append(gone)

    def _next_id(self) -> int:
        while True:
            laps, id = divmod(self.ids_used, limits.IDS)
            self.ids_used += 1
            if not laps:
                return id + 1
            log.warn_once(f"{limits.IDS} ids are used up, so they count from 1 again, without those still in use.")
            if id + 1 not in self.registry and id + 1 not in self._table.ids:
                return id + 1
