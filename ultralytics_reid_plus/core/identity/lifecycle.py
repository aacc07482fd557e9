"""Every change in who is on a track. docs/architecture.md has the diagram."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...common import limits, log
from ...common.arrays import Ints
from ...common.settings import Settings
from ..clock import Tick
from ..motion.detections import Detections
from ..motion.table import TrackTable
from ..parameters import Parameters
from ..tracklet import Identity, Location, Name, View, remembered
from .decisions import Candidate, Choice, Comparison, Decision, IdChanges, NameChoice
from .prior import staying_odds
from .protocols import SharedIdentities, Spaces
from .registry import Registry
from .views import Views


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
        self._smoothing = settings.smoothing
        self._params = params
        self._settings = settings
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self.registry = Registry(settings.max_tracks, settings.max_age)
        self.changes = IdChanges()
        self.now = 0.0
        self.ids_used = 0

    def begin_frame(self, tick: Tick) -> None:
        self.now = tick.now
        self.changes = IdChanges()
        if tick.refuted:
            self.registry.postpone(tick.refuted)
        self.changes.evictions += self.registry.expire(tick.now - tick.gap)  # the next frame may yet refute the gap

    def start(self, found: Detections, cols: Ints) -> None:
        """Start a tentative track from each box in `cols`."""
        identities = [Identity(self._spaces.kind_of(cls)[0]) for cls in found["cls"][cols].tolist()]
        self._table.add(found, cols, self.now, identities, [Views(self._params) for _ in identities])

    def confirm(self, row: int, before: int = 0) -> None:
        identity = self._table.identity[row]
        identity.id = self._next_id() if self._gallery is None else self._gallery.next_id()
        self.changes.decisions.append(Decision("new", identity.id, before, self._table.views[row].compared))

    def question(self, row: int, belief: float, away: float, leaving: bool) -> None:
        """The track got a box that may be another object's: in a contest, or after `away` seconds without one.

        `leaving` says that it was on its way out of the picture.
        """
        table = self._table
        identity = table.identity[row]
        views = table.views[row]
        if not identity.id:
            return
        told = (
            Decision("reunion", identity.id, amount=away) if away else Decision("contest", identity.id, amount=belief)
        )
        self.changes.decisions.append(told)
        leaving = leaving and belief < self._params.doubt_odds / 2
        was_leaving = table.in_question(row, self.now) and table.origin[row].leaving
        table.origin[row] = table.place(row)._replace(leaving=leaving or was_leaving)
        table.away[row] = away
        table.unbroken[row] = False
        if identity.appearance is None:
            return
        stay = staying_odds(belief, away, leaving, self._settings, self._params)
        if table.in_question(row, self.now) and table.stay[row] > 0 and not views.compared.own > 0:
            stay = min(stay, table.stay[row])
        if views.disagree:
            views.pending = views.pending[-1:]
            views.claimed = None
        else:
            views.settle(identity)
        views.checked = 0.0
        views.compared = Comparison()
        table.asked[row] = self.now
        table.stay[row] = stay

    def see(self, row: int, view: View) -> None:
        views = self._table.views[row]
        views.see(view, self._smoothing)
        if not self._table.in_question(row, self.now):
            views.settle(self._table.identity[row])

    def lose(self, row: int) -> None:
        """The track has missed a box."""
        views = self._table.views[row]
        if not views.disagree and not self._table.ended[row]:
            views.settle(self._table.identity[row])

    def end(self, row: int, leaving: bool = False) -> None:
        table = self._table
        if not table.ended[row]:
            self.lose(row)
            self._release(table.identity[row], table.start[row], table.place(row)._replace(leaving=leaving))
            table.ended[row] = True

    def supersede(self, young: int, row: int) -> None:
        """A young track was only standing in for an older one, which has now got their object's box again."""
        table = self._table
        gone = table.identity[young].id
        kept = table.identity[row].id
        table.ended[young] = True
        if gone:
            self.changes.decisions.append(Decision("merge", kept, gone))
            self._note_merge(gone, kept)

    def reclassify(self, row: int) -> None:
        """The track's class or its encoder changed. It keeps its id, but not the embeddings of another encoder."""
        identity = self._table.identity[row]
        space, _ = self._spaces.kind_of(int(self._table.cls[row]))
        if space.encoder != identity.space.encoder:
            identity.appearance = None
            self._table.views[row].clear()
            self._table.asked[row] = -np.inf
        identity.space = space

    def recognise(self, given: Mapping[int, NameChoice]) -> None:
        """A track that is recognised takes its name's id, and one that loses its name gives that id up."""
        table = self._table
        for row, (name, _, unknown) in given.items():
            old = table.identity[row]
            table.unknown[row] = unknown
            if old.name is not None and (name is None or name.id != old.id):
                self.changes.retired.append(old.id)
                table.identity[row] = Identity(old.space, appearance=table.views[row].visit)
                table.fresh[row] = True
                table.asked[row] = -np.inf
                if name is None:
                    self.confirm(row, old.id)
        for row, (name, whole, _) in given.items():
            if name is not None and name.id != table.identity[row].id:
                self._adopt(row, name, whole)
            table.identity[row].name = name

    def restore(self, choices: Mapping[int, Choice]) -> None:
        """Young tracks were their candidates all along. That stays in question for a while, so it can be undone."""
        table = self._table
        for row, (candidate, prior, compared) in choices.items():
            views = table.views[row]
            views.compared = compared._replace(own=views.compared.own)
            if candidate is not None:
                self._claim(candidate)
                views.claimed = table.identity[row].appearance
                views.disagree = False
                self._merge(row, candidate.identity)
                table.asked[row] = self.now
                table.stay[row] = prior + 2 * self._params.change_odds

    def reassign(self, choices: Mapping[int, Choice]) -> None:
        """Tracks in question are on their candidates now, or for None on someone new."""
        table = self._table
        taken = {choice.candidate.identity for choice in choices.values() if choice.candidate}
        for row, (candidate, prior, compared) in choices.items():
            old = table.identity[row]
            table.views[row].compared = compared
            table.views[row].disagree = compared.own < 0
            if candidate is not None and candidate.identity is old:
                continue
            barely_seen = table.young(row, self.now) and (
                old.appearance is None or old.appearance.weight < self._params.enough_weight
            )
            if candidate is not None and not candidate.in_view and barely_seen and old not in taken:
                self.restore({row: Choice(candidate, prior, compared)})
                table.views[row].claimed = None
                continue
            if old not in taken:
                self._release(old, table.start[row], table.sure_place(row))
            if candidate is None:
                self._switch(row, Identity(old.space))
            else:
                self._claim(candidate)
                self._switch(row, candidate.identity)
                table.stay[row] = prior + 2 * self._params.change_odds

    def merge_absent(self, later: Identity, earlier: Identity) -> None:
        """Two identities that no track holds are one object, which keeps the earlier id."""
        assert later.appearance is not None and later.place is not None
        self.registry.take(later.id)
        earlier.appearance = remembered(earlier.appearance, later.appearance, self._params.memory)
        earlier.was_seen(later.spans)
        if earlier.place is None or earlier.place.time < later.place.time:
            earlier.place = later.place
        self.registry.put(earlier, earlier.place.time)
        self.changes.decisions.append(Decision("merge", earlier.id, later.id))
        self._note_merge(later.id, earlier.id)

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
                table.views[holder].clear()
                self._switch(holder, Identity(table.identity[holder].space))
            else:
                table.identity[holder].id = into
                self.registry.take(into)
                if rival is not None:
                    table.ended[rival] = True
            if into is None:
                self.changes.retired.append(gone)
                self.changes.deleted.add(gone)
        for identity in table.identity[~table.ended]:
            stored = gallery.stored_id() if identity.id > limits.STORED_IDS else None
            if stored:
                self._note_merge(identity.id, stored)
                identity.id = stored

    def follow_names(self, gallery: SharedIdentities) -> None:
        """Take in that the gallery has given ids a name, or taken it away."""
        for identity in self._table.identity:
            names = gallery.names(identity.space)
            known = names.known.get(identity.id) if names else None
            if known is None:
                identity.name = None
            elif identity.name is None or identity.name.text != known.text:
                identity.name = Name(known.id, known.text, np.nan, np.nan, np.nan)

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
        if identity is None or identity.space != old.space:  # a correction may have given its id to another class
            identity = Identity(old.space, name.id)
        views = table.views[row]
        views.compared = Comparison(rival=name.id, ratio=name.ratio)
        if whole or not old.id or (table.fresh[row] and table.unbroken[row]):
            identity.appearance = identity.appearance or old.appearance
            self._merge(row, identity)
        else:
            identity.appearance = identity.appearance or views.visit
            table.identity[row] = identity
            table.fresh[row] = False
            self.changes.decisions.append(Decision("change", identity.id, old.id, views.compared))
            self._release(old, table.start[row], table.start[row])
        table.asked[row] = -np.inf
        views.claimed = None

    def _claim(self, candidate: Candidate) -> None:
        if candidate.in_view:
            return
        if candidate.holder is None:
            self.registry.take(candidate.identity.id)
        else:
            self._table.ended[candidate.holder] = True
            candidate.identity.was_seen(
                [(self._table.start[candidate.holder].time, float(self._table.seen[candidate.holder]))]
            )
            self.changes.retired.append(candidate.identity.id)
        self.changes.restored += 1

    def _merge(self, row: int, identity: Identity) -> None:
        """The track was `identity` all along."""
        table = self._table
        before = table.identity[row].id
        table.fresh[row] = False
        table.identity[row] = identity
        compared = table.views[row].compared
        self.changes.decisions.append(Decision("merge" if before else "return", identity.id, before, compared))
        if before:
            self._note_merge(before, identity.id)

    def _switch(self, row: int, identity: Identity) -> None:
        """The track changed objects at its origin: to a known one, or to a new one if `identity` has no id."""
        table = self._table
        before = table.identity[row].id
        views = table.views[row]
        views.change_object()
        table.identity[row] = identity
        table.fresh[row] = not identity.id
        table.start[row] = table.origin[row]
        table.unknown[row] = False
        if identity.id:
            self.changes.decisions.append(Decision("change", identity.id, before, views.compared))
        else:
            views.settle(identity)
            table.asked[row] = -np.inf
            self.confirm(row, before)

    def _release(self, identity: Identity, start: Location, place: Location) -> None:
        """One with no look could never be found again, and one with a name is found by that."""
        if identity.id:
            self.changes.retired.append(identity.id)
        if identity.id and identity.appearance is not None and identity.name is None:
            identity.place = place
            identity.was_seen([(start.time, place.time)])
            self.changes.evictions += self.registry.put(identity, place.time)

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
