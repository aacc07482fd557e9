"""Messages go through Ultralytics' logger, so that they look and are silenced like its own."""

from __future__ import annotations

import logging

_LOGGER = logging.getLogger("ultralytics")
_said: set[str] = set()


def info(message: str) -> None:
    _LOGGER.info(f"reidplus: {message}")


def warn(message: str) -> None:
    _LOGGER.warning(f"reidplus: {message}")


def warn_once(message: str, topic: str | None = None) -> None:
    """Warn once per process. Give a `topic` where the message varies, or the set of those said would grow."""
    topic = topic or message
    if topic not in _said:
        _said.add(topic)
        warn(message)
