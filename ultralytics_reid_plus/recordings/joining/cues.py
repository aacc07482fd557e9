"""What place and time say of two groups: whether they can be one object, and whether one continues the other."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ...core.identity.clustering import Pair
from ...core.identity.prior import DIFFERENT, nearness
from ...core.parameters import Parameters
from .groups import Group, Slot

NEAR_ODDS = 1.75  # for a piece that begins just where and when another ended
FOLLOWED_ODDS = 5.0  # for pieces that follow each other under one live id, with no gap
FOLLOWED_SECONDS = 0.5  # the gap over which that fades, and up to which such pieces are of one track
LIVE_ODDS = 1.0  # for pieces under one live id after any gap, if appearance can't decide
NEAR_ENDS = 4  # how many of the groups that ended nearest to a group's start it is compared with
SHARED_OBJECTS = 4  # that two cameras must both have seen before their views can be told to be disjoint
OVERLAP_SHARE = 1 / 3  # their views overlap if this share of those objects was on both at once
_P = Parameters()


def can_coincide(a: Group, b: Group) -> bool:
    """A second box may have taken over from the first, but two that a camera shows for longer are two objects."""
    shared = [min(before.last, after.last) - after.first for before, after in a.together(b)]
    return not shared or (max(shared) <= _P.same_seconds and 2 * sum(shared) < min(a.seconds, b.seconds))


def is_reachable(a: Group, b: Group) -> bool:
    """Whether one object could have got from each piece to the next in time."""
    return all(_is_one_live_id(*slots) or _nearness(*slots) > DIFFERENT for slots in a.neighbouring(b))


def continuity(a: Group, b: Group, caution: float) -> float:
    """The odds that one group goes on where the other ended. `caution` lowers them, unless motion has followed it.

    It is a mean over the times that one follows the other, since two regulars have many chances to meet at a spot.
    """
    odds = []
    for before, after in a.neighbouring(b):
        own = math.exp(NEAR_ODDS) * max(_nearness(before, after), 0) * caution
        if _is_one_live_id(before, after):
            own += math.exp(FOLLOWED_ODDS - max(after.first - before.last, 0) / FOLLOWED_SECONDS)
            own += 0 if a.appearance and b.appearance else math.exp(LIVE_ODDS)
        odds.append(own)
    return sum(odds) / max(len(odds), 1)


def disjoint_cameras(groups: Iterable[Group]) -> set[frozenset[str]]:
    """The pairs of cameras whose views don't overlap, since the objects that both saw were seldom on both at once."""
    shared = Counter[frozenset[str]]()
    at_once = Counter[frozenset[str]]()
    for group in groups:
        for one, other in itertools.combinations(group.slots, 2):
            shared[frozenset((one, other))] += 1
            at_once[frozenset((one, other))] += _overlap(group.slots[one], group.slots[other])
    return {pair for pair, count in shared.items() if count >= SHARED_OBJECTS and at_once[pair] < OVERLAP_SHARE * count}


def is_in_two_places(a: Group, b: Group, disjoint: set[frozenset[str]]) -> bool:
    """Whether the two are on cameras at once whose views are `disjoint`."""
    cameras = itertools.product(a.slots, b.slots)
    return any(frozenset((x, y)) in disjoint and _overlap(a.slots[x], b.slots[y]) for x, y in cameras)


def adjacent_pairs(groups: Sequence[Group]) -> set[Pair]:
    """The groups that follow each other under one live id, or closely in time and place."""
    return _ordered(_live_pairs(groups) | _near_pairs(groups, 2 * _P.near_seconds))


def followed_pairs(groups: Sequence[Group]) -> set[Pair]:
    """The groups that follow each other with hardly a gap: under one live id, or from one reel into the next."""
    live = defaultdict(list)
    for place, group in enumerate(groups):
        for slot in itertools.chain(*group.slots.values()):
            live[slot.piece.reel, slot.piece.live_id].append((slot.first, slot.last, place))
    steps = (step for own in live.values() for step in itertools.pairwise(sorted(own)))
    pairs = [(a, b) for (_, end, a), (start, _, b) in steps if start - end <= FOLLOWED_SECONDS]
    at_joints = (pair for pair in _near_pairs(groups, FOLLOWED_SECONDS) if _changes_reel(*(groups[n] for n in pair)))
    return _ordered([*pairs, *at_joints])


def _changes_reel(a: Group, b: Group) -> bool:
    return any(before.piece.reel != after.piece.reel for before, after in a.neighbouring(b))


def _is_one_live_id(before: Slot, after: Slot) -> bool:
    return (before.piece.reel, before.piece.live_id) == (after.piece.reel, after.piece.live_id)


def _nearness(before: Slot, after: Slot) -> float:
    there = before.span.end._replace(time=min(before.last, after.first))
    here = after.span.start._replace(time=after.first)
    return nearness(there if before.piece.reel == after.piece.reel else there._replace(travel=0), here, _P)


def _overlap(a: Sequence[Slot], b: Sequence[Slot]) -> bool:
    """Whether two cameras' slots, which are in order, share more than a moment."""
    i = j = 0
    while i < len(a) and j < len(b):
        if min(a[i].last, b[j].last) - max(a[i].first, b[j].first) > _P.same_seconds:
            return True
        if a[i].last < b[j].last:
            i += 1
        else:
            j += 1
    return False


def _ordered(pairs: Iterable[Pair]) -> set[Pair]:
    return {(min(a, b), max(a, b)) for a, b in pairs if a != b}


def _live_pairs(groups: Sequence[Group]) -> set[Pair]:
    live = defaultdict(list)
    for place, group in enumerate(groups):
        for piece in group.pieces:
            live[piece.reel, piece.live_id].append((piece.spans[0].first, place))
    orders = ([place for _, place in sorted(own)] for own in live.values())
    return {(a, b) for order in orders for n, a in enumerate(order) for b in order[n + 1 : n + 3]}


def _near_pairs(groups: Sequence[Group], seconds: float) -> set[Pair]:
    """Each group with those that ended nearest to where it began, at most so many seconds before."""
    ends: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for place, group in enumerate(groups):
        for camera, slots in group.slots.items():
            ends[camera] += [(slot.last, slot.span.end.x, slot.span.end.y, place) for slot in slots]
    columns = {camera: np.array(sorted(own)).T.copy() for camera, own in ends.items()}  # [time | x | y | place, end]
    pairs = set()
    for place, group in enumerate(groups):
        for camera, slots in group.slots.items():
            for slot in slots:
                window = slot.first - seconds, slot.first + _P.same_seconds
                _, x, y, owners = columns[camera][:, slice(*columns[camera][0].searchsorted(window))]
                distances = np.hypot(x - slot.span.start.x, y - slot.span.start.y)
                others = dict.fromkeys(int(other) for other in owners[distances.argsort()].tolist() if other != place)
                pairs |= {(other, place) for other in itertools.islice(others, NEAR_ENDS)}
    return pairs
