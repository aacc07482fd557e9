"""The videos of a run, and when each was filmed."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from ...common.settings import suggestion
from ...formats.recording import LAST_CHANGE, Start, clock_reading, start_of
from ...formats.video import Video


@dataclass(frozen=True)
class Source:
    video: Path
    detections: Path | None
    name: str  # the stem of its output files
    camera: str
    start: datetime | None
    follows: bool  # it begins where its camera's file before it ends


GIVEN = "the start that was given"
BREAK_SECONDS = 2.0  # between two files, up to which they follow each other; recorders state whole seconds
CLOCK_ERROR = 60.0  # seconds, by which files may seem to overlap or be out of order without a clock being set back


class _Span(NamedTuple):
    start: float
    seconds: float

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def leads_to(self, other: _Span) -> bool:
        return abs(other.start - self.end) <= BREAK_SECONDS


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
    files_of = Counter(source.camera for source in sources)
    sequences = defaultdict(list)  # by camera, or by folder for the files that are cameras of their own
    for source in sources:
        sequences[source.camera if files_of[source.camera] > 1 else source.video.parent].append(source)
    own_starts: dict[Source, Start] = {}
    notes = []
    for key, files in sequences.items():
        found, doubts = stated_starts(files, lengths, zone, at_once=isinstance(key, Path))
        own_starts |= found
        notes += doubts

    series = defaultdict(list)  # by camera and stated start
    for source in sources:
        stated = own_starts[source]
        may_follow = source.follows or stated.origin not in (GIVEN, LAST_CHANGE)
        series[source.camera, stated, None if may_follow else source].append(source)

    starts = {}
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


def stated_starts(
    files: Sequence[Source], lengths: Mapping[Source, float], zone: tzinfo | None, at_once: bool
) -> tuple[dict[Source, Start], list[str]]:
    """The start that each file states or was given, and a note if one may be an hour early.

    When summer time ends, clocks show an hour twice, and the order of `files` tells which of the two is meant.
    `at_once` says that the files may be of different cameras, so that they may overlap.
    """
    starts = {}
    later = {}  # for the files that start in the repeated hour: their time if its second showing is meant
    for source in files:
        clock = (source.start, GIVEN) if source.start else clock_reading(source.video, zone)
        if clock is None:
            starts[source] = start_of(source.video, lengths.get(source), zone)
            continue
        time, origin = clock
        starts[source] = Start(time.timestamp(), origin)
        if time.replace(fold=1).timestamp() > time.timestamp():
            later[source] = time.replace(fold=1).timestamp()
    if not later:
        return starts, []

    spans = [_Span(starts[source].time, lengths.get(source) or length(source) or 0.0) for source in files]
    undecided = {place for place, source in enumerate(files) if source in later}
    for place in sorted(undecided - {0}):
        source, before, first = files[place], spans[place - 1], spans[place]
        second = first._replace(start=later[source])
        if not source.follows and _is_in_repeated_hour(before, first, second, at_once, source.start is None):
            spans[place] = second
            undecided -= set(range(place + 1))
        elif place - 1 not in undecided and before.leads_to(first):
            undecided.remove(place)
    for place in sorted(
        undecided - {len(files) - 1}, reverse=True
    ):  # the footage may begin in the hour's second showing
        second = spans[place]._replace(start=later[files[place]])
        if place + 1 not in undecided and not files[place].follows and second.leads_to(spans[place + 1]):
            spans[place] = second
            undecided.remove(place)
    notes = [
        f"{files[place].video.name} starts in the hour that repeats when summer time ends, and no other file tells in "
        "which pass. The first is taken. For the second, give --start with its offset from UTC."
        for place in sorted(undecided)[:1]
    ]
    return {source: Start(span.start, starts[source].origin) for source, span in zip(files, spans, strict=True)}, notes


def _is_in_repeated_hour(before: _Span, first: _Span, second: _Span, at_once: bool, tagged: bool) -> bool:
    """A file lies at `first`, or at `second`, an hour later. Whether only `second` can follow the file `before`."""
    if second.start < before.start:
        return False
    if at_once:
        goes_on = before.leads_to(second) and abs(first.start - before.start) > CLOCK_ERROR
        return goes_on or first.end < before.start - CLOCK_ERROR
    if tagged and first.start == before.start:  # a chunk of an hour, or else a chapter of the same recording
        return before.leads_to(second)
    return first.start <= before.start or first.start < before.end - CLOCK_ERROR


def length(source: Source) -> float | None:
    """The seconds of a file that was not tracked to its end, or None if they are unknown."""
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
