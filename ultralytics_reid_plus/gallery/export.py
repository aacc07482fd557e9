"""A gallery's sightings and totals as CSV, with the columns of a results folder's tables."""

from __future__ import annotations

import math
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TextIO

from ..common import paths
from ..formats.tables import csv_writer
from ..results.tables import TABLE_FILES, Presence, Tables, Visitor, iso_time, tables_of, write_table
from .store import queries
from .store.identities import Store
from .store.records import Listing, Period, Sighting

When = date | str | None  # a day or a time, which is local unless it has an offset; text is ISO 8601
ALWAYS = Period(-math.inf, math.inf)

# Programs may read these by position, so a new column goes last.
COLUMNS = ["id", "name", "class", "camera", "first_seen", "last_seen", "seconds", "visit"]
COLUMNS += ["file", "first_frame", "last_frame", "first_second", "last_second", "start", "end", "last_file"]


def span_of(since: When, until: When) -> Period:
    """The time from `since` up to `until`. If `until` is a day, all of that day is included."""
    first = -math.inf if since is None else _timestamp(since, "since", timedelta())
    last = math.inf if until is None else _timestamp(until, "until", timedelta(days=1))
    if first >= last:
        raise ValueError(f"'since' is {since}, but must be before 'until', which is {until}.")
    return Period(first, last)


def known_before(identities: Iterable[Listing], start: float) -> set[int]:
    """The ids that were filmed before a time, or enrolled from photos."""
    earlier = start - 1e-3  # stored times may have been rounded
    return {one.id for one in identities if one.enrolled or (one.first_seen is not None and one.first_seen < earlier)}


def gallery_tables(store: Store, gap: float, span: Period = ALWAYS) -> Tables:
    """The totals of the time within a span. A gallery stores too few boxes for distances, crossings and stays."""
    sightings, identities = _sightings_in(store, span)
    first, last = span
    returning = known_before(identities.values(), first)
    visitors = {id: Visitor(one.name, one.cls, id in returning) for id, one in identities.items()}
    visits = [
        visit._replace(start=max(visit.start, first), end=last if visit.end > last else visit.end)
        for visit in _visits(sightings, gap)
    ]
    return tables_of(visitors, visits, [], None)


def write_tables(tables: Tables, folder: Path) -> None:
    for name in TABLE_FILES:
        with paths.written_whole(folder / name) as path:
            write_table(path, name, tables, None)


def write_sightings(store: Store, file: TextIO, span: Period = ALWAYS) -> int:
    """Write those that reach into a span, whole. Returns how many were written."""
    sightings, identities = _sightings_in(store, span)
    write = csv_writer(file)
    write(COLUMNS)
    for sighting in sightings:
        row = _row(sighting, identities[sighting.id])
        write(row[column] for column in COLUMNS)
    return len(sightings)


def _sightings_in(store: Store, span: Period) -> tuple[list[Sighting], dict[int, Listing]]:
    """The sightings that reach into a span, in the order of their starts, and all identities by id."""
    first, last = span
    sightings = queries.sightings(store)
    identities = {listing.id: listing for listing in queries.listings(store)}
    within = [one for one in sightings if first <= one.first_seen < last or one.first_seen < first < one.last_seen]
    # Another process may have deleted an identity between the two queries.
    return [one for one in within if one.id in identities], identities


def _visits(sightings: Iterable[Sighting], gap: float) -> list[Presence]:
    """A visit that goes on within `gap` seconds in its camera's next file was stored as two sightings."""
    visits: list[Presence] = []
    latest: dict[tuple[int, str], tuple[int, str | None]] = {}  # by id and camera: an index of `visits`, and its file
    for sighting in sightings:
        key = sighting.id, sighting.camera
        index, file = latest.get(key, (0, None))
        in_next_file = file and sighting.file and sighting.file != file
        if in_next_file and sighting.first_seen - gap <= visits[index].end <= sighting.last_seen:
            visits[index] = visits[index]._replace(end=sighting.last_seen)
        else:
            index = len(visits)
            visits.append(Presence(*key, sighting.first_seen, sighting.last_seen))
        latest[key] = index, sighting.file
    return visits


def _row(sighting: Sighting, identity: Listing) -> dict[str, object]:
    has_length = not math.isnan(sighting.last_seen)  # it has none if the frame rate was a guess
    start = iso_time(sighting.first_seen, None)
    end = iso_time(sighting.last_seen, None) if has_length else None
    return {
        "id": sighting.id,
        "name": identity.name,
        "class": identity.cls,
        "camera": sighting.camera,
        "first_seen": start,
        "last_seen": end,
        "seconds": sighting.last_seen - sighting.first_seen if has_length else None,
        "visit": f"v{sighting.number}",
        "file": sighting.file,
        "first_frame": sighting.first_frame,
        "last_frame": sighting.last_frame,
        "first_second": sighting.first_second,
        "last_second": sighting.last_second,
        "start": start,
        "end": end,
        "last_file": sighting.file,  # a visit that goes on in the next file is stored as two sightings
    }


def _timestamp(when: date | str, key: str, added_to_day: timedelta) -> float:
    try:
        if isinstance(when, str):
            text = when.strip().replace("Z", "+00:00")
            when = date.fromisoformat(text) if len(text) <= len("2026-03-01") else datetime.fromisoformat(text)
        return (when if isinstance(when, datetime) else datetime.combine(when + added_to_day, time())).timestamp()
    except (ValueError, TypeError, OverflowError, OSError):
        raise ValueError(
            f"'{key}' is {when!r:.40}, but must be a day or a time, such as 2026-03-01 or 2026-03-01T09:00."
        ) from None
