"""Finds a run's id switches, and writes a page that shows each with its crops and the decisions behind it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ultralytics.utils.ops import ltwh2xywh

from ..appearance.crops import cut, jpeg, shrunk
from ..common.arrays import Floats
from ..core.identity.decisions import Decision
from ..results.pages import render
from .pairing import scored
from .sequences import LabelledSequence

LEAD_SECONDS = 2.0  # how long before a switch its cause is looked for
LEAST_IOU = 0.5  # at which a tracked box can be matched to a labelled one
CONTINUITY_BONUS = 1000  # outweighs any IoU, so that a match of the previous frame is kept
KINDS = {
    "split": "the object got an id that no object had before",
    "swap": "it got the id of another object that was there just before",
    "wrong return": "it got the id of another object that had been away",
    "correction": "it got back an id that was last its own",
}


class Switch(NamedTuple):
    """An object gets another id, or a new object a used id. Boxes are `[frame, id, left, top, width, height]`."""

    kind: str  # a key of `KINDS`
    label: int  # the object's id in the ground truth
    before: Floats | None  # the object's last box under its former id; None if the object is new
    after: Floats  # its first box under the id that it got
    last_use: Floats | None  # the latest earlier box with that id; None if the id is new
    frames: int = 0  # on how many the object kept that id


def find_switches(truth: Floats, tracks: Floats, benchmark: str, rate: float) -> list[Switch]:
    """`truth` is (labelled boxes, 8) and `tracks` is (tracked boxes, 6 or more), with MOTChallenge's columns."""
    switches: list[Switch] = []
    last_box: dict[int, Floats] = {}  # by label
    last_holder: dict[float, tuple[int, Floats]] = {}  # by id: the label that last had it, and that box
    last_switch: dict[int, int] = {}  # by label: an index into `switches`
    for boxes in _matches(truth, tracks, benchmark):
        for label, box in boxes.items():
            before = last_box.get(label)
            holder, last_use = last_holder.get(box[1], (label, None))
            switched = holder != label if before is None else before[1] != box[1]
            if switched:
                last_switch[label] = len(switches)
                switches.append(Switch(_kind(box, last_use, holder == label, rate), label, before, box, last_use))
            if (index := last_switch.get(label)) is not None:
                switches[index] = switches[index]._replace(frames=switches[index].frames + 1)
        last_box |= boxes
        last_holder |= {box[1]: (label, box) for label, box in boxes.items()}
    return switches


def _matches(truth: Floats, tracks: Floats, benchmark: str) -> Iterator[dict[int, Floats]]:
    """For each frame, the tracked box of each label, matched as in CLEAR MOT (Bernardin and Stiefelhagen, 2008)."""
    truth, tracks, pairs = scored(truth, tracks, benchmark)
    pairs = pairs.where(pairs.iou >= LEAST_IOU)
    pairs = pairs.where(np.argsort(truth[pairs.labels, 0], kind="stable"))
    frame_starts = np.flatnonzero(np.diff(truth[pairs.labels, 0])) + 1
    previous_ids: dict[int, float] = {}  # by label
    for on_frame in np.split(np.arange(len(pairs.iou)), frame_starts):
        candidates = pairs.where(on_frame)
        labels_and_ids = zip(truth[candidates.labels, 1], tracks[candidates.tracks, 1], strict=True)
        continued = np.array([previous_ids.get(label) == id for label, id in labels_and_ids])
        matched = candidates.best(candidates.iou + CONTINUITY_BONUS * continued)
        labels = truth[matched.labels, 1].astype(int).tolist()
        boxes = dict(zip(labels, tracks[matched.tracks], strict=True))
        previous_ids = {label: box[1] for label, box in boxes.items()}
        yield boxes


def _kind(box: Floats, last_use: Floats | None, same_object: bool, rate: float) -> str:
    if last_use is None:
        return "split"
    if same_object:
        return "correction"
    frames_unused = box[0] - last_use[0]
    return "swap" if frames_unused <= LEAD_SECONDS * rate else "wrong return"


def page(sequence: LabelledSequence, tracker: str, tracks: Floats, decisions: Mapping[int, Sequence[Decision]]) -> str:
    """`decisions` are by frame. A stock tracker records none, so its switches get no explanation."""
    switches = find_switches(sequence.truth, tracks, sequence.benchmark, sequence.rate)
    switches.sort(key=lambda switch: -switch.frames)
    explanations = [
        _explanation(switch, _recent_decisions(switch, decisions, sequence.rate)) if decisions else ()
        for switch in switches
    ]
    return render(
        "mistakes.html",
        sequence=sequence.name,
        tracker=tracker,
        kinds=KINDS,
        counts=Counter(switch.kind for switch in switches),
        switches=list(zip(switches, explanations, strict=True)),
        crops=_crops(sequence, switches),
    )


def _crops(sequence: LabelledSequence, switches: Sequence[Switch]) -> dict[tuple[int, int], bytes]:
    """A JPEG of each box of the switches, by frame and id."""
    if not switches:
        return {}
    boxes_by_frame = defaultdict(list)
    for switch in switches:
        for box in (switch.before, switch.after, switch.last_use):
            if box is not None:
                boxes_by_frame[int(box[0])].append(box)
    crops = {}
    for frame, image in enumerate(sequence.frames(), 1):
        for box in boxes_by_frame[frame]:
            crop = cut(image, ltwh2xywh(box[2:6]).tolist())
            if crop is not None:
                crops[frame, int(box[1])] = jpeg(shrunk(crop))
    return crops


def _recent_decisions(switch: Switch, decisions: Mapping[int, Sequence[Decision]], rate: float) -> list[Decision]:
    """The tracker's decisions on the id that the object got, from `LEAD_SECONDS` before the switch up to it."""
    frame, id = switch.after[:2].astype(int)
    frames = range(frame - round(LEAD_SECONDS * rate), frame + 1)
    return [decision for number in frames for decision in decisions.get(number, ()) if decision.id == id]


def _explanation(switch: Switch, recent: Sequence[Decision]) -> tuple[str, ...]:
    """The cause in words, and then a setting to try."""
    if switch.kind == "correction":
        return ("The tracker took back an earlier mistake. There is nothing to change.",)
    id = f"id {switch.after[1]:.0f}"
    if not recent:
        return f"The track of {id} slid onto this object, and motion saw no doubt.", "Try a lower match_thresh."
    by_appearance = [decision for decision in recent if decision.kind not in ("contest", "reunion")]
    last = (by_appearance or recent)[-1]
    if last.kind == "contest":
        return f"Two tracks fitted this box about equally well, and {id} won.", "Try a higher crop_rate."
    if last.kind == "reunion":
        cause = f"The track of {id} had been without a box for {last.amount:.1f} s, and took this one by motion."
        return cause, "Try a lower track_buffer."
    own, rival, ratio, needed = last.compared  # `rival` is an id; the other three are log odds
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
