"""The page of a day's recordings: the count, occupancy over time, and each identity."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from html import escape

import numpy as np

from ..common.pages import axis, document, local_time, picture, timeline
from ..common.recording import clock_text
from .joining import Group
from .visits import Visit

INTERRUPTED = "The run was interrupted, so this is only part of the footage."
COLUMNS = 500  # of the occupancy chart, each of which shows the most objects in its time
PICTURES = 8  # of an identity, beside those of its doubtful joins
_STYLE = """
.count { font-size: 2rem; font-weight: 600; } section { margin-top: 1.6rem; } h3 { font-size: 1rem; margin: 0; }
svg { width: 100%; height: 5rem; background: var(--line); border-radius: .2rem; } polygon { fill: var(--mark); }
figure { width: 5rem; } figcaption, h3 { overflow-wrap: anywhere; } figcaption { font-size: .7rem; }
.doubtful img, .doubtful .blank { outline: 3px solid var(--warn); outline-offset: -3px; }
.doubtful figcaption, .warning { color: var(--warn); }
"""


def page(
    groups: Sequence[Group],
    visits: Sequence[Visit],
    names: Sequence[str],
    period: tuple[float, float],
    zone: tzinfo | None,
    notes: list[str],
) -> str:
    """`names` are those of the files, and `period` runs from the start of the first to the end of the last."""
    start, end = period
    own = defaultdict(list)
    at_camera = defaultdict(list)
    for visit in visits:
        own[visit.id].append(visit)
        at_camera[visit.camera].append(visit)
    classes = ", ".join(f"{count} {cls}" for cls, count in Counter(group.cls for group in groups).most_common())
    median = f" The median visit lasted {statistics.median(v.seconds for v in visits):.1f} s." if visits else ""
    doubts = sum(len(group.doubtful) for group in groups)
    charts = "".join(_occupancy(camera, at_camera[camera], start, end) for camera in sorted(at_camera))
    warnings = "".join(f'<p class="warning">{escape(note)}</p>' for note in notes)
    body = (
        f'<p class="count"><span id="count">{len(groups)}</span> counted</p>'
        f"<p>{escape(classes or 'Nothing')}, in {len(visits)} visits.{median}</p>"
        f'<p class="soft">Doubtful joins: {doubts}. Each is framed in orange. A wrong one hides a visitor.</p>'
        f"{warnings}{axis(local_time(start, zone), local_time(end, zone))}"
        f"<section><h2>Occupancy</h2>{charts}</section>"
        f"<section><h2>Identities</h2>{''.join(_card(g, own[g.id], names, start, end) for g in groups)}</section>"
    )
    return document("Visits", body, _STYLE)


def _occupancy(camera: str, visits: Sequence[Visit], start: float, end: float) -> str:
    times = np.array([(visit.start.timestamp(), visit.end.timestamp()) for visit in visits]).T.ravel()
    order = np.argsort(times, kind="stable")
    levels = np.repeat([1, -1], len(visits))[order].cumsum()
    columns = ((times[order] - start) / max(end - start, 1e-3) * COLUMNS).astype(int).clip(0, COLUMNS - 1)
    heights = np.append(0, levels)[np.searchsorted(columns, np.arange(COLUMNS))]
    np.maximum.at(heights, columns, levels)
    most = int(heights.max())
    points = " ".join(f"{x},{most - height} {x + 1},{most - height}" for x, height in enumerate(heights.tolist()))
    label = escape(f"{camera}: at most {most} at once")
    return (
        f'<div class="camera"><span title="{label}">{escape(camera)}<br>at most {most}</span>'
        f'<svg viewBox="0 0 {COLUMNS} {most}" preserveAspectRatio="none" role="img" aria-label="{label}">'
        f'<polygon points="0,{most} {points} {COLUMNS},{most}"/></svg></div>'
    )


def _card(group: Group, visits: Sequence[Visit], names: Sequence[str], start: float, end: float) -> str:
    marks = defaultdict(list)
    for visit in visits:
        first, last = visit.start.timestamp(), visit.end.timestamp()
        marks[visit.camera].append((first, last, f"{local_time(first, visit.start.tzinfo)}, for {visit.seconds:.1f} s"))
    best = sorted((piece for piece in group.pieces if piece.picture), key=lambda piece: -piece.weight)[:PICTURES]
    figures = ""
    for piece in sorted({*best, *group.doubtful}, key=lambda one: (one.file, one.spans[0])):
        doubtful = piece in group.doubtful
        text = f"{names[piece.file]} {clock_text(piece.spans[0].first)}" + ", doubtful join" * doubtful
        opening = '<figure class="doubtful">' if doubtful else "<figure>"
        figures += (
            f"{opening}{picture(piece.picture, f'id {group.id}')}<figcaption>{escape(text)}</figcaption></figure>"
        )
    title = f"{group.name} (id {group.id})" if group.name else f"id {group.id}"
    seconds = sum(visit.seconds for visit in visits)
    return (
        f'<article id="id-{group.id}"><h3 dir="auto">{escape(title)}</h3>'
        f'<p class="soft">{escape(group.cls)}. Visits: {len(visits)}, of {seconds:.1f} s in all.</p>'
        f'<div class="row">{figures}</div>{"".join(timeline(c, own, start, end) for c, own in marks.items())}</article>'
    )
