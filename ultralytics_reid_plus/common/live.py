"""Reading a camera: a URL or a webcam."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from .arrays import Pixels
from .packets import NO_TIMESTAMPS, open_input
from .video import Converter

if TYPE_CHECKING:
    from av.container import InputContainer

MOST_LAG = 2.0  # seconds by which a frame's own stamp may put it before its arrival
DRIFT = 1e-3  # share by which a camera's clock may be slow
_WEBCAMS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}"), "win32": ("vfwcap", "{}")}


class LiveFrame(NamedTuple):
    time: float  # the real one, at which it was filmed
    image: Callable[[], Pixels]  # converts it, which a frame that is dropped is spared


def is_live(source: str) -> bool:
    return "://" in source or source.isdecimal() or source.startswith("/dev/video")


class Live:
    """One connection. A failure is a `ConnectionError`, whose message never has the address."""

    def __init__(self, source: str, timeout: float) -> None:
        self._source = source
        self._timeout = timeout
        self.is_recording = False  # the address turned out to be that of a file, which has an end

    def frames(self) -> Iterator[LiveFrame]:
        import av

        try:
            with self._opened() as container:
                yield from self._decoded(container)
        except av.error.ExitError:
            raise ConnectionError(f"it sent nothing for {self._timeout:g} s") from None
        except av.FFmpegError as error:
            raise ConnectionError(str(error.strerror)) from None
        except ValueError:
            raise ConnectionError("this system has no reader for it") from None
        if not self.is_recording:
            raise ConnectionError("its stream ended")

    def _opened(self) -> InputContainer:
        kind = None
        address = self._source
        if "://" not in address:
            kind, pattern = _WEBCAMS.get(sys.platform, _WEBCAMS["linux"])
            address = pattern.format(address) if address.isdecimal() else address
        options = {"rtsp_transport": "tcp", "analyzeduration": "1000000"}  # over UDP, a busy machine loses packets
        return open_input(address, format=kind, container_options=options, timeout=self._timeout)

    def _decoded(self, container: InputContainer) -> Iterator[LiveFrame]:
        import av

        if not container.streams.video:
            raise ConnectionError("it has no video")
        stream = container.streams.video[0]
        self.is_recording = self._source.startswith("http") and bool(container.duration)
        stamped = not container.format.flags & NO_TIMESTAMPS and container.format.name != "mpjpeg"
        clock = _Clock(self.is_recording)
        converter = Converter()
        deadline = time.monotonic() + 3 * self._timeout  # the first picture waits for a keyframe
        for packet in container.demux():
            frames = []
            if packet.stream.index == stream.index:
                with contextlib.suppress(av.FFmpegError):  # a bad packet costs its frame alone
                    frames = stream.decode(packet)
            for frame in frames:
                yield LiveFrame(clock.time_of(frame.time if stamped else None), partial(converter, frame))
                deadline = time.monotonic() + self._timeout
            if time.monotonic() > deadline:
                raise ConnectionError(f"it sent no picture for {self._timeout:g} s")


class _Clock:
    """Frames come in bursts, so their own stamps space them, and the one that was delayed least sets the time."""

    def __init__(self, runs_ahead: bool) -> None:
        self._runs_ahead = runs_ahead  # a recording comes faster than it plays
        self._offset = math.nan
        self._last = time.time()

    def time_of(self, stamp: float | None) -> float:
        now = time.time()
        if stamp is None:
            return now
        if math.isnan(self._offset):
            self._offset = now - stamp
        elif not self._runs_ahead:
            drifted = self._offset + DRIFT * (now - self._last)
            self._offset = min(max(drifted, now - stamp - MOST_LAG), now - stamp)
        self._last = now
        return stamp + self._offset
