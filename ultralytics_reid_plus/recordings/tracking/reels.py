"""A reel is files of one camera that follow each other without a break, and are tracked as one stream.

Its frames and seconds run on through its files. It is also the unit of work that is shared out, and that an interrupted
run begins anew, so its length is bounded. Where a camera's footage goes on in another reel, the joining bridges that.
"""

from __future__ import annotations

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common.arrays import Floats
from ...formats.recording import LAST_CHANGE, Recording, Start
from . import times
from .boxes import FRAME, SECOND
from .passes import Part
from .times import BREAK_SECONDS, Source

REEL_SECONDS = 600.0  # after which a reel takes no further file


class File(NamedTuple):
    name: str  # the stem of its output files
    video: str
    recording: Recording
    frames_before: int  # in its reel
    frames: int
    seconds_before: float
    seconds: float
    whole: bool
    size: tuple[int, int]  # the width and height of its picture

    def is_unchanged(self) -> bool:
        """Whether it was tracked to its end, and is still there as it was."""
        video = Path(self.video)
        fingerprint = self.recording.fingerprint.partition("-")[0]
        return self.whole and video.is_file() and Recording.of(video, 0).fingerprint == fingerprint


class Reel(NamedTuple):
    key: str  # of its first pass
    camera: str
    offset: float
    stride: int
    files: list[File]

    @property
    def line(self) -> ReelStart:
        return ReelStart(self.camera, self.offset)

    def file_at(self, frame: float) -> File:
        return self.files[max(bisect.bisect_left(self.files, frame, key=lambda file: file.frames_before) - 1, 0)]

    def by_file(self, lots: Iterator[Floats]) -> Iterator[tuple[File, Floats]]:
        """Split tables of final boxes by file, with that file's own frames and seconds. Each file gets one or more."""
        waiting = list(self.files)
        for lot in lots:
            while len(lot):
                file = waiting[0]
                end = np.searchsorted(lot[:, FRAME], file.frames_before + file.frames, "right") if waiting[1:] else None
                own = lot[:end].copy()
                own[:, FRAME] -= file.frames_before
                own[:, SECOND] -= file.seconds_before
                yield file, own[own[:, FRAME] > 0]
                lot = lot[len(own) :]
                waiting = waiting[1:] if len(lot) else waiting
        yield from ((file, np.empty((0, 9))) for file in waiting)


def chains(sources: Sequence[Source], zone: tzinfo | None) -> list[tuple[Source, ...]]:
    """The sources of each reel."""
    shared = Counter(source.camera for source in sources)
    lengths = {source: times.length(source) for source in sources if shared[source.camera] > 1}
    starts, _ = times.starts_of(list(lengths), {source: own for source, own in lengths.items() if own}, zone)
    made: list[list[Source]] = []
    latest: dict[str, list[Source]] = {}
    for source in sources:
        chain = latest.get(source.camera)
        seconds = [lengths[one] or 0 for one in chain or ()]
        has_room = lengths.get(source) and seconds and seconds[-1] and sum(seconds) < REEL_SECONDS
        if chain and has_room and _follows(starts[chain[-1]], seconds[-1], starts[source], lengths[source] or 0):
            chain.append(source)
            continue
        latest[source.camera] = [source]
        made.append(latest[source.camera])
    return [tuple(chain) for chain in made]


def _follows(before: Start, seconds: float, start: Start, own_seconds: float) -> bool:
    """Files that were cut or copied together were last changed at about one time, and so seem to overlap."""
    gap = start.time - before.time - seconds
    copied = before.origin == start.origin == LAST_CHANGE and -own_seconds - BREAK_SECONDS <= gap <= 0
    return copied or abs(gap) <= BREAK_SECONDS


def reels_of(
    passes: Mapping[str, tuple[Sequence[Source], Sequence[Part]]], starts: Mapping[Source, Start]
) -> list[Reel]:
    """`passes` has each reel's sources and parts, by its key. Files with the same content are different recordings."""
    reels = []
    copies = Counter[str]()
    for key, (sources, parts) in passes.items():
        files = []
        frames = 0
        seconds = 0.0
        for source, part in zip(sources, parts, strict=False):
            if not part.skipped:
                recording = _recording(source.video, starts[source].time, copies)
                files.append(
                    File(
                        source.name,
                        str(source.video),
                        recording,
                        frames,
                        part.frames,
                        seconds,
                        part.seconds,
                        part.whole,
                        (part.size[0], part.size[1]),
                    )
                )
            frames += part.frames
            seconds += part.seconds
        stride = max(part.stride for part in parts)
        reels.append(Reel(key, sources[0].camera, files[0].recording.began - files[0].seconds_before, stride, files))
    ends: dict[str, float] = defaultdict(lambda: -np.inf)
    for place, reel in sorted(enumerate(reels), key=lambda one: one[1].offset):
        reels[place] = reel._replace(offset=max(reel.offset, ends[reel.camera]))
        ends[reel.camera] = reels[place].offset + reel.files[-1].seconds_before + reel.files[-1].seconds
    return reels


def _recording(video: Path, began: float, copies: Counter[str]) -> Recording:
    recording = Recording.of(video, began)
    content = recording.fingerprint
    copies[content] += 1
    return recording._replace(fingerprint=f"{content}-{copies[content] - 1}") if copies[content] > 1 else recording


class ReelStart(NamedTuple):
    """Where a reel lies in its camera's time, in which no two reels overlap."""

    camera: str
    offset: float  # about the real time of its first frame
