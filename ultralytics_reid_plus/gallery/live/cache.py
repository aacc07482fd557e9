"""What a process keeps of a gallery in memory, so that a frame never waits for the store."""

from __future__ import annotations

import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ...common.arrays import Floats
from ...common.classes import Space
from ...core.identity.matcher import Known, Names
from ...core.merges import Merges
from ...core.tracklet import Tracklet
from ..store import cameras
from ..store.cameras import Cameras
from ..store.records import (
    DETAILED,
    Encoder,
    Entry,
    Merge,
    Period,
    Periods,
    StoreChanges,
    VisitReport,
    brief_appearance,
    folded,
)
from .index import Index

KEPT_NEWS = 10_000  # merges and deletions that are kept for the streams to read
WIDENING = 4  # a search asks for this many times more hits when too few were filmed in the right period
OPENING_THREADS = 4  # that build an index at the start. They are Python's, since Ultralytics limits OpenMP to one


class _Unnamed(NamedTuple):
    """An identity with no name. Its vector is in an index."""

    space: Space
    first_seen: float  # this and the next: when it was tracked, by the machine's clock
    last_seen: float
    filmed: Period
    camera: str


class Cache:
    """A `Space` is an encoder and a family of classes. Here its encoder is given as what `key` returns."""

    def __init__(
        self, snapshot: StoreChanges, seen: Mapping[Space, Cameras], most: int, kinds: Mapping[str, str]
    ) -> None:
        self._kinds = kinds
        self._lock = threading.Lock()
        self._most = most  # unnamed identities
        self.encoders = snapshot.encoders  # by class
        self._keys: dict[str, Encoder] = {}  # by an encoder's key: the first one met with the same weights
        self.names: dict[Space, Names] = {}  # replaced, never changed
        self._named: dict[int, Entry] = {}
        self._unnamed: OrderedDict[int, _Unnamed] = OrderedDict()  # the longest unseen first
        self._periods: dict[Space, dict[str, Periods]] = defaultdict(
            dict
        )  # in which the unnamed were filmed, by camera
        self._outdated: list[int] = []  # ids that `outdate` dropped, for `expire` to return
        self._appearances: OrderedDict[int, Tracklet] = OrderedDict()  # the whole appearance of the latest unnamed
        self._news: deque[Merge] = deque(maxlen=KEPT_NEWS)
        self._gone: OrderedDict[int, int] = OrderedDict()  # by each id that is gone now: its place in all the news
        self.merges = Merges()  # changed only with the lock held
        self.news_count = 0  # merges and deletions so far
        self.arrivals = 0  # unnamed identities that were added since the start
        keys = {encoder.key: self.key(encoder) for encoder in self.encoders.values()}
        self._cameras = {Space(keys[key], family): own for (key, family), own in seen.items()}
        self._indexes: dict[Space, Index] = {}
        self._named = {entry.id: entry for entry in snapshot.entries if entry.name is not None}
        self._list_names()
        self.add(snapshot)

    def add(self, snapshot: StoreChanges) -> None:
        """Take in a snapshot's unnamed identities, but for those that the cache has, whose state here is newer."""
        groups: dict[Space, dict[int, Floats]] = defaultdict(dict)
        with self._lock, ThreadPoolExecutor(OPENING_THREADS) as pool:
            self.encoders = self.encoders | snapshot.encoders
            spaces = {cls: self._space(cls) for cls in self.encoders}
            for entry in snapshot.entries:
                if entry.name or entry.id in self._unnamed or entry.id in self._named or entry.id in self._gone:
                    continue
                self._note(entry, spaces[entry.cls])
                if entry.appearance is not None:
                    groups[spaces[entry.cls]][entry.id] = entry.appearance.vector
            for space, own in groups.items():
                vectors = np.array(list(own.values()), np.float16)
                if space in self._indexes:
                    for id, vector in zip(own, vectors, strict=True):
                        self._indexes[space].put(id, vector)
                else:
                    self._indexes[space] = Index(list(own), vectors, pool)

    def count(self, space: Space, period: Period) -> dict[str, int]:
        """By the camera that saw them last, how many unnamed identities were filmed in a period."""
        with self._lock:
            return self._count(space, period)

    def nearest(self, space: Space, query: Floats, count: int, period: Period) -> list[Tracklet]:
        """The unnamed identities most like a unit vector, among those that were filmed in a period.

        The `time` of each is when it was last filmed.
        """
        with self._lock:
            index = self._indexes.get(space)
            wanted = min(count, sum(self._count(space, period).values()))
            ids: list[int] = []
            searched = count
            while index is not None and len(ids) < wanted and searched < count + WIDENING * len(index):
                ids = [id for id in index.nearest(query, searched) if self._unnamed[id].filmed.overlaps(period)]
                searched *= WIDENING
            return [appearance for id in ids[:count] if (appearance := self._appearance(id, space))]

    def cameras(self, space: Space) -> Cameras:
        """Each camera's statistics and sample of identities. Those are replaced, never changed, so need no lock."""
        return self._cameras.get(space) or self._cameras.setdefault(space, cameras.none())

    def first_seen(self, id: int) -> float:
        unnamed = self._unnamed.get(id)
        return unnamed.first_seen if unnamed else 0.0

    def news(self, seen: int) -> tuple[int, list[Merge], dict[Space, Names]]:
        """How many merges and deletions there are now, those after the first `seen`, and the present names.

        A merge that has been undone meanwhile is left out.
        """
        with self._lock:
            places = range(max(seen - self.news_count, -len(self._news)), 0)  # counted from the end
            merges = [self._news[n] for n in places if self._gone.get(self._news[n].id) == self.news_count + n]
            return self.news_count, merges, self.names

    def see(self, report: VisitReport) -> None:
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
            appearance = folded(self._appearance(report.id, space), report.views)
            unnamed = self._unnamed.get(report.id)
            first = unnamed.first_seen if unnamed else report.first_seen
            filmed = report.period.joined(unnamed.filmed if unnamed else None)
            self._put(Entry(report.id, report.cls, None, first, report.last_seen, filmed, appearance), space)

    def remember(self, merges: Mapping[int, int], undoable: bool = False) -> None:
        """Have `merges.resolve` know of some merges, by the id that is gone. The streams are not told of them."""
        with self._lock:
            for gone, into in merges.items():
                self.merges.add(gone, into, undoable)

    def apply(self, changes: StoreChanges) -> None:
        with self._lock:
            self.encoders = self.encoders | changes.encoders
            renamed = any(merge.id in self._named for merge in changes.gone)
            for entry in changes.entries:
                renamed |= not _taught_alike(self._named.get(entry.id), entry)
                self._put(entry, self._space(entry.cls))
                if not self.merges.is_final(entry.id):  # a correction that merged or dropped it may have been undone
                    self._gone.pop(entry.id, None)
                    self.merges.discard(entry.id)
            for merge in changes.gone:
                self._drop(merge.id)
                self._leave_cohorts(merge.id)
                if merge.into is not None and not self.merges.is_final(merge.id):
                    self.merges.add(merge.id, merge.into, undoable=True)
                if merge.id not in self._gone:  # this process's own merges come back from the store
                    self._gone[merge.id] = self.news_count
                    self._news.append(merge)
                    self.news_count += 1
            while len(self._gone) > KEPT_NEWS:
                self._gone.popitem(last=False)
            if renamed:
                self._list_names()

    def expire(self) -> list[int]:
        """Drop the longest unseen identities while there are too many. Returns their ids, and those of `outdate`."""
        with self._lock:
            dropped = [id for id in self._outdated if id not in self._unnamed and id not in self._named]
            self._outdated = []
            while len(self._unnamed) > self._most:
                dropped.append(next(iter(self._unnamed)))
                self._drop(dropped[-1])
        return dropped

    def keep_only(self, periods: Sequence[Period], tracked_since: float) -> list[int]:
        """Drop the unnamed identities that were neither filmed in one of some periods, nor tracked since a time."""
        with self._lock:
            listed = list(self._unnamed.items())
        unwanted = [
            (id, unnamed)
            for id, unnamed in listed
            if unnamed.last_seen < tracked_since and not any(map(unnamed.filmed.overlaps, periods))
        ]
        with self._lock:
            dropped = [id for id, unnamed in unwanted if self._unnamed.get(id) is unnamed]
            for id in dropped:
                self._drop(id)
        return dropped

    def outdate(self, id: int, seen: float) -> None:
        """Stop matching an unnamed identity at once, unless someone has seen it since `seen`."""
        with self._lock:
            if (unnamed := self._unnamed.get(id)) and unnamed.last_seen <= seen:
                self._drop(id)
                self._outdated.append(id)

    def tidy(self) -> None:
        """Rebuild the indexes that have changed much. It takes seconds, most of them without the lock."""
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

    def _count(self, space: Space, period: Period) -> dict[str, int]:
        counts = {camera: periods.overlapping(period) for camera, periods in self._periods[space].items()}
        return {camera: count for camera, count in counts.items() if count}

    def _space(self, cls: str) -> Space:
        return Space(self.key(self.encoders[cls]), self._kinds.get(cls.lower()) or self.encoders[cls].family or "")

    def _appearance(self, id: int, space: Space) -> Tracklet | None:
        vector = self._indexes[space].vector(id) if space in self._indexes else None
        if vector is None:
            return None
        unnamed = self._unnamed[id]
        appearance = self._appearances.get(id) or brief_appearance(vector, unnamed.camera, id)
        return appearance._replace(id=id, time=unnamed.filmed.last)

    def _leave_cohorts(self, id: int) -> None:
        for own in self._cameras.values():
            own.cohorts.update({name: cohort.without([id]) for name, cohort in own.cohorts.items() if id in cohort.ids})

    def _note(self, entry: Entry, space: Space) -> None:
        self._unlist(entry.id)
        if entry.name is not None:  # it is found by its name alone
            self._named[entry.id] = entry
            return
        camera = entry.appearance.camera if entry.appearance else ""
        filmed = entry.filmed or Period(0.0, 0.0)
        self._unnamed[entry.id] = _Unnamed(space, entry.first_seen or 0.0, entry.last_seen or 0.0, filmed, camera)
        self._periods[space].setdefault(camera, Periods()).add(filmed)
        if entry.appearance is not None:
            self._appearances[entry.id] = entry.appearance
            if len(self._appearances) > DETAILED:
                self._appearances.popitem(last=False)

    def _put(self, entry: Entry, space: Space) -> None:
        if (unnamed := self._unnamed.get(entry.id)) is not None and (unnamed.space != space or entry.name):
            self._drop(entry.id)
        self.arrivals += entry.name is None and entry.id not in self._unnamed
        self._note(entry, space)
        if entry.appearance is not None and entry.name is None:
            vector = entry.appearance.vector
            if space not in self._indexes:
                self._indexes[space] = Index([], vector[None][:0])
            self._indexes[space].put(entry.id, vector)
            self.cameras(space).meet(entry.appearance._replace(id=entry.id))

    def _unlist(self, id: int) -> None:
        self._named.pop(id, None)
        self._appearances.pop(id, None)
        if unnamed := self._unnamed.pop(id, None):
            by_camera = self._periods[unnamed.space]
            by_camera[unnamed.camera].remove(unnamed.filmed)
            if not by_camera[unnamed.camera]:
                del by_camera[unnamed.camera]

    def _drop(self, id: int) -> None:
        self._unlist(id)
        for index in self._indexes.values():
            index.remove(id)

    def _list_names(self) -> None:
        groups: dict[Space, list[Known]] = defaultdict(list)
        for _, entry in sorted(self._named.items()):
            if entry.known is not None:
                groups[self._space(entry.cls)].append(entry.known)
        self.names = {space: Names(group) for space, group in groups.items()}


def _taught_alike(old: Entry | None, new: Entry) -> bool:
    """Whether two states of an identity have the same name, with the same photos and corrections."""
    before = old and old.known
    after = new.known
    if before is None or after is None:
        return before is after
    means = [[appearance.mean for appearance in (*one.appearances, *one.denied)] for one in (before, after)]
    return (
        before.text == after.text
        and len(before.appearances) == len(after.appearances)
        and np.array_equal(means[0], means[1])
    )
