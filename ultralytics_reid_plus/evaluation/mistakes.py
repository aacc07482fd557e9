"""Finds a run's id switches, and writes a page that shows each with its crops and the decisions behind it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from ultralytics.utils.ops import ltwh2xywh

from ..appearance.crops import cut, jpeg, shrunk
from ..common.arrays import Floats
from ..common.pages import document, picture
from ..core.decisions import Decision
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


def find_switches(truth: Floats, tracks: Floats, benchmark: str, rate: float) -> list[Switch]:
    """Labels and tracks are paired as in CLEAR: at IoU 0.5, with the previous frame's pairs first."""
    truth, tracks, pairs = scored(truth, tracks, benchmark)
    pairs = pairs.where(pairs.iou >= 0.5)
    pairs = pairs.where(np.argsort(truth[pairs.labels, 0], kind="stable"))
    switches, by_label, by_id, previous = [], dict[int, Floats](), dict[float, tuple[int, Floats]](), dict[int, float]()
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
        by_label |= rows
        by_id |= {row[1]: (label, row) for label, row in rows.items()}
        previous = {label: row[1] for label, row in rows.items()}
    return switches


def page(sequence: LabelledSequence, tracker: str, tracks: Floats, decisions: Mapping[int, Sequence[Decision]]) -> str:
    switches = find_switches(sequence.truth, tracks, sequence.benchmark, sequence.rate)
    wanted = defaultdict(list)
    for row in (row for switch in switches for row in switch[2:] if row is not None):
        wanted[row[0]].append(row)
    crops = {
        (number, row[1]): jpeg(shrunk(crop))
        for number, image in enumerate(sequence.frames() if wanted else (), 1)
        for row in wanted[number]
        if (crop := cut(image, ltwh2xywh(row[2:6]).tolist())) is not None
    }
    counts = Counter(switch.kind for switch in switches)
    legend = "".join(f'<p class="soft">{kind} ({counts[kind]}): {text}.</p>' for kind, text in KINDS.items())
    cards = "\n".join(_card(switch, crops, decisions, sequence.rate) for switch in switches)
    return document(f"Mistakes on {sequence.name}", f"<p>{escape(tracker)}</p>{legend}\n{cards}")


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
    ids = {row[1] for row in rows.values() if row is not None}
    told = [
        (number, decision)
        for number in range(frame - round(LEAD_SECONDS * rate), frame + 1)
        for decision in decisions.get(number, ())
        if ids & {decision.id, decision.before}
    ]
    # Contests go on for many frames, so the closest stands for them all.
    closest = min((one for one in told if one[1].kind == "contest"), key=lambda one: one[1].amount, default=None)
    lines = [f"Frame {n}: {one}." for n, one in told if one.kind != "contest" or (n, one) == closest]
    lines = lines or (["The boxes were matched by motion, with no contest."] if decisions else [])
    reasons = "".join(f"<p>{escape(line)}</p>" for line in lines)
    title = f"Frame {frame}, object {switch.label}: {switch.kind}"
    return f'<article><h2>{title}</h2><div class="row">{figures}</div>{reasons}</article>'
