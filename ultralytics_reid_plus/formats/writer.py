"""Writes a video file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..common.arrays import Pixels
from .packets import address
from .video import RAW_RATE

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import OutputContainer

WRITTEN_TICKS = 90_000  # of the file's clock, per second


class VideoWriter:
    """Writes an MP4 file of H.264 that browsers play, whatever the suffix of `path`.

    A `preview` is a larger file that is quicker to write, and to step through backwards.
    """

    def __init__(self, path: Path, preview: bool = False) -> None:
        self._path = path
        self._preview = preview
        self._container: OutputContainer | None = None
        self._stream: VideoStream | None = None
        self._size = (0, 0)  # of the first image
        self._ticks = -1  # of the last frame
        self._step = round(WRITTEN_TICKS / RAW_RATE)

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self._finish()
        else:
            with contextlib.suppress(OSError):  # the first error says more
                self._finish()

    def write(self, image: Pixels, second: float) -> None:
        """Add a BGR image that is shown from `second` on."""
        import av
        import cv2

        with self._explained():
            if self._stream is None:
                self._start(image)
            if image.shape[1::-1] != self._size:
                image = cv2.resize(image, self._size)
            width, height = self._size
            if width % 2 or height % 2:
                image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            ticks = max(round(second * WRITTEN_TICKS), self._ticks + 1)
            if self._ticks >= 0:
                self._step = ticks - self._ticks
            self._ticks = ticks
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts = ticks
            frame.time_base = Fraction(1, WRITTEN_TICKS)
            self._encode(frame)

    def _start(self, image: Pixels) -> None:
        import av

        height, width = image.shape[:2]
        self._size = (width, height)
        self._container = av.open(address(self._path), "w", "mp4", container_options={"movflags": "+faststart"})
        # Without B-frames, each frame lasts until the next at any variable rate.
        options = {"preset": "veryfast", "crf": "21", "bf": "0"}
        if self._preview:
            options |= {"preset": "ultrafast", "crf": "23", "g": "15"}
        options["x264-params"] = "cpu-independent=1"  # or else the same frames can give other bytes in another run
        stream = self._container.add_stream("h264", options=options)
        stream.width = width + width % 2  # yuv420p needs even sides
        stream.height = height + height % 2
        stream.pix_fmt = "yuv420p"
        stream.time_base = Fraction(1, WRITTEN_TICKS)
        stream.codec_context.time_base = Fraction(1, WRITTEN_TICKS)
        stream.codec_context.colorspace = 6  # BT.601, by which BGR is converted. Players would take BT.709 for HD
        self._stream = stream

    def _encode(self, frame: VideoFrame | None) -> None:
        assert self._container is not None and self._stream is not None
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # MP4 keeps only that of the last frame
            self._container.mux(packet)

    def _finish(self) -> None:
        if self._container is None or self._stream is None:
            raise OSError(f"{self._path} was not written, since it was given no frame. Check the source video.")
        with self._explained(), self._container:
            self._encode(None)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.codec.codec.UnknownCodecError:
            raise OSError(
                f"{self._path} can't be written, since this PyAV has no H.264 encoder. Install its wheel with "
                "'pip install --force-reinstall --only-binary av av'."
            ) from None
        except (av.FFmpegError, OSError) as error:
            raise OSError(
                f"{self._path} can't be written ({error.strerror}). Check that its folder exists, may be written to "
                "and has free space."
            ) from error
