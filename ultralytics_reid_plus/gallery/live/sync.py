"""A process's one connection to a gallery: its cache, its reserved ids, and the thread that writes and reads."""

from __future__ import annotations

import itertools
import math
import multiprocessing.util
import os
import threading
import time
from collections import deque
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from ...common import limits, log
from ...common.settings import Settings
from ...formats.recording import Recording
from ..store import reruns
from ..store.identities import MEMORY, Record, Store, locate
from ..store.records import GalleryError, Merge, UnavailableError, VisitReport, enqueue
from ..store.reruns import FileRun, Replacement
from . import spool, termination
from .hours import Hours

RESERVE = 2000  # ids taken at a time; more are taken when half are left
QUEUE = 5000  # records that wait for the store in memory; beyond that, they wait on disk alone
BATCH = 500  # reports per transaction, so that other processes get their turn
PERIOD = 0.4  # seconds between writes, and between reads of what others wrote
FLUSH_SECONDS = 15.0  # that a flush waits for a store that is down
TERMINATE_SECONDS = 5.0  # the same after SIGTERM; Docker kills after 10
RETENTION_PERIOD = 600.0  # seconds between deletions of what is older than `retention_days`

_syncs: dict[object, Sync] = {}
_syncs_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not begin with the lock held by a thread that it doesn't have
    os.register_at_fork(
        before=_syncs_lock.acquire, after_in_parent=_syncs_lock.release, after_in_child=_syncs_lock.release
    )


class User(Protocol):
    """A stream that uses the gallery."""

    def date(self) -> float: ...
    def report_all(self) -> None: ...


def connect(address: str, settings: Settings, user: User) -> Sync:
    """This process's connection to a gallery. It lives while it has users, and until their writes are stored."""
    address = locate(address)

    def key() -> object:
        file = Path(address).stat().st_ino if "://" not in address and Path(address).is_file() else None
        return (
            os.getpid(),
            address,
            file,
            settings.matched_seconds,
            settings.gallery_size,
            settings.retention_days,
            str(settings.kinds),
        )

    with _syncs_lock:
        if key() not in _syncs:
            sync = Sync(Store(address), settings)
            _syncs[key()] = sync
        if address != MEMORY:
            termination.on_terminate(_store_all)
        _syncs[key()].users.add(user)
        return _syncs[key()]


def _own_syncs() -> list[Sync]:
    """The connections that this process opened, without those that it inherited in a fork."""
    return [sync for sync in list(_syncs.values()) if sync.process == os.getpid()]


def _store_all() -> None:
    syncs = _own_syncs()
    for sync in syncs:
        for user in list(sync.users):
            user.report_all()
    for sync in syncs:
        sync.flush(TERMINATE_SECONDS / len(syncs))


class Sync:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self.process = os.getpid()
        spool.deliver(store)
        self._spool = spool.Spool(store)
        self._replaced = False  # the gallery's file was deleted or replaced, and has not been opened again
        self._last_id = 0  # the highest that was reserved
        self._overflow: deque[spool.Spool] = deque()  # earlier spools, whose records are no longer in memory
        self._disk_fails = False  # the spool can't be written
        self._hours = Hours(store, settings)
        self.cache = self._hours.cache
        self._revision = self._hours.first_revision  # of the store, up to which the cache knows its changes
        self.users: WeakSet[User] = WeakSet()
        self._state = threading.Condition()  # guards all below
        self._blocks: deque[range] = deque()  # of reserved ids
        self._reports: dict[str, VisitReport] = {}  # that wait for the store, by token
        self._edits: list[Merge | Replacement] = []  # that wait too, in order
        self._temporary = itertools.count()
        self._asked = 0  # flushes that were asked for
        self._done = 0  # flushes that were finished
        self._in_flight: list[Record] = []  # being written
        self._started = False  # the first ids are reserved
        self._spent = False  # the gallery has no ids left
        self._failing = False  # the store is down
        self._retained = -RETENTION_PERIOD  # when old sightings were last deleted
        self._thread = threading.Thread(target=self._work, name="reidplus-gallery", daemon=True)
        self._thread.start()
        # Unlike atexit, this also runs when a multiprocessing worker ends, and not in a fork of this process.
        self._at_exit = multiprocessing.util.Finalize(None, self._leave_all, exitpriority=0)

    def start(self, after: int) -> None:
        """Reserve the first ids. Until now nothing was written, so that a refused gallery stays untouched."""
        with self._state:
            if not self._started:
                with self._store.writing():
                    block = self._store.take_ids(RESERVE, after)
                self._add_block(block)
                self._started = True

    def next_id(self) -> int | None:
        with self._state:
            if not self._blocks:
                return None
            block = self._blocks.popleft()
            self._blocks.extendleft(filter(None, [block[1:]]))
            return block[0]

    def temporary_id(self) -> int:
        reason = (
            f"has used all its {limits.STORED_IDS} ids; start a new one"
            if self._spent
            else "can't reserve more ids now"
        )
        log.warn_once(
            f"the gallery {reason}. New objects get temporary ids over {limits.STORED_IDS}, which aren't stored."
        )
        return limits.STORED_IDS + 1 + next(self._temporary) % (limits.IDS - limits.STORED_IDS)

    def cover(self, date: float) -> None:
        """Have the cache hold the identities for a frame of that date. This waits only if the date has leapt."""
        try:
            if not self._failing and not self._replaced:  # else the thread loads them when it can
                self._hours.cover(date)
        except GalleryError as error:
            self._fail(error)

    def begin_file(self, recording: Recording) -> FileRun:
        """Find out how much of a video file has visits in the store. If that can't be read, all of it may."""
        if self._waiting() and not self._failing:
            self.flush()
        if self._replaced or self._store.database.replaced():
            return FileRun(recording, 0)
        try:
            with self._store.database.transaction():
                return reruns.begin(self._store.database, recording)
        except GalleryError as error:
            self._fail(error)
            return FileRun(recording, math.inf)

    def send(self, record: Record) -> None:
        """Queue a record for the store. The caller updates the cache."""
        with self._state:
            is_new = not isinstance(record, VisitReport) or record.token not in self._reports
            if is_new and self._disk_fails and len(self._in_flight) + self._queued() >= QUEUE:
                log.warn_once(f"{QUEUE} sightings are waiting, and can't be kept on disk, so further ones are lost.")
            else:
                self._queue(record)

    def flush(self, seconds: float | None = None) -> None:
        """Wait until all that was reported is stored, or the store has failed for `seconds`."""
        with self._state:
            self._asked += 1
            asked = self._asked
            self._state.notify_all()
            if self._state.wait_for(lambda: self._done >= asked, PERIOD):
                return
            kept = self._keep_on_disk()
            if not self._state.wait_for(lambda: self._done >= asked, seconds or FLUSH_SECONDS) and self._waiting():
                fate = f"wait in {self._spool.folder.parent} for the next start" if kept else "are lost"
                log.warn(f"{self._waiting()} sightings aren't in the gallery yet, and {fate} if the program ends now.")

    def leave(self, user: User | None) -> None:
        self.flush()
        if user is not None:
            self.users.discard(user)
        if not self.users and not self._failing:
            with self._state:
                self._state.notify_all()
            self._thread.join(2 * PERIOD + 1)
        if not any(sync.has_something_to_lose() for sync in _own_syncs()):
            termination.release()

    def has_something_to_lose(self) -> bool:
        return self._store.address != MEMORY and bool(self.users or self._waiting())

    def _leave_all(self) -> None:
        for user in list(self.users):
            user.report_all()
        self.users.clear()
        self.leave(None)

    def _queued(self) -> int:
        return len(self._reports) + len(self._edits)

    def _waiting(self) -> int:
        return self._queued() + len(self._in_flight) + sum(map(len, list(self._overflow)))

    def _queue(self, record: Record) -> None:
        if isinstance(record, VisitReport):
            enqueue(self._reports, record)
        else:
            self._edits.append(record)

    def _clear_queue(self) -> None:
        self._reports = {}
        self._edits = []

    def _fail(self, error: GalleryError) -> None:
        if not self._failing:
            log.warn(f"tracking goes on, and the gallery catches up when it can. {error}")
        self._failing = True

    def _add_block(self, block: range) -> None:
        self._spent = not block
        self._last_id = max(self._last_id, block.stop - 1)
        if self._blocks and self._blocks[-1].stop == block.start:
            block = range(self._blocks.pop().start, block.stop)
        self._blocks.extend(filter(None, [block]))

    def _work(self) -> None:
        while not self._retire():
            with self._state:
                if self._failing or (self._asked == self._done and len(self._reports) < BATCH):
                    self._state.wait(PERIOD)
                asked = self._asked
                rounds = 1 + len(self._reports) // BATCH
            try:
                for _ in range(rounds):
                    self._exchange()
                self._clean_up()
            except UnavailableError as error:
                self._fail(error)
                continue
            except Exception as error:  # trying again would not help
                log.warn_once(f"tracking goes on, but the gallery is not kept up to date: {error!r}", topic="sync")
            if self._failing:
                log.info("the gallery has caught up.")
            with self._state:
                self._done = asked
                self._failing = False
                self._state.notify_all()

    def _exchange(self) -> None:
        """Learn what others changed, and store what is waiting, in one transaction."""
        with self._state:
            reports = [self._reports.pop(key) for key in list(itertools.islice(self._reports, BATCH))]
            records: list[Record] = [*reports, *self._edits]
            self._in_flight = records
            self._edits = []
            needs_ids = self._started and not self._spent and sum(map(len, self._blocks)) < RESERVE / 2
        store = self._store
        block = None
        failed = False
        try:
            if not self._follow_file(bool(records or needs_ids or self._overflow)):
                return
            while self._overflow:
                self._overflow[0].deliver(store)
                self._overflow.popleft()
            if records or needs_ids:
                with store.writing() as revision:
                    changes = store.changes(self._revision, revision - 1)
                    store.record(records, revision)
                    block = store.take_ids(RESERVE) if needs_ids else None
                changes.revision = revision
            else:
                with store.database.transaction():
                    changes = store.changes(self._revision, store.counter("revision"))
        except UnavailableError:
            with self._state:
                failed = True
                records = self._unstored()
                self._in_flight = []
                self._clear_queue()
                for record in records:
                    self._queue(record)
            raise
        finally:
            with self._state:
                self._in_flight = []
                self._disk_fails = bool(self._spool or failed) and not self._keep_on_disk()
                if failed and not self._disk_fails and self._queued() >= QUEUE:
                    self._overflow.append(self._spool)
                    self._spool = spool.Spool(store)
                    self._clear_queue()
        self._revision = changes.revision
        self.cache.apply(changes)
        if block is not None:
            with self._state:
                self._add_block(block)

    def _follow_file(self, needed: bool) -> bool:
        """Whether the store can be used. A file that was deleted is made again, once there is something to store."""
        self._replaced = self._replaced or self._store.database.replaced()
        if self._replaced and needed:
            log.warn_once(
                f"{self._store.database.label} was deleted or replaced, and what it held may be missing from now on."
            )
            self._store.reopen(self._last_id, self._revision)
            self._replaced = False
        return not self._replaced

    def _unstored(self) -> list[Record]:
        return [*self._in_flight, *self._reports.values(), *self._edits]

    def _keep_on_disk(self) -> bool:
        return self._spool.keep(self._unstored())

    def _clean_up(self) -> None:
        store = self._store
        days = self._settings.retention_days
        dropped = [] if self._replaced else self._hours.follow(lambda: [user.date() for user in list(self.users)])
        dropped += self.cache.expire()
        if dropped and store.address == MEMORY:  # nothing could ever read them again
            with store.database.transaction(write=True):
                store.discard(dropped)
        if (
            days is not None
            and self._started
            and not self._replaced
            and time.monotonic() - self._retained >= RETENTION_PERIOD
        ):
            with store.writing() as revision:
                expired = store.expire(time.time() - 86400 * days, revision)
            self._retained = time.monotonic()
            if expired:
                store.database.scrub()
        self.cache.tidy()

    def _retire(self) -> bool:
        """Close the connection if it has no users and nothing to store. Says whether it did."""
        with _syncs_lock:
            if self.users or self._waiting():
                return False
            del _syncs[next(key for key, sync in _syncs.items() if sync is self)]
            self._at_exit.cancel()
            try:
                if self._blocks and not (self._failing or self._replaced or self._store.database.replaced()):
                    with self._store.database.transaction(write=True):
                        self._store.return_ids(self._blocks[-1])
            except GalleryError as error:
                log.info(f"{len(self._blocks[-1])} reserved ids will stay unused. {error}")
            self._store.database.close()
        with self._state:
            self._done = self._asked + 1
            self._state.notify_all()
        return True
