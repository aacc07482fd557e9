"""Posts messages to a URL."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

import requests

from ..formats.urls import escaped
from .outbox import Refused

ANSWER_SECONDS = 10.0
BAD_CONTENT = (400, 413, 415, 422)  # other statuses blame the URL, the credentials or the server, which can be mended


class Webhook:
    """Its errors and warnings never quote the URL, since that is often a secret as a whole."""

    label = "the webhook"

    def __init__(self, url: str) -> None:
        self._url = escaped(url.strip())
        try:
            requests.Request("POST", self._url).prepare()
            is_http = urlsplit(self._url).scheme in ("http", "https")
        except ValueError:
            is_http = False
        if not is_http:
            raise ValueError("--webhook must be a URL that begins with http:// or https://.")
        self.address = re.sub(r"^(\w+://[^:/]*):[^/]*@", r"\1@", self._url)  # so the backlog outlasts a new password
        self._session = requests.Session()

    def send(self, body: str, key: str) -> None:
        headers = {"Content-Type": "application/json", "Idempotency-Key": f'"{key}"'}
        try:
            answer = self._session.post(self._url, body, headers=headers, timeout=ANSWER_SECONDS, allow_redirects=False)
        except requests.RequestException as error:
            raise ConnectionError(type(error).__name__) from None
        if answer.status_code in BAD_CONTENT:
            raise Refused(f"status {answer.status_code}")
        if answer.status_code >= 300:
            raise ConnectionError(f"status {answer.status_code}")
