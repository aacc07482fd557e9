"""The pictures of events. Each has a URL of its own, whose random key is all that one needs to open it."""

from __future__ import annotations

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from ..appearance.crops import jpeg, shrunk
from ..common.arrays import Pixels
from ..watching.observers import Box, Message, Observer

PATH = "/snapshots/"
MOST_PICTURES = 2000
MOST_BYTES = 32 * 2**20
LONGEST_SIDE = 480  # pixels
MARGIN = 0.15  # around the box, as a share of its longer side


class Snapshot(NamedTuple):
    jpeg: bytes
    ids: set[int]  # all that events have called its object


class Snapshots(Observer):
    """Keeps the latest in memory."""

    def __init__(self, is_forgotten: Callable[[int], bool]) -> None:
        self.root = ""  # of the URLs, such as http://192.168.1.5:8090
        self._is_forgotten = is_forgotten
        self._kept: OrderedDict[str, Snapshot] = OrderedDict()  # by file name, the oldest first
        self._bytes = 0
        self._lock = threading.Lock()  # never held while the gallery is read, since the loop waits for it

    def take(self, camera: str, box: Box, image: Pixels) -> str | None:
        """Keep the part of a BGR image around a box, and return its URL."""
        left, top, right, bottom = box
        margin = round(MARGIN * max(right - left, bottom - top))
        left, top, right, bottom = (max(at, 0) for at in (left - margin, top - margin, right + margin, bottom + margin))
        crop = image[top:bottom, left:right]
        if not crop.size:
            return None
        snapshot = Snapshot(jpeg(shrunk(crop, LONGEST_SIDE)), set())
        name = f"{secrets.token_urlsafe(18)}.jpg"
        with self._lock:
            self._kept[name] = snapshot
            self._bytes += len(snapshot.jpeg)
            while len(self._kept) > MOST_PICTURES or self._bytes > MOST_BYTES:
                self._bytes -= len(self._kept.popitem(last=False)[1].jpeg)
        return f"{self.root}{PATH}{name}"

    def on_message(self, message: Message) -> None:
        with self._lock:
            if snapshot := self._kept.get(name_of(message.get("picture", ""))):
                snapshot.ids.add(message["id"])
            if "into" in message:
                for snapshot in self._kept.values():
                    if message["id"] in snapshot.ids:
                        snapshot.ids.add(message["into"])

    def open(self, name: str) -> bytes | None:
        """The JPEG, unless it was pushed out or its identity is forgotten, which any process may have done."""
        with self._lock:
            snapshot = self._kept.get(name)
            ids = list(snapshot.ids) if snapshot else []
        if snapshot is None or any(map(self._is_forgotten, ids)):
            return None
        return snapshot.jpeg


def name_of(url: str) -> str:
    return url.rpartition("/")[2]
