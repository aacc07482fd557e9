"""Agglomerative clustering of tracklets that are all at hand, as those of a recording are.

It goes in rounds. Each round scores the groups against each other, makes the surest joins, and pools their appearances.
So the groups come closer to being one for each object, which makes them a better cohort for the next round. How many
arrivals are returns is counted from the joins so far.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...common.arrays import Floats, Ints
from ..parameters import Parameters
from ..tracklet import Tracklet
from .matcher import Matcher

G = TypeVar("G")
Pair = tuple[int, int]  # two places in a list of groups, the lower first

NEIGHBOURS = 6  # how many of the most similar groups a group may be joined to
RECENT = 12  # how many of the groups before it a group is first compared with
ALL_PAIRS = 24  # groups, up to which each may be joined to every other
BLOCK = 256  # groups that are scored together
LEAF = 1024  # vectors, up to which the nearest are searched exactly
TREES = 4  # of the search among more
OPEN_ODDS = -2.0  # among more groups than a block, only those with a link over this are scored again
SURE_ODDS = 2.0  # that a join needs while a better partner may be out of view


class Link(NamedTuple):
    odds: float  # the log odds that two groups are one object
    a: int
    b: int


class Clustering(Generic[G]):
    """The groups of one embedding space. A subclass says what a group is, and what is known of two."""

    def __init__(self, matcher: Matcher | None, params: Parameters, closed: bool = False) -> None:
        """With no `matcher`, no group has an appearance. A `closed` scene has no strangers, so no rate bounds them."""
        self.closed = closed
        self._matcher = matcher
        self._p = params

    def appearance(self, group: G) -> Tracklet | None:
        raise NotImplementedError

    def returns(self, group: G) -> int:
        """How often its object came back, or came to another camera."""
        raise NotImplementedError

    def joined(self, a: G, b: G, odds: float) -> G:
        raise NotImplementedError

    def may_join(self, a: G, b: G) -> bool:
        return True

    def continuity(self, a: G, b: G) -> float:
        """The odds that one goes on where the other ended. They count if they are over those of a return."""
        return 0.0

    def adjacent_pairs(self, groups: Sequence[G]) -> set[Pair]:
        """The pairs that are worth comparing whatever they look like."""
        return set()

    def cluster(self, groups: Sequence[G]) -> list[G]:
        """Make all joins that are more likely than not. The groups should be in the order in which they were seen."""
        return self.settle(self._joined_to_recent(groups))

    def settle(
        self,
        groups: Sequence[G],
        floor: float = 0.0,
        fewest: int = 1,
        touched: Collection[G] | None = None,
        pairs_of: Callable[[Sequence[G]], set[Pair]] | None = None,
    ) -> list[G]:
        """Join groups while the odds are over `floor`, down to `fewest`.

        Args:
            touched: If given, only these groups take part in joins, with any other.
            pairs_of: Gives the pairs that may be joined, in place of `candidate_pairs`.
        """
        groups = list(groups)
        active = {place for place, group in enumerate(groups) if touched is None or group in touched}
        while len(groups) > fewest:
            pairs = (pairs_of or self.candidate_pairs)(groups)
            links = self.weigh(groups, [pair for pair in pairs if not active.isdisjoint(pair)])
            if not links or links[0].odds <= floor:
                break
            least = max(links[0].odds - max(abs(links[0].odds) / 2, 1), floor)
            hosts = self._join(groups, [link for link in links if link.odds > least], len(groups) - fewest)
            if touched is None and len(groups) > BLOCK:
                active = {place for odds, a, b in links if odds > min(OPEN_ODDS, floor) for place in (a, b)}
            elif touched is None:
                active = set(range(len(groups)))
            active.update(hosts.values())
            kept = [place for place in range(len(groups)) if place not in hosts]
            active = {new for new, place in enumerate(kept) if place in active}
            groups = [groups[place] for place in kept]
        return groups

    def candidate_pairs(self, groups: Sequence[G]) -> set[Pair]:
        if len(groups) <= ALL_PAIRS:
            return set(itertools.combinations(range(len(groups)), 2))
        seen = self._appearances(groups)
        places = list(seen)
        similar = nearest_pairs(np.array([one.vector for one in seen.values()]), NEIGHBOURS)
        return {(places[a], places[b]) for a, b in similar} | self.adjacent_pairs(groups)

    def weigh(self, groups: Sequence[G], pairs: Iterable[Pair]) -> list[Link]:
        """The links of those pairs that may be joined, the likeliest first."""
        pairs = [(a, b) for a, b in sorted(pairs) if self.may_join(groups[a], groups[b])]
        if not pairs:
            return []
        seen = self._appearances(groups)
        ratios, separation = self._compare(seen, pairs)
        continuities = np.array([self.continuity(groups[a], groups[b]) for a, b in pairs])
        if self.closed or not self._matcher:
            odds = ratios + np.log(continuities + 0.5 / len(groups))
        else:
            # A group of few views counts as a part of an object, since it is most likely a fragment.
            objects = sum(one.weight / (one.weight + self._p.view_noise) for one in seen.values())
            returns = [self.returns(group) for group in groups]
            return_odds = (sum(returns) + 1) / (objects + self._p.usual_strangers)
            priors = self._matcher.return_priors(separation, return_odds, max(objects - 1, 1))
            # Two regulars are not one more return. A wrong join would give each visit of the rarer one a wrong id.
            priors -= np.log1p([min(returns[a], returns[b]) for a, b in pairs])
            odds = ratios + np.maximum(priors, np.log(continuities + 1e-300))
        links = (Link(own, *pair) for own, pair in zip(odds.tolist(), pairs, strict=True))
        return sorted(links, key=lambda link: -link.odds)

    def _joined_to_recent(self, groups: Sequence[G]) -> list[G]:
        """Join each group to the most similar of the few before it, if those two alone are surely one object.

        In a cohort, the many visits of one regular would explain each other's likeness away.
        """
        kept: list[G] = []
        for place, appearance in self._appearances(groups).items():
            group = groups[place]
            recent = self._appearances(kept[: -RECENT - 1 : -1])  # by how many came after it
            if self._matcher and recent:
                back = max(recent, key=lambda back: float(recent[back].vector @ appearance.vector))
                if self.may_join(kept[-1 - back], group):
                    ratios, separation = self._compare({0: recent[back], 1: appearance}, [(0, 1)])
                    odds = float(ratios[0] + self._matcher.return_priors(separation, 1, max(back + 1, 2))[0])
                    if odds > SURE_ODDS:
                        group = self.joined(kept.pop(-1 - back), group, odds)
            kept.append(group)
        return kept + [group for group in groups if not self.appearance(group)]

    def _appearances(self, groups: Sequence[G]) -> dict[int, Tracklet]:
        """By place, for those that have one."""
        return {place: one for place, group in enumerate(groups) if (one := self.appearance(group))}

    def _join(self, groups: list[G], links: Sequence[Link], most: int) -> dict[int, int]:
        """Join groups in place, each to a heavier one that is its best link. Returns the place that each went to.

        A group that has grown is not joined to a heavier one before it is scored again, so no chains form.
        """
        weights = [appearance.weight if (appearance := self.appearance(group)) else 0.0 for group in groups]
        hosts: dict[int, int] = {}
        linked: set[int] = set()
        for odds, *pair in links:
            host, guest = sorted(pair, key=lambda place: -weights[place])
            if guest not in linked and host not in hosts and self.may_join(groups[host], groups[guest]):
                groups[host] = self.joined(groups[host], groups[guest], odds)
                hosts[guest] = host
            linked.update(pair)
            if len(hosts) == most:
                break
        return hosts

    def _compare(self, seen: dict[int, Tracklet], pairs: Sequence[Pair]) -> tuple[Floats, Floats]:
        """The log-likelihood ratio and the separation of each pair. Both are 0 if a side has no appearance."""
        ratios, separation = np.zeros((2, len(pairs)))
        comparable = {number: (a, b) for number, (a, b) in enumerate(pairs) if a in seen and b in seen}
        for members, numbers in _blocks(list(seen), comparable):
            assert self._matcher
            rows, columns = np.searchsorted(members, [pairs[number] for number in numbers]).T
            different = np.ones((len(members), len(members)), bool)
            different[rows, columns] = different[columns, rows] = False
            evidence = self._matcher.compare_all([seen[place] for place in members], different)
            ratios[numbers] = evidence.ratios[rows, columns]
            separation[numbers] = evidence.separation[rows, columns]
        return ratios, separation


def _blocks(places: Sequence[int], pairs: dict[int, Pair]) -> Iterator[tuple[list[int], list[int]]]:
    """Divide numbered pairs among blocks. Yields the sorted places of each block, and the numbers of its pairs."""
    members: set[int] = set()
    numbers: list[int] = []
    for number, pair in pairs.items():
        if len(members) > BLOCK:
            yield sorted(members), numbers
            members, numbers = set(), []
        members.update(pair)
        numbers.append(number)
    if numbers:
        yield sorted(members.union(places[: max(BLOCK - len(members), 0)])), numbers


def nearest_pairs(vectors: Floats, count: int) -> set[Pair]:
    """Each of some unit vectors `[n, dimension]` with the `count` that are most like it.

    Among many, the search is within the leaves of a few random projection trees (Dasgupta and Freund, 2008).
    """
    random = np.random.default_rng(0)
    count = min(count, len(vectors) - 1)
    if count < 1:
        return set()
    trees = TREES if len(vectors) > LEAF else 1
    found = np.empty((len(vectors), trees, count), np.int64)
    cosines = np.empty(found.shape, np.float32)
    for tree in range(trees):
        for leaf in _leaves(vectors, np.arange(len(vectors)), random):
            own = vectors[leaf] @ vectors[leaf].T
            np.fill_diagonal(own, -2)
            best = np.argpartition(-own, count - 1)[:, :count]
            found[leaf, tree] = leaf[best]
            cosines[leaf, tree] = np.take_along_axis(own, best, axis=1)
    order = np.argsort(-cosines.reshape(len(vectors), -1), kind="stable")
    ranked = np.take_along_axis(found.reshape(len(vectors), -1), order, axis=1).tolist()
    return {(min(a, b), max(a, b)) for a, row in enumerate(ranked) for b in [*dict.fromkeys(row)][:count]}


def _leaves(vectors: Floats, rows: Ints, random: np.random.Generator) -> Iterator[Ints]:
    """Halve the rows along the line between two of their vectors, until the parts are small."""
    if len(rows) <= LEAF:
        yield rows
        return
    a, b = vectors[random.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(vectors[rows] @ (a - b), kind="stable")], 2):
        yield from _leaves(vectors, half, random)
