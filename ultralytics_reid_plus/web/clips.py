"""Cuts clips from a visit's footage, with its box, time and frame number drawn in."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import tempfile
import threading
import uuid
from collections.abc import Generator, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..common.arrays import Floats, Pixels
from ..formats.packets import Packet, Packets, open_container
from ..formats.timeline import Timeline
from ..formats.video import RAW_RATE, Converter, DecodedFrame, Video
from ..formats.writer import VideoWriter
from .collection import VisitFootage

PART_SECONDS = 6.0  # a visit is played in parts of this length, so that its start never waits for its end
PART_FRAMES = 180  # the most in one part
AROUND_SECONDS = 2.0  # on each side of a moment
PREVIEW_SIDE = 1024  # pixels: the longer side of what the page plays
SMALLEST_SIDE = 480  # smaller footage is enlarged, so that the caption fits
LONGEST_BOX_GAP = 1.5  # seconds between two boxes, over which the box is still drawn
BOX_HOLD = 0.2  # seconds for which it is drawn before and after a longer gap
CACHE_BYTES = 200 * 2**20
KEPT_SECONDS = 300.0  # after the last use, so that the clips of someone who is forgotten by a command go too
INDEXED = ("mov", "matroska", "avi", "flv", "asf")  # the containers in which FFmpeg finds a keyframe by its time
YELLOW, WHITE, BLACK = (0, 220, 255), (255, 255, 255), (0, 0, 0)


class Clip(NamedTuple):
    """The frames from `first` to `last` of one file. Each is one frame of the MP4, and all last equally long."""

    footage: VisitFootage
    first: int
    last: int
    id: int
    zone: tzinfo | None
    others: Mapping[int, VisitFootage] = {}  # by id: those whose boxes are drawn too, more thinly

    def time(self, frame: int) -> float:
        """When a frame was filmed, in seconds since the epoch."""
        footage = self.footage
        inside = min(max(frame, footage.first_frame), footage.last_frame)
        frames = np.r_[footage.first_frame, footage.frames, footage.last_frame]
        seconds = np.r_[footage.first_second, footage.seconds, footage.last_second]
        return footage.began + float(np.interp(inside, frames, seconds)) + (frame - inside) / frame_rate(footage)

    def digest(self) -> str:
        """It changes with anything that is drawn, as after a correction."""
        digest = hashlib.sha256(ascii((self.first, self.last, self.zone)).encode())
        for id, footage in ((self.id, self.footage), *self.others.items()):
            digest.update(ascii((id, footage.video, footage.began, footage.first_frame, footage.last_frame)).encode())
            digest.update(footage.frames.tobytes() + footage.boxes.tobytes())
        return digest.hexdigest()

    def caption(self, frame: int) -> str:
        moment = datetime.fromtimestamp(round(self.time(frame), 2), self.zone)
        return f"{moment:%Y-%m-%d %H:%M:%S}.{moment.microsecond // 10_000:02d}  frame {frame}"


def frame_rate(footage: VisitFootage) -> float:
    """The mean over a visit."""
    frames = footage.last_frame - footage.first_frame
    seconds = footage.last_second - footage.first_second
    return frames / seconds if frames > 0 and seconds > 0 else RAW_RATE


def parts(footage: VisitFootage) -> list[tuple[int, int]]:
    """The first and the last frame of each part. They are about equally long."""
    count = footage.last_frame - footage.first_frame + 1
    most = min(max(round(PART_SECONDS * frame_rate(footage)), 1), PART_FRAMES)
    edges = np.linspace(0, count, -(-count // most) + 1).round().astype(int) + footage.first_frame
    return [(first, after - 1) for first, after in itertools.pairwise(edges.tolist())]


def around(footage: VisitFootage, frame: int) -> tuple[int, int]:
    """The first and the last frame of a short part of a visit, with `frame` in it."""
    reach = min(round(AROUND_SECONDS * frame_rate(footage)), PART_FRAMES // 2)
    frame = min(max(frame, footage.first_frame), footage.last_frame)
    return max(frame - reach, footage.first_frame), min(frame + reach, footage.last_frame)


class ClipCache:
    """The latest previews, in a temporary folder that only this user can read."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._sizes: dict[Path, int] = {}  # the least recently used first
        self._lock = threading.Lock()  # held briefly, so that a preview that exists never waits for another
        self._making = threading.Lock()  # one preview is made at a time, and none twice
        self._expiry: threading.Timer | None = None

    def preview(self, clip: Clip) -> Path:
        name = clip.digest()
        self._postpone_expiry()
        if path := self._kept(name):
            return path
        with self._making:
            return self._kept(name) or self._make(clip, name)

    def download(self, clips: Sequence[Clip]) -> Generator[bytes, None, None]:
        """One MP4 at full size. An empty chunk comes for each frame, so that the work stops if the download does."""
        with self._lock:
            path = self._file(uuid.uuid4().hex)
        try:
            yield from _write(clips, path, preview=False)
            with path.open("rb") as file:
                yield from iter(partial(file.read, 2**20), b"")
        finally:
            path.unlink(missing_ok=True)

    def clear(self) -> None:
        with self._making, self._lock:
            if self._expiry:
                self._expiry.cancel()
            if self._folder is not None:
                self._folder.cleanup()
            self._folder = None
            self._sizes.clear()

    def _postpone_expiry(self) -> None:
        with self._lock:
            if self._expiry:
                self._expiry.cancel()
            self._expiry = threading.Timer(KEPT_SECONDS, self._expire)
            self._expiry.daemon = True
            self._expiry.start()

    def _expire(self) -> None:
        with self._making, self._lock:
            while self._sizes:
                self._sizes.popitem()[0].unlink(missing_ok=True)

    def _kept(self, name: str) -> Path | None:
        with self._lock:
            path = self._file(name)
            if path not in self._sizes or not path.exists():
                return None
            self._sizes[path] = self._sizes.pop(path)
            return path

    def _make(self, clip: Clip, name: str) -> Path:
        with self._lock:
            path = self._file(name)
        try:
            for _ in _write([clip], path, preview=True):
                pass
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        with self._lock:
            self._sizes[path] = path.stat().st_size
            while len(self._sizes) > 1 and sum(self._sizes.values()) > CACHE_BYTES:
                oldest = next(iter(self._sizes))
                del self._sizes[oldest]
                oldest.unlink(missing_ok=True)
        return path

    def _file(self, name: str) -> Path:
        if self._folder is None or not Path(self._folder.name).is_dir():  # a system may clean out old temporary files
            self._folder = tempfile.TemporaryDirectory(prefix="reidplus-clips-", ignore_cleanup_errors=True)
        return Path(self._folder.name, f"{name}.mp4")


CLIPS = ClipCache()


def still(clip: Clip) -> Pixels:
    """A clip's first frame."""
    with contextlib.closing(_drawn(clip._replace(last=clip.first), PREVIEW_SIDE)) as images:
        return next(images)[0]


def _write(clips: Sequence[Clip], path: Path, preview: bool) -> Iterator[bytes]:
    second = 0.0
    with VideoWriter(path, preview) as writer:
        for clip in clips:
            for image, duration in _drawn(clip, PREVIEW_SIDE if preview else None):
                writer.write(image, second)
                second += duration
                yield b""


def _drawn(clip: Clip, longest: int | None) -> Generator[tuple[Pixels, float], None, None]:
    """Each frame and for how long it is shown. A frame that is lost to damage is shown as the next."""
    video = Video(clip.footage.video)
    seconds = _seconds_in_file(clip, video)
    duration = (seconds[-1] - seconds[0]) / (len(seconds) - 1) if len(seconds) > 1 else 1 / video.rate
    tolerance = min(np.diff(seconds).min(initial=1.0), 1 / video.rate) / 2
    side = max(video.size)
    scale = max(min(side, longest or side), SMALLEST_SIDE) / side
    size = [max(round(length * scale), 2) for length in video.size]
    with contextlib.closing(_frames_from(clip.footage.video, video, seconds[0])) as frames:
        frame = next(frames, None)
        if frame is None:
            raise ValueError(f"Frame {clip.first} of {clip.footage.video.name} can't be decoded. The file is damaged.")
        for number, second in enumerate(seconds, clip.first):
            while frame.second < second - tolerance and (later := next(frames, None)):
                frame = later
            image = cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR)
            for id, footage in (*clip.others.items(), (clip.id, clip.footage)):
                box = _box_at(footage, number)
                if box is not None:
                    _draw_box(image, box * scale, str(id), own=id == clip.id)
            _draw_text(image, clip.caption(number), 0, len(image), WHITE, BLACK)
            yield image, duration


def _seconds_in_file(clip: Clip, video: Video) -> list[float]:
    """Of each frame. Unless the visit shows that the rate is constant, the packets up to there are counted."""
    footage = clip.footage
    frames = np.r_[footage.first_frame, footage.frames, footage.last_frame]
    seconds = np.r_[footage.first_second, footage.seconds, footage.last_second]
    if np.abs(seconds * video.rate - (frames - 1)).max() < 0.25:
        return [(frame - 1) / video.rate for frame in range(clip.first, clip.last + 1)]
    with contextlib.closing(video.times()) as times:
        counted = list(itertools.islice(times, clip.first - 1, clip.last))
    counted = counted or [footage.last_second]
    lost = clip.last - clip.first + 1 - len(counted)
    return counted + [counted[-1] + (step + 1) / video.rate for step in range(lost)]


def _frames_from(path: Path, video: Video, second: float) -> Generator[DecodedFrame, None, None]:
    """The frames from a keyframe before `second` on. They have their seconds in the file, but no numbers."""
    import av

    with open_container(path) as container:
        packets = Packets(container)
        if packets.format in INDEXED:
            origin = next(packets.stamps())[0] or 0.0
            # Some indexes go by the time of decoding, at which a keyframe may not be shown yet.
            container.seek(int((origin + max(second - 1, 0)) / (packets.stream.time_base or 1)), stream=packets.stream)
            rest: Iterator[Packet] = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)
            head = list(itertools.islice(rest, 1))
            start = (packets.stamp(head[0]) or 0.0) - origin if head else 0.0
        else:
            rest = packets.shown()
            start, head = _skip_packets(packets, rest, video.rate, second)
        if not 0 < start <= second:
            yield from video.frames()
            return
        converter = Converter()
        timeline = Timeline(video.rate, may_jump=packets.format not in INDEXED)
        for packet in itertools.chain(head, rest, [None]):
            with contextlib.suppress(av.FFmpegError):
                for frame in packets.stream.decode(packet):
                    yield DecodedFrame(0, start + timeline.place(packets.stamp(frame)), partial(converter, frame))


def _skip_packets(packets: Packets, rest: Iterator[Packet], rate: float, second: float) -> tuple[float, list[Packet]]:
    """Read a stream that has no index up to `second`. Return the last keyframe's second, and the packets from it on."""
    timeline = Timeline(rate, may_jump=True)
    tick = float(packets.stream.time_base or 0)
    start = 0.0
    head: list[Packet] = []
    first_delay = None
    for packet in rest:
        stamped = packets.timed and packet.pts is not None and packet.dts is not None
        delay = (packet.pts - packet.dts) * tick if stamped else 0.0  # from its decoding to its showing
        first_delay = delay if first_delay is None else first_delay
        shown = timeline.place(packet.dts * tick if stamped else None) + delay - first_delay
        if shown > second:
            return start, [*head, packet]
        if packet.is_keyframe:
            start, head = shown, []
        head.append(packet)
    return start, head


def _box_at(footage: VisitFootage, frame: int) -> Floats | None:
    """Between two boxes it moves evenly, unless the object was out of sight."""
    after = int(np.searchsorted(footage.frames, frame))
    near = slice(max(after - 1, 0), after + 1)
    frames, boxes = footage.frames[near], footage.boxes[near]
    if not len(frames) or not footage.first_frame <= frame <= footage.last_frame:
        return None
    rate = frame_rate(footage)
    bridged = len(frames) == 2 and frames[1] - frames[0] <= LONGEST_BOX_GAP * rate
    if not bridged and np.abs(frames - frame).min() > BOX_HOLD * rate:
        return None
    return np.array([np.interp(frame, frames, column) for column in boxes.T])


def _draw_box(image: Pixels, box: Floats, label: str, own: bool) -> None:
    left, top, right, bottom = (round(value) for value in (*box[:2], *(box[:2] + box[2:])))
    colour = YELLOW if own else WHITE
    cv2.rectangle(image, (left, top), (right, bottom), colour, max(max(image.shape) // 350, 2) if own else 1)
    _draw_text(image, label, left, top, BLACK, colour)


def _draw_text(image: Pixels, text: str, left: int, bottom: int, ink: Sequence[int], paper: Sequence[int]) -> None:
    """It is moved as far as it takes to be in the picture."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(image.shape[1] / 1400, 0.4)
    weight = max(round(1.6 * scale), 1)
    (width, height), _ = cv2.getTextSize(text, font, scale, weight)
    margin = round(7 * scale)
    width, height = width + 2 * margin, height + 2 * margin
    left = max(min(left, image.shape[1] - width), 0)
    bottom = min(max(bottom, height), len(image))
    cv2.rectangle(image, (left, bottom - height), (left + width, bottom), paper, cv2.FILLED)
    cv2.putText(image, text, (left + margin, bottom - margin), font, scale, ink, weight, cv2.LINE_AA)
