"""What a gallery has stored of this footage before. It gives a rerun the same ids, and keeps what people corrected."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from ..gallery import footage
from ..gallery.footage import Stored, Trace
from ..gallery.store import Store
from .amending import Amender, ConflictError
from .groups import Group
from .reels import File
from .spots import Footage, Spot
from .statements import Anchor, Statement
from .visits import Stay

SAME_TIME = 0.5  # IoU in time, by which a sighting with no trace is found


class Earlier:
    def __init__(self, store: Store, at: Footage, amender: Amender) -> None:
        self._footage = at
        self._amender = amender
        files = [(number, file) for number, reel in enumerate(at.reels) for file in reel.files]
        self._files = {file.name: file for _, file in files}
        database = store.database
        with database.transaction():
            former = footage.former_fingerprints(database, [file.recording for _, file in files])
            keys = {f.name: [f.recording.fingerprint, *former.get(f.recording.fingerprint, [])] for _, f in files}
            self.of_file = {name: footage.stored(database, own) for name, own in keys.items()}
            self._forgotten = [
                (file, trace) for _, file in files for trace in footage.forgotten(database, keys[file.name])
            ]
            self._named = {entry.id for entry in store.names()}
        spots = {(file.name, one): self._locate(n, file, one) for n, file in files for one in self.of_file[file.name]}
        self._spots = {key: spot for key, spot in spots.items() if spot}
        self._lost = [one for (_, one), spot in spots.items() if one.stated and not spot]

    def amend(self) -> list[str]:
        """Part the visits that were given to another id from their objects, and join them to that id's."""
        notes = [
            f"The correction of visit v{one.number} is not applied: nothing was tracked there." for one in self._lost
        ]
        for file, trace in self._forgotten:
            try:
                self._amender.apply(Statement(kind="drop", a=_anchor(file, trace)), "the gallery")
            except ConflictError:  # nothing is there any more
                continue
        stated = [(name, one, spot) for (name, one), spot in self._spots.items() if one.stated]
        for step in (self._part, self._join):
            for name, one, spot in stated:
                try:
                    step(name, one, spot)
                except ConflictError as error:
                    notes.append(f"Visit v{one.number} can't be of id {one.id}, as the gallery says: {error}.")
        return notes

    def ids_of(self, groups: Sequence[Group]) -> list[int]:
        """Each id goes to the group that has most of its visits, and a name to all that have one. The others get 0."""
        votes = Counter[tuple[Group, int]]()
        for group, own in self._found_in(groups).items():
            for name, one in own:
                kept = any(map(self._piece_at(self._spots[name, one], group), self._amender.keepers))
                votes[group, one.id] += (one.last_frame - one.first_frame + 1) * (10**6 if one.stated or kept else 1)
        ids: dict[Group, int] = {}
        taken: set[int] = set()
        for (group, id), _ in votes.most_common():
            if group not in ids and (id not in taken or id in self._named):
                ids[group] = id
                taken.add(id)
        return [ids.get(group, 0) for group in groups]

    def within(self, group: Group, stay: Stay) -> list[Stored]:
        """The sightings of a group's id that share frames with one of its stays."""
        own = self.of_file[stay.file.name]
        return [
            s for s in own if s.id == group.id and s.first_frame <= stay.last.frame and s.last_frame >= stay.first.frame
        ]

    def _part(self, name: str, one: Stored, spot: Spot) -> None:
        group = self._amender.group_at(spot)
        others = [key for key in self._found_in([group])[group] if key[1].id != one.id]
        if others:
            before = self._files[name].frames_before
            source = f"the gallery's visit v{one.number}"
            self._amender.carve(spot, before + one.first_frame, before + one.last_frame, self._spots[others[0]], source)

    def _join(self, name: str, one: Stored, spot: Spot) -> None:
        own = [(other.stated, place) for (_, other), place in self._spots.items() if other.id == one.id]
        self._amender.merge(spot, min(own)[1], f"the gallery's visit v{one.number}")

    def _found_in(self, groups: Sequence[Group]) -> dict[Group, list[tuple[str, Stored]]]:
        pieces = defaultdict(list)
        for group in groups:
            for piece in group.pieces:
                for stretch in piece.stretches:
                    pieces[piece.reel, stretch].append((piece, group))
        found = defaultdict(list)
        for key, spot in self._spots.items():
            for piece, group in pieces.get((spot.reel, spot.stretch), ()):
                if spot.is_in(piece):
                    found[group].append(key)
        return found

    def _piece_at(self, spot: Spot, group: Group) -> Callable[[Spot], bool]:
        """A test of whether another spot had the same live id."""
        piece = next(piece for piece in group.pieces if spot.is_in(piece))
        same = [one for one in group.pieces if (one.reel, one.live_id) == (piece.reel, piece.live_id)]
        return lambda other: any(map(other.is_in, same))

    def _locate(self, reel: int, file: File, one: Stored) -> Spot | None:
        if one.trace:
            return self._footage.find(_anchor(file, Trace.read(one.trace)))
        first, last = file.frames_before + one.first_frame, file.frames_before + one.last_frame
        best = None
        most = SAME_TIME
        for group in self._amender.groups:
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
        row = self._footage.middle(best) if best else None
        return None if row is None else Spot(reel, int(row["stretch"]), int(row["frame"]))


def _anchor(file: File, trace: Trace) -> Anchor:
    return Anchor(file=file.name, second=trace.second, box=trace.box, fingerprint=file.recording.fingerprint)
