"""Makes the groups agree with what people have stated.

Statements are applied in turn to the groups that the joining made, so the ids that they don't touch stay as they are.
Each is a constraint on all later joins, and the groups that it changes are weighed again, so it can mend others too.
It undoes only the joins that contradict it, and leads to no other join that is not sure.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from ...core.identity.prior import SAME
from ...corrections.entries import Anchor, Statement
from ..tracking.pieces import Piece
from ..tracking.reels import File
from .anchors import Footage, Spot
from .groups import Group, Join
from .joiner import Joiner

BREAK_SECONDS = 0.5  # a track that has no box for longer may have gone on with another object


class ConflictError(ValueError):
    """A statement can't hold. The message says why."""


class _Constraint(NamedTuple):
    a: Spot
    b: Spot
    same: bool
    source: str


class Constraints:
    def __init__(self, groups: list[Group], joiner: Joiner, footage: Footage) -> None:
        self.groups = groups  # those with id 0 don't count
        self._joiner = joiner
        self._footage = footage
        self._constraints: list[_Constraint] = []
        self._set_apart: list[_Constraint] = []  # visits that the joiner may not give back, though a user may
        self._holders: dict[Spot, Group | None] = {}  # as last found, since each statement checks all earlier ones
        self._last_id = max((group.id for group in groups), default=0)
        self.keepers: list[Spot] = []  # of the objects that keep their id in a merge or a split
        joiner.allowed = self.allowed

    def apply(self, statement: Statement, source: str) -> None:
        """A `ConflictError` leaves all as it was."""
        assert statement.a is not None
        a = self._find(statement.a)
        b = self._find(statement.b) if statement.b else a
        with self._all_or_nothing():
            if statement.stay and (statement.kind != "reject" or self.group_at(a).name == statement.name):
                self._set_visit_apart(a, *statement.stay, source)
            if statement.kind == "drop":
                self._exchange([self.group_at(a)], [replace(self.group_at(a), id=0)], numbered=False)
            elif statement.kind == "name":
                self._name(a, statement.name)
            elif statement.kind == "merge":
                self.merge(a, b, source)
            elif statement.kind == "split":
                self._mend(self._split(a, b, source))
            elif statement.kind == "swap":
                assert statement.later is not None
                self._swap(a, b, self._find(statement.later[0]), self._find(statement.later[1]), source)
            elif statement.kind == "reject":
                if self.group_at(a).name == statement.name:
                    self._exchange([self.group_at(a)], [replace(self.group_at(a), name=None)], numbered=False)
            else:
                self._constraints.append(_Constraint(a, b, statement.kind == "same", source))
                if not self._holds(self._constraints[-1]):
                    self._regroup(a, b)

    def merge(self, a: Spot, b: Spot, source: str) -> None:
        """The object at `a` is that at `b`, and takes its id."""
        with self._all_or_nothing():
            self._constraints.append(_Constraint(a, b, True, source))
            gone, kept = self.group_at(a), self.group_at(b)
            if gone is not kept:
                self._exchange([gone, kept], [self._united(kept, gone)])
            self.keepers.append(b)

    def carve(self, spot: Spot, first_frame: int, last_frame: int, rest: Spot, source: str) -> None:
        """What the object at `spot` has in some frames of that reel is another than the one at `rest`."""
        with self._all_or_nothing():
            self._constraints.append(_Constraint(spot, rest, False, source))
            group = self.group_at(spot)
            pieces = self._cut(self._cut(group.pieces, spot.reel, first_frame), spot.reel, last_frame + 1)
            inside = [p for p in pieces if p.reel == spot.reel and first_frame <= p.spans[0].first_frame <= last_frame]
            self._part(group, [piece for piece in pieces if piece not in inside], inside)

    def take_out(self, spot: Spot, first_frame: int, last_frame: int) -> None:
        """What the piece at `spot` has in some frames no longer counts. The rest of its object stays as it is."""
        group = self.group_at(spot)
        pieces = self._cut(self._cut(group.pieces, spot.reel, first_frame, spot), spot.reel, last_frame + 1, spot)
        rest = [piece for piece in pieces if not spot.is_in(piece)]
        new = [self._joiner.single(piece) for piece in pieces if spot.is_in(piece)]
        if rest:
            new.append(replace(self._whole(rest, group), id=group.id, name=group.name))
        self._exchange([group], new, numbered=False)

    def group_at(self, spot: Spot) -> Group:
        group = self._holders.get(spot)
        if group not in self.groups:
            group = self._holders[spot] = next((group for group in self.groups if _has(group, spot)), None)
        if group is None:
            raise ConflictError("the box that it points at is of no track")
        return group

    def allowed(self, a: Group, b: Group) -> bool:
        if a.name and b.name and a.name != b.name:
            return False
        apart = (one for one in (*self._constraints, *self._set_apart) if not one.same)
        return not any((_has(a, x) and _has(b, y)) or (_has(a, y) and _has(b, x)) for x, y, _, _ in apart)

    def is_stated(self, a: Piece, b: Piece) -> bool:
        return any((x.is_in(a) and y.is_in(b)) or (x.is_in(b) and y.is_in(a)) for x, y, _, _ in self._constraints)

    def sure_groups(self) -> list[Group]:
        """The objects that count, in parts that motion followed without a break, or that someone has joined."""
        units: list[Group] = []
        for group in (group for group in self.groups if group.id):
            latest: dict[tuple[int, int], int] = {}  # a place among the units, by reel and live id
            for single in sorted(map(self._joiner.single, group.pieces), key=lambda one: one.period):
                track = single.longest.reel, single.longest.live_id
                place = latest.get(track)
                if place is not None and single.period[0] - units[place].period[1] <= BREAK_SECONDS:
                    units[place] = units[place].joined(single, SAME)
                else:
                    latest[track] = len(units)
                    units.append(single)
        return self._joined_as_stated(units, lambda a, b: a.joined(b, SAME))

    def stated_apart(self, groups: Sequence[Group]) -> Iterator[tuple[int, ...]]:
        """The places of each two groups that were said to be different objects."""
        for x, y, same, _ in self._constraints:
            pair = tuple(place for place, group in enumerate(groups) if _has(group, x) or _has(group, y))
            if not same and len(pair) == 2:
                yield pair

    def limit(self, count: int) -> None:
        counted = [group for group in self.groups if group.id]
        if len(counted) > count:
            kept = self._joiner.reduce(counted, count)
            placed = {piece for group in kept for piece in group.pieces}
            rest = [piece for group in self.groups for piece in group.pieces if piece not in placed]
            self.groups = kept + [self._joiner.single(piece) for piece in rest]

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = self.groups, list(self._constraints), list(self.keepers), self._last_id, list(self._set_apart)
        try:
            yield
            broken = next((one for one in self._constraints if not self._holds(one)), None)
            if broken is not None:
                own = broken not in before[1]
                raise ConflictError("both boxes are of one track" if own else f"it contradicts {broken.source}")
        except ConflictError:
            self.groups, self._constraints, self.keepers, self._last_id, self._set_apart = before
            raise

    def _holds(self, constraint: _Constraint) -> bool:
        return (self.group_at(constraint.a) is self.group_at(constraint.b)) == constraint.same

    def _file_of(self, anchor: Anchor) -> tuple[int, File]:
        found = self._footage.file_of(anchor)
        if found is None:
            raise ConflictError(f"the footage of '{anchor.file}' that it was made on is not part of this run")
        return found

    def _find(self, anchor: Anchor) -> Spot:
        self._file_of(anchor)
        spot = self._footage.find(anchor)
        if spot is None:
            raise ConflictError(f"nothing was tracked in {anchor}")
        return spot

    def _name(self, spot: Spot, name: str | None) -> None:
        group = self.group_at(spot)
        named = replace(group, name=name)
        holder = next((other for other in self.groups if other.name == name and other.id and other is not group), None)
        self._exchange([group, holder] if holder else [group], [self._united(holder, named) if holder else named])

    def _split(self, a: Spot, b: Spot, source: str) -> list[Group]:
        """The object at `a` ends before `b`. Returns the groups that this made."""
        self._constraints.append(_Constraint(a, b, False, source))
        self.keepers.append(a)
        group = self.group_at(a)
        if group is self.group_at(b):
            pieces = self._cut(group.pieces, b.reel, b.frame)
            turn = self._joiner.single(next(piece for piece in pieces if b.is_in(piece))).period[0]
            later = [piece for piece in pieces if self._joiner.single(piece).period[0] >= turn]
            return self._part(group, [piece for piece in pieces if piece not in later], later)
        return []

    def _swap(self, a: Spot, b: Spot, after_a: Spot, after_b: Spot, source: str) -> None:
        """The object at `a` goes on at `after_b`, and the one at `b` at `after_a`."""
        last_id = self._last_id
        self._split(a, after_a, source)
        self._split(b, after_b, source)
        self.merge(after_b, a, source)
        self.merge(after_a, b, source)
        self._last_id = max(last_id, *(group.id for group in self.groups))

    def _set_visit_apart(self, spot: Spot, first: Anchor, last: Anchor, source: str) -> None:
        """Make the visit from `first` to `last` of the object at `spot` a new object, unless it is all of that one."""
        group = self.group_at(spot)
        camera = self._footage.reels[spot.reel].camera
        begin, end = self._time_of(first), self._time_of(last)
        slots = [slot for slot in group.slots[camera] if slot.first <= end and slot.last >= begin]
        if not slots:
            raise ConflictError(f"nothing was tracked in {first}")
        pieces = self._cut(group.pieces, slots[0].piece.reel, slots[0].span.first_frame)
        pieces = self._cut(pieces, slots[-1].piece.reel, slots[-1].span.last_frame + 1)
        starts = {(slot.piece.reel, slot.span.first_frame) for slot in slots}
        inside = [piece for piece in pieces if (piece.reel, piece.spans[0].first_frame) in starts]
        rest = [piece for piece in pieces if piece not in inside]
        if rest:
            self._part(group, rest, inside)
            longest = max(rest, key=lambda piece: piece.seconds)
            row = self._footage.middle(longest)
            other = Spot(longest.reel, int(row["stretch"]), int(row["frame"]))
            self._set_apart.append(_Constraint(spot, other, False, source))

    def _time_of(self, anchor: Anchor) -> float:
        """On its camera's clock."""
        reel, file = self._file_of(anchor)
        return self._footage.reels[reel].offset + file.seconds_before + anchor.second

    def _regroup(self, a: Spot, b: Spot) -> None:
        """Make the stated joins of the objects at two spots, and then each earlier join that can still hold."""
        old = list(dict.fromkeys([self.group_at(a), self.group_at(b)]))
        if len(old) == 2 and self._joiner.possible(*old) and self.allowed(*old):
            old.sort(key=lambda group: -group.seconds)
            self._mend(self._exchange(old, [self._united(*old)]))
            return
        pieces = [piece for group in old for piece in group.pieces]
        if any(a.is_in(piece) and b.is_in(piece) for piece in pieces):
            pieces = self._cut(pieces, a.reel, (a.frame + b.frame + 1) // 2, a)
        units = self._joined_as_stated([self._joiner.single(piece) for piece in pieces], self._united)
        new = self._rejoined(units, [join for group in old for join in group.joins])
        for group in sorted(old, key=lambda group: -group.seconds):
            shares = Counter({one: _seconds_of(one, group) for one in new if not one.id})
            for heir, seconds in shares.most_common(1):
                if seconds:
                    heir.id = group.id
                    heir.name = group.name
        self._mend(self._exchange(old, new))

    def _rejoined(self, units: list[Group], joins: Sequence[Join]) -> list[Group]:
        """Make earlier joins again, in their order. Those of a piece that was cut go to its longer part."""
        by_length = sorted(((piece, unit) for unit in units for piece in unit.pieces), key=lambda one: one[0].seconds)
        heirs = {(piece.reel, piece.stretches[0]): piece for piece, _ in by_length}
        holders = dict(by_length)
        for join in joins:
            sides = [one if one in holders else heirs.get((one.reel, one.stretches[0])) for one in (join.a, join.b)]
            pair = list(dict.fromkeys(holders[piece] for piece in sides if piece))
            if len(pair) == 2 and self._joiner.possible(*pair) and self.allowed(*pair):
                group = pair[0].joined(pair[1], join.odds)
                holders |= dict.fromkeys(group.pieces, group)
        return list(dict.fromkeys(holders.values()))

    def _joined_as_stated(self, units: list[Group], join: Callable[[Group, Group], Group]) -> list[Group]:
        for x, y, same, _ in self._constraints:
            pair = [unit for unit in units if _has(unit, x) or _has(unit, y)]
            if same and len(pair) == 2:
                units = [unit for unit in units if unit not in pair] + [join(*pair)]
        return units

    def _mend(self, touched: Sequence[Group]) -> None:
        """Weigh the groups that a statement changed against all others again."""
        if not touched:
            return
        counted = [group for group in self.groups if group.id]
        self.groups = self._joiner.settle(counted, touched) + [group for group in self.groups if not group.id]

    def _part(self, group: Group, kept: list[Piece], parted: list[Piece]) -> list[Group]:
        if not kept or not parted:
            raise ConflictError("it would leave nothing on one side")
        first, second = self._whole(kept, group), self._whole(parted, group)
        return self._exchange([group], [replace(first, id=group.id, name=group.name), second])

    def _whole(self, pieces: list[Piece], group: Group) -> Group:
        """Some of a group's pieces as one, with the decisions that joined them."""
        pieces = sorted(pieces, key=lambda piece: piece.space != group.space)
        whole = reduce(lambda a, b: a.joined(b, SAME), map(self._joiner.single, pieces))
        if whole.space == group.space and any(piece.cls == group.stated_cls for piece in pieces):
            whole = replace(whole, stated_cls=group.stated_cls)
        members = set(pieces)
        return replace(whole, joins=[join for join in group.joins if join.a in members and join.b in members])

    def _united(self, kept: Group, other: Group) -> Group:
        if not self._joiner.possible(kept, other):
            slot = max(kept.together(other), key=lambda pair: min(one.last for one in pair) - pair[1].first)[1]
            file = self._footage.reels[slot.piece.reel].file_at(slot.span.first_frame)
            frame = slot.span.first_frame - file.frames_before
            raise ConflictError(f"the two are on screen together, in {file.name} from frame {frame}")
        if kept.name and other.name and kept.name != other.name:
            raise ConflictError(f"one is called {kept.name}, and the other {other.name}")
        if kept.cls == other.cls and kept.space == other.space:
            return kept.joined(other, SAME)
        # The class is that of the name, or else of the one that is kept. Vectors of another space teach nothing.
        leader, follower = (other, kept) if other.name and not kept.name else (kept, other)
        if follower.space != leader.space:
            follower = replace(follower, appearance=None, by_camera={})
        return replace(leader.joined(follower, SAME), id=kept.id or other.id, stated_cls=leader.cls)

    def _exchange(self, old: Sequence[Group], new: list[Group], numbered: bool = True) -> list[Group]:
        for group in new:
            if numbered and not group.id:
                self._last_id += 1
                group.id = self._last_id
        self.groups = [group for group in self.groups if group not in old] + new
        return new

    def _cut(self, pieces: Iterable[Piece], reel: int, frame: int, only: Spot | None = None) -> list[Piece]:
        chosen = [(piece, piece.reel == reel and (only is None or only.is_in(piece))) for piece in pieces]
        return [part for piece, cut in chosen for part in (self._footage.cut(piece, frame) if cut else [piece])]


def _has(group: Group, spot: Spot) -> bool:
    return any(map(spot.is_in, group.pieces))


def _seconds_of(new: Group, old: Group) -> float:
    stretches = {(piece.reel, piece.stretches[0]) for piece in old.pieces}
    return sum(piece.seconds + 1e-3 for piece in new.pieces if (piece.reel, piece.stretches[0]) in stretches)
