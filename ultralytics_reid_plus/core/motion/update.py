"""The two halves of a frame's update of the tracks: prediction before association, and correction after it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...common.arrays import Bools, Floats, Ints, Records
from ..compiled import compiled
from ..parameters import Parameters
from . import kalman
from .batch import Batch, among, kinds_of

_DOUBT = np.dtype([("row", "i8"), ("belief", "f8"), ("away", "f8")], align=True)


def predict(batch: Batch, warps: Sequence[Floats | None], p: Parameters) -> None:
    """Predict every track's box, and move it with its stream's camera motion, which is a 2x3 warp or None."""
    stacked = np.full((len(warps), 2, 3), math.nan)
    moved = [place for place, warp in enumerate(warps) if warp is not None]
    for place in moved:
        stacked[place] = warps[place]
    travels = _predict(batch.frames, batch.tracks, batch.bank, batch.kinds, stacked, p.drag, p.wander)
    for place in moved:
        batch.tables[place].travel += float(travels[place])


def doubts(batch: Batch, matches: Records, p: Parameters) -> Records:
    """Return the row, belief and seconds away of each match that was contested or ends an absence.

    Call it before `correct`, which resets the time away.
    """
    return _doubts(batch.frames, batch.tracks, matches, p.same_seconds, p.doubt_odds)


def correct(batch: Batch, pairs: Records, matches: Records, shown: Bools, p: Parameters) -> tuple[Ints, Ints]:
    """Give the matched tracks their boxes.

    Returns the rows of the tracks that have just been lost, and of those whose class has changed.
    """
    _correct_filters(batch.frames, batch.tracks, batch.bank, batch.kinds, matches, batch.boxes, shown, p.habit_seconds)
    lost = _update_statistics(batch.frames, batch.tracks, pairs, matches, batch.boxes, p.course_seconds, p.recent_boxes)
    return lost, _vote(batch.tracks, matches, batch.boxes, p.window)


@compiled
def _predict(
    frames: Records, tracks: Records, bank: Records, kinds: Records, warps: Floats, drag: float, wander: float
) -> Floats:
    """Predict all tracks, and return how many pixels each stream's picture moved.

    `warps` is `[stream, 2, 3]`, with NaN for a still camera.
    """
    travels = np.zeros(len(frames), np.float64)
    for place, frame in enumerate(frames):
        own = tracks[frame.first_row : frame.end_row]
        filters = bank[frame.first_row : frame.end_row]
        kalman.predict(own, filters, kinds_of(frame, kinds), frame.step, warps[place], drag, wander)
        if not math.isnan(warps[place, 0, 0]):
            travels[place] = _warp_boxes(own, warps[place])
    return travels


@compiled
def _warp_boxes(tracks: Records, warp: Floats) -> float:
    """Move the tracks' last boxes with the camera, and return the mean distance that they moved."""
    travel = 0.0
    for track in tracks:
        x, y = kalman.turned(warp, track.box[0], track.box[1])
        travel += math.hypot(x + warp[0, 2] - track.box[0], y + warp[1, 2] - track.box[1])
        track.box[0] = x + warp[0, 2]
        track.box[1] = y + warp[1, 2]
        track.box[2] *= math.hypot(warp[0, 0], warp[1, 0])
        track.box[3] *= math.hypot(warp[0, 1], warp[1, 1])
    return travel / len(tracks) if len(tracks) else math.hypot(warp[0, 2], warp[1, 2])


@compiled
def _doubts(frames: Records, tracks: Records, matches: Records, same_seconds: float, sure: float) -> Records:
    found = np.empty(len(matches), _DOUBT)
    count = 0
    for match in matches:
        track = tracks[match.row]
        frame = frames[match.frame]
        unseen = frame.now - track.seen
        away = unseen if track.misses > 0 or unseen > frame.seconds + same_seconds else 0.0
        if match.belief < sure or away > same_seconds:
            found[count].row = match.row
            found[count].belief = match.belief
            found[count].away = away
            count += 1
    return found[:count]


@compiled
def _correct_filters(
    frames: Records,
    tracks: Records,
    bank: Records,
    kinds: Records,
    matches: Records,
    boxes: Records,
    shown: Bools,
    habit_seconds: float,
) -> None:
    """Correct the matched tracks' filters. Each scene learns from its tracks that have an id and over two boxes."""
    settled = np.empty(len(matches), np.int64)
    count = 0
    for match in matches:
        frame = frames[match.frame]
        fading = math.exp(-frame.seconds / habit_seconds)
        kalman.correct(tracks, bank, kinds_of(frame, kinds), match.row, boxes[match.col], fading)
        if shown[match.row] and tracks[match.row].hits > 1:
            settled[count] = match.row
            count += 1
    for frame in frames:
        kalman.learn(tracks, bank, kinds_of(frame, kinds), among(frame, settled[:count]), min(frame.seconds, 1.0))


@compiled
def _update_statistics(
    frames: Records,
    tracks: Records,
    pairs: Records,
    matches: Records,
    boxes: Records,
    course_seconds: float,
    recent_boxes: int,
) -> Ints:
    """Update each track's last box, counts and running means.

    Returns the rows that have just missed their first box.
    """
    for track in tracks:
        track.misses += 1
        track.col = -1
        track.cover = 0
    for pair in pairs:
        tracks[pair.row].cover = max(tracks[pair.row].cover, pair.cover)
    for match in matches:
        track = tracks[match.row]
        box = boxes[match.col]
        frame = frames[match.frame]
        unseen = max(frame.now - track.seen, 1e-3)
        by_time = max(1 - math.exp(-unseen / course_seconds), 1 / track.hits)
        for axis in range(2):
            track.step[axis] = (box.xywh[axis] - track.box[axis]) / unseen
            track.course[axis] += by_time * (track.step[axis] - track.course[axis])
            track.bulk[axis] += by_time * (box.xywh[2 + axis] - track.bulk[axis])
        by_count = 1 / min(track.hits, recent_boxes)
        track.flicker += by_count * (abs(box.standing - track.score) - track.flicker)
        track.surprise += by_count * (match.surprise - track.surprise)
        track.usual_score += by_count * (track.score - track.usual_score)
        for axis in range(4):
            track.box[axis] = box.xywh[axis]
        track.score = box.standing
        track.occlusion = box.occlusion
        track.col = match.col - frame.first_col
        track.seen = frame.now
        track.hits += 1
        track.misses = 0
    lost = np.empty(len(tracks), np.int64)
    count = 0
    for row, track in enumerate(tracks):
        track.steadiness += ((track.misses == 0) - track.steadiness) / recent_boxes
        if track.misses == 1:
            lost[count] = row
            count += 1
    return lost[:count]


@compiled
def _vote(tracks: Records, matches: Records, boxes: Records, most: int) -> Ints:
    """Count the boxes' classes, by Boyer and Moore's majority vote. Returns the rows whose class changed."""
    changed = np.empty(len(matches), np.int64)
    count = 0
    for match in matches:
        track = tracks[match.row]
        box = boxes[match.col]
        lead = min(track.lead + (1 if box.cls == track.cls else -1), most)
        stray = box.family != track.family
        track.strays += (stray - track.strays) / min(track.hits, most)
        track.lead = abs(lead)
        if lead < 0 or (lead == 0 and track.hits == 2):  # a second box beats a first
            track.cls = box.cls
            track.family = box.family
            track.strays = 1 - track.strays if stray else track.strays
            changed[count] = match.row
            count += 1
    return changed[:count]
