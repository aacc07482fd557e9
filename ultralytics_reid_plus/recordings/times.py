"""When each file was filmed."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from ..common.recording import LAST_CHANGE, Start, start_of
from ..common.settings import suggestion
from ..common.video import Video
from .files import Source

GIVEN = "the start that was given"


def read_zone(zone: str | tzinfo | None) -> tzinfo | None:
    if zone is None or isinstance(zone, tzinfo):
        return zone
    try:
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(zone, sorted(available_timezones()))
        raise ValueError(f"'timezone' is {zone!r:.60}, but must be a name such as Europe/Paris.{hint}") from None


def read_start(start: datetime | str, zone: tzinfo | None) -> datetime:
    try:
        time = start if isinstance(start, datetime) else datetime.fromisoformat(start.replace("Z", "+00:00"))
    except (ValueError, AttributeError):
        raise ValueError(f"'start' is {start!r}, but must be a date and time, such as 2026-03-01T09:00.") from None
    return time if time.tzinfo else time.replace(tzinfo=zone)


def starts_of(
    sources: Sequence[Source], lengths: Mapping[Source, float], zone: tzinfo | None
) -> tuple[dict[Source, Start], list[str]]:
    """Each source's start, and notes on those that may be wrong. `lengths` has the seconds of the files that were read.

    A camera's files that state the same start follow each other, as the chapters of one recording do.
    """
    series = defaultdict(list)  # by camera and stated start
    for source in sources:
        stated = _stated(source, lengths.get(source), zone)
        may_follow = source.follows or stated.origin not in (GIVEN, LAST_CHANGE)
        series[source.camera, stated, None if may_follow else source].append(source)

    starts, notes = {}, []
    for (camera, stated, _), files in series.items():
        starts[files[0]] = stated
        for before, source in itertools.pairwise(files):
            seconds = lengths.get(before) or length(before)
            if seconds is None:
                notes.append(
                    f"{before.video.name} has no known length, so {source.video.name} and the later files of camera "
                    f"'{camera}' are timed too early by that much. Give --start for each file."
                )
            starts[source] = Start(starts[before].time + (seconds or 0), f"the end of {before.video.name}")
    return starts, notes + _doubts(starts)


def _stated(source: Source, seconds: float | None, zone: tzinfo | None) -> Start:
    return Start(source.start.timestamp(), GIVEN) if source.start else start_of(source.video, seconds, zone)


def length(source: Source) -> float | None:
    """Of a file that was not tracked to its end."""
    with suppress(OSError, ValueError):
        return Video(source.video).duration()
    return None


def _doubts(starts: Mapping[Source, Start]) -> list[str]:
    notes = []
    untagged = [source for source, start in starts.items() if start.origin == LAST_CHANGE]
    if untagged:
        notes.append(
            f"{untagged[0].video.name} doesn't say when it was filmed, so such files count as ending when they were "
            "last changed. --start gives the real time."
        )
    sharing = defaultdict(list)
    for source, start in starts.items():
        if source.start is None and start.origin != LAST_CHANGE and source.camera == source.name:
            sharing[start].append(source.video.name)
    shared = next((names for names in sharing.values() if len(names) > 1), None)
    if shared:
        notes.append(
            f"{shared[0]} and {shared[1]} state the same start, and count as cameras that filmed at once. If they are "
            "chapters of one recording, give them one --camera, and they follow each other."
        )
    return notes
