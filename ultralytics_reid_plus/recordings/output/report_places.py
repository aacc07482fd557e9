"""The report's part on places: each camera's picture with a grid of pixels, visitors by place, and the flows."""

from __future__ import annotations

import base64
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

from ...appearance.crops import jpeg, shrunk
from ...common.places import Place, in_pixels
from ...formats.video import Video
from ...results.passages import Passage
from ..plan import Plan
from .visits import VisitRow

MOST_CAMERAS = 8  # without places, that are shown so that some can be drawn
MOST_FLOWS = 50
STYLE = """
svg.frame { height: auto; max-width: 48rem; display: block; margin: .4rem 0; }
.frame line { stroke: #fff8; } .frame :is(line, polygon, polyline) { vector-effect: non-scaling-stroke; }
.frame polygon, .frame polyline { fill: #ffd40033; stroke: #ffd400; stroke-width: 3; }
.frame text { fill: #fff; stroke: #000; stroke-width: .15em; paint-order: stroke; } .frame .name { fill: #ffd400; }
table { border-collapse: collapse; margin: .5rem 0; } td, th { padding: .15rem 1rem .15rem 0; text-align: left; }
"""


def sections(
    plan: Plan, places: Mapping[str, Sequence[Place]], passages: Sequence[Passage], visits: Sequence[VisitRow]
) -> str:
    videos = {reel.camera: Path(reel.files[0].video) for reel in reversed(plan.reels)}
    cameras = sorted(places) or sorted(videos)[:MOST_CAMERAS]
    pictures = "".join(
        _frame(name, videos.get(name), places.get(name, []), plan.settings.thumbnails) for name in cameras
    )
    hint = "" if places else '<p class="soft">To count at lines and in zones, give their pixels with --places.</p>'
    between_places = _flows((one.id, f"{one.camera}: {one.place}") for one in passages)
    between_cameras = _flows((visit.id, visit.camera) for visit in visits)
    flows = f"<section><h2>Flows</h2>{between_places}{between_cameras}</section>"
    return (
        f"<section><h2>Places</h2>{hint}{_totals(places, passages)}{pictures}</section>"
        f"{flows if between_places or between_cameras else ''}"
    )


def _frame(camera: str, video: Path | None, places: Sequence[Place], with_picture: bool) -> str:
    image = None
    with suppress(OSError, ValueError):  # it has been moved since
        image = next(iter(Video(video))) if video else None
    if image is None:
        return f'<p class="soft">The video of {escape(camera)} can\'t be read now, so it has no picture here.</p>'
    height, width = image.shape[:2]
    step = next(step for step in (20, 50, 100, 200, 500, 2000) if max(width, height) <= 14 * step)
    size = max(width, height) / 55
    marks = []
    if with_picture:
        data = base64.b64encode(jpeg(shrunk(image, 768))).decode()
        marks.append(f'<image width="{width}" height="{height}" href="data:image/jpeg;base64,{data}"/>')
    for x in range(step, width, step):
        marks.append(f'<line x1="{x}" x2="{x}" y2="{height}"/><text x="{x + 2}" y="{size:.0f}">{x}</text>')
    for y in range(step, height, step):
        marks.append(f'<line y1="{y}" y2="{y}" x2="{width}"/><text x="2" y="{y - 2}">{y}</text>')
    for name, kind, points, _ in in_pixels(places, (width, height)):
        x, y = points.mean(axis=0)
        corners = " ".join(f"{x:g},{y:g}" for x, y in points)
        marks.append(f'<{"polyline" if kind == "line" else "polygon"} points="{corners}"/>')
        marks.append(f'<text class="name" x="{x:.0f}" y="{y - 4:.0f}" text-anchor="middle">{escape(name)}</text>')
    return (
        f'<h4>{escape(camera)}</h4><svg class="frame" viewBox="0 0 {width} {height}" font-size="{size:.0f}" role="img" '
        f'aria-label="{escape(camera)}, {width} by {height} pixels">{"".join(marks)}</svg>'
    )


def _totals(places: Mapping[str, Sequence[Place]], passages: Sequence[Passage]) -> str:
    own = defaultdict(list)
    for passage in passages:
        own[passage.camera, passage.place].append(passage)
    rows = []
    for camera, place in ((name, place) for name, each in places.items() for place in each):
        found = own[camera, place.name]
        if place.kind == "line":
            directions = sorted(Counter(str(one.direction) for one in found).items())
            text = ", ".join(f"{count} {direction}" for direction, count in directions) or "no crossings"
        else:
            text = f"{len(found)} stays, of {sum(one.end - one.start for one in found):.1f} s in all"
        rows.append([camera, place.name, len({one.id for one in found}), text, place.anchor_text])
    return _table("totals", ["camera", "place", "distinct visitors", "crossings or time", "counted by"], rows)


def _flows(steps: Iterable[tuple[int, str]]) -> str:
    """`steps` are an id and where it was, in the order of their times."""
    routes = defaultdict(list)
    for id, where in steps:
        routes[id].append(where)
    moves = Counter(move for route in routes.values() for move in itertools.pairwise(route) if move[0] != move[1])
    return _table("flows", ["from", "to", "times"], [[*move, count] for move, count in moves.most_common(MOST_FLOWS)])


def _table(kind: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    head = "".join(f"<th>{title}</th>" for title in header)
    body = "".join(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in row)}</tr>" for row in rows)
    return f'<table class="{kind}"><tr>{head}</tr>{body}</table>' if rows else ""
