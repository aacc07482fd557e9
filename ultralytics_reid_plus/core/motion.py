"""Kalman filters for all tracks at once, in seconds.

Centre x, centre y, width and height are filtered apart, each with its speed, so a covariance is three numbers and
every step is elementwise. Noise is in units of the box's longer side.
"""

from __future__ import annotations

import numpy as np

from ..common.arrays import Floats, Ints
from .parameters import Parameters

_BOX, _SPEED, _BOX_VARIANCE, _COVARIANCE, _SPEED_VARIANCE = range(5)


def sizes(xywh: Floats) -> Floats:
    return np.maximum(xywh[:, 2:3], xywh[:, 3:4])


def box_variance(xywh: Floats, score: Floats, occlusion: Floats, p: Parameters) -> Floats:
    """How far each coordinate of each detection may be off."""
    doubt = 1 + p.weak_noise * np.maximum(1 - score, 0) + p.occluded_noise * occlusion
    variance: Floats = (p.box_noise * sizes(xywh) * doubt[:, None]) ** 2
    return variance


def first_states(xywh: Floats, variance: Floats, p: Parameters) -> Floats:
    """States `[track, 5, 4]` for new tracks."""
    states = np.zeros((len(xywh), 5, 4))
    states[:, _BOX], states[:, _BOX_VARIANCE] = xywh, variance
    states[:, _SPEED_VARIANCE] = (p.first_speed * sizes(xywh)) ** 2
    return states


def boxes(states: Floats) -> Floats:
    return states[:, _BOX]


def variances(states: Floats) -> Floats:
    return states[:, _BOX_VARIANCE]


def predict(states: Floats, seconds: float, p: Parameters) -> None:
    step, (drag, swerve, wander) = min(seconds, p.longest_step), np.array([p.drag, p.swerve, p.wander])
    box, speed, box_variance, covariance, speed_variance = states.transpose(1, 0, 2)
    area, fade = sizes(box) ** 2, np.exp(-drag * step)
    travel, swerve = (1 - fade) / drag, swerve**2 * step
    box += speed * travel
    np.maximum(box[:, 2:], 1, out=box[:, 2:])
    speed *= fade
    box_variance += travel * (2 * covariance + travel * speed_variance) + area * (wander**2 + swerve * step / 3) * step
    covariance[:] = fade * (covariance + travel * speed_variance) + area * (swerve * step / 2)
    speed_variance[:] = fade**2 * speed_variance + area * swerve


def correct(states: Floats, rows: Ints, xywh: Floats, variance: Floats) -> None:
    seen = states[rows]
    box, speed, box_variance, covariance, speed_variance = seen.transpose(1, 0, 2)
    total, error = box_variance + variance, xywh - box
    box += box_variance / total * error
    speed += covariance / total * error
    speed_variance -= covariance**2 / total
    covariance *= variance / total
    box_variance *= variance / total
    states[rows] = seen


def follow_camera(states: Floats, warp: Floats) -> None:
    """Move the tracks as the picture moved under the 2x3 `warp`."""
    linear = warp[:, :2]
    zoom = np.tile(np.hypot(linear[0], linear[1]), 2)
    states[:, :2, :2] = states[:, :2, :2] @ linear.T
    states[:, _BOX, :2] += warp[:, 2]
    states[:, :2, 2:] *= zoom[2:]
    states[:, 2:] *= zoom**2
