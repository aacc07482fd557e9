"""A bank of Kalman filters for each track, which adapts to how the scene's objects move. Time is in seconds.

Centre x, centre y, width and height are filtered apart, each with its speed, so a covariance is three numbers. Noise is
in units of the box's longer side.

Each track runs a bank of filters, from one for a parked car to one for a ball, and from exact boxes to shaky ones. Its
estimate is their mixture. A filter's weight is its share among the scene's objects of that family, times how well it
has predicted this track lately. A `bank` is `[track, axis, filter]`.
"""

from __future__ import annotations

import math

import numpy as np

from ...common.arrays import Floats, Ints, Records
from ..compiled import compiled
from .detections import variance

PROCESS_NOISES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 40.0)  # sizes a second, per root second: change of speed
NOISE_FACTORS = (0.4, 1.0, 2.2)  # factors on a box's measurement noise
LONGEST_STEP = 3.0  # seconds: a longer step is predicted as one of this length
USUAL_PROCESS_NOISE = 0.3  # a pedestrian's, which is the prior until the scene has shown its own
USUAL_SPEED = 0.8  # sizes a second: a pedestrian's too
PRIOR_SECONDS = 2.0  # that prior weighs as much as watching one track for this long
SCENE_SECONDS = 60.0  # what a scene has learned fades over this many seconds of tracks
DEGREES_OF_FREEDOM = 4  # of the Student's t that scores a prediction, so that one outlier proves little
_LEAST_SHARE = 1e-3  # the least share of a filter, so that a track can always turn to it

FILTERS = len(PROCESS_NOISES) * len(NOISE_FACTORS)
_process_noise, _noise_factor = (grid.ravel() for grid in np.meshgrid(PROCESS_NOISES, NOISE_FACTORS))
_PROCESS_VARIANCE = np.outer([1, 1, 0.3, 0.3], _process_noise) ** 2  # [axis, filter]
_VARIANCE_FACTOR = _noise_factor**2
_LOG_VARIANCE_FACTOR = np.log(_VARIANCE_FACTOR)
_WANDER = (1.0, 1.0, 2.0, 2.0)  # factors, by axis
_DRAG = (1.0, 1.0, 4.0, 4.0)

FILTER = np.dtype(
    [
        *((name, "f4") for name in ("value", "speed", "variance", "covariance", "speed_variance")),
        ("fit", "f4"),  # the log likelihood of the track's latest boxes, less that of its best filter
        ("likelihood", "f4"),  # the exponential of `fit`
        ("weight", "f4"),
    ],
    align=True,
)
# A kind is what a scene has learned of how the objects of one class family move.
KIND = np.dtype(
    [
        ("family", "i8"),
        ("shares", "f8", (4, FILTERS)),  # [axis, filter]: the prior weight of each filter
        ("speeds", "f8", 4),  # mean square, in sizes a second
        ("watched", "f8"),  # the seconds of tracks that it has learned from
        ("size", "f8"),  # the mean log size of its boxes, or NaN
    ],
    align=True,
)


def new_kind(family: int) -> Records:
    """Return the one `KIND` record of a family that is new to a scene, with a pedestrian's motion as its prior."""
    shares = np.exp(-(np.log(_process_noise / USUAL_PROCESS_NOISE) ** 2) / 4 - np.log(_noise_factor) ** 2)
    speeds = (USUAL_SPEED * np.array([1, 1, 0.2, 0.2])) ** 2
    return np.array([(family, shares / shares.sum(), speeds, PRIOR_SECONDS, math.nan)], KIND)


@compiled
def kind_of(kinds: Records, family: int) -> int:
    """Return the index of a class family among a scene's kinds, or -1."""
    for place in range(len(kinds)):
        if kinds[place].family == family:
            return place
    return -1


@compiled
def start(tracks: Records, bank: Records, kinds: Records, row: int, box: Records) -> None:
    """Initialise the filters of a new track from its first box."""
    track = tracks[row]
    track.kind = kind_of(kinds, box.family)
    area = max(box.xywh[2], box.xywh[3]) ** 2
    for axis in range(4):
        track.predicted[axis] = box.xywh[axis]
        for k in range(FILTERS):
            state = bank[row, axis, k]
            state.value = box.xywh[axis]
            state.likelihood = 1
            state.variance = variance(box, axis) * _VARIANCE_FACTOR[k]
            state.speed_variance = (kinds[track.kind].speeds[axis] + _PROCESS_VARIANCE[axis, k] / 2) * area
    _weigh(tracks, bank, kinds, row)


@compiled
def predict(
    tracks: Records, bank: Records, kinds: Records, seconds: float, warp: Floats, drag: float, wander: float
) -> None:
    """Predict one stream's tracks `seconds` ahead, and apply the camera's 2x3 `warp` unless that is NaN."""
    step = min(seconds, LONGEST_STEP)
    for row, track in enumerate(tracks):
        area = max(track.estimate[2], track.estimate[3]) ** 2
        for axis in range(4):
            fade = math.exp(-drag * _DRAG[axis] * step)
            travel = (1 - fade) / (drag * _DRAG[axis])
            walk = area * (wander * _WANDER[axis]) ** 2 * step
            for k in range(FILTERS):
                state = bank[row, axis, k]
                process_variance = area * _PROCESS_VARIANCE[axis, k] * step
                ahead = state.covariance + travel * state.speed_variance
                state.value += state.speed * travel
                state.speed *= fade
                state.variance += (
                    travel * (state.covariance + ahead) + walk * _VARIANCE_FACTOR[k] + process_variance * step**2 / 3
                )
                state.covariance = fade * ahead + process_variance * step / 2
                state.speed_variance = state.speed_variance * fade**2 + process_variance
        if not math.isnan(warp[0, 0]):
            _warp_filters(bank, row, warp)
        _weigh(tracks, bank, kinds, row)
        for axis in range(4):
            log_variance = log_factor = 0.0  # geometric means, since the variances span orders of magnitude
            for k in range(FILTERS):
                state = bank[row, axis, k]
                log_variance += state.weight * math.log(np.float32(state.variance))
                log_factor += state.weight * _LOG_VARIANCE_FACTOR[k]
            track.predicted[axis] = track.estimate[axis]
            track.variance[axis] = math.exp(log_variance)
            track.shake[axis] = math.exp(log_factor)


@compiled
def correct(tracks: Records, bank: Records, kinds: Records, row: int, box: Records, fading: float) -> None:
    """Update a track's filters with its box.

    `fading` is the share of each filter's past log likelihood that is kept.
    """
    for axis in range(4):
        usual_noise = variance(box, axis)
        best = -math.inf
        for k in range(FILTERS):
            state = bank[row, axis, k]
            noise = usual_noise * _VARIANCE_FACTOR[k]
            precision = 1 / (state.variance + noise)
            error = box.xywh[axis] - state.value
            pull = error * precision
            state.fit = (
                fading * state.fit
                + math.log(precision / (1 + error * pull / DEGREES_OF_FREEDOM) ** (DEGREES_OF_FREEDOM + 1)) / 2
            )
            state.value += state.variance * pull
            state.speed += state.covariance * pull
            state.speed_variance = max(state.speed_variance - state.covariance**2 * precision, 0)
            state.covariance *= noise * precision
            state.variance *= noise * precision
            best = max(best, state.fit)
        for k in range(FILTERS):
            state = bank[row, axis, k]
            state.fit -= best
            state.likelihood = math.exp(np.float32(max(state.fit, -30)))
    _weigh(tracks, bank, kinds, row)


@compiled
def learn(tracks: Records, bank: Records, kinds: Records, rows: Ints, seconds: float) -> None:
    """Update a scene's kinds from the tracks in `rows`, by one step of online expectation maximisation."""
    for place, kind in enumerate(kinds):
        count = 0
        for row in rows:
            count += tracks[row].kind == place
        if not count:
            continue
        kind.watched = min(kind.watched + seconds * count, SCENE_SECONDS)
        rate = min(seconds * count / kind.watched, 1)
        for axis in range(4):
            kind.speeds[axis] *= 1 - rate
            for k in range(FILTERS):
                kind.shares[axis, k] *= 1 - rate
            for row in rows:
                track = tracks[row]
                if track.kind == place:
                    pace = track.speed[axis] / max(track.estimate[2], track.estimate[3])
                    kind.speeds[axis] += rate / count * pace**2
                    for k in range(FILTERS):
                        kind.shares[axis, k] += rate / count * bank[row, axis, k].weight


@compiled
def _weigh(tracks: Records, bank: Records, kinds: Records, row: int) -> None:
    """Weigh a track's filters, and set its estimate and speed to their mixture."""
    track = tracks[row]
    kind = kinds[track.kind]
    for axis in range(4):
        total = value = speed = 0.0
        for k in range(FILTERS):
            state = bank[row, axis, k]
            state.weight = state.likelihood * (kind.shares[axis, k] + _LEAST_SHARE)
            total += state.weight
        for k in range(FILTERS):
            state = bank[row, axis, k]
            state.weight *= 1 / total
            value += state.weight * state.value
            speed += state.weight * state.speed
        track.estimate[axis] = value if axis < 2 else max(value, 1)
        track.speed[axis] = speed


@compiled
def _warp_filters(bank: Records, row: int, warp: Floats) -> None:
    """Apply the camera's 2x3 affine `warp` to all filters of a track."""
    wider = math.hypot(warp[0, 0], warp[1, 0])
    taller = math.hypot(warp[0, 1], warp[1, 1])
    for k in range(FILTERS):
        x, y, width, height = bank[row, 0, k], bank[row, 1, k], bank[row, 2, k], bank[row, 3, k]
        x.value, y.value = turned(warp, x.value, y.value)
        x.speed, y.speed = turned(warp, x.speed, y.speed)
        x.value += warp[0, 2]
        y.value += warp[1, 2]
        width.value *= wider
        width.speed *= wider
        height.value *= taller
        height.speed *= taller
        for state in (x, y, width, height):
            state.variance *= wider * taller
            state.covariance *= wider * taller
            state.speed_variance *= wider * taller


@compiled
def turned(warp: Floats, x: float, y: float) -> tuple[float, float]:
    """Return a vector rotated and scaled by a 2x3 affine `warp`, without its translation."""
    return warp[0, 0] * x + warp[0, 1] * y, warp[1, 0] * x + warp[1, 1] * y
