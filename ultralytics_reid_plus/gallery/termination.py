"""Stores what the galleries are owed when SIGTERM ends the process, as `docker stop` and systemd do."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable

PAUSE_SECONDS = 1.0  # for which the program is held, unless it holds a lock that storing needs


def on_terminate(store: Callable[[], None]) -> None:
    """Only where the signal would have killed the process at once: a program's own handler is left alone."""

    def finish() -> None:
        try:
            store()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)
            os._exit(128 + signal.SIGTERM)  # a container's first process is not ended by the signal

    def handle(*_: object) -> None:
        if signal.getsignal(signal.SIGTERM) is handle:  # and not a later handler that calls the one before it
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            thread = threading.Thread(target=finish, name="reidplus-terminate")
            thread.start()
            thread.join(PAUSE_SECONDS)

    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, handle)
