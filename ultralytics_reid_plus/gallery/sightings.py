"""Writing sightings and their pictures."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.tracklet import Tracklet
from .database import Database
from .footage import clear_span
from .records import Report, pack, unpack

_FOOTAGE = "file, fingerprint, began, run, first_frame, last_frame, first_second, last_second"


def write(database: Database, id: int, report: Report) -> None:
    """Begin a sighting, or add to it. One that a person has corrected stays with the identity that they chose."""
    found = database.one("SELECT number, id, vector, weight FROM reidplus_sightings WHERE token = ?", report.token)
    number, holder, stored, weight = found or (database.count_up("visit"), id, None, 0.0)
    for views in report.views:
        earlier = stored and len(stored) == 2 * len(views.mean) and Tracklet(unpack(stored, 1)[0], weight)
        look = earlier.then(views) if earlier else views
        stored = pack(look.mean)
        weight = look.weight
    footage: tuple[object, ...] = (None,) * 8
    if report.span:
        (recording, first_frame, first), (_, last_frame, last) = report.span
        footage = (*recording, first_frame, last_frame, first, last)
        clear_span(database, *report.span)
    database.run(
        f"INSERT INTO reidplus_sightings (id, camera, first_seen, last_seen, number, token, first_id, vector, weight, "
        f"trace, {_FOOTAGE}) VALUES ({', '.join('?' * 18)}) ON CONFLICT (number) DO UPDATE SET "
        + ", ".join(
            f"{c} = excluded.{c}" for c in ("id", "last_seen", "vector", "weight", "last_frame", "last_second")
        ),
        *(id if report.moved else holder, report.camera, report.first_seen, report.last_seen, number, report.token),
        *(report.first_id, stored, weight, report.trace, *footage),
    )
    for picture in report.pictures:
        database.run("INSERT INTO reidplus_pictures VALUES (?, ?)", number, picture)


def never_seen(database: Database, ids: Iterable[int]) -> list[int]:
    """Those among `ids` that have no name, no sighting and no correction."""
    statement = (
        "SELECT 1 FROM reidplus_identities own WHERE id = ? AND name ISNULL "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_sightings WHERE id = own.id) "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_corrections WHERE holder = own.id)"
    )
    return [id for id in ids if database.one(statement, id)]
