"""Which of a stream's tracks have which of a gallery's names."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping

import numpy as np

from ...common.classes import Space
from ..motion.association import SUREST
from ..motion.table import TrackTable
from ..parameters import Parameters
from ..solver import choose
from ..tracklet import Name, Tracklet
from .decisions import NameChoice
from .matcher import Matcher
from .protocols import SharedIdentities, Spaces


class NameAssigner:
    def __init__(self, params: Parameters, table: TrackTable, spaces: Spaces, gallery: SharedIdentities) -> None:
        self._p = params
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._odds: dict[tuple[int, int], dict[Name, float]] = {}  # by a track's key and id

    def review(self, viewed: Container[int], matcher: Callable[[Space], Matcher], now: float) -> dict[int, NameChoice]:
        """One assignment between the visible rows and the names, since a name is on one box of a frame.

        A track is weighed again if it has a new view or id, or if the gallery's names have changed.
        """
        table = self._table
        changed = self._gallery.names_changed()
        earlier = {} if changed else self._odds
        visible = np.flatnonzero(table.visible).tolist()
        self._odds = {}
        for row in visible:
            key = int(table.key[row]), table.identity[row].id
            settled = not changed and now - table.start[row].time > self._p.naming_seconds
            self._odds[key] = (
                earlier[key] if key in earlier and row not in viewed else self._weigh(row, matcher, settled)
            )
        given = {}
        claims = []
        odds_by_row = dict(zip(visible, self._odds.values(), strict=True))
        for row in visible:
            given[row] = NameChoice(
                None, unknown=table.unknown[row] or table.views[row].checked >= self._p.enough_weight
            )
            claims += [(row, name, gain) for name, gain in self._defended(row, odds_by_row).items() if gain > 0]
        if claims:
            rows, ids, gains = map(np.array, zip(*((row, name.id, gain) for row, name, gain in claims), strict=True))
            for place in choose(rows, np.unique(ids, return_inverse=True)[1], gains).tolist():
                row, name, _ = claims[place]
                given[row] = NameChoice(name, self._fits_whole(row, name, matcher))
        return given

    def _weigh(self, row: int, matcher: Callable[[Space], Matcher], settled: bool) -> dict[Name, float]:
        """The log odds of each name against a stranger. A track that is `settled` may change its name, not lose it."""
        table = self._table
        identity = table.identity[row]
        held = identity.name
        visit = table.views[row].visit
        if visit is None:
            return {held: SUREST} if held else {}
        odds = {}
        for name in self._rank(row, visit, matcher, held.id if held else 0):
            odds[name] = name.odds
            if held and name.id == held.id:
                odds[name] = max(odds[name], 0 if settled else -np.inf) + self._p.change_odds
        return odds

    def _defended(self, row: int, odds: Mapping[int, dict[Name, float]]) -> dict[Name, float]:
        """A rival is in the cohort that a name's holder is judged against, but not the other way round.

        So the holder has at least the odds of any rival that is no more like the name.
        """
        held = self._table.identity[row].name
        own = next((name for name in odds[row] if held and name.id == held.id), None)
        if own is None:
            return odds[row]
        claims = (claim for other, theirs in odds.items() if other != row for claim in theirs.items())
        rivals = [
            gain for name, gain in claims if name.id == own.id and round(name.similarity - own.similarity, 2) <= 0
        ]
        best = max(rivals, default=0)
        return odds[row] | {own: max(odds[row][own], best + self._p.change_odds)} if best > 0 else odds[row]

    def _fits_whole(self, row: int, name: Name, matcher: Callable[[Space], Matcher]) -> bool:
        identity = self._table.identity[row]
        if identity.name is not None or identity.appearance is None:
            return False
        return any(
            one.id == name.id and one.ratio > 0 for one in self._rank(row, identity.appearance, matcher, name.id)[:1]
        )

    def _rank(self, row: int, query: Tracklet, matcher: Callable[[Space], Matcher], also: int) -> list[Name]:
        identity = self._table.identity[row]
        names = self._gallery.names(identity.space)
        always = self._gallery.always_named(self._spaces.kind_of(int(self._table.cls[row]))[1])
        return matcher(identity.space).names(query._replace(id=identity.id), names, also, always)
