"""Finds a run's id switches, and writes a page that shows each with its crops and the decisions behind it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from ultralytics.utils.ops import ltwh2xywh

from ..appearance.crops import cut, jpeg, shrunk
from ..common.arrays import Floats
from ..core.identity.decisions import Decision
from ..results.pages import document, picture
from .pairing import scored
from .sequences import LabelledSequence

LEAD_SECONDS = 2.0  # before a switch, in which its cause is looked for
KINDS = {
    "split": "the object got an id that no object had before",
    "swap": "it got the id of another object that was there just before",
    "wrong return": "it got the id of another object that had been away",
    "correction": "it got back an id that was last its own",
}


class Switch(NamedTuple):
    """Each row is `[frame, id, left, top, width, height]`."""

    kind: str
    label: int
    before: Floats | None  # the object's last box under another id; None if it is new and took an old id
    after: Floats
    owner: Floats | None  # the last box of the id that it got
    frames: int = 0  # on which the object then had that id, until its next switch


def find_switches(truth: Floats, tracks: Floats, benchmark: str, rate: float) -> list[Switch]:
    """Labels and tracks are paired as in CLEAR: at IoU 0.5, with the previous frame's pairs first."""
    truth, tracks, pairs = scored(truth, tracks, benchmark)
    pairs = pairs.where(pairs.iou >= 0.5)
    pairs = pairs.where(np.argsort(truth[pairs.labels, 0], kind="stable"))
    switches, by_label, by_id, previous = [], dict[int, Floats](), dict[float, tuple[int, Floats]](), dict[int, float]()
    latest: dict[int, int] = {}  # by label: the place of its last switch
    for places in np.split(np.arange(len(pairs.iou)), np.flatnonzero(np.diff(truth[pairs.labels, 0])) + 1):
        own = pairs.where(places)
        held = [previous.get(a) == b for a, b in zip(truth[own.labels, 1], tracks[own.tracks, 1], strict=True)]
        own = own.best(own.iou + 1000 * np.array(held))
        rows = dict(zip(truth[own.labels, 1].astype(int).tolist(), tracks[own.tracks], strict=True))
        for label, row in rows.items():
            before, (holder, owner) = by_label.get(label), by_id.get(row[1], (label, None))
            if holder != label if before is None else before[1] != row[1]:
                recent = owner is not None and row[0] - owner[0] <= LEAD_SECONDS * rate
                kind = "correction" if holder == label else "swap" if recent else "wrong return"
                switches.append(Switch("split" if owner is None else kind, label, before, row, owner))
                latest[label] = len(switches) - 1
            if label in latest:
                switches[latest[label]] = switches[latest[label]]._replace(frames=switches[latest[label]].frames + 1)
        by_label |= rows
        by_id |= {row[1]: (label, row) for label, row in rows.items()}
        previous = {label: row[1] for label, row in rows.items()}
    return switches


def page(sequence: LabelledSequence, tracker: str, tracks: Floats, decisions: Mapping[int, Sequence[Decision]]) -> str:
    switches = find_switches(sequence.truth, tracks, sequence.benchmark, sequence.rate)
    wanted = defaultdict(list)
    for row in (row for switch in switches for row in switch[2:5] if row is not None):
        wanted[row[0]].append(row)
    crops = {
        (number, row[1]): jpeg(shrunk(crop))
        for number, image in enumerate(sequence.frames() if wanted else (), 1)
        for row in wanted[number]
        if (crop := cut(image, ltwh2xywh(row[2:6]).tolist())) is not None
    }
    counts = Counter(switch.kind for switch in switches)
    legend = "".join(f'<p class="soft">{kind} ({counts[kind]}): {text}.</p>' for kind, text in KINDS.items())
    worst = sorted(switches, key=lambda switch: -switch.frames)
    cards = "\n".join(_card(switch, crops, decisions, sequence.rate) for switch in worst)
    intro = f"<p>{escape(tracker)}. The switches that changed most frames come first.</p>"
    return document(f"Mistakes on {sequence.name}", f"{intro}{legend}\n{cards}")


def _card(
    switch: Switch, crops: Mapping[tuple[int, float], bytes], decisions: Mapping[int, Sequence[Decision]], rate: float
) -> str:
    frame, rows = int(switch.after[0]), {"before": switch.before, "after": switch.after, "its last use": switch.owner}
    figures = "".join(
        f"<figure>{picture(crops.get((int(row[0]), row[1])), text)}"
        f"<figcaption>{text}<br>id {row[1]:.0f}<br>frame {row[0]:.0f}</figcaption></figure>"
        for text, row in rows.items()
        if row is not None
    )
    recent = (
        one for number in range(frame - round(LEAD_SECONDS * rate), frame + 1) for one in decisions.get(number, ())
    )
    told = [one for one in recent if one.id == switch.after[1]]
    cause = "".join(f"<p>{escape(text)}</p>" for text in _cause(switch, told)) if decisions else ""
    title = f"Frame {frame}, object {switch.label}: {switch.kind}, for {switch.frames} frames"
    return f'<article><h2>{title}</h2><div class="row">{figures}</div>{cause}</article>'


def _cause(switch: Switch, told: Sequence[Decision]) -> tuple[str, ...]:
    """In words, and then a setting to try. `told` are the latest decisions on the id that the object got."""
    if switch.kind == "correction":
        return ("The tracker took back an earlier mistake. There is nothing to change.",)
    id = f"id {switch.after[1]:.0f}"
    last = next((one for one in reversed(told) if one.kind not in ("contest", "reunion")), told[-1] if told else None)
    if last is None:
        return f"The track of {id} slid onto this object, and motion saw no doubt.", "Try a lower match_thresh."
    if last.kind == "contest":
        return f"Two tracks fitted this box about equally well, and {id} won.", "Try a higher crop_rate."
    if last.kind == "reunion":
        cause = f"The track of {id} had been without a box for {last.amount:.1f} s, and took this one by motion."
        return cause, "Try a lower track_buffer."
    own, rival, ratio, needed = last.compared
    if last.kind != "new" and ratio > 1:
        return f"It looked like {id}.", "Try a lower wrong_id_rate, or a model that tells these objects apart."
    if last.kind != "new":
        return f"It appeared near where {id} was lost, and its looks said little.", "Try a higher reid_thresh."
    if last.before:
        cause = f"It no longer looked like id {last.before}" if own < 0 else f"Another track took id {last.before}"
        return f"{cause}, so its track got a new id.", "Try a lower max_occlusion, to keep mixed crops out."
    if not math.isfinite(ratio):
        return "Its track had ended, and it was compared with no earlier id.", "Try a higher track_buffer or crop_rate."
    if switch.before is not None and rival == switch.before[1] and ratio > 0:
        cause = f"It looked like id {rival}, but not enough: log odds of {ratio:.1f}, where {needed:.1f} were needed."
        return cause, "Try a higher wrong_id_rate, or a lower reid_thresh."
    return "Its track had ended, and it did not look like its earlier self.", "Try a higher track_buffer."
