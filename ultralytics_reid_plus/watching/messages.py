"""What happens at one camera, as the JSON objects that `watch` tells."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.places import Passage, Place, Watcher
from ..core.events import Event

Message = dict[str, Any]


def message(event: str, camera: str, time: float, fields: Message | None = None) -> Message:
    """Without the `fields` that are None."""
    stamp = datetime.fromtimestamp(time).astimezone().isoformat(timespec="milliseconds")
    given = {key: value for key, value in (fields or {}).items() if value is not None}
    return {"event": event, "camera": camera, "time": stamp, **given}


def of_visit(event: Event) -> Message:
    seconds = round(event.seconds, 3) if event.kind == "left" else None
    fields = {"id": event.id, "name": event.name, "class": event.cls, "seconds": seconds}
    return message(event.kind, event.camera, event.time, fields)


class Places:
    """Every `entered` is followed by one `exited` of the same id and place."""

    def __init__(self, camera: str, places: Sequence[Place], gap: float) -> None:
        self._camera = camera
        self._watcher = Watcher(camera, places, gap)
        self._objects: dict[int, Message] = {}  # by id: what is told of it
        self._inside: set[tuple[str, int]] = set()  # the zones and ids that have been told of

    def observe(
        self,
        time: float,
        objects: Sequence[Message],
        xyxy: Floats,
        merged: dict[int, int],
        size: tuple[int, ...] | None,
    ) -> list[Message]:
        """Each of a frame's `objects` has an id, a name and a class."""
        self._objects |= {one["id"]: one for one in objects}
        ids: Ints = np.array([one["id"] for one in objects], np.int64)
        ltwh = np.column_stack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
        passages = self._watcher.expire(time)
        for gone, into in merged.items():
            passages += self._watcher.merge(gone, into)
        passages += self._watcher.observe(np.full(len(ids), time), ids, ltwh)
        messages = self._of_passages(passages)
        for place, id, since in self._watcher.stays():
            if (place, id) not in self._inside:
                self._inside.add((place, id))
                messages.append(self._message("entered", since, id, place))
        self._objects = {id: self._objects[id] for id in self._watcher.ids() if id in self._objects}
        return messages

    def close(self) -> list[Message]:
        return self._of_passages(self._watcher.close())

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
