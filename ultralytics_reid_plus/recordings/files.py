"""The videos of one call: their names, cameras and real times."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pathvalidate import sanitize_filename

from ..common import log
from ..common.recording import Recording
from ..common.video import video_files

File = str | os.PathLike[str]
Start = datetime | str


@dataclass(frozen=True)
class Source:
    video: Path
    detections: Path | None
    name: str  # of its outputs
    camera: str
    start: datetime | None
    follows: bool  # it begins where its camera's file before it ends


def listed(given: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given] * (given is not None)


def find_sources(
    given: Sequence[File], detections: Sequence[File], cameras: Sequence[str], starts: Sequence[Start]
) -> list[Source]:
    paths = [Path(path).expanduser() for path in given]
    found = (video for path in paths for video in (video_files(path) if path.is_dir() else [path]))
    videos = [video.parent.resolve() / video.name for video in found]
    labels = [Path(path).expanduser() for path in detections]
    if not videos:
        raise ValueError(f"There are no videos in {', '.join(map(str, paths)) or 'the list'}. Give video files.")
    for path in (*videos, *labels):
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file. Check the path.")
    if labels and len(labels) != len(videos):
        raise ValueError(f"There are {len(videos)} videos and {len(labels)} files of detections. Give one for each.")
    for key, values in (("camera", cameras), ("start", starts)):
        if len(values) not in (0, 1, len(videos)):
            raise ValueError(f"'{key}' has {len(values)} values for {len(videos)} videos. Give one, or one for each.")
    sources: dict[Path, Source] = {}
    for place, (video, name) in enumerate(zip(videos, _names(videos), strict=True)):
        camera, start = (values[place % len(values)] if values else None for values in (cameras, starts))
        source = Source(
            video,
            labels[place].absolute() if labels else None,
            name,
            str(camera or name),
            None if start is None else _time(start),
            len(starts) == 1,
        )
        if sources.setdefault(video.resolve(), source) is not source:
            log.warn(f"{video} is given twice, and is tracked once.")
    return list(sources.values())


def recordings_of(sources: Sequence[Source], seconds: Sequence[float]) -> list[Recording]:
    """`seconds` has the length of each."""
    recordings, ends = [], dict[str, float]()
    for source, length in zip(sources, seconds, strict=True):
        recording = Recording.of(source.video, source.start)
        if source.follows and source.camera in ends:
            recording = recording._replace(began=ends[source.camera])
        ends[source.camera] = recording.began + length
        recordings.append(recording)
    return recordings


def _names(videos: Sequence[Path]) -> list[str]:
    """Each video's stem; where two have the same, with its folder's name, and at last with a number."""
    unique = list(dict.fromkeys(videos))
    stems, taken, names = Counter(video.stem.casefold() for video in unique), set(), {}
    for video in unique:
        text = video.stem if stems[video.stem.casefold()] == 1 else f"{video.parent.name}_{video.stem}"
        name = stem = sanitize_filename(text.encode(errors="replace").decode(), "_", max_len=200) or "video"
        numbers = itertools.count(2)
        while name.casefold() in taken:
            name = f"{stem}_{next(numbers)}"
        taken.add(name.casefold())
        names[video] = name
    return [names[video] for video in videos]


def _time(start: Start) -> datetime:
    try:
        return start if isinstance(start, datetime) else datetime.fromisoformat(start.replace("Z", "+00:00"))
    except (ValueError, AttributeError):
        raise ValueError(f"'start' is {start!r}, but must be a date and time, such as 2026-03-01T09:00.") from None
