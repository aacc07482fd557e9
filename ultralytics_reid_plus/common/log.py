"""Messages go through Ultralytics' logger, so that they look and are silenced like its own."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGER = logging.getLogger("ultralytics")
_PASSWORDS = re.compile(r"(://[^\s/:]*:)\S*(?=@)|((?:password|passwd|pwd|pass|token)=)[^\s&]+", re.IGNORECASE)
_said: set[str] = set()
_collected: ContextVar[list[str]] = ContextVar("collected")


def redacted(text: str) -> str:
    """Without the passwords of any URLs in it."""
    return _PASSWORDS.sub(lambda found: f"{found[1] or found[2]}***", text)


def info(message: str) -> None:
    _LOGGER.info(_line(message))


def warn(message: str) -> None:
    _collected.get([]).append(message)
    _LOGGER.warning(_line(message))


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Also keep the warnings that this thread gives within the block, for a user who doesn't see the log."""
    messages: list[str] = []
    before = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(before)


def warn_once(message: str, topic: str | None = None) -> None:
    """Warn once per process. Give a `topic` where the message varies, so that it is still given once."""
    topic = topic or message
    if topic not in _said:
        _said.add(topic)
        warn(message)


def _line(message: str) -> str:
    """The message as it is logged. It may hold a file name that is not UTF-8."""
    return redacted(f"reidplus: {message}").encode(errors="backslashreplace").decode()
