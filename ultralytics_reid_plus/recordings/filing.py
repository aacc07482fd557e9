"""Gives a recording's objects a gallery's ids and names, and stores their visits there."""

from __future__ import annotations

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..common import log
from ..common.classes import Space
from ..common.settings import Settings
from ..core.identity.prior import SAME
from ..corrections.entries import Statement
from ..gallery.derivation import derive
from ..gallery.store import corrections, sightings
from ..gallery.store.identities import Store
from ..gallery.store.records import VisitReport
from ..gallery.store.sightings import Stored, Trace
from .gallery_matching import GalleryMatcher
from .joining.anchors import Footage
from .joining.constraints import Constraints
from .joining.groups import Group
from .joining.joiner import Joiner, SpaceSummary
from .joining.questions import NameDoubt
from .output.visits import PartKey, VisitPart, parts_of
from .stored_visits import StoredVisits

PICTURES = 3  # the most that are stored of a visit


class Filing:
    """Only files that were tracked to their end are stored. What the gallery has of the others stays as it is."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        spaces: Mapping[Space, SpaceSummary],
        at: Footage,
        joiner: Joiner,
        constraints: Constraints,
    ) -> None:
        self._store = store
        self._settings = settings
        self._spaces = spaces
        self._footage = at
        self._joiner = joiner
        self._constraints = constraints
        self._earlier = StoredVisits(store, at, constraints)
        self.numbers: dict[PartKey, int] = {}  # of the parts, once they are filed
        self.name_doubts: list[NameDoubt] = []  # once the groups are filed
        self._cause: Statement | None = None  # the new entry to which changes of visits' ids are put down

    def amend(self) -> list[str]:
        """Apply the gallery's own corrections. Returns a note on each that can't hold."""
        return self._earlier.amend()

    def drop(self) -> None:
        self._earlier.drop()

    def share(self, entry: Statement, after: int) -> Statement:
        """Log in the gallery an entry that was decided in the footage. Returns it with its number there."""
        assert entry.a is not None
        spot = self._footage.find(entry.a)
        stored = spot and self._earlier.ids_of([self._constraints.group_at(spot)])[0]
        if not stored:  # its file is not whole, so the gallery has nothing of it
            return entry.model_copy(update={"number": after + 1})
        own = Statement(kind=entry.kind, said=entry.said, into=stored, by_boxes=True)
        self._cause = corrections.add(self._store.database, own, None, after)
        number = self._cause.number
        return entry.model_copy(update={"number": number, "gallery": self._store.serial, "taught": (number,)})

    def file(self, groups: Sequence[Group], always: set[str]) -> list[Group]:
        """Returns one group for each id. Those of the classes in `always` get the nearest name that is free."""
        groups = [replace(group, id=id) for group, id in zip(groups, self._earlier.ids_of(groups), strict=True)]
        matcher = GalleryMatcher(self._store, self._settings, self._compatible, groups)
        self.name_doubts = matcher.recognise(self._spaces, always)
        with self._store.writing() as revision:
            groups = self._number(groups)
            self._write(groups, revision)
            names = {entry.id: entry.name for entry in self._store.names()}
            corrected = sightings.corrected(self._store.database) & {group.id for group in groups}
            classes = {row.id: row.cls for row in map(self._store.read, corrected) if row}
        return [
            replace(group, name=group.name or names.get(group.id), stated_cls=classes.get(group.id, group.stated_cls))
            for group in groups
        ]

    def _compatible(self, a: Group, b: Group) -> bool:
        return self._joiner.possible(a, b) and self._constraints.allowed(a, b)

    def _number(self, groups: Sequence[Group]) -> list[Group]:
        by_id: dict[int, Group] = {}
        for group in groups:
            id = self._store.current(group.id) if group.id else None
            if id in by_id and self._compatible(by_id[id], group):
                by_id[id] = by_id[id].joined(group, SAME)
                continue
            if id in by_id:
                log.warn(f"two objects can't both be id {id}, since they are on screen together. One gets a new id.")
            if id is None or id in by_id:
                id = self._store.new_row(group.cls).id
            by_id[id] = replace(group, id=id)
        return list(by_id.values())

    def _write(self, groups: Sequence[Group], revision: int) -> None:
        database = self._store.database
        parts = [
            (group, part)
            for group in groups
            for part in parts_of(group, self._footage.reels, self._settings.visit_gap)
            if part.file.whole and group.space in self._spaces and group.appearance
        ]
        parts.sort(key=lambda one: one[1].first.time)
        reports = [self._report(group, part) for group, part in parts]
        new = []
        kept = {}
        own_ids = {}  # by token: what a new sighting's id is without the corrections
        moves = {}  # by token: the id that the new entry gives it
        heirs = defaultdict(list)  # of the earlier sightings, by number
        for (group, part), report in zip(parts, reports, strict=True):
            before = self._earlier.within(group, part)
            frames = part.first.position.frame, part.last.position.frame
            same = [one for one in before if (one.first_frame, one.last_frame) == frames]
            if same and same[0].token not in kept:
                kept[same[0].token] = report
            else:
                new.append(report)
                origin = before[0] if before else self._origin(part)
                own_id = own_ids[report.token] = origin.own_id if origin else group.id
                merged = (one.first_id for one in before if one.stated and one.first_id != one.own_id)
                report.first_id = next(merged, own_id)
                if origin and not before:
                    moves[report.token] = group.id
            for one in before:
                heirs[one.number].append(report.token)
        renamed: dict[str, str] = {}
        for reel in self._footage.reels:
            for file in (file for file in reel.files if file.whole):
                tokens = [one.token for one in self._earlier.of_file[file.name]]
                cameras = sightings.keep_only(database, tokens, kept, file.recording, reel.camera)
                renamed |= dict.fromkeys(cameras - {reel.camera}, reel.camera)
        sightings.rename_cameras(database, renamed)
        self._store.record(new, revision)
        numbers = sightings.numbers(database, [report.token for report in reports])
        corrections.set_ids(database, {numbers[t]: id for t, id in own_ids.items() if t in numbers}, own=True)
        corrections.follow_visits(database, {n: [numbers[t] for t in own if t in numbers] for n, own in heirs.items()})
        if self._cause:
            logged = corrections.read(database)[-1]
            entry = self._cause.model_copy(
                update={"moves": {numbers[t]: id for t, id in moves.items() if t in numbers}}
            )
            corrections.rewrite(database, logged._replace(entry=entry))
            derive(self._store, revision)
        holders = Counter(one.id for own in self._earlier.of_file.values() for one in own)
        self._store.redate(holders, revision)
        self._store.delete(sightings.never_seen(database, holders), revision)
        pairs = zip(parts, reports, strict=True)
        self.numbers = {part.key: numbers[one.token] for (_, part), one in pairs if one.token in numbers}

    def _origin(self, part: VisitPart) -> Stored | None:
        """The sighting of another id from which the new entry takes a part."""
        piece = part.slots[0].piece
        frame = part.file.frames_before + part.first.position.frame
        return self._earlier.at(piece.reel, piece.live_id, frame) if self._cause else None

    def _report(self, group: Group, part: VisitPart) -> VisitReport:
        """One with no view of its own has its object's, so that it can be seen and corrected."""
        encoder, cameras = self._spaces[group.space]
        own = list(
            dict.fromkeys(
                slot.piece for slot in part.slots if slot.piece.appearance and slot.piece.space == group.space
            )
        )
        own = own or [max((one for one in group.pieces if one.space == group.space), key=lambda piece: piece.weight)]
        best = sorted(own, key=lambda piece: -piece.picture_weight)[:PICTURES]
        pictures = [piece.picture for piece in best if piece.picture]
        trace = self._trace(part)
        where = part.file.recording.fingerprint, part.first.position.frame, part.last.position.frame, trace.boxes
        report = VisitReport.of(
            part, group.cls, encoder, hashlib.sha256(ascii(where).encode()).hexdigest()[:32], group.id
        )
        report.first_seen = report.last_seen = time.time()
        report.pictures = pictures
        report.thumbnail = next(iter(pictures), None)
        report.learned = cameras.statistics.get(part.camera)
        report.trace = trace.text()
        report.add([piece.appearance._replace(clean=True) for piece in own if piece.appearance])
        return report

    def _trace(self, part: VisitPart) -> Trace:
        before = part.file.seconds_before
        bounds = before + part.first.position.second - 1e-6, before + part.last.position.second + 1e-6
        spans = {slot: (max(slot.span.first, bounds[0]), min(slot.span.last, bounds[1])) for slot in part.slots}
        longest = {slot.piece.live_id: slot for slot in sorted(spans, key=lambda slot: spans[slot][1] - spans[slot][0])}
        boxes = []
        for slot in reversed(longest.values()):
            row = self._footage.middle(slot.piece, slot.span._replace(first=spans[slot][0], last=spans[slot][1]))
            boxes.append((round(float(row["second"]) - before, 3), self._footage.anchor(slot.piece.reel, row).box))
        seconds = [(round(first - before, 3), round(last - before, 3)) for first, last in spans.values()]
        return Trace(boxes, seconds)
