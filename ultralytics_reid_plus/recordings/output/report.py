"""The page of a day's recordings: the count, the decisions in doubt, occupancy, places, and each identity."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from ...common.places import Place
from ...formats.recording import clock_text
from ...results.pages import axis, document, local_time, picture, timeline
from ...results.passages import Passage
from ..joining.groups import Group
from ..joining.questions import Question, Side
from ..plan import Plan
from ..tracking.reels import Reel
from . import report_places
from .visits import VisitRow

COLUMNS = 500  # of the occupancy chart, each of which shows the most objects in its time
PICTURES = 8  # of an identity
_STYLE = """
.count { font-size: 2rem; font-weight: 600; } section { margin-top: 1.6rem; } h3 { font-size: 1rem; margin: 0; }
svg { width: 100%; height: 5rem; background: var(--line); border-radius: .2rem; } polygon { fill: var(--mark); }
figure { width: 5rem; } figcaption, h3 { overflow-wrap: anywhere; } figcaption { font-size: .7rem; }
.warning { color: var(--warn); } label { margin-right: 1rem; white-space: nowrap; }
#questions { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); column-gap: 1.5rem; }
#command { user-select: all; display: block; padding: .5rem; background: var(--line); border-radius: .3rem; }
"""
_SCRIPT = r"""
const path = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
const folder = /^\/[A-Za-z]:/.test(path) ? `"${path.slice(1)}"` : `'${path.replaceAll("'", "'\\''")}'`;
function showCommand() {
  const ticked = [...document.querySelectorAll("#questions input:checked")].filter(input => input.value);
  const answers = ticked.map(input => `${input.name}=${input.value}`).join(" ");
  const command = `reidplus correct ${folder} answer ${answers}`;
  document.getElementById("command").textContent = answers ? command : "Tick some answers to get the command.";
}
addEventListener("change", showCommand);
addEventListener("pageshow", showCommand);
"""


def page(
    plan: Plan,
    groups: Sequence[Group],
    visits: Sequence[VisitRow],
    questions: Sequence[Question],
    places: Mapping[str, Sequence[Place]],
    passages: Sequence[Passage],
    notes: list[str],
) -> str:
    files = [file for reel in plan.reels for file in reel.files]
    start = min(file.recording.began for file in files)
    end = max(file.recording.began + file.seconds for file in files)
    own = defaultdict(list)
    at_camera = defaultdict(list)
    for visit in visits:
        own[visit.id].append(visit)
        at_camera[visit.camera].append(visit)
    classes = ", ".join(f"{count} {cls}" for cls, count in Counter(group.cls for group in groups).most_common())
    median = f" The median visit lasted {statistics.median(v.seconds for v in visits):.1f} s." if visits else ""
    charts = "".join(_occupancy(camera, at_camera[camera], start, end) for camera in sorted(at_camera))
    warnings = "".join(f'<p class="warning">{escape(note)}</p>' for note in (plan.caveat, *notes) if note)
    cards = "".join(_card(group, own[group.id], plan.reels, start, end) for group in groups)
    body = (
        f'<p class="count"><span id="count">{len(groups)}</span> counted</p>'
        f"<p>{escape(classes or 'Nothing')}, in {len(visits)} visits.{median}</p>{warnings}"
        f"{_questions(questions)}{report_places.sections(plan, places, passages, visits)}"
        f"<div>{axis(local_time(start, plan.zone), local_time(end, plan.zone))}"
        f"<section><h2>Occupancy</h2>{charts}</section><section><h2>Identities</h2>{cards}</section></div>"
    )
    return document("Visits", body, _STYLE + report_places.STYLE, _SCRIPT if questions else "")


def _questions(questions: Sequence[Question]) -> str:
    if not questions:
        return '<section><h2>Questions</h2><p class="soft">No decision is in doubt.</p></section>'
    cards = "".join(_question(number, question) for number, question in enumerate(questions, 1))
    return (
        '<section><h2>Questions</h2><p class="soft">Is it the same object? These decisions are in doubt, and those '
        "that would change most come first. Tick what you can tell, and run the command under them.</p>"
        f'<div id="questions">{cards}</div><code id="command"></code></section>'
    )


def _question(number: int, question: Question) -> str:
    decided = (
        f"Joined as id {question.a.id}"
        if question.joined
        else f"Kept apart, as ids {question.a.id} and {question.b.id}"
    )
    choices = "".join(
        f'<label><input type="radio" name="{number}" value="{value}"> {text}</label>'
        for value, text in (("same", "same"), ("different", "different"), ("", "can't tell"))
    )
    return (
        f'<article class="question"><p>{number}. {decided}. {question.seconds:.1f} s depend on it.</p>'
        f'<div class="row">{_side(question.a)}{_side(question.b)}</div>{choices}</article>'
    )


def _side(side: Side) -> str:
    text = f"{side.anchor.file} {clock_text(side.anchor.second)}, frame {side.frame}"
    return f"<figure>{picture(side.picture, f'id {side.id}')}<figcaption>{escape(text)}</figcaption></figure>"


def _seconds_seen(visits: Sequence[VisitRow]) -> float:
    """Time on several cameras at once counts once."""
    seconds = 0.0
    counted = -np.inf
    for first, last in sorted((visit.start.timestamp(), visit.end.timestamp()) for visit in visits):
        seconds += max(last - max(first, counted), 0)
        counted = max(counted, last)
    return seconds


def _occupancy(camera: str, visits: Sequence[VisitRow], start: float, end: float) -> str:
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


def _card(group: Group, visits: Sequence[VisitRow], reels: Sequence[Reel], start: float, end: float) -> str:
    marks = defaultdict(list)
    for visit in visits:
        first, last = visit.start.timestamp(), visit.end.timestamp()
        marks[visit.camera].append((first, last, f"{local_time(first, visit.start.tzinfo)}, for {visit.seconds:.1f} s"))
    best = sorted((piece for piece in group.pieces if piece.picture), key=lambda piece: -piece.weight)[:PICTURES]
    figures = ""
    for piece in sorted(best, key=lambda one: reels[one.reel].offset + one.spans[0].first):
        file = reels[piece.reel].file_at(piece.spans[0].first_frame)
        text = f"{file.name} {clock_text(piece.spans[0].first - file.seconds_before)}"
        figures += f"<figure>{picture(piece.picture, f'id {group.id}')}<figcaption>{escape(text)}</figcaption></figure>"
    title = f"{group.name} (id {group.id})" if group.name else f"id {group.id}"
    seconds = _seconds_seen(visits)
    return (
        f'<article id="id-{group.id}"><h3 dir="auto">{escape(title)}</h3>'
        f'<p class="soft">{escape(group.cls)}. Visits: {len(visits)}, of {seconds:.1f} s in all.</p>'
        f'<div class="row">{figures}</div>{"".join(timeline(c, own, start, end) for c, own in marks.items())}</article>'
    )
