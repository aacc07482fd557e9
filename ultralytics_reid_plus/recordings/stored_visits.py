"""What a gallery has stored of this footage before. It gives a rerun the same ids, and keeps what people corrected."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..corrections.entries import Anchor
from ..gallery.store import sightings
from ..gallery.store.identities import Store
from ..gallery.store.sightings import Stored, Trace
from .joining.anchors import Footage, Spot
from .joining.constraints import ConflictError, Constraints
from .joining.groups import Group
from .output.visits import VisitPart
from .tracking.reels import File

SAME_TIME = 0.5  # IoU in time, by which a sighting with no trace is found


class _Found(NamedTuple):
    file: str
    stored: Stored
    spot: Spot


class StoredVisits:
    def __init__(self, store: Store, at: Footage, constraints: Constraints) -> None:
        self._footage = at
        self._constraints = constraints
        files = [(number, file) for number, reel in enumerate(at.reels) for file in reel.files]
        self._files = {file.name: file for _, file in files}
        database = store.database
        with database.transaction():
            former = sightings.former_fingerprints(database, [file.recording for _, file in files])
            keys = {f.name: [f.recording.fingerprint, *former.get(f.recording.fingerprint, [])] for _, f in files}
            stored = {name: sightings.stored(database, own) for name, own in keys.items()}
            self._named = {entry.id for entry in store.names()}
        self.of_file = {name: [one for one in own if not one.dropped] for name, own in stored.items()}
        found = {(file.name, one): self._locate(n, file, one) for n, file in files for one in stored[file.name]}
        self._sightings = [_Found(name, one, spot) for (name, one), spots in found.items() for spot in spots]
        self._lost = [one for (_, one), spots in found.items() if one.stated and not one.dropped and not spots]
        pieces = (piece for group in constraints.groups for piece in group.pieces)
        self._live_ids = {(piece.reel, stretch): piece.live_id for piece in pieces for stretch in piece.stretches}
        self._on_track = defaultdict(list)  # by reel and live id
        for one in self._sightings:
            self._on_track[one.spot.reel, self._live_ids.get(one.spot[:2])].append(one)

    def amend(self) -> list[str]:
        """Move each corrected visit to the object of its id. Returns a note on each for which that can't be done."""
        notes = [
            f"The correction of visit v{one.number} is not applied: nothing was tracked there." for one in self._lost
        ]
        for step, found in itertools.product((self._part, self._join), self._sightings):
            number = found.stored.correction
            try:
                if found.stored.stated:
                    step(found, f"correction {number}" if number else f"the gallery's visit v{found.stored.number}")
            except ConflictError as error:
                notes.append(f"Visit v{found.stored.number} can't be of id {found.stored.id}, as was said: {error}.")
        return list(dict.fromkeys(notes))

    def drop(self) -> None:
        """Take the ids from the objects whose visits the gallery's log has dropped."""
        dropped = set()
        for found in (found for found in self._sightings if found.stored.dropped):
            with suppress(ConflictError):  # its box is of no track now
                dropped.add(self._constraints.group_at(found.spot))
        groups = self._constraints.groups
        self._constraints.groups = [replace(group, id=0) if group in dropped else group for group in groups]

    def at(self, reel: int, live_id: int | None, frame: int) -> Stored | None:
        """The sighting that had a live track's box on a frame of a reel."""
        for name, one, _ in self._on_track.get((reel, live_id), ()):
            if one.first_frame <= frame - self._files[name].frames_before <= one.last_frame:
                return one
        return None

    def ids_of(self, groups: Sequence[Group]) -> list[int]:
        """Each id goes to the group that has most of its visits, and a name to all that have one. The others get 0."""
        votes = Counter[tuple[Group, int]]()
        for group, own in self._found_in(groups).items():
            for _, one, spot in own:
                firm = one.stated or self._keeps_id(spot, group)
                votes[group, one.id] += (one.last_frame - one.first_frame + 1) * (10**6 if firm else 1)
        for keeper in self._constraints.keepers:  # it counts for more than any visit, which a swap may have cut in two
            stored = self.at(keeper.reel, self._live_ids.get(keeper[:2]), keeper.frame)
            holder = next((group for group in groups if any(map(keeper.is_in, group.pieces))), None)
            if stored and holder and not stored.dropped:
                votes[holder, stored.id] += 10**15
        ids: dict[Group, int] = {}
        taken: set[int] = set()
        for (group, id), _ in votes.most_common():
            if group not in ids and (id not in taken or id in self._named):
                ids[group] = id
                taken.add(id)
        return [ids.get(group, 0) for group in groups]

    def within(self, group: Group, part: VisitPart) -> list[Stored]:
        """The sightings of a group's id that share frames with one of its parts."""
        own = self.of_file[part.file.name]
        return [
            s
            for s in own
            if s.id == group.id
            and s.first_frame <= part.last.position.frame
            and s.last_frame >= part.first.position.frame
        ]

    def _part(self, found: _Found, source: str) -> None:
        name, one, spot = found
        group = self._constraints.group_at(spot)
        other = next((other for other in self._found_in([group])[group] if other.stored.id != one.id), None)
        if other:
            before = self._files[name].frames_before
            self._constraints.carve(spot, before + one.first_frame, before + one.last_frame, other.spot, source)

    def _join(self, found: _Found, source: str) -> None:
        own = [(other.stored.stated, other.spot) for other in self._sightings if other.stored.id == found.stored.id]
        spot = min(own)[1]
        if self._constraints.group_at(spot) is not self._constraints.group_at(found.spot):
            self._constraints.merge(found.spot, spot, source)

    def _found_in(self, groups: Sequence[Group]) -> dict[Group, list[_Found]]:
        pieces = defaultdict(list)
        for group in groups:
            for piece in group.pieces:
                for stretch in piece.stretches:
                    pieces[piece.reel, stretch].append((piece, group))
        found = defaultdict(list)
        for one in self._sightings:
            for piece, group in pieces.get((one.spot.reel, one.spot.stretch), ()):
                if one.spot.is_in(piece):
                    found[group].append(one)
        return found

    def _keeps_id(self, spot: Spot, group: Group) -> bool:
        """Whether a correction says so of the live id that a spot has."""
        if not self._constraints.keepers:
            return False
        piece = next(piece for piece in group.pieces if spot.is_in(piece))
        same = [one for one in group.pieces if (one.reel, one.live_id) == (piece.reel, piece.live_id)]
        return any(keeper.is_in(one) for keeper in self._constraints.keepers for one in same)

    def _locate(self, reel: int, file: File, one: Stored) -> list[Spot]:
        if one.trace:
            return list(filter(None, map(self._footage.find, anchors_of(file, Trace.read(one.trace)))))
        first, last = file.frames_before + one.first_frame, file.frames_before + one.last_frame
        best = None
        most = SAME_TIME
        for group in self._constraints.groups:
            own = [
                p
                for p in group.pieces
                if p.reel == reel and p.spans[0].first_frame <= last and p.spans[-1].last_frame >= first
            ]
            if own:
                begins = first, min(piece.spans[0].first_frame for piece in own)
                ends = last + 1, max(piece.spans[-1].last_frame for piece in own) + 1
                share = (min(ends) - max(begins)) / (max(ends) - min(begins))
                if share > most:
                    best = max(own, key=lambda piece: piece.seconds)
                    most = share
        if best is None:
            return []
        row = self._footage.middle(best)
        return [Spot(reel, int(row["stretch"]), int(row["frame"]))]


def anchors_of(file: File, trace: Trace) -> list[Anchor]:
    fingerprint = file.recording.fingerprint
    return [Anchor(file=file.name, second=second, box=box, fingerprint=fingerprint) for second, box in trace.boxes]
