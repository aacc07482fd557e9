"""Which of a stream's tracks have which of a gallery's names."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

import numpy as np

from ..common.classes import Space
from .association import SUREST
from .memory import Name
from .metric import Metric
from .parameters import Parameters
from .prior import Prior
from .protocols import SharedIdentities, Spaces
from .solver import choose
from .table import TrackTable
from .tracklet import Tracklet


class Recognition(NamedTuple):
    """What a gallery's names say of a track."""

    name: Name | None
    whole: bool = False  # the name fits all that is known of its identity, and not only this visit
    unknown: bool = False  # it has shown enough to be a stranger


class Recogniser:
    def __init__(
        self, params: Parameters, prior: Prior, table: TrackTable, spaces: Spaces, gallery: SharedIdentities
    ) -> None:
        self._p = params
        self._prior = prior
        self._table = table
        self._spaces = spaces
        self._gallery = gallery
        self._odds: dict[tuple[int, int], dict[Name, float]] = {}  # by a track's key and id

    def review(self, viewed: Container[int], metric: Callable[[Space], Metric], now: float) -> dict[int, Recognition]:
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
                earlier[key] if key in earlier and row not in viewed else self._weigh(row, metric, settled)
            )
        given = {}
        claims = []
        odds_by_row = dict(zip(visible, self._odds.values(), strict=True))
        for row in visible:
            given[row] = Recognition(
                None, unknown=table.unknown[row] or table.views[row].checked >= self._p.enough_weight
            )
            claims += [(row, name, gain) for name, gain in self._defended(row, odds_by_row).items() if gain > 0]
        if claims:
            rows, ids, gains = map(np.array, zip(*((row, name.id, gain) for row, name, gain in claims), strict=True))
            for place in choose(rows, np.unique(ids, return_inverse=True)[1], gains).tolist():
                row, name, _ = claims[place]
                given[row] = Recognition(name, self._fits_whole(row, name, metric))
        return given

    def _weigh(self, row: int, metric: Callable[[Space], Metric], settled: bool) -> dict[Name, float]:
        """The log odds of each name against a stranger. A track that is `settled` may change its name, not lose it."""
        table = self._table
        identity = table.identity[row]
        held = identity.name
        visit = table.views[row].visit
        always = self._gallery.always_named(self._spaces.kind_of(int(table.cls[row]))[1])
        if visit is None:
            return {held: SUREST} if held else {}
        names = self._gallery.names(identity.space)
        prior = 2 * SUREST if always else self._prior.of_name(len(names or ()))
        odds = {}
        for name in self._rank(row, visit, metric, held.id if held else 0):
            odds[name] = name.ratio + prior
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

    def _fits_whole(self, row: int, name: Name, metric: Callable[[Space], Metric]) -> bool:
        identity = self._table.identity[row]
        if identity.name is not None or identity.look is None:
            return False
        return any(one.id == name.id and one.ratio > 0 for one in self._rank(row, identity.look, metric, name.id)[:1])

    def _rank(self, row: int, query: Tracklet, metric: Callable[[Space], Metric], also: int) -> list[Name]:
        identity = self._table.identity[row]
        names = self._gallery.names(identity.space)
        return names.rank(query._replace(id=identity.id), metric(identity.space), also) if names else []
