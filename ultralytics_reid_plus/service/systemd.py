"""Tells systemd that the loop has started, and that it still turns. The protocol is that of sd_notify(3)."""

from __future__ import annotations

import math
import os
import socket
import time

from ..common import log
from ..watching.observers import Observer

FEED_SECONDS = 0.25  # at least, between two messages


class SystemdWatchdog(Observer):
    """It does nothing unless systemd has named its socket in the environment."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address  # @ marks an abstract socket
        self._is_ready = False
        self._fed = -math.inf

    def on_turn(self) -> None:
        if not self._address or time.monotonic() - self._fed < FEED_SECONDS:
            return
        self._fed = time.monotonic()
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                sender.sendto(b"WATCHDOG=1" if self._is_ready else b"READY=1\nWATCHDOG=1", self._address)
        except OSError as error:
            log.warn_once(f"systemd can't be told that this is running ({error.strerror}). Check NOTIFY_SOCKET.")
        else:
            self._is_ready = True
