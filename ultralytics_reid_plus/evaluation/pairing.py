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
        """The one-to-one pairs with the highest total gain."""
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
    pairs = overlapping(truth, tracks)
    distractors = _DISTRACTORS.get(benchmark, [2, 7, 8, 12])
    is_pedestrian = (truth[:, 7] == 1) | (not distractors)
    counted = (truth[:, 6] != 0) & is_pedestrian
    kept = np.ones(len(tracks), bool)
    if distractors:
        close = pairs.where(pairs.iou >= 0.5 - _SLACK)
        matched = close.best(close.iou)
        kept[matched.tracks[np.isin(truth[matched.labels, 7], distractors)]] = False
    labels, shown, iou = pairs.where(counted[pairs.labels] & kept[pairs.tracks])
    return truth[counted], tracks[kept], Pairs((np.cumsum(counted) - 1)[labels], (np.cumsum(kept) - 1)[shown], iou)


def quick_scores(truth: Floats, tracks: Floats, benchmark: str) -> dict[str, float]:
    """HOTA and AssPr (Luiten et al., 2021), and IDF1 (Ristani et al., 2016), in per cent."""
    truth, tracks, pairs = scored(truth, tracks, benchmark)
    _, objects, object_boxes = np.unique(truth[:, 1], return_inverse=True, return_counts=True)
    _, ids, id_boxes = np.unique(tracks[:, 1], return_inverse=True, return_counts=True)
    all_boxes = max(len(truth) + len(tracks), 1)

    # A link is a labelled object and a track id whose boxes overlap on some frame. `link` is that of each pair.
    links, link = np.unique(objects[pairs.labels] * len(id_boxes) + ids[pairs.tracks], return_inverse=True)
    link_object, link_id = np.divmod(links, max(len(id_boxes), 1))
    link_boxes = object_boxes[link_object] + id_boxes[link_id]

    # HOTA matches boxes by their IoU, weighted by how well their object and id align over the whole clip.
    rivals = np.bincount(pairs.labels, pairs.iou)[pairs.labels] + np.bincount(pairs.tracks, pairs.iou)[pairs.tracks]
    shared = np.bincount(link, pairs.iou / (rivals - pairs.iou))
    alignment = shared / (link_boxes - shared)
    chosen = choose(pairs.labels, pairs.tracks, alignment[link] * pairs.iou)
    hit_links = [link[chosen][pairs.iou[chosen] >= alpha - _SLACK] for alpha in ALPHAS]
    hits = np.array([np.bincount(own, minlength=len(links)) for own in hit_links])  # [alpha, link]
    found = hits.sum(axis=1)
    hota = np.sqrt((hits**2 / (link_boxes - hits)).sum(axis=1) / (all_boxes - found))
    precision = (hits**2 / id_boxes[link_id]).sum(axis=1) / np.maximum(found, 1)

    # IDF1 gives each object at most one id, for the most frames together.
    together = np.bincount(link, pairs.iou >= 0.5, len(links))
    idf1 = 2 * together[choose(link_object, link_id, together.astype(float))].sum() / all_boxes
    return {"HOTA": 100 * float(hota.mean()), "IDF1": 100 * float(idf1), "AssPr": 100 * float(precision.mean())}
