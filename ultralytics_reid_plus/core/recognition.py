"""Which of a stream's tracks have which of a gallery's names."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from .memory import Name, Recognition
from .protocols import SharedIdentities, Spaces
from .solver import choose
from .table import TrackTable

MARGIN = 0.04  # score: by which a name must beat the next
NAME_WEIGHT = 1.0  # of the views that it takes to get a name
LOSE_WEIGHT = 1.5  # and to lose one
SLACK = 0.12  # score: a name stays until it is this far under the threshold
STRANGER_WEIGHT, STRANGER_SECONDS = 2.0, 1.0  # that make a clear stranger unknown
NEAR_MISS_WEIGHT = 5.0  # and one that comes within the slack


class _Options(NamedTuple):
    claims: list[Recognition]  # the names that a track may have
    stranger: bool  # it has shown enough to be unknown, if it gets none


def clear_best(ranked: Sequence[Name], threshold: float) -> Name | None:
    if not ranked or ranked[0].score < threshold or (ranked[1:] and ranked[1].score > ranked[0].score - MARGIN):
        return None
    return ranked[0]


class Recogniser:
    def __init__(self, threshold: float, table: TrackTable, spaces: Spaces, gallery: SharedIdentities) -> None:
        self._threshold = threshold
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._options: dict[tuple[int, int], _Options] = {}  # by a track's key and id

    def review(self, viewed: Container[int]) -> dict[int, Recognition]:
        """One assignment between the visible rows and the names, since a name is on one box of a frame.

        A track is weighed again if it has a new view or id, or if the gallery's names have changed.
        """
        table = self._table
        earlier = {} if self._gallery.names_changed() else self._options
        visible = np.flatnonzero(table.visible).tolist()
        self._options = {}
        for row in visible:
            key = int(table.key[row]), table.identity[row].id
            self._options[key] = earlier[key] if key in earlier and row not in viewed else self._weigh(row)
        options = dict(zip(visible, self._options.values(), strict=True))
        pairs = [(row, claim) for row, own in options.items() for claim in own.claims]
        given = {row: Recognition(None, unknown=own.stranger) for row, own in options.items()}
        if pairs:
            rows, ids = np.array([(row, claim.name.id) for row, claim in pairs if claim.name]).T
            gains = np.array([claim.gain for _, claim in pairs])
            chosen = choose(rows, np.unique(ids, return_inverse=True)[1], gains)
            given.update(pairs[place] for place in chosen.tolist())
        return given

    def _weigh(self, row: int) -> _Options:
        table = self._table
        threshold = self._threshold
        held = table.identity[row].name
        always = self._gallery.always_named(self._class_of(row))
        latest, weight = table.views[row].latest()
        if latest is None or (held and weight < LOSE_WEIGHT):
            return _Options([Recognition(held, gain=1 + always * 3)] if held else [], bool(table.unknown[row]))
        recent = self._rank(row, latest)
        if held:  # its identity's views would vouch for the name whoever is on the track now
            kept = [
                n for n in recent if n.id == held.id and (always or n.score >= max(threshold, recent[0].score) - SLACK)
            ]
            claims = [Recognition(name, gain=self._gain(name, always) + MARGIN) for name in kept]
            whole = []
            total = weight
        else:
            portrait, total = table.views[row].blended(table.identity[row])
            claims = []
            whole = [] if portrait is None else self._rank(row, portrait)
        if always:  # its earlier views go along only if they are nearest to the same name
            others = [name for name in recent if not held or name.id != held.id]
            claims += [Recognition(n, self._gain(n, True), bool(whole) and whole[0].id == n.id) for n in others]
        elif not claims:
            needed = threshold + 2 * SLACK * (weight < NAME_WEIGHT)  # a glimpse will do if it leaves no doubt
            by_latest = clear_best(recent, needed) if weight >= NAME_WEIGHT / 2 else None
            best = by_latest or (clear_best(whole, threshold) if total >= NAME_WEIGHT else None)
            agree = [
                best and any(n.id == best.id and n.score >= threshold - SLACK for n in own) for own in (recent, whole)
            ]
            if best and agree[0]:
                claims = [Recognition(best, self._gain(best, False), bool(agree[1]))]
        top = max((name.score for name in recent), default=-1.0)
        needed = STRANGER_WEIGHT if top < threshold - SLACK else NEAR_MISS_WEIGHT
        ambiguous = top >= threshold and not claims
        shown = weight >= needed and table.seen[row] - table.origin[row].time >= STRANGER_SECONDS
        return _Options(claims, not ambiguous and bool(shown or table.unknown[row]))

    def _rank(self, row: int, query: Floats) -> list[Name]:
        identity = self._table.identity[row]
        return self._gallery.rank(identity.space, self._class_of(row), query, identity.name.id if identity.name else 0)

    def _class_of(self, row: int) -> str:
        return self._spaces.kind_of(int(self._table.cls[row]))[1]

    def _gain(self, name: Name, always: bool) -> float:
        return max(name.score + (3 if always else SLACK - self._threshold), 0.0)
