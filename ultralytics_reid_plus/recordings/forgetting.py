"""Takes the objects that have been forgotten out of the results, and their pictures and vectors out of the passes.

Each join is weighed against all objects, so the loss of one's vectors could change the others' ids. The joins are
therefore saved before anything is erased, and hold for as long as the footage and its times are the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from ..core.identity.prior import SAME
from ..corrections.entries import Anchor
from ..formats import json_files
from ..gallery.store import sightings
from ..gallery.store.identities import Store
from ..gallery.store.sightings import Trace
from .joining import numbering
from .joining.anchors import Footage, Spot
from .joining.constraints import ConflictError, Constraints
from .joining.groups import Group, Join
from .joining.joiner import Joiner
from .plan import Plan
from .stored_visits import anchors_of
from .tracking import passes
from .tracking.pieces import Piece
from .tracking.reels import File

JOINS = "joins.json"  # beside the passes
MARKS = ".reidplus_forgotten"  # in the results folder, so that it outlasts the passes
UNBOXED_SECONDS = 1.0  # for which an object may be in the picture before its first box

_Key = tuple[int, int]  # of a piece: its reel and its first stretch
_Basis = tuple[int | None, list[tuple[str, str, float]]]
_SavedJoins = tuple[_Basis, list[tuple[int, list[_Key], list[tuple[_Key, _Key, float, float]]]]]  # id, pieces, joins


class Mark(NamedTuple):
    """A piece of an object that was forgotten in the folder. A gallery keeps its own record."""

    anchor: Anchor
    reel: str  # the key of the first pass that the frames are of
    first_frame: int
    last_frame: int


def marks_in(folder: Path) -> list[Mark]:
    try:
        return list(json_files.read(folder / MARKS, list[Mark]))
    except FileNotFoundError:
        return []
    except ValueError:
        raise ValueError(f"{folder / MARKS} is damaged. If you delete it, forgotten objects may come back.") from None


def mark(folder: Path, pieces: Sequence[Piece], footage: Footage) -> None:
    """Have the next second pass erase these pieces, and all later ones leave them out."""
    marks = marks_in(folder)
    for piece in pieces:
        anchor = footage.anchor(piece.reel, footage.middle(piece))
        marks.append(
            Mark(anchor, footage.reels[piece.reel].key, piece.spans[0].first_frame, piece.spans[-1].last_frame)
        )
    json_files.write(marks, folder / MARKS, list[Mark])


class Forgotten:
    def __init__(self, store: Store | None, at: Footage, plan: Plan, work: Path) -> None:
        self._footage = at
        self._plan = plan
        self._work = work
        self._marks = [(spot, one) for one in marks_in(work.parent) if (spot := at.find(one.anchor))]
        files = [file for reel in at.reels for file in reel.files]
        gone: list[tuple[File, Trace]] = []
        kept: list[tuple[File, sightings.Stored]] = []
        if store:
            with store.database.transaction():
                for file in files:
                    gone += [(file, own) for own in sightings.forgotten(store.database, [file.recording.fingerprint])]
                for file in files if gone else ():
                    kept += [(file, own) for own in sightings.stored(store.database, [file.recording.fingerprint])]
        self._visits = [(spot, file, trace) for file, trace in gone for spot in self._spots(file, trace)]
        traces = [(file, Trace.read(own.trace)) for file, own in kept if own.trace]
        self._others = [spot for file, trace in traces for spot in self._spots(file, trace)]

    @property
    def has_marks(self) -> bool:
        return bool(self._marks)

    def set_apart(self, constraints: Constraints) -> None:
        """Cut each forgotten visit from any object that the gallery still has, as after its `reject`."""
        for spot, file, trace in self._visits:
            with suppress(ConflictError):  # its box is of no track now, or nothing would be left
                pieces = constraints.group_at(spot).pieces
                other = next((other for other in self._others if any(map(other.is_in, pieces))), None)
                if other:
                    first = file.seconds_before + min(first for first, _ in trace.spans) - 1e-3
                    last = file.seconds_before + max(last for _, last in trace.spans) + 1e-3
                    frames = [spot.frame, *self._footage.rows[spot.reel].between(first, last)["frame"].tolist()]
                    constraints.carve(spot, min(frames), max(frames), other, "the gallery's 'forget'")

    def drop(self, constraints: Constraints) -> None:
        """A mark takes only its own frames, so that no `undo` has another object erased with them.

        In a pass with other settings the pieces differ, and it takes the whole object that it points at.
        """
        for spot, one in self._marks:
            if one.reel == self._plan.reels[spot.reel].key:
                with suppress(ConflictError):  # its box is of no track
                    constraints.take_out(spot, one.first_frame, one.last_frame)
        constraints.groups = [
            replace(group, id=0) if self._is_forgotten(group) else group for group in constraints.groups
        ]

    def is_in_a_first_frame(self, groups: Sequence[Group]) -> bool:
        """Whether a camera's first frame, which the report has as a backdrop, may show a forgotten object."""
        reels = self._plan.reels
        firsts = {reel.camera: number for number, reel in reversed(list(enumerate(reels)))}.values()
        gone = (piece for group in groups if self._is_forgotten(group) for piece in group.pieces)
        begun = ((piece.reel, piece.spans[0].first - reels[piece.reel].files[0].seconds_before) for piece in gone)
        return any(reel in firsts and second <= UNBOXED_SECONDS for reel, second in begun)

    def erase(self, joined: Sequence[Group], amended: Sequence[Group]) -> bool:
        """Rewrite the passes, given the groups before and after corrections. Says whether there was anything to erase.

        The fragments of the same reels lose their pictures and vectors too, since nobody knows whose they are.
        """
        gone = [piece for group in amended if self._is_forgotten(group) for piece in group.pieces]
        reels = {piece.reel for piece in gone if piece.appearance or piece.picture}
        if not reels:
            return False
        _save_joins(joined, self._plan, self._work)
        counted = [piece for group in amended if group.id for piece in group.pieces]
        fragments = {_key(piece) for group in joined if not group.id for piece in group.pieces}
        fragments -= set(map(_key, counted))
        # A correction may have cut a piece in two. Both parts then have its key and picture, and one has its vector.
        shared = {_key(piece) for piece in counted}
        pictures = set(map(_key, gone)) | fragments
        appearances = {_key(piece) for piece in gone if piece.appearance} | fragments
        for reel in reels:
            name = self._plan.reels[reel].key
            done = passes.load(self._work, name)
            assert done is not None
            for piece in done.pieces:
                key = reel, piece.stretches[0]
                piece.picture = None if key in pictures else piece.picture
                piece.appearance = None if key in appearances else piece.appearance
                piece.forgotten |= key in pictures and key not in shared and key not in fragments
            passes.save(done, self._work, name)
        return True

    def _is_forgotten(self, group: Group) -> bool:
        spots = [visit[0] for visit in self._visits] + [mark[0] for mark in self._marks]
        return any(piece.forgotten or any(spot.is_in(piece) for spot in spots) for piece in group.pieces)

    def _spots(self, file: File, trace: Trace) -> Iterator[Spot]:
        return filter(None, map(self._footage.find, anchors_of(file, trace)))


def joined(pieces: Sequence[Piece], joiner: Joiner, plan: Plan, work: Path) -> list[Group]:
    """The groups before any correction, as `numbering.visitors` gives them, or gave them before someone was erased."""
    remembered = [piece for piece in pieces if not piece.forgotten]
    groups = numbering.visitors(remembered, joiner, plan.count)  # always, to infer which cameras overlap
    by_key = {_key(piece): piece for piece in pieces}
    with suppress(FileNotFoundError, ValueError):
        basis, saved = json_files.read(work / JOINS, _SavedJoins)
        if basis == _basis(plan):
            groups = []
            for id, keys, joins in saved:
                singles = (joiner.single(by_key[key]) for key in keys)
                made = [Join(by_key[a], by_key[b], odds, seconds) for a, b, odds, seconds in joins]
                groups.append(replace(reduce(lambda a, b: a.joined(b, SAME), singles), id=id, joins=made))
            return groups
    return groups + [joiner.single(piece) for piece in pieces if piece.forgotten]


def _save_joins(groups: Sequence[Group], plan: Plan, work: Path) -> None:
    saved = []
    for group in groups:
        joins = [(_key(join.a), _key(join.b), join.odds, join.seconds) for join in group.joins]
        saved.append((group.id, list(map(_key, group.pieces)), joins))
    json_files.write((_basis(plan), saved), work / JOINS, _SavedJoins)


def _basis(plan: Plan) -> _Basis:
    """All that the joins depend on. The tracker's settings are in the passes' keys."""
    return plan.count, [(reel.key, reel.camera, reel.offset) for reel in plan.reels]


def _key(piece: Piece) -> _Key:
    return piece.reel, piece.stretches[0]
