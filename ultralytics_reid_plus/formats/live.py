"""Reading a camera: a URL or a webcam."""

from __future__ import annotations

import contextlib
import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..common.arrays import Pixels
from .packets import NO_TIMESTAMPS, open_input
from .urls import tls_options
from .video import Converter, thumbnail_of

if TYPE_CHECKING:
    from av.container import InputContainer

MOST_LAG = 2.0  # seconds by which a frame's own stamp may put it before its arrival
DRIFT = 1e-3  # share by which a camera's clock may be slow
SNAPSHOT_SECONDS = 0.2  # from one fetch of a still picture to the next, at least


class LiveFrame(NamedTuple):
    time: float  # the Unix time at which it was filmed
    image: Callable[[], Pixels]  # converts it to BGR, so a skipped frame is never converted
    thumbnail: Callable[[], Pixels]  # makes a small grey copy


def is_live(source: str) -> bool:
    return "://" in source or source.isdecimal() or source.startswith(("/dev/video", "/dev/v4l/"))


def webcam_frames(source: str) -> Iterator[LiveFrame]:
    """FFmpeg wants a webcam's name on Windows and its exact rate on macOS, where OpenCV takes a number."""
    import cv2

    capture = cv2.VideoCapture(int(source)) if source.isdecimal() else cv2.VideoCapture(source, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise ConnectionError("there is no such webcam, or it is in use, or this program may not use it")
        while True:
            is_read, image = capture.read()
            if not is_read:
                raise ConnectionError("the webcam gives no picture")
            yield LiveFrame(time.time(), partial(np.asarray, image), partial(thumbnail_of, image))
    finally:
        capture.release()


class Live:
    """What a URL shows until it fails. A failure is a `ConnectionError`, whose message never has the address."""

    def __init__(self, url: str, timeout: float, certificate: str | None = None) -> None:
        """`certificate` is the path of one to trust, or `any`."""
        self._url = url
        self._timeout = timeout
        self._certificate = certificate
        self._is_http = url.startswith("http")
        self._is_recording = False  # the address turned out to be that of a file, which has an end

    def frames(self) -> Iterator[LiveFrame]:
        options = {"rtsp_transport": "tcp", "analyzeduration": "1000000"}  # over UDP, a busy machine loses packets
        options |= tls_options(self._url, self._certificate, self._timeout)
        warnings.filterwarnings("ignore", "The demuxer did not use")  # PyAV 19, of the options for other protocols
        while True:
            began = time.monotonic()
            count = 0
            for frame in self._of_connection(options):
                count += 1
                yield frame
            is_snapshot = self._is_http and count == 1
            if not is_snapshot:
                break
            time.sleep(max(began + SNAPSHOT_SECONDS - time.monotonic(), 0))
        if not count:
            raise ConnectionError("it sent no picture")
        if not self._is_recording:
            raise ConnectionError("its stream ended")

    def _of_connection(self, options: dict[str, str]) -> Iterator[LiveFrame]:
        import av

        try:
            with open_input(self._url, container_options=options, timeout=self._timeout) as container:
                yield from self._decoded(container)
        except av.error.ExitError:
            raise ConnectionError(f"it sent nothing for {self._timeout:g} s") from None
        except av.FFmpegError as error:
            raise ConnectionError(str(error.strerror)) from None
        except ValueError:
            raise ConnectionError("this system has no reader for it") from None

    def _decoded(self, container: InputContainer) -> Iterator[LiveFrame]:
        import av

        if not container.streams.video:
            raise ConnectionError("it has no video")
        stream = container.streams.video[0]
        # A live MP4 comes in fragments and has no size. FFmpeg gives the length of its first fragments as its duration.
        is_endless_mp4 = "mp4" in container.format.name and (container.size or 0) <= 0 and _has_fragments(container)
        self._is_recording = self._is_http and bool(container.duration) and not is_endless_mp4
        stamped = not container.format.flags & NO_TIMESTAMPS and container.format.name != "mpjpeg"
        clock = _Clock(self._is_recording, is_endless_mp4 or container.format.name in ("hls", "dash"))
        converter = Converter()
        deadline = time.monotonic() + 3 * self._timeout  # the first picture waits for a keyframe
        for packet in container.demux():
            frames = []
            if packet.stream.index == stream.index:
                with contextlib.suppress(av.FFmpegError):  # a bad packet costs its frame alone
                    frames = stream.decode(packet)
            for frame in frames:
                filmed = clock.time_of(frame.time if stamped else None)
                yield LiveFrame(filmed, partial(converter, frame), partial(converter.thumbnail, frame))
                deadline = time.monotonic() + self._timeout
            if time.monotonic() > deadline:
                raise ConnectionError(f"it sent no picture for {self._timeout:g} s")


def _has_fragments(mp4: InputContainer) -> bool:
    """A fragmented MP4 lists no frames in its header, or claims a version of the format that is for fragments."""
    brands = mp4.metadata.get("compatible_brands", "")
    return not mp4.streams.video[0].frames or "iso5" in brands or "iso6" in brands


class _Clock:
    """Gives frames Unix times. They come in bursts, so their timestamps space them, from the least delayed one."""

    def __init__(self, runs_ahead: bool, in_fragments: bool) -> None:
        self._in_fragments = in_fragments  # whose frames come all at once, and so are given times that are yet to come
        self._runs_ahead = runs_ahead  # a recording comes faster than it plays
        self._offset = math.nan
        self._last = time.time()

    def time_of(self, stamp: float | None) -> float:
        now = time.time()
        if stamp is None:
            return now
        if math.isnan(self._offset):
            self._offset = now - stamp
        elif self._in_fragments and not self._runs_ahead:
            lead = stamp + self._offset - DRIFT * (now - self._last) - now
            self._offset = now - stamp + (lead if 0 < lead < MOST_LAG else 0)  # a greater one is a jump in the stamps
        elif not self._runs_ahead:
            drifted = self._offset + DRIFT * (now - self._last)
            self._offset = min(max(drifted, now - stamp - MOST_LAG), now - stamp)
        self._last = now
        return stamp + self._offset
