"""What the networks are told. Each function gives `[feature, case]`.

A length is in box sizes and a time in seconds, so nothing depends on the resolution or the frame rate. Nothing depends
on left and right either. To change a feature is to change the networks: run `training/fit.py` again.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.classes import vehicle_and_living
from .detections import Detections
from .scene import MEANS, Scene
from .table import TrackTable

SCENE_FEATURES = len(MEANS) + 3  # the last of every network
_VOTERS = 48  # pairs that a pair's displacement is compared with


class PairFeatures(NamedTuple):
    values: Floats
    overlap: Floats  # IoU of the prediction and the box
    cover: Floats  # share of the prediction that lies in the box
    surprise: Floats  # log distance of the box from the prediction


def of_scene(scene: Scene, table: TrackTable, found: Detections, seconds: float) -> Floats:
    """One column, which holds for every case."""
    supply = math.log((len(found) + 1) / (np.count_nonzero(table.misses == 0) + 1))
    means = np.log(scene.means + 0.02).tolist()
    return np.array([*means, scene.experience, max(min(supply, 2), -2), _log_time(seconds)], np.float32)[:, None]


def of_tracks(table: TrackTable, shown: Bools, frame: tuple[int, int] | None, now: float) -> Floats:
    motion = table.motion
    size = np.sqrt(motion.xywh[:, 2] * motion.xywh[:, 3])
    speeds = np.array([motion.speed[:, :2], table.step, table.course]) / size[:, None]
    paces = np.hypot(speeds[..., 0], speeds[..., 1])
    logs = [
        *(paces + 0.02),
        *(motion.variance.T / size**2 + 1e-5),
        motion.shake[:, 0] * motion.shake[:, 1],
        motion.shake[:, 2] * motion.shake[:, 3],
        *(table.box[:, 2:] / table.bulk).T.clip(0.1, 10),
        np.minimum(table.hits, 50),
        np.minimum(table.misses, 50) + 1,
        (now - table.seen).clip(0.01, 30),
        np.minimum(table.seen - table.born, 4) + 0.05,
        table.flicker + 0.02,
    ]
    plain = [
        shown,
        table.hits == 1,
        table.score,
        table.usual_score,
        table.surprise,
        table.steadiness,
        table.strays,
        table.occlusion,
        table.cover,
        inset(table.box, frame),
        inset(motion.xywh, frame),
    ]
    return np.concatenate([np.log(np.array(logs, np.float32)), np.array(plain, np.float32)])


def of_boxes(found: Detections, scene: Scene, frame: tuple[int, int] | None) -> Floats:
    own, other, _ = found.overlaps
    score = found.standing
    better = (found.score[other] > found.score[own]) | ((found.score[other] == found.score[own]) & (other < own))
    behind = np.zeros(len(found), np.float32)  # in score, weighed by the overlap
    np.maximum.at(behind, own, (score[other] - score[own]) * found.overlaps.shares[1])
    plain = [score, found.occlusion, behind, inset(found.xywh, frame), scene.relative_sizes(found).clip(-2, 2)]
    return np.concatenate([np.array(plain, np.float32), overlaps_with(found, better)])


def overlaps_with(found: Detections, counted: Bools) -> Floats:
    """Each box's highest IoU, share inside and share around, over the `counted` ones of its overlaps."""
    own, _, shares = found.overlaps
    most = np.zeros((len(found), 3), np.float32)
    np.maximum.at(most, own[counted], shares.T[counted])
    return most.T


def of_pairs(table: TrackTable, found: Detections, rows: Ints, cols: Ints, now: float) -> PairFeatures:
    motion = table.motion
    box = found.xywh.T[:, cols]

    # Four guesses at the track's box: the filters', its last, that moved on by its last step, and by its mean course.
    unseen = np.minimum(now - table.seen, 3).astype(np.float32)
    guesses = np.array([motion.xywh.T, table.box.T, table.box.T, table.box.T])
    guesses[2, :2] += table.step.T * unseen
    guesses[3, :2] += table.course.T * unseen
    guesses[3, 2:] = table.bulk.T
    guesses = guesses[:, :, rows]  # [guess, axis, pair]
    errors = box - guesses
    shift = errors[:, :2]
    sides = (guesses[:, 2:] + box[2:]) / 2

    common = np.minimum(np.maximum(sides - np.abs(shift), 0), np.minimum(guesses[:, 2:], box[2:]))
    shared = common[:, 0] * common[:, 1]
    areas = guesses[:, 2] * guesses[:, 3]
    area = box[2] * box[3]
    overlap = shared / (areas + area - shared)
    cover = shared[0] / areas[0]

    size = np.sqrt(sides[0, 0] * sides[0, 1])
    distances = np.log(np.hypot(shift[:, 0], shift[:, 1]) / size + 0.02)
    deviations = errors[0] ** 2 / (motion.variance.T[:, rows] + found.variance.T[:, cols] * motion.shake.T[:, rows])
    misfits = np.log1p(deviations)
    misfit = misfits.sum(axis=0)
    growth = np.log(box[2:] / guesses[[0, 1, 3], 2:]).reshape(6, -1).clip(-2, 2)

    # A box that is cut off, as by a wall, keeps three of its edges.
    low = np.abs(shift[[0, 1]] - errors[[0, 1], 2:] / 2) / sides[[0, 1]]
    high = np.abs(shift[[0, 1]] + errors[[0, 1], 2:] / 2) / sides[[0, 1]]
    edges = np.concatenate([np.minimum(low, high)[:, 0], np.maximum(low, high)[:, 0], low[:, 1], high[:, 1]])

    course = table.course.T[:, rows]
    heading = course / (np.hypot(*course) + 0.05 * size)
    along = (shift[1] * heading).sum(axis=0) / size
    across = np.abs(shift[1, 0] * heading[1] - shift[1, 1] * heading[0]) / size

    costs = np.array([misfit / 4, -overlap[0], distances[1]])
    family = np.where(table.strays[rows] < 0.5, table.family[rows], found.family[cols])  # a tie is no family yet
    plain = [
        cover,
        shared[0] / area,
        np.arcsinh(2 * along),
        np.arcsinh(2 * across),
        np.abs(found.standing[cols] - table.score[rows]),
        table.cls[rows] != found.cls[cols],
        family != found.family[cols],
        vehicle_and_living(family, found.family[cols]),
        *_support(shift[0], size, np.abs(growth[:2]).sum(axis=0) + table.misses[rows], rows),
    ]
    parts = [
        overlap,
        distances,
        misfits,
        growth,
        np.log(np.abs(growth[:4]) + 0.02),
        np.log(edges + 0.02),
        _lead(costs, rows, len(table)),
        _lead(costs, cols, len(found)),
        np.array(plain, np.float32),
    ]
    return PairFeatures(np.concatenate(parts), overlap[0], cover, distances[0] - math.log(0.02))


def _lead(costs: Floats, groups: Ints, count: int) -> Floats:
    """For each of `[kind, pair]`: by how much it is under the soft minimum of its rivals in the same group."""
    weights = np.exp(-5 * costs.astype(np.float64))
    totals = np.array([np.bincount(groups, own, count) for own in weights])
    rivals = np.maximum(totals[:, groups] - weights, 0) / weights
    lead: Floats = np.log(rivals.clip(1e-6, 1e6)).astype(np.float32) / -5
    return lead


def _support(shift: Floats, size: Floats, unlike: Floats, rows: Ints) -> Floats:
    """How many other tracks have a box that is off their prediction in the same way, as when the camera jerks."""
    voters = np.argsort(unlike, kind="stable")[:_VOTERS]
    weights = np.exp(-3 * unlike[voters]).astype(np.float32)
    apart = ((shift[0, :, None] - shift[0, voters]) ** 2 + (shift[1, :, None] - shift[1, voters]) ** 2) / size[
        :, None
    ] ** 2
    votes = np.where(rows[:, None] != rows[voters], 1 / (1 + 12 * apart) ** 2, 0) @ weights
    return np.array([np.log(votes + 0.05), np.log((votes + 0.05) / (votes.max(initial=0) + 0.05))])


def inset(xywh: Floats, frame: tuple[int, int] | None) -> Floats:
    """How far a box is inside the frame's nearest edge, from -1 to 1 of its own side."""
    if frame is None:
        return np.ones(len(xywh), np.float32)
    half = np.array(frame, np.float32) / 2
    inside: Floats = ((half - np.abs(xywh[:, :2] - half)) / xywh[:, 2:] - 0.5).min(axis=1).clip(-1, 1)
    return inside


def _log_time(seconds: float) -> float:
    return math.log(min(max(seconds, 0.01), 3))
