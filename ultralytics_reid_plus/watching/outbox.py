"""Keeps messages on disk until a receiver has taken them, and sends them in their order. No frame waits for either."""

from __future__ import annotations

import json
import math
import queue
import threading
import time
from typing import Any, Protocol

from filelock import Timeout

from ..common import log
from .backlog import Backlog

FIRST_WAIT = 0.25  # seconds between two tries to send
LONGEST_WAIT = 30.0
POLL_SECONDS = 0.25  # between two looks for what other processes have left
LAST_SECONDS = 4.0  # for which it goes on sending at the end
LAST_ANSWER_SECONDS = 2.0  # for which it then awaits an answer


class Refused(Exception):
    """The receiver will never take this message, though it may take others."""


class Receiver(Protocol):
    label: str  # what warnings call it
    address: str  # tells it from other receivers, and is neither stored nor shown

    def send(self, body: str, key: str) -> None:
        """`key` is the same in each try of one message. Raises `Refused`, or `ConnectionError` to try again."""


class Outbox:
    """All processes with one receiver share a file, and take turns to send from it."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._backlog = Backlog(receiver.address)
        self._unsaved: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._news = threading.Event()
        self._closing = threading.Event()
        self._deadline = math.inf  # after which it begins to send none
        self._dropped = 0
        self._saver = threading.Thread(target=self._keep_saving, name="reidplus-outbox", daemon=True)
        self._sender = threading.Thread(target=self._keep_sending, name="reidplus-sender", daemon=True)
        self._saver.start()
        self._sender.start()

    def put(self, message: dict[str, Any]) -> None:
        self._unsaved.put(message)

    def count_waiting(self) -> int:
        return self._backlog.count()

    def close(self) -> None:
        self._unsaved.put(None)
        self._saver.join()
        self._deadline = time.monotonic() + LAST_SECONDS
        self._closing.set()
        self._news.set()
        self._sender.join(LAST_SECONDS + LAST_ANSWER_SECONDS)
        waiting = self._backlog.count()
        if self._backlog.path is None:
            self._dropped += waiting
        elif waiting:
            log.warn(f"{waiting} events for {self._receiver.label} wait in {self._backlog.path} for the next start.")
        self._tell_of_dropped()
        if not self._sender.is_alive():
            self._backlog.close()

    def _keep_saving(self) -> None:
        is_open = True
        while is_open:
            batch = [self._unsaved.get() for _ in range(max(self._unsaved.qsize(), 1))]
            is_open = None not in batch
            bodies = [json.dumps(message) for message in batch if message is not None]
            dropped = len(bodies) - self._backlog.add(bodies)
            self._news.set()
            if not dropped:
                self._tell_of_dropped()
            elif not self._dropped:
                log.warn(f"the outbox for {self._receiver.label} is full, so further events are only printed.")
            self._dropped += dropped

    def _tell_of_dropped(self) -> None:
        if self._dropped:
            log.warn(f"{self._dropped} events never reached {self._receiver.label}.")
            self._dropped = 0

    def _keep_sending(self) -> None:
        wait = FIRST_WAIT
        causes: set[str] = set()  # that were warned of, since the last message went through
        while time.monotonic() < self._deadline:
            is_last = self._closing.is_set()
            self._news.clear()
            try:
                if self._backlog.first() is None:
                    if is_last:
                        return
                    self._news.wait(POLL_SECONDS)
                    continue
                with self._backlog.turn():
                    self._send_first()
                wait = FIRST_WAIT
                causes.clear()
            except Timeout:  # another process is sending
                time.sleep(POLL_SECONDS)
            except Exception as error:
                cause = str(error) if isinstance(error, ConnectionError) else type(error).__name__
                if cause not in causes:
                    causes.add(cause)
                    log.warn(f"{self._receiver.label} failed ({cause}). Events wait, and are sent in order later.")
                if self._closing.wait(wait):
                    time.sleep(FIRST_WAIT)
                wait = min(2 * wait, LONGEST_WAIT)

    def _send_first(self) -> None:
        first = self._backlog.first()
        if first is None:  # another process has just sent it
            return
        key, body = first
        try:
            self._receiver.send(body, key)
        except Refused as refusal:
            self._backlog.set_aside(key, str(refusal))
            where = self._backlog.path or "memory"
            log.warn(f"{self._receiver.label} refused an event ({refusal}), which is set aside in {where}.")
        else:
            self._backlog.remove(key)
