"""Keeps a cache filled with the unnamed identities that can be matched in the footage that is being tracked."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable

from ...common.settings import Settings
from ...core.merges import KEPT_MERGES
from ..store.identities import MEMORY, Store
from ..store.records import Period
from .cache import Cache

HOUR = 3600


class Hours:
    """Identities are loaded for an hour of footage time at once. Hours are counted from the epoch."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._lock = threading.Lock()
        hour = int(time.time() // HOUR)
        snapshot = store.snapshot(self._matched_in(hour), settings.gallery_size)
        self.cache = Cache(snapshot, store.cameras(), settings.gallery_size, settings.kinds)
        self.cache.remember(store.latest_merges(KEPT_MERGES), undoable=True)
        self.first_revision = snapshot.revision
        self._loaded = {hour}

    def cover(self, date: float) -> None:
        """Load what a frame of that date needs, unless it is there."""
        hour = int(date // HOUR)
        if hour not in self._loaded:
            with self._lock:
                self._load(hour)

    def follow(self, dates: Callable[[], Iterable[float]]) -> list[int]:
        """Keep loaded just the hours of now and of `dates`, and the hour after each. Returns the dropped ids."""
        with self._lock:
            wanted = {int(date // HOUR) + ahead for date in (time.time(), *dates()) for ahead in (0, 1)}
            for hour in sorted(wanted):
                self._load(hour)
            if self._loaded == wanted:
                return []
            self._loaded = wanted
            # A `memory` gallery deletes what the cache drops, so it keeps what was tracked lately, whenever filmed.
            since = time.time() - self._settings.matched_seconds if self._store.address == MEMORY else math.inf
            return self.cache.keep_only([self._matched_in(hour) for hour in wanted], since)

    def _load(self, hour: int) -> None:
        if hour not in self._loaded:
            after = self._matched_in(hour - 1).last if hour - 1 in self._loaded else -math.inf
            self.cache.add(self._store.snapshot(self._matched_in(hour), self._settings.gallery_size, after))
            self._loaded.add(hour)

    def _matched_in(self, hour: int) -> Period:
        """The identities that were filmed in this period can be matched with some frame of the hour."""
        return Period(hour * HOUR, (hour + 1) * HOUR).widened(self._settings.matched_seconds)
