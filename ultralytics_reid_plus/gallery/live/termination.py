"""Stores the last sightings when SIGTERM or SIGHUP ends the process, as Docker or a closed terminal does.

Python runs a handler only once the main thread is back from C code, which for a stalled camera may be never. So a
thread also waits on the signal module's wakeup file, which is written to as the signal arrives.
"""

from __future__ import annotations

import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

PAUSE_SECONDS = 1.0  # the main thread pauses only this long, since it may hold a lock that storing needs
LAST_SECONDS = 8.0  # after which the process ends, stored or not; Docker kills after 10
_NO_FILE = -1
_SIGNALS = (signal.SIGTERM, signal.SIGHUP) if os.name == "posix" else ()  # Windows ends a process without one


class _Guard:
    """The signal handler. It calls `store`, and then lets the signal end the process."""

    def __init__(self, store: Callable[[], None]) -> None:
        self._store = store
        self.taken: set[int] = set()  # the signals that it was installed for
        self._ending = threading.Lock()
        self._forward_to = _NO_FILE  # an event loop's wakeup file, which must still hear of its signals
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        threading.Thread(target=self._watch, name="reidplus-signals", daemon=True).start()

    def install(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            signal.signal(number, self)
            self.taken.add(number)
        before = signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        if before != self._writer:
            self._forward_to = before

    def remove(self) -> None:
        for number in filter(self.in_charge, self.taken):
            signal.signal(number, signal.SIG_DFL)
        current = signal.set_wakeup_fd(_NO_FILE)
        signal.set_wakeup_fd(self._forward_to if current == self._writer else current)
        os.close(self._writer)  # which ends the watching thread

    def in_charge(self, number: int) -> bool:
        """Whether this is the signal's handler. A later handler takes over, even if it calls this one."""
        return signal.getsignal(number) is self

    def __call__(self, number: int, _: object) -> None:
        if self.in_charge(number):
            self._begin_ending(number)
            time.sleep(PAUSE_SECONDS)

    def _watch(self) -> None:
        with os.fdopen(self._reader, "rb", buffering=0) as pipe:
            for number in iter(lambda: pipe.read(1), b""):
                if self._forward_to != _NO_FILE:
                    with suppress(BlockingIOError):  # it is full, and so wakes its loop anyway
                        os.write(self._forward_to, number)
                if self.in_charge(number[0]):
                    self._begin_ending(number[0])

    def _begin_ending(self, number: int) -> None:
        if self._ending.acquire(blocking=False):
            threading.Thread(target=self._end, args=(number,), name="reidplus-terminate", daemon=False).start()

    def _end(self, number: int) -> None:
        try:
            storing = threading.Thread(target=self._store, name="reidplus-store", daemon=True)
            storing.start()
            storing.join(LAST_SECONDS)
        finally:
            # signal.signal() works only in the main thread.
            ctypes.pythonapi.PyOS_setsig(int(number), ctypes.c_void_p(int(signal.SIG_DFL)))
            os.kill(os.getpid(), number)
            os._exit(128 + number)  # a container's first process is not ended by the signal


_guard: _Guard | None = None
_forking = threading.local()


def on_terminate(store: Callable[[], None]) -> None:
    """Have `store` called before a signal ends the process. A program's own handler is left alone."""
    global _guard
    free = [number for number in _SIGNALS if signal.getsignal(number) in (signal.SIG_DFL, _guard or signal.SIG_DFL)]
    if free and _can_handle():
        _guard = _guard or _Guard(store)
        _guard.install(free)


def release() -> None:
    """Remove the handler. It stays outside the main thread, and under a later handler, which may restore it."""
    global _guard
    if _guard is not None and _can_handle() and all(map(_guard.in_charge, _guard.taken)):
        _guard.remove()
        _guard = None


def _can_handle() -> bool:
    return threading.current_thread() is threading.main_thread()


def _before_fork() -> None:
    """A child shares the wakeup file, so until it has let go of that, its signals would end the parent."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _in_child() -> None:
    global _guard
    try:
        if _guard is not None:
            _guard.remove()
            _guard = None
    finally:
        _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
