"""The videos of one call, in order, with their names and cameras."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, TypeVar

from pathvalidate import sanitize_filename

from ...common import log
from ...formats.video import find_videos, natural_order
from .. import statements
from ..manifest import Manifest
from .cameras import with_cameras
from .times import Source

File = str | os.PathLike[str]
T = TypeVar("T")
NAMED = 20  # files that a note on those not taken names


def listed(given: Any) -> list[Any]:
    """One value or several, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def find_sources(
    given: Sequence[File],
    detections: Sequence[File],
    cameras: Sequence[str],
    starts: Sequence[datetime],
    zone: tzinfo | None = None,
    with_places: Collection[str] = (),
) -> tuple[list[Source], list[str]]:
    """The sources, and notes on the files of folders that were not taken. `with_places` are a places file's cameras."""
    sources, notes = list_sources(given, detections, cameras, starts)
    return sources if cameras else with_cameras(sources, zone, with_places), notes


def list_sources(
    given: Sequence[File], detections: Sequence[File] = (), cameras: Sequence[str] = (), starts: Sequence[datetime] = ()
) -> tuple[list[Source], list[str]]:
    """As `find_sources`, but it opens no video. So without `cameras`, each file is a camera of its own."""
    paths = [Path(path).expanduser() for path in given]
    labels = [Path(path).expanduser().absolute() for path in detections]
    videos, notes = _videos_in(paths, labels)
    if not videos:
        where = ", ".join(map(str, paths)) or "the list"
        raise ValueError(" ".join([f"There are no videos in {where}. Give video files.", *notes]))
    for path in (*videos, *labels):
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file. Check the path.")
    if labels and len(labels) != len(videos):
        raise ValueError(f"There are {len(videos)} videos and {len(labels)} files of detections. Give one for each.")
    for key, values in (("camera", cameras), ("start", starts)):
        if len(values) not in (0, 1, len(videos)):
            raise ValueError(f"'{key}' has {len(values)} values for {len(videos)} videos. Give one, or one for each.")
    if any(path.is_dir() for path in paths) and labels == sorted(labels, key=natural_order):
        labels.sort()  # as the folder's videos are, so 10.txt stays with 10.avi

    sources: dict[Path, Source] = {}
    for place, (video, name) in enumerate(zip(videos, _names(videos), strict=True)):
        camera = str(_value_for(place, cameras) or name)
        source = Source(video, _value_for(place, labels), name, camera, _value_for(place, starts), len(starts) == 1)
        if sources.setdefault(video.resolve(), source) is not source:
            log.warn(f"{video} is given twice, and is tracked once.")
    return _in_order(list(sources.values()), paths), notes


def _videos_in(paths: Sequence[Path], labels: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """A folder's videos come in alphabetical order, which is that of any values given for each."""
    videos, notes = list[Path](), list[str]()
    used = {path.resolve() for path in labels}
    for path in paths:
        if not path.is_dir():
            videos.append(path)
            continue
        found, others = find_videos(path)
        results = _results_among([*found, *others])
        videos += sorted(video for video in found if video not in results)
        left = [str(file.relative_to(path)) for file in others if file not in results and file.resolve() not in used]
        if left:
            more = f", and {len(left) - NAMED} more" if len(left) > NAMED else ""
            notes.append(f"Not taken for videos in {path}: {', '.join(left[:NAMED])}{more}.")
    return [video.parent.resolve() / video.name for video in videos], notes


def _results_among(files: Sequence[Path]) -> set[Path]:
    """What runs wrote into the folders of these files. A drawn video is no footage."""
    results = set()
    for folder in {file.parent for file in files}:
        written = Manifest(folder)
        results.update(written.files())
        results.add(folder / statements.FILE)
    return results


def _value_for(place: int, values: Sequence[T]) -> T | None:
    return values[place % len(values)] if values else None


def _in_order(sources: list[Source], given: Sequence[Path]) -> list[Source]:
    """Numbers in names count as numbers, within a folder and in what a shell has sorted. Any other order is kept."""
    texts = [str(path) for path in given]
    letters = [re.sub(r"[\W_]", "", text).casefold() for text in texts]  # all that most locales sort by
    folded = [text.casefold() for text in texts]
    if any(keys == sorted(keys) for keys in (texts, letters, folded)):
        return sorted(sources, key=lambda source: natural_order(source.video))
    places: dict[Path, int] = {}
    for place, path in enumerate(given):
        places.setdefault(path.resolve() if path.is_dir() else path.parent.resolve() / path.name, place)

    def order(source: Source) -> Any:
        place = next((places[path] for path in (source.video, *source.video.parents) if path in places), len(given))
        return place, natural_order(source.video)

    return sorted(sources, key=order)


def _names(videos: Sequence[Path]) -> list[str]:
    """Each video's stem; where two have the same, with its folder's name, and at last with a number."""
    unique = list(dict.fromkeys(videos))
    stems = Counter(video.stem.casefold() for video in unique)
    taken = set()
    names = {}
    for video in unique:
        text = video.stem if stems[video.stem.casefold()] == 1 else f"{video.parent.name}_{video.stem}"
        name = stem = sanitize_filename(text.encode(errors="replace").decode(), "_", max_len=200) or "video"
        numbers = itertools.count(2)
        while name.casefold() in taken:
            name = f"{stem}_{next(numbers)}"
        taken.add(name.casefold())
        names[video] = name
    return [names[video] for video in videos]
