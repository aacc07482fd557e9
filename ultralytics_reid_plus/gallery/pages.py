"""A gallery for people to read: sightings as CSV, and one self-contained HTML page."""

from __future__ import annotations

import math
import shlex
from collections import defaultdict
from datetime import datetime
from html import escape
from typing import TextIO

from ..formats.recording import clock_text
from ..formats.tables import csv_writer
from ..results.pages import axis, document, iso_time, local_time, picture, timeline
from .lookalikes import lookalikes
from .store import queries
from .store.identities import Store
from .store.records import Listing, Sighting

MOST_VISITS = 12  # of one identity that are shown with pictures: the latest
_STYLE = """
section { margin-top: 1.6rem; } h3 { font-size: 1rem; margin: 0; overflow-wrap: anywhere; }
.visit { margin: .6rem 0 0 1rem; } code { user-select: all; }
"""


def write_sightings(store: Store, file: TextIO) -> int:
    """Returns how many there are."""
    sightings, identities = queries.sightings(store), {listing.id: listing for listing in queries.listings(store)}
    write = csv_writer(file)
    write(["id", "name", "class", "camera", "first_seen", "last_seen", "seconds", "visit", *Sighting._fields[5:]])
    for id, camera, first, last, number, *footage in (one for one in sightings if one.id in identities):
        head = [id, identities[id].name, identities[id].cls, camera, iso_time(first)]
        end = (None, None) if math.isnan(last) else (iso_time(last), last - first)
        write([*head, *end, f"v{number}", *footage])
    return len(sightings)


def page(store: Store, most: int) -> str:
    """The names first, then the latest seen in groups of lookalikes, `most` in all."""
    everyone = sorted(
        queries.listings(store), key=lambda one: (one.name is None, one.name, one.recognised, -(one.last_seen or 0))
    )
    shown = everyone[:most]
    visits: dict[int, list[Sighting]] = {listing.id: [] for listing in shown}
    for sighting in queries.sightings(store):
        visits.get(sighting.id, []).append(sighting)
    start = min((s.first_seen for own in visits.values() for s in own), default=None)
    end = max((_end(s) for own in visits.values() for s in own), default=None)
    unnamed = [one for one in shown if one.name is None]
    groups = {"Names": [one for one in shown if one.name is not None]}
    for number, group in enumerate(lookalikes(store, unnamed), 1):
        groups[f"Unnamed, group {number}" + f": {len(group)} ids that look alike" * (len(group) > 1)] = group
    cards = {one.id: _card(store, one, visits[one.id], start or 0, end or 0) for one in shown}
    sections = "\n".join(
        f"<section><h2>{title}</h2>{''.join(cards[one.id] for one in group)}</section>"
        for title, group in groups.items()
        if group
    )
    cut = f" The first {most} are shown." if len(everyone) > most else ""
    summary = (
        f'<p class="soft">{len(everyone)} identities, {len({one.name for one in everyone} - {None})} names.{cut} '
        f"Times are {escape(datetime.now().astimezone().tzname() or 'local')}. In a command, replace NAME.</p>"
    )
    return document("Gallery", f"{summary}\n{axis(local_time(start), local_time(end))}\n{sections}", _STYLE)


def _card(store: Store, listing: Listing, visits: list[Sighting], start: float, end: float) -> str:
    marks = defaultdict(list)
    for visit in visits:
        until = "" if math.isnan(visit.last_seen) else f" to {local_time(visit.last_seen)}"
        marks[visit.camera].append((visit.first_seen, _end(visit), local_time(visit.first_seen) + until))
    lines = "".join(timeline(camera, own, start, end) for camera, own in sorted(marks.items()))
    image = picture(queries.thumbnails(store, [listing.id]).get(listing.id), f"id {listing.id}")
    how = ", recognised" if listing.recognised else f", {listing.enrolled} enrolled views" if listing.enrolled else ""
    seen = f"last seen {local_time(listing.last_seen)}" if listing.last_seen else "not seen yet"
    count = f", {len(visits)} visits" * (len(visits) > 1) + f", of which the last {MOST_VISITS} are shown" * (
        len(visits) > MOST_VISITS
    )
    command = "" if listing.name else _command(store, "name", str(listing.id), "NAME")
    latest = visits[::-1][:MOST_VISITS]
    pictures = queries.pictures(store, [visit.number for visit in latest])
    return (
        f'<article><div class="row">{image}<div><h3 dir="auto">{escape(listing.name or "Unnamed")}</h3>'
        f'<p>id {listing.id}, {escape(listing.cls)}{how}</p><p class="soft">{seen}{count}</p>{command}</div></div>'
        f"{lines}{''.join(_visit(store, listing, visit, pictures[visit.number]) for visit in latest)}</article>"
    )


def _visit(store: Store, listing: Listing, visit: Sighting, pictures: list[bytes]) -> str:
    label = f"v{visit.number}"
    text = f"{label}: {visit.camera}, {local_time(visit.first_seen)}"
    if not math.isnan(visit.last_seen):
        text += f", {visit.last_seen - visit.first_seen:.0f} s"
    if visit.file:
        text += (
            f"; {visit.file} at {clock_text(visit.first_second or 0)}, frames {visit.first_frame} to {visit.last_frame}"
        )
    commands = _command(store, "name", label, "NAME") + (_command(store, "reject", label) if listing.name else "")
    images = "".join(picture(one, label) for one in pictures)
    return f'<div class="row visit">{images}<div><p>{escape(text)}</p>{commands}</div></div>'


def _end(visit: Sighting) -> float:
    """On a timeline, where one of unknown length is a point."""
    return visit.first_seen if math.isnan(visit.last_seen) else visit.last_seen


def _command(store: Store, verb: str, *words: str) -> str:
    return f"<p><code>{escape(shlex.join(['reidplus', 'gallery', verb, store.database.label, *words]))}</code></p>"
