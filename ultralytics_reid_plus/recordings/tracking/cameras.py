"""Which files are one camera's, where the user has not said it."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from ...common import log
from ...formats.recording import LAST_CHANGE
from ...formats.video import Video
from . import times
from .times import Source

LONGEST_OVERLAP = 10.0  # seconds. A recorder that is set off by motion also saves what came just before
# In a file's name: the number of a camera, as in 'cam2' and 'ch01', or else a counter, a time or a hexadecimal id.
_NUMBER = re.compile(r"((?<![a-z])(?:camera|cam|channel|ch|c|view)[ _-]?\d\d?(?!\d))|[\da-f][\da-f-]{15,}|\d+")


class _Clip(NamedTuple):
    source: Source
    size: tuple[int, int]
    start: float
    origin: str
    seconds: float

    @property
    def series(self) -> str:
        return _series(self.source)


def with_cameras(sources: Sequence[Source], zone: tzinfo | None, with_places: Collection[str]) -> list[Source]:
    """Give the chunks that one camera left in a folder one name, and put them in the order of their times.

    Each of `sources` comes as a camera of its own. `with_places` are the cameras of a places file.
    """
    folders = defaultdict(list)
    for source in sources:
        folders[source.video.parent].append(source)
    changed: dict[Source, Source] = {}
    found: list[tuple[Path, list[_Clip]]] = []  # each camera's chunks, after a path that ends in its name
    for folder, files in folders.items():
        named = {source.name for source in files if source.name in with_places}
        clips = _clips(files, zone) if len(files) > 1 and named <= {folder.name} else []
        if _is_one_camera(clips):
            found.append((folder, clips))
        elif not named and folder.name in with_places:
            changed |= {source: replace(source, camera=folder.name) for source in files}
        elif not named:
            found += [(folder / own[0].series, own) for own in _cameras_among(clips, zone)]

    chunks = {clip.source for _, clips in found for clip in clips}
    taken = {changed.get(source, source).camera for source in sources if source not in chunks}
    for name, (_, clips) in zip(_names([path for path, _ in found], taken), found, strict=True):
        log.info(
            f"{clips[0].source.video} and {len(clips) - 1} more of its folder have one size and follow each other in "
            f"time, so they are one camera, '{name}'. If they are not, give a --camera for each."
        )
        in_time = _by_time(clips)
        changed |= {old.source: _chunk(new, in_time[0], name) for old, new in zip(clips, in_time, strict=True)}
    return [changed.get(source, source) for source in sources]


def _cameras_among(clips: Sequence[_Clip], zone: tzinfo | None) -> Iterator[list[_Clip]]:
    """In a folder of several cameras, each series of names may be one."""
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.series, clip.size].append(clip.source)
    for sources in (sources for sources in groups.values() if len(sources) > 1):
        own = _clips(sources, zone)
        if _is_one_camera(own):
            yield own
        elif any(clip.origin == LAST_CHANGE for clip in own):
            log.warn(
                f"{sources[0].video} and {len(own) - 1} more with such a name overlap in time, so each counts as a "
                "camera of its own. If they are one camera's, and copying has changed their times, give one --camera."
            )


def _clips(files: Sequence[Source], zone: tzinfo | None) -> list[_Clip]:
    """The files that can be read. If the user gave one start for all, each file's own time is taken instead."""
    sizes, lengths, own = {}, {}, {}
    for source in files:
        try:
            video = Video(source.video)
            unset = replace(source, start=None, follows=False) if source.follows else source
            sizes[unset], lengths[unset], own[unset] = video.size, video.duration(), source
        except (OSError, ValueError):
            continue  # tracking it is what reports that
    at_once = len({_series(source) for source in own}) > 1
    starts, _ = times.stated_starts(list(own), lengths, zone, at_once)
    return [_Clip(own[source], sizes[source], *starts[source], lengths[source]) for source in own]


def _by_time(clips: Sequence[_Clip]) -> list[_Clip]:
    return sorted(clips, key=lambda clip: clip.start)


def _is_one_camera(clips: Sequence[_Clip]) -> bool:
    return len(clips) > 1 and all(itertools.starmap(_comes_after, itertools.pairwise(_by_time(clips))))


def _comes_after(before: _Clip, clip: _Clip) -> bool:
    """Only within a series may there be a gap: 'door' at noon and 'yard' at night are two cameras."""
    gap = clip.start - before.start - before.seconds
    slack = min(before.seconds, clip.seconds) / 3
    if clip.size != before.size:
        return False
    if clip.series == before.series:
        return gap >= -min(slack, LONGEST_OVERLAP)
    return abs(gap) <= min(slack, times.BREAK_SECONDS)


def _series(source: Source) -> str:
    """A file's name without its counters and times: 'door' for door_0930.mp4, and 'cam2' for cam2_0930.mp4."""
    stem = source.video.stem.encode(errors="replace").decode().casefold()
    words = re.split(r"[\W_]+", _NUMBER.sub(lambda found: found[1] or " ", stem))
    return "_".join(word for word in words if word)


def _chunk(clip: _Clip, first: _Clip, camera: str) -> Source:
    """With one start for all, the first chunk begins then, and the others keep their distances from it."""
    source = replace(clip.source, camera=camera)
    if source.start is None or not source.follows:
        return source
    start = source.start.timestamp() + clip.start - first.start
    return replace(source, start=datetime.fromtimestamp(start, timezone.utc), follows=False)


def _names(paths: Sequence[Path], taken: set[str]) -> Iterator[str]:
    """Each path's last part; where two have the same, with the part before it, and at last with a number."""
    counts = Counter([*taken, *(path.name for path in paths)])
    for path in paths:
        text = path.name if counts[path.name] == 1 else f"{path.parent.name}_{path.name}"
        name = stem = text.encode(errors="replace").decode()[:190].strip() or "camera"
        numbers = itertools.count(2)
        while name in taken:
            name = f"{stem}_{next(numbers)}"
        taken = taken | {name}
        yield name
