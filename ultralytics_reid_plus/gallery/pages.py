"""The data of a gallery's HTML page: its identities, each with its timelines and its latest visits."""

from __future__ import annotations

import math
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from ..results.overview import summarise
from ..results.pages import TimelineBar, local_time, render
from ..results.tables import Presence, Visitor
from .lookalikes import lookalikes
from .store import queries
from .store.identities import Store
from .store.records import Listing, Sighting

MOST_VISITS = 12  # how many of an identity's latest visits are shown with their pictures


class GalleryCard(NamedTuple):
    """What the page shows of one identity."""

    listing: Listing
    thumbnail: bytes | None
    visit_count: int
    timelines: dict[str, list[TimelineBar]]  # by camera
    latest: list[tuple[Sighting, list[bytes]]]  # visits with their JPEGs, the newest first


def page(store: Store, most: int) -> str:
    """Shows `most` identities: first the named, then the latest seen of the others, in groups of lookalikes."""
    everyone = sorted(
        queries.listings(store), key=lambda one: (one.name is None, one.name, one.recognised, -(one.last_seen or 0))
    )
    shown = everyone[:most]
    visits: dict[int, list[Sighting]] = {listing.id: [] for listing in shown}
    visitors = {listing.id: Visitor(listing.name, listing.cls) for listing in everyone}
    sightings = [sighting for sighting in queries.sightings(store) if sighting.id in visitors]
    presences = [Presence(one.id, one.camera, one.first_seen, one.last_seen) for one in sightings]
    for sighting in sightings:
        if sighting.id in visits:
            visits[sighting.id].append(sighting)
    bars = [_bar(visit) for own in visits.values() for visit in own]
    cards = {listing.id: _card(store, listing, visits[listing.id]) for listing in shown}
    unnamed = [listing for listing in shown if listing.name is None]
    return render(
        "gallery.html",
        identity_count=len(everyone),
        name_count=len({listing.name for listing in everyone} - {None}),
        most=most,
        overview=summarise(visitors, presences, None),
        zone_name=datetime.now().astimezone().tzname() or "local",
        start=min((bar.first for bar in bars), default=None),
        end=max((bar.last for bar in bars), default=None),
        named=[cards[listing.id] for listing in shown if listing.name is not None],
        lookalikes=[[cards[listing.id] for listing in group] for group in lookalikes(store, unnamed)],
    )


def _card(store: Store, listing: Listing, visits: list[Sighting]) -> GalleryCard:
    timelines = defaultdict(list)
    for visit in visits:
        timelines[visit.camera].append(_bar(visit))
    latest = visits[::-1][:MOST_VISITS]
    pictures = queries.pictures(store, [visit.number for visit in latest])
    return GalleryCard(
        listing=listing,
        thumbnail=queries.thumbnails(store, [listing.id]).get(listing.id),
        visit_count=len(visits),
        timelines=dict(sorted(timelines.items())),
        latest=[(visit, pictures[visit.number]) for visit in latest],
    )


def _bar(visit: Sighting) -> TimelineBar:
    """A visit of unknown length is a point."""
    start = local_time(visit.first_seen)
    if math.isnan(visit.last_seen):
        return TimelineBar(visit.first_seen, visit.first_seen, start)
    return TimelineBar(visit.first_seen, visit.last_seen, f"{start} to {local_time(visit.last_seen)}")
