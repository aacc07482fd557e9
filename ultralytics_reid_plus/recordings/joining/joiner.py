"""Joins the pieces that are one object, across files and cameras, by the matcher of live tracks."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...common.classes import Space
from ...common.settings import Settings
from ...core.identity.camera import Cohort
from ...core.identity.clustering import NEIGHBOURS, agglomerate, later_partners, nearest_pairs
from ...core.identity.matcher import Matcher
from ...core.identity.prior import DIFFERENT, nearness
from ...core.parameters import Parameters
from ...gallery.store.cameras import Cameras
from ...gallery.store.records import Encoder
from ..tracking.pieces import SURE_ODDS, Piece
from ..tracking.reels import ReelStart
from .groups import Group, Join, Slot

LIVE_ODDS = 3.0  # for pieces that followed each other under one live id
ALL_PAIRS = 60  # groups, up to which each is compared with every other


class Seen(NamedTuple):
    """What the first passes learned of one space."""

    encoder: Encoder
    cameras: Cameras


class Joiner:
    def __init__(self, lines: Sequence[ReelStart], spaces: Mapping[Space, Seen], settings: Settings) -> None:
        self._lines = lines
        self._spaces = spaces
        self._p = Parameters()
        self._settings = settings
        self._longest_gap = settings.longest_absence
        self._matchers: dict[tuple[Space, str], Matcher] = {}
        self._tokens: dict[Piece, int] = {}  # what a cohort knows a piece's object by
        self._objects: dict[Space, int] = {}
        self.allowed: Callable[[Group, Group], bool] = lambda a, b: True  # by what people have stated

    def single(self, piece: Piece) -> Group:
        return Group.of(piece, self._lines[piece.reel])

    def join(self, pieces: Sequence[Piece]) -> list[Group]:
        """Sure joins under one live id come first, so that the cohorts of the later rounds are of whole objects."""
        groups = [self.single(piece) for piece in pieces]
        live = defaultdict(list)
        for group in groups:
            live[group.longest.reel, group.longest.live_id, group.space].append(group)
        self._take_stock(list(live.values()))
        groups = agglomerate(groups, _live_pairs(groups), self.odds, self._joined, SURE_ODDS + LIVE_ODDS)
        groups = self.settle(groups)
        self._take_stock([[group] for group in groups])
        return self.settle(groups)

    def settle(self, groups: Sequence[Group], touched: Iterable[Group] | None = None) -> list[Group]:
        """Make the joins that are more likely than not; if some groups are `touched`, only those with them."""
        pairs = self._pairs(groups)
        if touched is not None:
            places = {groups.index(group) for group in touched}
            pairs = {pair for pair in pairs if not places.isdisjoint(pair)}
        return agglomerate(groups, pairs, self.odds, self._joined)

    def reduce(self, groups: Sequence[Group], count: int) -> list[Group]:
        """At most `count` groups. No piece is of a stranger then, so each goes where it fits best, if anywhere."""

        def odds(group: Group, others: list[Group]) -> list[float]:
            return self.odds(group, others, closed=True)

        while len(groups) > count:
            before = len(groups)
            groups = agglomerate(groups, self._pairs(groups), odds, self._joined, -math.inf, count)
            if len(groups) == before:
                break
        groups = sorted(groups, key=lambda group: -group.seconds)
        kept = groups[:count]
        for piece in sorted((p for group in groups[count:] for p in group.pieces), key=lambda piece: -piece.seconds):
            single = self.single(piece)
            fits = odds(single, kept)
            best = int(np.argmax(fits))
            if fits[best] > DIFFERENT:
                kept[best] = self._joined(kept[best], single, fits[best])
        return kept

    def missed(self, groups: Sequence[Group]) -> list[Join]:
        """The joins that could have been made, and were not."""
        joins = []
        for place, partners in later_partners(self._pairs(groups)).items():
            group = groups[place]
            others = [groups[other] for other in partners]
            for other, odds in zip(others, self.odds(group, others), strict=True):
                if odds > DIFFERENT:
                    joins.append(Join(group.longest, other.longest, odds, min(group.seconds, other.seconds)))
        return joins

    def odds(self, group: Group, others: list[Group], closed: bool = False) -> list[float]:
        """That a group is the same object as each other one. If `closed`, no speed or absence rules that out."""
        priors = [self._prior_of(group, other, closed) for other in others]
        odds = [prior for prior, _ in priors]
        appearances = {
            place: other.appearance._replace(id=self._token(other), time=priors[place][1])
            for place, other in enumerate(others)
            if other.appearance and odds[place] > DIFFERENT
        }
        if group.appearance and appearances:
            seen = group.appearance._replace(id=self._token(group), time=0.0)
            ratios = self.matcher(group.space, seen.camera).compare([seen], list(appearances.values())).ratios[0]
            for place, ratio in zip(appearances, ratios.tolist(), strict=True):
                odds[place] += ratio
        return odds

    def matcher(self, space: Space, camera: str) -> Matcher:
        encoder, cameras = self._spaces[space]
        if (space, camera) not in self._matchers:
            self._matchers[space, camera] = cameras.matcher(camera, encoder, self._settings)
        own = self._matchers[space, camera]
        own.camera.cohort = cameras.cohorts.get(camera, Cohort())
        return own

    def possible(self, a: Group, b: Group) -> bool:
        """A second box may have taken over from the first, but two that a camera shows for longer are two objects."""
        shared = [min(before.last, after.last) - after.first for before, after in a.together(b)]
        return not shared or (max(shared) <= self._p.same_seconds and 2 * sum(shared) < min(a.seconds, b.seconds))

    def _prior_of(self, a: Group, b: Group, closed: bool) -> tuple[float, float]:
        """With the seconds between the two."""
        absence = max(a.period[0], b.period[0]) - min(a.period[1], b.period[1])
        if a.space != b.space or not self.possible(a, b) or not self.allowed(a, b):
            return DIFFERENT, math.inf
        if absence > self._longest_gap and not closed:
            return DIFFERENT, math.inf
        gap = math.inf
        nearness = 0.0
        live = reachable = False
        for before, after in a.neighbouring(b):
            near = self._nearness(before, after)
            linked = (before.piece.reel, before.piece.live_id) == (after.piece.reel, after.piece.live_id)
            if near == DIFFERENT and not (linked or closed):
                return DIFFERENT, math.inf
            gap = min(gap, max(after.first - before.last, 0))
            nearness = max(nearness, near)
            live |= linked
            reachable |= linked and after.first - before.last <= self._p.near_seconds
        if reachable:  # motion has followed it, however far it went
            nearness = max(nearness, math.exp(-gap / self._p.near_seconds))
        by_place = math.exp(self._p.near_odds) * nearness
        return math.log(0.5 / self._objects.get(a.space, 1) + by_place) + LIVE_ODDS * live, gap

    def _nearness(self, before: Slot, after: Slot) -> float:
        there = before.span.end._replace(time=min(before.last, after.first))
        here = after.span.start._replace(time=after.first)
        return nearness(there if before.piece.reel == after.piece.reel else there._replace(travel=0), here, self._p)

    def _pairs(self, groups: Sequence[Group]) -> set[tuple[int, int]]:
        """Those that are worth comparing: alike, under one live id, or near in time and place."""
        if len(groups) <= ALL_PAIRS:
            return set(itertools.combinations(range(len(groups)), 2))
        pairs = _live_pairs(groups) | self._near_pairs(groups)
        for space in self._spaces:
            places = [place for place, group in enumerate(groups) if group.appearance and group.space == space]
            vectors = np.array([appearance.vector for place in places if (appearance := groups[place].appearance)])
            pairs |= {(places[a], places[b]) for a, b in nearest_pairs(vectors)}
        return pairs

    def _near_pairs(self, groups: Sequence[Group]) -> set[tuple[int, int]]:
        ends: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        for place, group in enumerate(groups):
            for camera, slots in group.slots.items():
                ends[camera] += [(slot.last, slot.span.end.x, slot.span.end.y, place) for slot in slots]
        tables = {camera: np.array(sorted(own)) for camera, own in ends.items()}
        pairs = set()
        for place, group in enumerate(groups):
            for camera, slots in group.slots.items():
                for slot in slots:
                    window = slot.first - 2 * self._p.near_seconds, slot.first + self._p.same_seconds
                    recent = tables[camera][slice(*np.searchsorted(tables[camera][:, 0], window))]
                    distances = np.hypot(recent[:, 1] - slot.span.start.x, recent[:, 2] - slot.span.start.y)
                    pairs |= {(int(other), place) for other in recent[np.argsort(distances)[: NEIGHBOURS // 2], 3]}
        return pairs

    def _take_stock(self, objects: Sequence[Sequence[Group]]) -> None:
        """Count the objects, as they are thought to be now, and make each camera's cohort of the best seen."""
        self._objects = defaultdict(int)
        members = defaultdict(list)
        for token, groups in enumerate(objects, 1):
            self._objects[groups[0].space] += 1
            pieces = sorted((piece for group in groups for piece in group.pieces), key=lambda piece: piece.weight)
            self._tokens |= dict.fromkeys(pieces, token)
            for camera, piece in {self._lines[piece.reel].camera: piece for piece in pieces}.items():
                if piece.appearance:
                    members[piece.space, camera].append(piece.appearance._replace(id=token))
        for (space, camera), appearances in members.items():
            best = sorted(appearances, key=lambda appearance: -appearance.weight)[: self._p.acquaintances]
            self._spaces[space].cameras.cohorts[camera] = Cohort.of(best)

    def _token(self, group: Group) -> int:
        return self._tokens.get(group.longest, 0)

    def _joined(self, a: Group, b: Group, odds: float) -> Group:
        """The longer keeps its id. The cohorts then know both by one token, unless the shorter is just a part."""
        a, b = sorted((a, b), key=lambda group: -group.seconds)
        group = a.joined(b, odds)
        old = {self._token(a), self._token(b)} - {self._token(group)}
        if old and b.weight >= self._p.enough_weight and group.space in self._spaces:
            cohorts = self._spaces[group.space].cameras.cohorts
            for camera in group.slots.keys() & cohorts.keys():
                ids = cohorts[camera].ids
                cohorts[camera] = cohorts[camera]._replace(ids=np.where(ids == min(old), self._token(group), ids))
        return group


def _live_pairs(groups: Sequence[Group]) -> set[tuple[int, int]]:
    """Groups that follow each other closely under one live id."""
    live = defaultdict(list)
    for place, group in enumerate(groups):
        for piece in group.pieces:
            live[piece.reel, piece.live_id].append((piece.spans[0].first, place))
    orders = ([place for _, place in sorted(own)] for own in live.values())
    return {(a, b) for order in orders for n, a in enumerate(order) for b in order[n + 1 : n + 3] if a != b}
