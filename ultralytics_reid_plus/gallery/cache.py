"""What a process keeps of a gallery in memory, so that a frame never waits for the store."""

from __future__ import annotations

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.classes import Space
from ..core.names import Known, Names
from ..core.parameters import Parameters
from ..core.tracklet import Tracklet
from . import cameras
from .cameras import Cameras
from .index import Index
from .records import DETAILED, Changes, Encoder, Entry, Merge, Report, brief_look, folded

KEPT_NEWS = 10_000
OPENING_THREADS = 4  # Python's, since Ultralytics leaves OpenMP one. A later repack takes no core from the detector.


class _Slot(NamedTuple):
    space: Space
    first_seen: float
    last_seen: float
    camera: str


class Cache:
    """Here a space's encoder is its `key`."""

    def __init__(self, snapshot: Changes, seen: Mapping[Space, Cameras], most: int, kinds: Mapping[str, str]) -> None:
        self._kinds = kinds
        self._lock, self._most = threading.Lock(), most
        self.encoders, self._keys = snapshot.encoders, dict[str, Encoder]()
        self.names: dict[Space, Names] = {}  # replaced, never changed
        self._named: dict[int, Entry] = {}
        self._unnamed: OrderedDict[int, _Slot] = OrderedDict()  # the longest unseen first
        self._views: OrderedDict[int, Tracklet] = OrderedDict()
        self._news: OrderedDict[int, Merge] = OrderedDict()
        self.news_count = self.arrivals = 0
        keys = {encoder.key: self.key(encoder) for encoder in self.encoders.values()}
        self._cameras = {Space(keys[key], family): own for (key, family), own in seen.items()}
        groups: dict[Space, dict[int, Floats]] = defaultdict(dict)
        spaces = {cls: self._space(cls) for cls in self.encoders}
        for entry in snapshot.entries:
            self._note(entry, spaces[entry.cls])
            if entry.look is not None and entry.name is None:
                groups[spaces[entry.cls]][entry.id] = entry.look.vector
        with ThreadPoolExecutor(OPENING_THREADS) as pool:
            self._indexes = {
                space: Index(list(own), np.array(list(own.values()), np.float16), pool) for space, own in groups.items()
            }
        self._list_names()

    def count(self, space: Space) -> int:
        return len(self._indexes.get(space, ())) + (len(self.names[space].known) if space in self.names else 0)

    def nearest(self, space: Space, query: Floats, count: int) -> list[Tracklet]:
        with self._lock:
            ids = self._indexes[space].nearest(query, count) if space in self._indexes else []
            return [look for id in ids if (look := self._look(id, space))]

    def cameras(self, space: Space) -> Cameras:
        """Its values are replaced, never changed."""
        return self._cameras.get(space) or self._cameras.setdefault(space, cameras.none())

    def first_seen(self, id: int) -> float:
        slot = self._unnamed.get(id)
        return slot.first_seen if slot else 0.0

    def news(self, seen: int) -> tuple[int, list[Merge], dict[Space, Names]]:
        """How many merges and deletions there are now, those after the first `seen`, and the present names."""
        with self._lock:
            merges = list(self._news.values())[seen - self.news_count :] if seen != self.news_count else []
            return self.news_count, merges, self.names

    def see(self, report: Report) -> None:
        """Take in a visit before it is stored, so that this process's other streams know of it at once."""
        space = Space(self.key(report.encoder), report.encoder.family or "")
        with self._lock:
            if report.learned is not None:
                self.cameras(space).statistics[report.camera] = report.learned
            if report.id in self._named:
                latest = folded(None, report.views)
                if latest:
                    self.cameras(space).meet(latest._replace(id=report.id))
                return
            look = folded(self._look(report.id, space), report.views)
            first = self.first_seen(report.id) or report.first_seen
            self._put(Entry(report.id, report.cls, None, first, report.last_seen, look), space)

    def apply(self, changes: Changes) -> None:
        with self._lock:
            self.encoders = self.encoders | changes.encoders
            renamed = any(merge.id in self._named for merge in changes.gone)
            for entry in changes.entries:
                renamed |= not _taught_alike(self._named.get(entry.id), entry)
                self._put(entry, self._space(entry.cls))
            for merge in changes.gone:
                self._drop(merge.id)
                self._leave_cohorts(merge.id)
                if merge.id not in self._news:  # this process's own merges come back from the store
                    self._news[merge.id], self.news_count = merge, self.news_count + 1
            while len(self._news) > KEPT_NEWS:
                self._news.popitem(last=False)
            if renamed:
                self._list_names()

    def expire(self, before: float) -> list[int]:
        """Stop matching the unnamed identities last seen before a time, or beyond the most that are matched."""
        dropped = []
        with self._lock:
            while self._unnamed:
                id, slot = next(iter(self._unnamed.items()))
                if slot.last_seen >= before and len(self._unnamed) <= self._most:
                    break
                self._drop(id)
                dropped.append(id)
        return dropped

    def outdate(self, id: int, seen: float) -> None:
        """Stop matching an unnamed identity at once, unless someone has seen it since `seen`."""
        with self._lock:
            if (slot := self._unnamed.get(id)) and slot.last_seen <= seen:
                self._drop(id)
                self._unnamed[id] = slot._replace(last_seen=0.0)  # for `expire` to report
                self._unnamed.move_to_end(id, last=False)

    def tidy(self) -> None:
        """Repack the indexes that need it. It takes seconds, most of them without the lock."""
        for space, index in list(self._indexes.items()):
            if index.untidy:
                with self._lock:
                    ids, vectors = index.contents()
                tidy = Index(ids, np.array(vectors).reshape(len(ids), index.width))
                with self._lock:
                    index.hand_over(tidy)
                    self._indexes[space] = tidy

    def key(self, encoder: Encoder) -> str:
        """One key for the same weights, from whatever file and whenever they were first met."""
        if encoder.key not in self._keys:
            self._keys[encoder.key] = next((one for one in list(self._keys.values()) if one.same_as(encoder)), encoder)
        return self._keys[encoder.key].key

    def _space(self, cls: str) -> Space:
        return Space(self.key(self.encoders[cls]), self._kinds.get(cls.lower()) or self.encoders[cls].family or "")

    def _look(self, id: int, space: Space) -> Tracklet | None:
        vector = self._indexes[space].vector(id) if space in self._indexes else None
        if vector is None:
            return None
        return (
            self._views[id]._replace(id=id) if id in self._views else brief_look(vector, self._unnamed[id].camera, id)
        )

    def _leave_cohorts(self, id: int) -> None:
        for own in self._cameras.values():
            own.cohorts.update({name: cohort.without([id]) for name, cohort in own.cohorts.items() if id in cohort.ids})

    def _note(self, entry: Entry, space: Space) -> None:
        self.arrivals += entry.name is None and entry.id not in self._unnamed
        for table in (self._named, self._unnamed, self._views):
            table.pop(entry.id, None)
        if entry.name is not None:  # it is found by its name alone
            self._named[entry.id] = entry
            return
        camera = entry.look.camera if entry.look else ""
        self._unnamed[entry.id] = _Slot(space, entry.first_seen or 0.0, entry.last_seen or 0.0, camera)
        if entry.look is not None:
            self._views[entry.id] = entry.look
            if len(self._views) > DETAILED:
                self._views.popitem(last=False)

    def _put(self, entry: Entry, space: Space) -> None:
        if (slot := self._unnamed.get(entry.id)) is not None and (slot.space != space or entry.name):
            self._drop(entry.id)
        self._note(entry, space)
        if entry.look is not None and entry.name is None:
            vector = entry.look.vector
            if space not in self._indexes:
                self._indexes[space] = Index([], vector[None][:0])
            self._indexes[space].put(entry.id, vector)
            self.cameras(space).meet(entry.look._replace(id=entry.id))

    def _drop(self, id: int) -> None:
        for table in (self._named, self._unnamed, self._views):
            table.pop(id, None)
        for index in self._indexes.values():
            index.remove(id)

    def _list_names(self) -> None:
        groups: dict[Space, list[Known]] = defaultdict(list)
        for _, entry in sorted(self._named.items()):
            if entry.known is not None:
                groups[self._space(entry.cls)].append(entry.known)
        self.names = {space: Names(group, Parameters()) for space, group in groups.items()}


def _taught_alike(old: Entry | None, new: Entry) -> bool:
    before = old and old.known
    after = new.known
    if before is None or after is None:
        return before is after
    means = [[look.mean for look in (*one.looks, *one.denied)] for one in (before, after)]
    return before.text == after.text and len(before.looks) == len(after.looks) and np.array_equal(means[0], means[1])
