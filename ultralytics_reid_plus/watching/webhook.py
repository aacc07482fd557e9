"""Posts messages to a URL in their order, from a thread, so that a frame never waits for the receiver."""

from __future__ import annotations

import queue
import threading
import time
from http import HTTPStatus
from urllib.parse import urlsplit

import requests

from ..common import log
from .messages import Message

MOST_WAITING = 10_000
ANSWER_SECONDS = 10.0
FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds between two tries
LAST_SECONDS = 5.0  # that those still waiting get at the end
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class Webhook:
    """No message of its own has the URL, since that is often a secret as a whole."""

    def __init__(self, url: str) -> None:
        try:
            requests.Request("POST", url).prepare()
            is_http = urlsplit(url).scheme in ("http", "https")
        except ValueError:
            is_http = False
        if not is_http:
            raise ValueError("--webhook must be a URL that begins with http:// or https://.")
        self._url = url
        self._waiting: queue.Queue[Message | None] = queue.Queue()
        self._closing = threading.Event()
        self._dropped = 0
        self._thread = threading.Thread(target=self._run, name="reidplus-webhook", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        if self._waiting.qsize() < MOST_WAITING:
            self._tell_of_dropped()
            self._waiting.put(message)
            return
        if not self._dropped:
            log.warn(f"{MOST_WAITING} events wait for the webhook, so further ones go to standard output alone.")
        self._dropped += 1

    def close(self) -> None:
        self._closing.set()
        self._waiting.put(None)
        self._thread.join(LAST_SECONDS)
        self._dropped += self._waiting.qsize() if self._thread.is_alive() else 0  # with the one in hand, for the None
        self._tell_of_dropped()

    def _tell_of_dropped(self) -> None:
        if self._dropped:
            log.warn(f"{self._dropped} events never reached the webhook.")
            self._dropped = 0

    def _run(self) -> None:
        with requests.Session() as session:
            for message in iter(self._waiting.get, None):
                self._deliver(session, message)

    def _deliver(self, session: requests.Session, message: Message) -> None:
        wait = FIRST_WAIT
        while trouble := self._post(session, message):
            if wait == FIRST_WAIT:
                log.warn(f"the webhook failed ({trouble}). Events wait, and are sent in order once it answers.")
            if self._closing.wait(wait):
                time.sleep(FIRST_WAIT)
            wait = min(2 * wait, LONGEST_WAIT)

    def _post(self, session: requests.Session, message: Message) -> str | None:
        """What went wrong, if it is worth another try."""
        try:
            status = session.post(self._url, json=message, timeout=ANSWER_SECONDS, allow_redirects=False).status_code
        except requests.RequestException as error:
            return type(error).__name__
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _PASSING:
            return f"status {status}"
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            log.warn(f"the webhook answered an event with status {status}, so it is not sent again. Check the URL.")
        return None
