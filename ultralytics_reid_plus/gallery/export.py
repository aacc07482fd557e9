"""A gallery's sightings as CSV, with every column of a results folder's `visits.csv`."""

from __future__ import annotations

import math
from datetime import datetime
from typing import TextIO

from ..formats.tables import csv_writer
from .store import queries
from .store.identities import Store
from .store.records import Listing, Sighting

# Programs may read these by position, so a new column goes last.
COLUMNS = ["id", "name", "class", "camera", "first_seen", "last_seen", "seconds", "visit"]
COLUMNS += ["file", "first_frame", "last_frame", "first_second", "last_second", "start", "end", "last_file"]


def write_sightings(store: Store, file: TextIO) -> int:
    """Returns how many were written."""
    sightings = queries.sightings(store)
    identities = {listing.id: listing for listing in queries.listings(store)}
    # Another process may have deleted an identity between the two queries.
    sightings = [sighting for sighting in sightings if sighting.id in identities]
    write = csv_writer(file)
    write(COLUMNS)
    for sighting in sightings:
        row = _row(sighting, identities[sighting.id])
        write(row[column] for column in COLUMNS)
    return len(sightings)


def _row(sighting: Sighting, identity: Listing) -> dict[str, object]:
    has_length = not math.isnan(sighting.last_seen)  # it has none if the frame rate was a guess
    start = _iso_time(sighting.first_seen)
    end = _iso_time(sighting.last_seen) if has_length else None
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


def _iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")
