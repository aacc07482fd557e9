"""Stopping a command, also when its terminal has closed."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO


class Unfailing:
    """A stream that discards what it is given once it can't be written to, so that the work can be ended in order."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.error = error
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())  # or Python's own flush at its exit would fail
        return len(text)

    def flush(self) -> None:
        """Each `write` has."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """SIGHUP too."""
    endings = _endings()

    def interrupt_once(*_: object) -> None:
        """`timeout` signals a process and then its group, and the second signal must not stop the writing."""
        for one in endings:
            signal.signal(one, signal.SIG_IGN)
        raise KeyboardInterrupt

    with _handled(endings, interrupt_once):
        yield


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Ctrl-C, SIGTERM and SIGHUP interrupt nothing. The function says whether one has come."""
    received: list[bool] = []
    with _handled([signal.SIGINT, *_endings()], lambda *_: received.append(True)):
        yield lambda: bool(received)


def _endings() -> list[signal.Signals]:
    """Windows has no SIGHUP, and under `nohup` it stays ignored."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGTERM]
    return [signal.SIGTERM, signal.SIGHUP]


@contextmanager
def _handled(signals: Sequence[signal.Signals], handler: Callable[..., None]) -> Iterator[None]:
    before = {one: signal.signal(one, handler) for one in signals}
    stderr: Any = Unfailing(sys.stderr)
    try:
        with redirect_stderr(stderr):
            yield
    finally:
        for one, earlier in before.items():
            signal.signal(one, earlier)
