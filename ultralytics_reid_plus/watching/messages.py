"""What happens at one camera, as the JSON objects that `watch` tells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.classes import family_of
from ..common.places import ON_THEIR_FEET, Place, check_fit, in_pixels
from ..core.visits import Event
from ..results.passages import Passage, PassageCounter

Message = dict[str, Any]


def message(event: str, camera: str, time: float, fields: Message | None = None) -> Message:
    """One event as a JSON object. The `fields` that are None are left out."""
    stamp = datetime.fromtimestamp(time).astimezone().isoformat(timespec="milliseconds")
    given = {key: value for key, value in (fields or {}).items() if value is not None}
    return {"event": event, "camera": camera, "time": stamp, **given}


def of_visit(event: Event) -> Message:
    seconds = round(event.seconds, 3) if event.kind == "left" else None
    fields = {"id": event.id, "name": event.name, "class": event.cls, "seconds": seconds}
    return message(event.kind, event.camera, event.time, fields)


class Places:
    """Every `entered` is followed by one `exited` of the same id and place."""

    def __init__(
        self, camera: str, places: Sequence[Place], gap: float, kinds: Mapping[str, str] | None = None
    ) -> None:
        self._camera = camera
        self._places = places
        self._gap = gap
        self._kinds = kinds
        self._counter: PassageCounter | None = None  # from the first picture on
        self._objects: dict[int, Message] = {}  # by id: what is told of it
        self._inside: set[tuple[str, int]] = set()  # the zones and ids that have been told of

    def observe(
        self,
        time: float,
        objects: Sequence[Message],
        xyxy: Floats,
        merged: dict[int, int],
        size: tuple[int, ...] | None,
        beginnings: Mapping[int, tuple[float, float, float]] = {},
    ) -> list[Message]:
        """Each of a frame's `objects` has an id, a name and a class. `size` is that of the camera's first picture.

        A new box is held back for a moment, in which it may cross a line. So `beginnings` has, by id, how many seconds
        ago its track began, and the x and y of its centre then.
        """
        if self._counter is None:
            if size is None:
                return []
            check_fit(self._camera, self._places, size)
            self._counter = PassageCounter(self._camera, in_pixels(self._places, size), self._gap)
        self._objects |= {one["id"]: one for one in objects}
        ids: Ints = np.array([one["id"] for one in objects], np.int64)
        ltwh = np.column_stack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
        passages = self._counter.expire(time)
        for gone, into in merged.items():
            if gone in self._objects:
                self._objects.setdefault(into, self._objects[gone] | {"id": into})
            passages += self._counter.merge(gone, into)
        on_feet = np.array([family_of(one["class"], self._kinds) in ON_THEIR_FEET for one in objects], bool)
        followed = self._counter.ids()
        for row, id in enumerate(ids.tolist()):
            if id in beginnings and id not in followed:
                seconds, x, y = beginnings[id]
                first = np.array([[x - ltwh[row, 2] / 2, y - ltwh[row, 3] / 2, *ltwh[row, 2:]]])
                passages += self._counter.observe(np.array([time - seconds]), ids[[row]], first, on_feet[[row]])
        passages += self._counter.observe(np.full(len(ids), time), ids, ltwh, on_feet)
        messages = self._of_passages(passages)
        for place, id, since in self._counter.stays():
            if (place, id) not in self._inside:
                self._inside.add((place, id))
                messages.append(self._message("entered", since, id, place))
        self._objects = {id: self._objects[id] for id in self._counter.ids() if id in self._objects}
        return messages

    def close(self) -> list[Message]:
        return self._of_passages(self._counter.close() if self._counter else [])

    def _of_passages(self, passages: Sequence[Passage]) -> list[Message]:
        messages = []
        for id, _, place, kind, direction, start, end in passages:
            if kind == "crossing":
                messages.append(self._message("crossed", start, id, place, direction=direction))
            else:
                self._inside.remove((place, id))
                messages.append(self._message("exited", end, id, place, seconds=round(end - start, 3)))
        return messages

    def _message(self, event: str, time: float, id: int, place: str, **more: Any) -> Message:
        return message(event, self._camera, time, self._objects[id] | {"place": place} | more)
