"""Joins the pieces that are one object, across files and cameras."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...common.arrays import Floats
from ...common.classes import Space
from ...common.settings import Settings, defaults
from ...core.identity.clustering import SURE_ODDS, Clustering, Pair
from ...core.identity.matcher import Matcher
from ...core.parameters import Parameters, offset
from ...core.tracklet import Tracklet
from ...gallery.store.cameras import Cameras
from ...gallery.store.records import Encoder
from ..tracking.pieces import Piece
from ..tracking.reels import ReelStart
from . import cues
from .groups import Group, Join
from .offsets import camera_offsets, without_offsets

LOOSE_AT_ONCE = 16  # pieces that are compared with the objects together, when the count is known


class SpaceSummary(NamedTuple):
    """What the first passes learned of one space."""

    encoder: Encoder
    cameras: Cameras


class Joiner:
    def __init__(self, lines: Sequence[ReelStart], spaces: Mapping[Space, SpaceSummary], settings: Settings) -> None:
        self._lines = lines
        self._settings = settings
        self._matchers = {space: seen.cameras.scene_matcher(seen.encoder, settings) for space, seen in spaces.items()}
        self._disjoint: set[frozenset[str]] = set()  # the pairs of cameras whose views don't overlap
        self._offsets: dict[Space, dict[str, Floats]] = {}  # by camera
        self.allowed: Callable[[Group, Group], bool] = lambda a, b: True  # by what people have stated

    def single(self, piece: Piece) -> Group:
        return Group.of(piece, self._lines[piece.reel])

    def possible(self, a: Group, b: Group) -> bool:
        return cues.can_coincide(a, b)

    def join(self, pieces: Sequence[Piece]) -> list[Group]:
        """First into tracks, which motion has followed, and then into objects.

        Objects on several cameras show what each camera adds to an embedding, and which cameras' views are disjoint.
        With that known, the objects are made again.
        """
        singles = sorted(map(self.single, pieces), key=lambda single: (single.longest.reel, single.period))
        self._meet(singles)
        self._disjoint = set()
        self._offsets = {}
        tracks = [
            track
            for clustering, own in self._by_space(singles)
            for track in clustering.settle(own, pairs_of=cues.followed_pairs)
        ]
        tracks.sort(key=lambda track: (next(iter(track.slots)), track.period))

        def objects() -> list[Group]:
            return [group for clustering, own in self._by_space(tracks) for group in clustering.cluster(own)]

        groups = objects()
        if all(len(group.slots) == 1 for group in groups):
            return groups
        self._disjoint = cues.disjoint_cameras(groups)
        self._offsets = {own[0].space: camera_offsets(own) for _, own in self._by_space(groups)}
        return objects()

    def settle(self, groups: Sequence[Group], touched: Collection[Group]) -> list[Group]:
        """Make the sure joins of the `touched` groups with any other."""
        by_space = self._by_space(groups)
        return [group for clustering, own in by_space for group in clustering.settle(own, SURE_ODDS, touched=touched)]

    def reduce(self, groups: Sequence[Group], count: int) -> list[Group]:
        """At most `count` groups. No piece is of a stranger then, so each goes where it fits best, if anywhere."""
        surplus = len(groups) - count
        reduced: list[Group] = []
        for clustering, own in self._by_space(groups, closed=True):
            fewer = clustering.settle(own, floor=-math.inf, fewest=max(len(own) - surplus, 1))
            surplus -= len(own) - len(fewer)
            reduced += fewer
        reduced.sort(key=lambda group: -group.seconds)
        loose = [self.single(piece) for group in reduced[count:] for piece in group.pieces]
        return [
            group
            for clustering, own in self._by_space(reduced[:count], closed=True)
            for group in clustering.distribute(own, [single for single in loose if single.space == own[0].space])
        ]

    def missed(self, groups: Sequence[Group]) -> list[Join]:
        """The joins that could have been made, and were not."""
        return [
            Join(own[a].longest, own[b].longest, odds, min(own[a].seconds, own[b].seconds))
            for clustering, own in self._by_space(groups)
            for odds, a, b in clustering.weigh(own, clustering.candidate_pairs(own))
        ]

    def _meet(self, singles: Sequence[Group]) -> None:
        """Tell each matcher of the live ids, by whose number it trusts what the first passes have measured."""
        seen = (one for one in singles if one.appearance)
        by_live_id = {(one.space, one.longest.reel, one.longest.live_id): one.appearance for one in seen}
        for number, ((space, *_), appearance) in enumerate(by_live_id.items(), 1):
            if appearance and space in self._matchers:
                self._matchers[space].camera.meet(appearance._replace(id=number))

    def _is_allowed(self, a: Group, b: Group) -> bool:
        return self.allowed(a, b) and not (self._disjoint and cues.is_in_two_places(a, b, self._disjoint))

    def _by_space(self, groups: Sequence[Group], closed: bool = False) -> Iterator[tuple[_Pieces, list[Group]]]:
        by_space = defaultdict(list)
        for group in groups:
            by_space[group.space].append(group)
        for space, own in by_space.items():
            offsets = self._offsets.get(space, {})
            yield _Pieces(self._matchers.get(space), self._settings, self._is_allowed, offsets, closed), own


class _Pieces(Clustering[Group]):
    """The clustering of one space's pieces. If the scene is `closed`, no speed or absence rules a join out."""

    def __init__(
        self,
        matcher: Matcher | None,
        settings: Settings,
        allowed: Callable[[Group, Group], bool],
        offsets: Mapping[str, Floats],
        closed: bool,
    ) -> None:
        super().__init__(matcher, Parameters(), closed)
        self._allowed = allowed
        self._offsets = offsets
        self._longest_absence = settings.longest_absence
        rate_share = min(settings.wrong_id_rate / defaults()["wrong_id_rate"], 1)
        self._caution = rate_share * math.exp(-offset(settings, "reid_thresh", self._p))

    def appearance(self, group: Group) -> Tracklet | None:
        return without_offsets(group, self._offsets)

    def returns(self, group: Group) -> int:
        return group.arrivals - 1

    def joined(self, a: Group, b: Group, odds: float) -> Group:
        """The longer keeps its id."""
        return a.joined(b, odds) if a.seconds >= b.seconds else b.joined(a, odds)

    def may_join(self, a: Group, b: Group) -> bool:
        if not cues.can_coincide(a, b) or not self._allowed(a, b):
            return False
        absence = max(a.period[0], b.period[0]) - min(a.period[1], b.period[1])
        return self.closed or (absence <= self._longest_absence and cues.is_reachable(a, b))

    def continuity(self, a: Group, b: Group) -> float:
        return cues.continuity(a, b, self._caution)

    def adjacent_pairs(self, groups: Sequence[Group]) -> set[Pair]:
        return cues.adjacent_pairs(groups)

    def distribute(self, groups: Sequence[Group], loose: Sequence[Group]) -> list[Group]:
        """Join each of the `loose` to the group that it fits best, if it fits any."""
        groups = list(groups)
        for start in range(0, len(loose), LOOSE_AT_ONCE):
            everyone = [*groups, *loose[start : start + LOOSE_AT_ONCE]]
            pairs = [(a, b) for a in range(len(groups)) for b in range(len(groups), len(everyone))]
            placed = set()
            for odds, a, b in self.weigh(everyone, pairs):
                if b not in placed and self.may_join(groups[a], everyone[b]):
                    groups[a] = groups[a].joined(everyone[b], odds)
                    placed.add(b)
        return groups
