"""Finding and reading video files."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..common import log
from ..common.arrays import Pixels
from .packets import REORDER_DEPTH, FirstKeyframe, Packets, open_container
from .timeline import Timeline, typical_rate

if TYPE_CHECKING:
    from av import VideoFrame

SUFFIXES = frozenset(
    {".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265"}
    | {".hevc", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".mxf", ".ogv", ".qt", ".tod", ".ts", ".vob", ".webm", ".wmv"}
)
RAW_RATE = 25.0  # what FFmpeg takes for a stream that states none
RATE_SAMPLE = 100  # frames, from whose timestamps the rate is measured
SHORTEST_CUT = 0.25  # seconds. A header's length may be off by a little in a sound file
DECODED_AHEAD = 8  # frames
THUMBNAIL_SIDE = 320  # pixels: about the longer side of a thumbnail
_LUMA_FIRST = {"gray", "nv12", "nv21", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}  # in 8 bits


@dataclass
class DecodedFrame:
    number: int  # from 1. Those of frames that are lost to damage are left out
    second: float  # from the first frame
    convert: Callable[[], Pixels]
    shrink: Callable[[], Pixels] | None = None  # makes the thumbnail without the image

    @cached_property
    def image(self) -> Pixels:
        """BGR and upright. It is converted when first asked for, so a frame that is skipped costs only its decoding."""
        return self.convert()

    @cached_property
    def thumbnail(self) -> Pixels:
        """Small, grey and upright. It is made when first asked for."""
        return self.shrink() if self.shrink else thumbnail_of(self.image)


def thumbnail_of(image: Pixels) -> Pixels:
    """A small grey copy of a BGR or grey image."""
    import cv2

    while max(image.shape[:2]) > 1.5 * THUMBNAIL_SIDE and min(image.shape[:2]) > 1:  # OpenCV is quickest at halving
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = np.asarray(cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA))
    return np.array(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image, np.uint8)


class Converter:
    """From the decoded frames of one stream to upright BGR. Without `quarter_turns`, the first frame gives them."""

    def __init__(self, quarter_turns: int | None = None) -> None:
        from av.video.reformatter import VideoReformatter

        self._reformatter = VideoReformatter()
        self._quarter_turns = quarter_turns

    def __call__(self, frame: VideoFrame) -> Pixels:
        from av.video.reformatter import Colorspace

        if self._quarter_turns is None:
            self._quarter_turns = round(frame.rotation / 90)
        # Older PyAV heeds the frame's colour space and range only when it is asked to convert them.
        image = self._reformatter.reformat(
            frame,
            format="bgr24",
            interpolation="BICUBIC",
            dst_colorspace=Colorspace.ITU601,
            src_color_range=frame.color_range,
        ).to_ndarray()
        return np.ascontiguousarray(np.rot90(image, self._quarter_turns), np.uint8)

    def thumbnail(self, frame: VideoFrame) -> Pixels:
        """Small, grey and upright. Most formats have a plane of brightness, which needs no conversion."""
        if frame.format.name not in _LUMA_FIRST:
            return thumbnail_of(self(frame))
        if self._quarter_turns is None:
            self._quarter_turns = round(frame.rotation / 90)
        plane = frame.planes[0]
        luma = np.frombuffer(memoryview(plane), np.uint8, frame.height * plane.line_size).reshape(frame.height, -1)
        return np.ascontiguousarray(np.rot90(thumbnail_of(luma[:, : frame.width]), self._quarter_turns))


class Video:
    """A video file. It is open only while it is read."""

    def __init__(self, path: Path) -> None:
        import av

        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file. Give the path of a video.")
        self._path = path
        self.seconds = 0.0  # that were read, once `frames` or `times` is exhausted
        self.lost = 0.0  # seconds, to damage or a missing end, once `frames` is exhausted
        try:
            with self._packets() as packets:
                self._probe(packets)
        except PermissionError:
            raise PermissionError(f"{path} may not be read. Check its permissions.") from None
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ValueError(
                f"{path} has no frame that can be read ({cause}). Give a video, such as an MP4 file."
            ) from None

    def __iter__(self) -> Iterator[Pixels]:
        return (frame.image for frame in self.frames())

    def frames(self, *, in_a_hurry: bool = True) -> Generator[DecodedFrame, None, None]:
        """Every frame that can be decoded, to the end of the file. A hurry takes all cores, and more of their time."""
        converter = Converter(self._quarter_turns)
        with self._packets() as packets:
            packets.stream.thread_type = "AUTO" if in_a_hurry else "SLICE"
            decoding = _Decoding(packets, self.rate, self._in_fields)
            for number, second, frame in decoding:
                yield DecodedFrame(number, second, partial(converter, frame), partial(converter.thumbnail, frame))
            self.seconds = decoding.seconds
            self.lost = decoding.lost

    def frames_ahead(self) -> Generator[DecodedFrame, None, None]:
        """As `frames`, but a thread decodes the next few meanwhile. Close it if it is not read to its end."""
        with contextlib.closing(self.frames()) as frames, ThreadPoolExecutor(1, "reidplus-decoder") as thread:
            coming = deque(thread.submit(next, frames, None) for _ in range(DECODED_AHEAD))
            while frame := coming.popleft().result():
                coming.append(thread.submit(next, frames, None))
                yield frame

    def times(self) -> Generator[float, None, None]:
        """The second of each frame of a sound file, without decoding it."""
        with self._packets() as packets:
            timeline = _timeline(packets, self.rate)
            for stamp, duration in packets.stamps():
                if not self._in_fields:
                    yield timeline.place(stamp, duration)
                elif not timeline.repeats(stamp):
                    yield timeline.place(stamp)
            self.seconds = timeline.end

    def duration(self) -> float:
        """In seconds: what the header states, or else what the packets add up to."""
        if self._stated_seconds is not None:
            return self._stated_seconds
        for _ in self.times():
            pass
        return self.seconds

    @contextlib.contextmanager
    def _packets(self) -> Iterator[Packets]:
        with open_container(self._path) as container:
            yield Packets(container)

    def _probe(self, packets: Packets) -> None:
        """Decode one frame, and find the rate from the stamps of the first few."""
        import av

        stream = packets.stream
        first = None
        stamps = []
        start = FirstKeyframe(packets)
        for packet in packets:
            if start.admits(packet):
                stamps.append(packets.stamp(packet))
            if first is None:
                with contextlib.suppress(av.FFmpegError):
                    first = next(iter(stream.decode(packet)), None)
            elif len(stamps) >= RATE_SAMPLE:
                break
        first = first or next(iter(stream.decode(None)), None)
        if first is None:
            raise ValueError("none can be decoded")
        self._quarter_turns = round(first.rotation / 90)
        on_its_side = self._quarter_turns % 2
        self.size = (first.height, first.width) if on_its_side else (first.width, first.height)  # upright, in pixels
        coded = float(stream.codec_context.framerate or 0)
        stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate, coded) if rate]
        known = sorted(stamp for stamp in stamps if stamp is not None)
        rate = typical_rate(known, stated)
        # Interlaced H.264 may have a packet for each field.
        self._in_fields = bool(first.interlaced_frame and rate and coded and rate > 1.1 * coded)
        if self._in_fields or not packets.timed:
            rate = coded
        elif stated and (rate is None or len(known) < len(stamps)):
            rate = stated[0]
        if not rate:
            log.warn_once(
                f"{self._path.name} states no frame rate, so {RAW_RATE:.0f} fps is assumed for such files. Set "
                "'frame_rate' in the tracker's YAML to the true one.",
                topic="raw rate",
            )
        self.rate = rate or RAW_RATE  # typical frames a second
        self._stated_seconds = packets.stated_video_seconds()
        estimate = self._stated_seconds or packets.stated_seconds() or packets.duration(stream)
        self.length = max(stream.frames or round(estimate * self.rate), 0)  # frames, roughly, or 0 if unknown


class _Decoding:
    """One pass of the decoder, which goes on after damage and counts what that cost.

    Frame numbers must stay in step with a `det.txt`, so a lost frame keeps its number. Gaps in `frame.time` don't tell
    which were lost. Numbered by those, the last of 60 frames came out as 660 where a variable rate had pauses, and as
    50 where the first keyframe was damaged. Counting only the gaps after an error of PyAV's gave 460 for such pauses
    with one bad packet, and 114 of 120 for a Matroska file, whose demuxer skips damage in silence. So a frame is lost
    if its packet gave none, or if it lies in a gap where the demuxer skipped bytes.
    """

    def __init__(self, packets: Packets, rate: float, in_fields: bool) -> None:
        self._packets = packets
        self._rate = rate
        self._in_fields = in_fields
        self._timeline = _timeline(packets, rate)
        self.seconds = 0.0
        self.lost = 0.0
        self._awaited: list[float] = []  # the stamps of packets that have given no frame yet
        self._given_up = deque[float | None](maxlen=REORDER_DEPTH)  # the stamps of the last frames that count as lost
        # MPEG-4 repeats a frame by a tiny packet, for which the decoder gives none.
        self._most_repeat_bytes = 19 if packets.stream.codec_context.name == "mpeg4" else 0
        self._failures = 0  # packets that the decoder refused
        self._counted_failures = 0
        self._breaks = 0
        self._frames_since_break = REORDER_DEPTH

    def __iter__(self) -> Iterator[tuple[int, float, VideoFrame]]:
        """Each frame, after its number and its second."""
        number = 0
        for frame in self._decoded():
            stamp = self._packets.stamp(frame)
            if stamp in self._given_up:  # after a lost keyframe, frames may come out of order
                continue
            missing = self._pass_missing(stamp)
            previous_end = self._timeline.end
            previous = self._timeline.second
            second = self._timeline.place(stamp, self._packets.duration(frame))
            if previous is not None and self._follows_break():
                skipped = max(round((second - previous) * self._rate) - 1, 0)
                self.lost += max(second - previous_end, 0.0) if skipped else 0.0
                missing += skipped
            number += missing + 1
            self.seconds = self._timeline.end
            yield number, second, frame
        self._count_missing_end()

    def _decoded(self) -> Iterator[VideoFrame]:
        import av

        start = FirstKeyframe(self._packets)
        for packet in itertools.chain(self._packets, [None]):
            due = packet is None or start.admits(packet)
            stamp = self._packets.stamp(packet) if due and packet is not None else None
            if stamp is not None and packet is not None and packet.size > self._most_repeat_bytes:
                self._awaited.append(stamp)
            try:
                yield from self._packets.stream.decode(packet)
            except av.FFmpegError:
                if due:
                    self._failures += 1

    def _pass_missing(self, stamp: float | None) -> int:
        """Move the timeline over the frames that the decoder failed to give before this one, and count them."""
        missing: list[float | None] = []
        if stamp is None:
            if not self._packets.timed:
                missing = [None] * (self._failures - self._counted_failures)
            self._counted_failures = self._failures
            del self._awaited[:1]
        else:
            earlier = sorted(awaited for awaited in self._awaited if awaited < stamp)
            self._awaited = [awaited for awaited in self._awaited if awaited > stamp][-4 * REORDER_DEPTH :]
            if self._failures:
                missing = list(earlier)
                self._given_up.extend(earlier)
        return self._pass_over(missing)

    def _pass_over(self, stamps: Iterable[float | None]) -> int:
        """Count the frames with these stamps as lost, and return how many they are."""
        count = 0
        for stamp in stamps:
            if not (self._in_fields and self._timeline.repeats(stamp)):
                self._timeline.place(stamp)
                count += 1
        self.lost += count / self._rate
        return count

    def _follows_break(self) -> bool:
        """Whether the demuxer skipped damage lately, so that a gap in the stamps is a loss. The decoder lags it."""
        self._frames_since_break += 1
        if self._packets.breaks > self._breaks:
            self._breaks = self._packets.breaks
            self._frames_since_break = 0
        return self._frames_since_break < REORDER_DEPTH

    def _count_missing_end(self) -> None:
        # While a decoder with threads is drained, PyAV may stop at an error without raising it.
        if self._packets.timed:
            self._pass_over(sorted(self._awaited))
        else:
            self._pass_over([None] * (self._failures - self._counted_failures))
        unread = self._packets.unread_seconds()
        if unread > max(SHORTEST_CUT, 2.5 / self._rate):
            self.lost += unread


def _timeline(packets: Packets, rate: float) -> Timeline:
    return Timeline(rate, may_jump=packets.format in ("mpegts", "mpeg"))


def is_video(path: Path) -> bool:
    """By its name. File managers leave hidden files beside videos, with the same suffix."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_videos(folder: Path) -> tuple[list[Path], list[Path]]:
    """The videos in a folder and its subfolders, and what was not taken, in natural order and without hidden files.

    Folders that can't be listed are among what was not taken. Links to folders are followed, each folder once.
    """
    videos: list[Path] = []
    others: list[Path] = []
    seen: set[str] = set()

    def search(within: Path) -> None:
        seen.add(os.path.realpath(within))
        for path in sorted(within.iterdir(), key=natural_order):
            if path.name.startswith("."):
                continue
            try:
                if not path.is_dir():
                    (videos if is_video(path) else others).append(path)
                elif os.path.realpath(path) not in seen:
                    search(path)
            except OSError:
                others.append(path)

    search(folder)
    return videos, others


def natural_order(path: Path) -> tuple[Any, Path]:
    """A key that sorts paths as 1, 2, ... 10, in any case. The path itself settles ties, such as 01 and 1."""
    from natsort import natsort_keygen, ns

    return natsort_keygen(alg=ns.PATH | ns.IGNORECASE)(path), path
