"""Pairs tracks with labels, for a whole clip at once. It gives TrackEval's HOTA and IDF1 in a fraction of its time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..core.geometry import paired_iou, spread
from ..core.solver import choose

ALPHAS = np.arange(1, 20) / 20  # the IoUs over which HOTA is averaged
_SLACK = 1e-12
_DISTRACTORS = {"MOT15": [], "MOT20": [2, 6, 7, 8, 12]}  # classes whose boxes count for nothing


class Pairs(NamedTuple):
    """Rows of the labels and of the tracks whose boxes overlap on a frame."""

    labels: Ints
    tracks: Ints
    iou: Floats

    def where(self, kept: Bools | Ints) -> Pairs:
        return Pairs(self.labels[kept], self.tracks[kept], self.iou[kept])

    def best(self, gains: Floats) -> Pairs:
        return self.where(choose(self.labels, self.tracks, gains))


def overlapping(truth: Floats, tracks: Floats) -> Pairs:
    """Both have rows of `[frame, id, left, top, width, height, ...]`."""
    order = np.argsort(tracks[:, 0], kind="stable")
    rows, places = spread(*(np.searchsorted(tracks[order, 0], truth[:, 0], side) for side in ("left", "right")))
    labelled, shown = (np.column_stack([t[:, 2:4], t[:, 2:4] + t[:, 4:6]]) for t in (truth, tracks))
    iou = paired_iou(labelled[rows], shown[order[places]])
    return Pairs(rows, order[places], iou).where(iou > 0)


def scored(truth: Floats, tracks: Floats, benchmark: str) -> tuple[Floats, Floats, Pairs]:
    """The labels and tracks that count under a benchmark's rules, and their pairs."""
    pairs, distractors = overlapping(truth, tracks), _DISTRACTORS.get(benchmark, [2, 7, 8, 12])
    counted, kept = (truth[:, 6] != 0) & ((truth[:, 7] == 1) | (not distractors)), np.ones(len(tracks), bool)
    if distractors:
        close = pairs.where(pairs.iou >= 0.5 - _SLACK)
        matched = close.best(close.iou)
        kept[matched.tracks[np.isin(truth[matched.labels, 7], distractors)]] = False
    labels, shown, iou = pairs.where(counted[pairs.labels] & kept[pairs.tracks])
    return truth[counted], tracks[kept], Pairs((np.cumsum(counted) - 1)[labels], (np.cumsum(kept) - 1)[shown], iou)


def quick_scores(truth: Floats, tracks: Floats, benchmark: str) -> dict[str, float]:
    truth, tracks, pairs = scored(truth, tracks, benchmark)
    (_, objects, lives), (_, ids, lengths) = (
        np.unique(table[:, 1], return_inverse=True, return_counts=True) for table in (truth, tracks)
    )
    links, link = np.unique(objects[pairs.labels] * len(lengths) + ids[pairs.tracks], return_inverse=True)
    whose, which = np.divmod(links, max(len(lengths), 1))
    both, boxes = lives[whose] + lengths[which], max(len(truth) + len(tracks), 1)

    rivals = np.bincount(pairs.labels, pairs.iou)[pairs.labels] + np.bincount(pairs.tracks, pairs.iou)[pairs.tracks]
    shared = np.bincount(link, pairs.iou / (rivals - pairs.iou))
    chosen = choose(pairs.labels, pairs.tracks, (shared / (both - shared))[link] * pairs.iou)
    hits = np.array([np.bincount(link[chosen][pairs.iou[chosen] >= a - _SLACK], minlength=len(links)) for a in ALPHAS])
    found = hits.sum(axis=1)
    hota = np.sqrt((hits**2 / (both - hits)).sum(axis=1) / (boxes - found))
    precision = (hits**2 / lengths[which]).sum(axis=1) / np.maximum(found, 1)
    together = np.bincount(link, pairs.iou >= 0.5, len(links))
    idf1 = 2 * together[choose(whose, which, together.astype(float))].sum() / boxes
    return {"HOTA": 100 * float(hota.mean()), "IDF1": 100 * float(idf1), "AssPr": 100 * float(precision.mean())}
