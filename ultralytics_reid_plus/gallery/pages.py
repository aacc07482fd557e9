"""A gallery for people to read: sightings as CSV, and one self-contained HTML page."""

from __future__ import annotations

import base64
import csv
from collections import defaultdict
from datetime import datetime
from html import escape
from typing import TextIO

from ..common.tables import as_text
from . import editing
from .records import Listing, Sighting
from .store import Store

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --soft: #888; --mark: #2f7bd9; }
body { font: 15px/1.4 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin: 0; } h2 { font-size: 1.05rem; margin: 0; overflow-wrap: anywhere; } p { margin: .15rem 0; }
.soft, .axis { color: var(--soft); font-size: .85rem; }
article, .axis { display: grid; grid-template-columns: 5rem 15rem 1fr; gap: 1rem; align-items: center; }
article { padding: .6rem 0; border-top: 1px solid var(--line); }
.axis { position: sticky; top: 0; z-index: 1; padding: .6rem 0 .3rem; background: Canvas; }
.axis .ends { grid-column: 3; margin-left: 8.5rem; display: flex; justify-content: space-between; gap: 1rem; }
img, .blank { width: 5rem; height: 6rem; object-fit: contain; background: var(--line); border-radius: .3rem; }
.camera { display: grid; grid-template-columns: 8rem 1fr; gap: .5rem; align-items: center; margin: .2rem 0; }
.camera span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; font-size: .85rem; }
.line { position: relative; height: .9rem; background: var(--line); border-radius: .2rem; }
.line i { position: absolute; height: 100%; min-width: 3px; background: var(--mark); border-radius: .2rem; }
@media (max-width: 46rem) {
  article, .axis { grid-template-columns: 5rem 1fr; } .cameras, .axis .ends { grid-column: 1 / -1; }
}
"""


def local_time(seconds: float | None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")


def write_sightings(store: Store, file: TextIO) -> int:
    """Returns how many there are."""
    sightings = editing.sightings(store)
    identities = {listing.id: listing for listing in editing.listings(store)}
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["id", "name", "class", "camera", "first_seen", "last_seen", "seconds"])
    for id, camera, *times in (sighting for sighting in sightings if sighting.id in identities):
        texts = map(as_text, (identities[id].name or "", identities[id].cls, camera))
        stamps = (datetime.fromtimestamp(time).astimezone().isoformat(timespec="milliseconds") for time in times)
        writer.writerow([id, *texts, *stamps, f"{times[1] - times[0]:.3f}"])
    return len(sightings)


def page(store: Store, most: int) -> str:
    """The named identities first, then the latest seen, `most` in all."""
    everyone = sorted(
        editing.listings(store), key=lambda one: (one.name is None, one.name, one.recognised, -(one.last_seen or 0))
    )
    shown = everyone[:most]
    pictures = editing.thumbnails(store, [listing.id for listing in shown])
    visits: dict[int, list[Sighting]] = {listing.id: [] for listing in shown}
    for sighting in editing.sightings(store):
        visits.get(sighting.id, []).append(sighting)
    start = min((s.first_seen for own in visits.values() for s in own), default=None)
    end = max((s.last_seen for own in visits.values() for s in own), default=None)
    cards = "\n".join(_card(one, pictures.get(one.id), visits[one.id], start or 0, end or 0) for one in shown)
    cut = f" The first {most} are shown." if len(everyone) > most else ""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Gallery</title>
<style>{_STYLE}</style>
<h1>Gallery</h1>
<p class="soft">{len(everyone)} identities, {len({one.name for one in everyone} - {None})} names.{cut}
Times are {escape(datetime.now().astimezone().tzname() or "local")}.</p>
<div class="axis"><div class="ends"><span>{local_time(start)}</span><span>{local_time(end)}</span></div></div>
{cards}
</html>
"""


def _card(listing: Listing, picture: bytes | None, visits: list[Sighting], start: float, end: float) -> str:
    span, marks = max(end - start, 1e-3), defaultdict(list)
    for _, camera, first, last in visits:
        place = f"left:{99.5 * (first - start) / span:.2f}%;width:{99.5 * (last - first) / span:.2f}%"
        marks[camera].append(f'<i style="{place}" title="{local_time(first)} to {local_time(last)}"></i>')
    lines = "".join(
        f'<div class="camera"><span title="{escape(camera)}">{escape(camera)}</span>'
        f'<div class="line">{"".join(own)}</div></div>'
        for camera, own in sorted(marks.items())
    )
    source = f"data:image/jpeg;base64,{base64.b64encode(picture or b'').decode()}"
    image = f'<img src="{source}" alt="id {listing.id}">' if picture else '<div class="blank"></div>'
    how = ", recognised" if listing.recognised else f", {listing.enrolled} enrolled views" if listing.enrolled else ""
    seen = f"last seen {local_time(listing.last_seen)}" if listing.last_seen else "not tracked under this id"
    return (
        f'<article>{image}<div><h2 dir="auto">{escape(listing.name or "Unnamed")}</h2>'
        f'<p>id {listing.id}, {escape(listing.cls)}{how}</p><p class="soft">{seen}</p></div>'
        f'<div class="cameras">{lines}</div></article>'
    )
