"""Stopping a command, also when its terminal has closed."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO


class Unfailing:
    """A text stream that discards its output once writing fails, so that a command can still end in order."""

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
        """Do nothing, since each `write` flushes."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on the first SIGTERM or SIGHUP within the block."""
    stop_signals = _stop_signals()

    def interrupt_once(*_: object) -> None:
        """Ignore further signals: `timeout` sends a second to the process group, which must not stop the writing."""
        for one in stop_signals:
            signal.signal(one, signal.SIG_IGN)
        raise KeyboardInterrupt

    with _handled(stop_signals, interrupt_once):
        yield


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Catch Ctrl-C, SIGTERM and SIGHUP within the block, and yield a function that tells whether one has come."""
    received: list[bool] = []
    with _handled([signal.SIGINT, *_stop_signals()], lambda *_: received.append(True)):
        yield lambda: bool(received)


def _stop_signals() -> list[signal.Signals]:
    """Return SIGTERM and SIGHUP. SIGHUP is left out on Windows, which has none, and if `nohup` has it ignored."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGTERM]
    return [signal.SIGTERM, signal.SIGHUP]


@contextmanager
def _handled(signals: Sequence[signal.Signals], handler: Callable[..., None]) -> Iterator[None]:
    """Handle `signals` within the block, and let writing to standard error survive a closed terminal."""
    before = {one: signal.signal(one, handler) for one in signals}
    stderr: Any = Unfailing(sys.stderr)
    try:
        with redirect_stderr(stderr):
            yield
    finally:
        for one, earlier in before.items():
            signal.signal(one, earlier)
