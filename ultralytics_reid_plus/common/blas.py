"""Keeps small matrix products on the calling thread.

Once woken, OpenBLAS's own threads spin for about a tenth of a second. On a laptop they then take a core from the
encoder and the detector for as long as the stream runs.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit, _users = threading.Lock(), ExitStack(), 0


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")  # OpenMP's setting is PyTorch's too


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_pools().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
