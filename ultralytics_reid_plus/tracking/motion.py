"""Kalman filters for all tracks at once, in seconds.

Centre x, centre y, width and height are filtered apart, each with its speed, so a covariance is three numbers and
every step is elementwise. Noise is in units of the box's longer side.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Floats, Ints

# x, y, width, height
MEASURED = np.array([0.021, 0.02, 0.051, 0.035])  # error of a confident, unoccluded box
WANDER = np.array([0.042, 0.033, 0.085, 0.046])  # random walk, per root second
SWERVE = np.array([0.31, 0.14, 0.046, 0.099])  # change of speed, per root second
FIRST_SPEED = np.array([0.85, 0.26, 0.11, 0.09])  # spread of a new track's speed
DRAG = np.array([0.2, 0.44, 1.8, 0.87])  # rate at which a speed fades, per second
WEAK_NOISE = 1.9  # how much a low score adds to a box's error
OCCLUDED_NOISE = 1.1  # and how much occlusion does
LONGEST_STEP = 3.0  # seconds; beyond it a prediction says no more

_BOX, _SPEED, _BOX_VARIANCE, _COVARIANCE, _SPEED_VARIANCE = range(5)


def sizes(xywh: Floats) -> Floats:
    return np.maximum(xywh[:, 2:3], xywh[:, 3:4])


def box_variance(xywh: Floats, score: Floats, occlusion: Floats) -> Floats:
    """How far each coordinate of each detection may be off."""
    doubt = 1 + WEAK_NOISE * np.maximum(1 - score, 0) + OCCLUDED_NOISE * occlusion
    variance: Floats = (MEASURED * sizes(xywh) * doubt[:, None]) ** 2
    return variance


def first_states(xywh: Floats, variance: Floats) -> Floats:
    """States `[track, 5, 4]` for new tracks."""
    states = np.zeros((len(xywh), 5, 4))
    states[:, _BOX], states[:, _BOX_VARIANCE] = xywh, variance
    states[:, _SPEED_VARIANCE] = (FIRST_SPEED * sizes(xywh)) ** 2
    return states


def boxes(states: Floats) -> Floats:
    return states[:, _BOX]


def variances(states: Floats) -> Floats:
    return states[:, _BOX_VARIANCE]


def predict(states: Floats, seconds: float) -> None:
    step = min(seconds, LONGEST_STEP)
    box, speed, box_variance, covariance, speed_variance = states.transpose(1, 0, 2)
    area, fade = sizes(box) ** 2, np.exp(-DRAG * step)
    travel, swerve = (1 - fade) / DRAG, SWERVE**2 * step
    box += speed * travel
    np.maximum(box[:, 2:], 1, out=box[:, 2:])
    speed *= fade
    box_variance += travel * (2 * covariance + travel * speed_variance) + area * (WANDER**2 + swerve * step / 3) * step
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
