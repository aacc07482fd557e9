"""What happens at one camera, as the JSON objects that `watch` tells."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np

from ..common import limits
from ..common.arrays import Floats, Pixels
from ..common.classes import family_of
from ..common.places import ON_THEIR_FEET, Place, check_fit, in_pixels
from ..common.settings import Settings
from ..core.merges import KEPT_MERGES
from ..core.visits import Announcer, Event, LiveVisit, LiveVisits, Moment, Transfer, VisitChanges
from ..results.passages import Passage, PassageCounter
from .observers import Box, Message, PictureMaker, Seen, TrackedFrame
from .tracking import CameraStep

_PICTURED = ("arrived", "named", "crossed", "entered")  # the other events repeat their visit's latest picture


def message(event: str, camera: str, time: float, fields: Message | None = None) -> Message:
    """One event as a JSON object. The `fields` that are None are left out."""
    stamp = datetime.fromtimestamp(time).astimezone().isoformat(timespec="milliseconds")
    given = {key: value for key, value in (fields or {}).items() if value is not None}
    return {"event": event, "camera": camera, "time": stamp, **given}


@dataclass
class _Record:
    """What has been told of a visit, and what is still to tell."""

    visit: LiveVisit
    label: str = field(default_factory=lambda: uuid.uuid4().hex[:16])  # the `visit` of its messages
    is_label_told: bool = False
    has_arrived: bool = False
    box: Box = (0, 0, 0, 0)  # its latest
    image: Pixels | None = None  # that the box is from, until a picture is made of it
    picture: str | None = None
    held: list[Passage] = field(default_factory=list)  # until it has arrived
    entries: dict[str, Message] = field(default_factory=dict)  # by zone: the `entered` that has had no `exited`

    def seen(self) -> Seen:
        track = self.visit.track
        name = track.name.text if track.name else None
        return Seen(self.visit.id, name, track.cls, self.label, self.box, tuple(self.entries))


class CameraEvents:
    """Turns a camera's tracked frames into messages.

    Every `arrived` has one `left`, and every `entered` one `exited`, with the same `id` and `visit`. A visit's
    passages wait until it has arrived. They are counted by visit and not by id, so that they follow a corrected id.
    """

    def __init__(
        self,
        camera: str,
        settings: Settings,
        picture: PictureMaker | None = None,
        told_ids: dict[int, None] | None = None,
    ) -> None:
        """`told_ids` are those that have arrived, the latest last. Cameras that share their ids must share it."""
        self._camera = camera
        self._settings = settings
        self._picture = picture
        self._told_ids = {} if told_ids is None else told_ids
        self._visits = LiveVisits(settings.visit_gap)
        self._announcer = Announcer()
        self._counter = PassageCounter(camera, [], settings.visit_gap)  # its ids are the keys of visits
        self._size: tuple[int, int] | None = None  # of the picture that the places are in
        self._records: dict[int, _Record] = {}  # of the open visits, by their keys
        self._messages: list[Message] = []  # of the present frame

    def use_places(self, places: Sequence[Place], size: tuple[int, int]) -> None:
        """They are in a picture of this width and height. Raises `ValueError` if one misses it."""
        check_fit(self._camera, places, size)
        self._counter = PassageCounter(self._camera, in_pixels(places, size), self._settings.visit_gap)
        self._size = size

    def observe(self, step: CameraStep) -> tuple[list[Message], TrackedFrame]:
        result = step.result
        changes = self._visits.update(result, Moment(result.now, step.time, None), self._camera)
        self._messages = []

        # 1. End what has been out of sight for too long.
        self._take(self._counter.expire(step.time))
        self._end(changes.ended)

        # 2. Follow the corrections of ids.
        for gone, into in result.changes.merged.items():
            self._tell_merge(gone, into, step.time)
        for transfer in changes.transfers:
            if transfer.whole:
                self._hand_on(transfer)

        # 3. Take in the boxes.
        for record in self._records.values():
            if record.has_arrived:  # so that those out of sight keep no old frames in memory
                record.image = None
        shown = [self._record_of(visit) for visit in changes.seen]
        for record, box in zip(shown, np.rint(result.rows[:, :4]).astype(int).tolist(), strict=True):
            record.box = tuple(box)
            record.image = step.image if self._picture else None
        if self._size is not None and step.size is not None:
            xyxy = result.rows[:, :4] * np.tile(np.divide(self._size, step.size), 2)
            self._count(changes.seen, xyxy, step.time, result.now)

        # 4. Tell who has arrived, and then their passages.
        self._announce(changes._replace(ended=[]))
        present = [record for record in self._records.values() if record.has_arrived]
        for record in present:
            self._release(record)
        for place, key, since in self._counter.stays():
            if self._records[key].has_arrived and place not in self._records[key].entries:
                self._enter(self._records[key], place, since)

        seen = [one.seen() for one in shown], [one.seen() for one in present]
        return self._messages, TrackedFrame(self._camera, step.time, step.image, *seen)

    def close(self) -> list[Message]:
        self._messages = []
        self._end(self._visits.close().ended)
        return self._messages

    def _record_of(self, visit: LiveVisit) -> _Record:
        if visit.key not in self._records:
            self._records[visit.key] = _Record(visit)
        return self._records[visit.key]

    def _end(self, visits: Iterable[LiveVisit]) -> None:
        for visit in visits:
            record = self._records[visit.key]
            self._take(self._counter.forget(visit.key))
            has_crossed = any(passage.kind == "crossing" for passage in record.held)
            # What has crossed a line is no flicker of the detector, however fast it was.
            counted = replace(visit, shown=max(visit.shown, limits.VISIT_SECONDS)) if has_crossed else visit
            for event in self._announcer.events(VisitChanges([], [counted], [])):
                if event.kind == "left":
                    self._release(record)
                self._tell_event(record, event)
            del self._records[visit.key]

    def _tell_merge(self, gone: int, into: int, time: float) -> None:
        """A merge is told where the id is present, or else once, if any camera has told of it."""
        record = next((one for one in self._records.values() if one.visit.id == gone and one.has_arrived), None)
        if record is not None:
            self._tell("merged", record, time, into=into)
        elif gone in self._told_ids:
            self._messages.append(message("merged", self._camera, time, {"id": gone, "into": into}))
        self._told_ids.pop(gone, None)

    def _hand_on(self, transfer: Transfer) -> None:
        """Let a visit go on under another id, with its passages."""
        source = self._records[transfer.source.key]
        target = self._record_of(transfer.target)
        if source.visit.last.second >= target.visit.last.second:
            target.box = source.box
            target.image = source.image
        self._take(self._counter.merge(source.visit.key, target.visit.key))
        target.picture = target.picture or source.picture
        target.held += source.held
        if not target.is_label_told:
            target.label = source.label
            target.is_label_told = source.is_label_told
        for place, entry in source.entries.items():
            if place in target.entries:  # both were told to be in the zone, and are one stay from now on
                self._exit(target, entry, source.visit.last.time, 0.0)
            else:
                target.entries[place] = entry

    def _count(self, visits: Sequence[LiveVisit], xyxy: Floats, time: float, second: float) -> None:
        """Follow the visits' boxes, `[visit, 4]`, at the places. `second` is `time` on the tracker's clock."""
        keys = np.array([visit.key for visit in visits], np.int64)
        ltwh = np.column_stack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
        families = [family_of(visit.track.cls, self._settings.kinds) for visit in visits]
        on_feet = np.array([family in ON_THEIR_FEET for family in families], bool)
        for row, visit in enumerate(visits):
            if visit.first.second == second:  # a new box is held back for a moment, in which it may cross a line
                origin = visit.track.origin
                width, height = ltwh[row, 2:]
                first = np.array([[origin.x - width / 2, origin.y - height / 2, width, height]])
                began = np.array([time - (second - origin.time)])
                self._take(self._counter.observe(began, keys[[row]], first, on_feet[[row]]))
        self._take(self._counter.observe(np.full(len(keys), time), keys, ltwh, on_feet))

    def _announce(self, changes: VisitChanges) -> None:
        """Tell the events of the visits that go on. A visit leaves here only if it goes on under another id."""
        handed_on = {one.source.id: one for one in changes.transfers if one.whole}
        gone = {id: self._records.pop(one.source.key) for id, one in handed_on.items()}
        staying = {record.visit.id: record for record in self._records.values()}
        for event in self._announcer.events(changes):
            if event.kind == "left":
                self._tell_event(gone[event.id], event, into=handed_on[event.id].target.id)
            else:
                self._tell_event(staying[event.id], event)

    def _take(self, passages: Iterable[Passage]) -> None:
        for passage in passages:
            record = self._records[passage.id]
            if passage.place in record.entries:
                self._exit(record, record.entries.pop(passage.place), passage.end, passage.end - passage.start)
            else:
                record.held.append(passage)

    def _release(self, record: _Record) -> None:
        for passage in sorted(record.held, key=lambda passage: passage.start):
            if passage.kind == "crossing":
                self._tell("crossed", record, passage.start, place=passage.place, direction=passage.direction)
            else:
                entry = self._tell("entered", record, passage.start, place=passage.place)
                self._exit(record, entry, passage.end, passage.end - passage.start)
        record.held = []

    def _enter(self, record: _Record, place: str, time: float) -> None:
        record.entries[place] = self._tell("entered", record, time, place=place)

    def _exit(self, record: _Record, entry: Message, time: float, seconds: float) -> None:
        into = record.visit.id if record.visit.id != entry["id"] else None
        as_entered = {key: entry[key] for key in ("id", "visit", "place")}
        self._tell("exited", record, time, **as_entered, seconds=round(seconds, 3), into=into)

    def _tell_event(self, record: _Record, event: Event, into: int | None = None) -> None:
        if event.kind == "arrived":
            record.has_arrived = True
            record.is_label_told = True
            self._told_ids.pop(event.id, None)
            self._told_ids[event.id] = None
            if len(self._told_ids) > KEPT_MERGES:
                del self._told_ids[next(iter(self._told_ids))]
        seconds = round(event.seconds, 3) if event.kind == "left" else None
        self._tell(event.kind, record, event.time, seconds=seconds, into=into)

    def _tell(self, event: str, record: _Record, time: float, **more: Any) -> Message:
        if event in _PICTURED and self._picture is not None and record.image is not None:
            record.picture = self._picture(self._camera, record.box, record.image)
            record.image = None
        seen = record.seen()
        fields = {"id": seen.id, "name": seen.name, "class": seen.cls, "visit": seen.visit, "box": list(seen.box)}
        self._messages.append(message(event, self._camera, time, fields | {"picture": record.picture} | more))
        return self._messages[-1]
