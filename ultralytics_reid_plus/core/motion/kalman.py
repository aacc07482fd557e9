"""Kalman filters for each track, in seconds, which learn how the scene's objects move.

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

AGILITIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 40.0)  # sizes a second, per root second: change of speed
SHAKES = (0.4, 1.0, 2.2)  # factors on a box's noise
LONGEST_STEP = 3.0  # seconds: beyond it a prediction says no more
USUAL_AGILITY, USUAL_SPEED = 0.3, 0.8  # a pedestrian's, which stand in until the scene has shown its own
PRIOR_SECONDS, SCENE_SECONDS = 2.0, 60.0  # of tracks: that those count as, and over which the scene's own fade
FREEDOM = 4  # of the Student's t that judges a prediction, so that one wild box proves little
_RAREST = 1e-3  # the least share of a filter, so that a track can always turn to it

FILTERS = len(AGILITIES) * len(SHAKES)
_agility, _shake = (grid.ravel() for grid in np.meshgrid(AGILITIES, SHAKES))
_AGILITY = np.outer([1, 1, 0.3, 0.3], _agility) ** 2  # [axis, filter]
_SHAKE = _shake**2
_LOG_SHAKE = np.log(_SHAKE)
_WANDER = (1.0, 1.0, 2.0, 2.0)  # factors, by axis
_DRAG = (1.0, 1.0, 4.0, 4.0)

FILTER = np.dtype(
    [
        *((name, "f4") for name in ("value", "speed", "variance", "covariance", "speed_variance")),
        ("fit", "f4"),  # the log likelihood of the track's latest boxes, against that of its best filter
        ("likelihood", "f4"),  # the same without the log
        ("weight", "f4"),
    ],
    align=True,
)
# What a scene has shown of one family.
KIND = np.dtype(
    [
        ("family", "i8"),
        ("shares", "f8", (4, FILTERS)),
        ("speeds", "f8", 4),  # mean square, in sizes a second
        ("watched", "f8"),  # seconds
        ("size", "f8"),  # the mean log of its boxes', or NaN
    ],
    align=True,
)


def new_kind(family: int) -> Records:
    shares = np.exp(-(np.log(_agility / USUAL_AGILITY) ** 2) / 4 - np.log(_shake) ** 2)
    speeds = (USUAL_SPEED * np.array([1, 1, 0.2, 0.2])) ** 2
    return np.array([(family, shares / shares.sum(), speeds, PRIOR_SECONDS, math.nan)], KIND)


@compiled
def kind_of(kinds: Records, family: int) -> int:
    """Its place, or -1."""
    for place in range(len(kinds)):
        if kinds[place].family == family:
            return place
    return -1


@compiled
def start(tracks: Records, bank: Records, kinds: Records, row: int, box: Records) -> None:
    track = tracks[row]
    track.kind = kind_of(kinds, box.family)
    area = max(box.xywh[2], box.xywh[3]) ** 2
    for axis in range(4):
        track.predicted[axis] = box.xywh[axis]
        for k in range(FILTERS):
            one = bank[row, axis, k]
            one.value = box.xywh[axis]
            one.likelihood = 1
            one.variance = variance(box, axis) * _SHAKE[k]
            one.speed_variance = (kinds[track.kind].speeds[axis] + _AGILITY[axis, k] / 2) * area
    _weigh(tracks, bank, kinds, row)


@compiled
def predict(
    tracks: Records, bank: Records, kinds: Records, seconds: float, warp: Floats, drag: float, wander: float
) -> None:
    """Move the tracks on, and then as the picture moved under the 2x3 `warp`, unless that is NaN."""
    step = min(seconds, LONGEST_STEP)
    for row, track in enumerate(tracks):
        area = max(track.estimate[2], track.estimate[3]) ** 2
        for axis in range(4):
            fade = math.exp(-drag * _DRAG[axis] * step)
            travel = (1 - fade) / (drag * _DRAG[axis])
            walk = area * (wander * _WANDER[axis]) ** 2 * step
            for k in range(FILTERS):
                one = bank[row, axis, k]
                swerve = area * _AGILITY[axis, k] * step
                ahead = one.covariance + travel * one.speed_variance
                one.value += one.speed * travel
                one.speed *= fade
                one.variance += travel * (one.covariance + ahead) + walk * _SHAKE[k] + swerve * step**2 / 3
                one.covariance = fade * ahead + swerve * step / 2
                one.speed_variance = one.speed_variance * fade**2 + swerve
        if not math.isnan(warp[0, 0]):
            _follow(bank, row, warp)
        _weigh(tracks, bank, kinds, row)
        for axis in range(4):
            log_variance = log_shake = 0.0  # geometric means, since the variances span orders of magnitude
            for k in range(FILTERS):
                one = bank[row, axis, k]
                log_variance += one.weight * math.log(np.float32(one.variance))
                log_shake += one.weight * _LOG_SHAKE[k]
            track.predicted[axis] = track.estimate[axis]
            track.variance[axis] = math.exp(log_variance)
            track.shake[axis] = math.exp(log_shake)


@compiled
def correct(tracks: Records, bank: Records, kinds: Records, row: int, box: Records, fading: float) -> None:
    """Give a track its box. `fading` is the share of each filter's record of predicting that is kept."""
    for axis in range(4):
        usual_noise = variance(box, axis)
        best = -math.inf
        for k in range(FILTERS):
            one = bank[row, axis, k]
            noise = usual_noise * _SHAKE[k]
            precision = 1 / (one.variance + noise)
            error = box.xywh[axis] - one.value
            pull = error * precision
            one.fit = fading * one.fit + math.log(precision / (1 + error * pull / FREEDOM) ** (FREEDOM + 1)) / 2
            one.value += one.variance * pull
            one.speed += one.covariance * pull
            one.speed_variance = max(one.speed_variance - one.covariance**2 * precision, 0)
            one.covariance *= noise * precision
            one.variance *= noise * precision
            best = max(best, one.fit)
        for k in range(FILTERS):
            one = bank[row, axis, k]
            one.fit -= best
            one.likelihood = math.exp(np.float32(max(one.fit, -30)))
    _weigh(tracks, bank, kinds, row)


@compiled
def learn(tracks: Records, bank: Records, kinds: Records, rows: Ints, seconds: float) -> None:
    """One step of online expectation maximisation: the scene's kinds learn from these tracks."""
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
    """Weigh a track's filters, and mix them."""
    track = tracks[row]
    kind = kinds[track.kind]
    for axis in range(4):
        total = value = speed = 0.0
        for k in range(FILTERS):
            one = bank[row, axis, k]
            one.weight = one.likelihood * (kind.shares[axis, k] + _RAREST)
            total += one.weight
        for k in range(FILTERS):
            one = bank[row, axis, k]
            one.weight *= 1 / total
            value += one.weight * one.value
            speed += one.weight * one.speed
        track.estimate[axis] = value if axis < 2 else max(value, 1)
        track.speed[axis] = speed


@compiled
def _follow(bank: Records, row: int, warp: Floats) -> None:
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
        for one in (x, y, width, height):
            one.variance *= wider * taller
            one.covariance *= wider * taller
            one.speed_variance *= wider * taller


@compiled
def turned(warp: Floats, x: float, y: float) -> tuple[float, float]:
    return warp[0, 0] * x + warp[0, 1] * y, warp[1, 0] * x + warp[1, 1] * y
