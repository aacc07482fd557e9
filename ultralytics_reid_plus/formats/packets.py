"""A video file's packets and tags, read without decoding."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from av.container import InputContainer

Packet: TypeAlias = Any  # av.Packet, which is generic in some versions of PyAV and not in others
NO_TIMESTAMPS = 0x80  # AVFMT_NOTIMESTAMPS, the flag of raw streams
REORDER_DEPTH = 32  # H.264 and HEVC hold back at most 16 frames, which may be 32 fields
MOST_FAILED_READS = 1000  # in a row, before the rest of the file counts as unreadable
MOST_PADDING = 256  # bytes between two packets of a sound Matroska or FLV file


def address(path: Path) -> str:
    """Without a protocol, FFmpeg would take the start of `12:30.mp4` for one."""
    return f"file:{path.absolute()}"


def open_container(path: Path) -> InputContainer:
    # With sortdts an AVI is read by its index, so that the frames after a damaged one keep their times.
    return open_input(address(path), container_options={"fflags": "+sortdts"})


def open_input(source: str, **options: Any) -> InputContainer:
    """Its tags need not be UTF-8. PyAV 19 takes that for granted, and refuses the argument."""
    import av

    if int(av.__version__.split(".")[0]) < 19:
        options["metadata_errors"] = "replace"
    container: InputContainer = av.open(source, "r", **options)
    return container


class Packets:
    """One pass over the video stream of an open file. Raises ValueError if there is none."""

    def __init__(self, container: InputContainer) -> None:
        import av

        films = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not films or films[0].codec_context is None:
            raise ValueError("it has no video stream of a known codec")
        self._container = container
        self.stream = films[0]
        self.format = container.format.name.split(",")[0]
        self.timed = not container.format.flags & NO_TIMESTAMPS
        self.breaks = 0  # how often the demuxer has passed over damage, so that packets may be missing
        self._tick = float(self.stream.time_base or 0)
        self._reached = 0.0  # the latest end of a packet, in seconds
        self._offset: int | None = None  # the byte after the last packet

    def __iter__(self) -> Iterator[Packet]:
        size = self._container.size
        for packet in self._of_all_streams():
            self._note(packet)
            if packet.stream.index != self.stream.index or not packet.size:  # an empty one would end the decoding
                continue
            if packet.is_corrupt:
                self.breaks += 1
                if (packet.pos or 0) + packet.size + MOST_PADDING >= size:
                    continue  # the file ends within it
            yield packet

    def stamp(self, item: Any) -> float | None:
        """When a packet or frame is shown, in the stream's own seconds. AVI stores only the order of decoding."""
        ticks = item.dts if self.format == "avi" else item.pts
        return ticks * self._tick if self.timed and ticks is not None else None

    def duration(self, item: Any) -> float:
        """For how long a packet, frame or stream says that it is shown, or 0."""
        return float((item.duration or 0) * self._tick) if self.timed else 0.0

    def shown(self) -> Iterator[Packet]:
        """The packets that should each give a frame, in the order of decoding."""
        start = FirstKeyframe(self)
        return filter(start.admits, self)

    def stamps(self) -> Iterator[tuple[float | None, float]]:
        """The stamp and the duration of each packet that should give a frame, in the order of showing."""
        waiting: list[tuple[float, float]] = []
        previous = 0.0
        for packet in self.shown():
            stamp = self.stamp(packet)
            decoded = previous if packet.dts is None else packet.dts * self._tick
            clock_was_set = decoded < previous
            previous = decoded
            keep = 0 if stamp is None or clock_was_set else REORDER_DEPTH
            while len(waiting) > keep:
                yield heapq.heappop(waiting)
            if stamp is None:
                yield None, 0.0
            else:
                heapq.heappush(waiting, (stamp, self.duration(packet)))
        yield from sorted(waiting)

    def stated_seconds(self) -> float | None:
        """The length in the file's header. For other formats than these, FFmpeg only estimates one."""
        if self.format == "avi":
            return self.stream.frames * self._tick or None
        if self.format == "mov":
            return (self.stream.duration or 0) * self._tick or None
        if self.format in ("matroska", "flv", "asf"):
            return (self._container.duration or 0) / 1e6 or None
        return None

    def stated_video_seconds(self) -> float | None:
        """The video's own length, if that is stated. The audio may be longer."""
        if self.format in ("mov", "avi"):
            return self.stated_seconds()
        tag = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", self.stream.metadata.get("DURATION", ""))
        if self.format != "matroska" or tag is None:
            return None
        end = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
        return max(end - (self.stream.start_time or 0) * self._tick, 0.0) or None

    def unread_seconds(self) -> float:
        """After a whole pass: by how much the packets fall short of the stated length."""
        start = (self.stream.start_time or 0) * self._tick if self.format == "mov" else 0.0
        stated = self.stated_seconds()
        return 0.0 if stated is None else max(start + stated - self._reached, 0.0)

    def _note(self, packet: Packet) -> None:
        """Record how far the packets reach in time, and whether bytes were skipped before this one."""
        # MP4 and AVI state the video's own length, and the others that of their longest stream.
        counts = packet.stream.index == self.stream.index or self.format not in ("mov", "avi")
        ticks = packet.dts if packet.pts is None else packet.pts
        if counts and ticks is not None:
            self._reached = max(self._reached, float((ticks + (packet.duration or 0)) * packet.time_base))
        if self.format in ("matroska", "flv") and packet.pos is not None:  # their demuxers pass over damage in silence
            if self._offset is not None and packet.pos - self._offset > MOST_PADDING:
                self.breaks += 1
            self._offset = max(packet.pos, self._offset or 0) + packet.size  # laced packets share one position

    def _of_all_streams(self) -> Iterator[Packet]:
        import av

        failures = 0
        while failures < MOST_FAILED_READS:
            try:
                for packet in self._container.demux():
                    if not packet.size and packet.dts is None:  # PyAV's mark of the end
                        return
                    failures = 0
                    yield packet
                return
            except av.FFmpegError:
                failures += 1
                self.breaks += 1


class FirstKeyframe:
    """Tells the packets that should give a frame from those that a sound file holds without showing them."""

    def __init__(self, packets: Packets) -> None:
        self._packets = packets
        self._hides_frames = packets.stream.codec_context.name in ("vp8", "libvpx")
        self._count = 0  # of the packets from the first keyframe on
        self._stamp: float | None = None

    def admits(self, packet: Packet) -> bool:
        """Call it for each packet in turn."""
        stamp = self._packets.stamp(packet)
        if not self._count:
            # A stream may be cut anywhere. An MP4 starts with a keyframe, though a damaged one isn't marked as such.
            if not packet.is_keyframe and self._packets.format != "mov":
                return False
            self._stamp = stamp
        self._count += 1
        if packet.is_discard:  # before or after the part that an edit list shows
            return False
        if self._hides_frames and not memoryview(packet)[0] & 0x10:  # show_frame, in RFC 6386, section 9.1
            return False
        if stamp is None and self._packets.format == "matroska":  # it lies before the file's start
            return False
        if self._count < REORDER_DEPTH and stamp is not None and self._stamp is not None:
            return (
                not self._stamp - 1 < stamp < self._stamp
            )  # an open GOP's first frames refer to frames that were cut off
        return True
