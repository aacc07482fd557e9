"""Writing sightings and their pictures."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.tracklet import Tracklet
from .database import Database
from .periods import Period
from .records import VisitReport, pack, unpack

FIRST_FILMED = "COALESCE(began + first_second, filmed, first_seen)"
_LAST_FILMED = "COALESCE(began + last_second, filmed + seconds, last_seen)"
_GROWING = ("id", "last_seen", "seconds", "vector", "weight", "last_frame", "last_second")
_FOOTAGE = "file, fingerprint, began, run, first_frame, last_frame, first_second, last_second"


def write(database: Database, id: int, report: VisitReport) -> None:
    """Begin a sighting, or add to it. One that a person has corrected stays with the identity that they chose."""
    found = database.one("SELECT number, id, vector, weight FROM reidplus_sightings WHERE token = ?", report.token)
    number, holder, stored, weight = found or (database.count_up("visit"), id, None, 0.0)
    for views in report.views:
        earlier = stored and len(stored) == 2 * len(views.mean) and Tracklet(unpack(stored, 1)[0], weight)
        appearance = earlier.then(views) if earlier else views
        stored = pack(appearance.mean)
        weight = appearance.weight
    footage: tuple[object, ...] = (None,) * 8
    if report.span:
        (recording, first_frame, first), (_, last_frame, last) = report.span
        footage = (*recording, first_frame, last_frame, first, last)
    database.run(
        f"INSERT INTO reidplus_sightings (id, camera, first_seen, last_seen, number, token, first_id, vector, weight, "
        f"trace, filmed, seconds, {_FOOTAGE}) VALUES ({', '.join('?' * 20)}) ON CONFLICT (number) DO UPDATE SET "
        + ", ".join(f"{column} = excluded.{column}" for column in _GROWING),
        *(id if report.moved else holder, report.camera, report.first_seen, report.last_seen, number, report.token),
        *(
            report.first_id,
            stored,
            weight,
            report.trace,
            None if report.span else report.filmed,
            report.seconds,
            *footage,
        ),
    )
    for picture in report.pictures:
        database.run("INSERT INTO reidplus_pictures VALUES (?, ?)", number, picture)


def period(database: Database, id: int) -> Period | None:
    """In which an identity's sightings were filmed."""
    statement = f"SELECT MIN({FIRST_FILMED}), MAX({_LAST_FILMED}) FROM reidplus_sightings WHERE id = ?"
    return period_of(*database.one(statement, id))


def period_of(first: float | None, last: float | None) -> Period | None:
    return None if first is None or last is None else Period(first, last)


def never_seen(database: Database, ids: Iterable[int]) -> list[int]:
    """Those among `ids` that have no name, no sighting and no correction."""
    statement = (
        "SELECT 1 FROM reidplus_identities own WHERE id = ? AND name ISNULL "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_sightings WHERE id = own.id) "
        "AND NOT EXISTS (SELECT 1 FROM reidplus_corrections WHERE holder = own.id)"
    )
    return [id for id in ids if database.one(statement, id)]
