"""Kalman filters for all tracks at once, in seconds, which learn how the scene's objects move.

Centre x, centre y, width and height are filtered apart, each with its speed, so a covariance is three numbers and every
step is elementwise. Noise is in units of the box's longer side.

Each track runs a bank of filters, from one for a parked car to one for a ball, and from exact boxes to shaky ones. Its
prediction is their mixture. A filter's weight is its share among the scene's objects of that family, times how well it
has predicted this track lately.
"""

from __future__ import annotations

import math

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from .parameters import Parameters

AGILITIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 40.0)  # sizes a second, per root second: change of speed
SHAKES = (0.4, 1.0, 2.2)  # factors on a box's noise
LONGEST_STEP = 3.0  # seconds: beyond it a prediction says no more
USUAL_AGILITY, USUAL_SPEED = 0.3, 0.8  # a pedestrian's, which stand in until the scene has shown its own
PRIOR_SECONDS, SCENE_SECONDS = 2.0, 60.0  # of tracks: that those count as, and over which the scene's own fade
FREEDOM = 4  # of the Student's t that judges a prediction, so that one wild box proves little
_RAREST = 1e-3  # the least share of a filter, so that a track can always turn to it
_BOX, _SPEED, _BOX_VARIANCE, _COVARIANCE, _SPEED_VARIANCE, _FIT = range(6)


def _axes(position: float, size: float) -> Floats:
    return np.array([position, position, size, size], np.float32)


def sizes(xywh: Floats) -> Floats:
    return np.maximum(xywh[:, 2:3], xywh[:, 3:4])


class Motion:
    """Arrays of the bank are `[filter, track, axis]`. The mixture's are `[track, axis]`."""

    def __init__(self, p: Parameters) -> None:
        self._p = p
        agility, shake = (grid.reshape(-1, 1, 1).astype(np.float32) for grid in np.meshgrid(AGILITIES, SHAKES))
        self._agility, self._shake = (agility * _axes(1, 0.3)) ** 2, shake**2
        self._wander = self._shake * (_axes(1, 2) * p.wander) ** 2
        self._drag = _axes(1, 4) * p.drag
        usual = np.exp(-(np.log(agility / USUAL_AGILITY) ** 2) / 4 - np.log(shake) ** 2)[:, 0].repeat(4, 1)
        self._usual = usual / usual.sum(axis=0)
        self._shares = np.empty((len(agility), 0, 4), np.float32)  # [filter, kind, axis]
        self._speeds = np.empty((0, 4), np.float32)  # [kind, axis]: mean square, in sizes a second
        self._watched: list[float] = []  # seconds, by kind
        self._kinds: dict[int, int] = {}  # by family
        self._kind: Ints = np.empty(0, np.int64)  # by track
        self._bank = np.empty((6, len(agility), 0, 4), np.float32)
        self._weights = self._bank[0]
        self.xywh = self.variance = self.speed = np.empty((0, 4), np.float32)
        self.shake = self.xywh  # factor on a detection's variance

    def add(self, xywh: Floats, variance: Floats, families: Ints) -> None:
        for family in set(families.tolist()) - self._kinds.keys():
            self._kinds[family] = len(self._kinds)
            self._shares = np.concatenate([self._shares, self._usual[:, None]], axis=1)
            self._speeds = np.vstack([self._speeds, (USUAL_SPEED * _axes(1, 0.2)) ** 2])
            self._watched.append(PRIOR_SECONDS)
        kinds = np.array([self._kinds[family] for family in families.tolist()])
        new = np.zeros((6, len(self._agility), len(xywh), 4), np.float32)
        new[_BOX], new[_BOX_VARIANCE] = xywh, variance * self._shake
        new[_SPEED_VARIANCE] = (self._speeds[kinds] + self._agility / 2) * sizes(xywh) ** 2
        self._bank, self._kind = np.concatenate([self._bank, new], axis=2), np.append(self._kind, kinds)
        self._weigh()

    def keep(self, kept: Bools) -> None:
        self._bank, self._kind, self._weights = self._bank[:, :, kept], self._kind[kept], self._weights[:, kept]
        self.xywh, self.speed = self.xywh[kept], self.speed[kept]

    def predict(self, seconds: float, warp: Floats | None) -> None:
        """Move the tracks on, and then as the picture moved under the 2x3 `warp`."""
        if not len(self._kind):
            self.variance = self.shake = self.xywh
            return
        step = min(seconds, LONGEST_STEP)
        box, speed, box_variance, covariance, speed_variance, _ = self._bank
        area, fade = (sizes(self.xywh) ** 2).repeat(4, 1), np.exp(-self._drag * step)
        fade, travel = fade[None].repeat(len(area), 0), ((1 - fade) / self._drag)[None].repeat(len(area), 0)
        swerve, ahead = area * (self._agility * step), covariance + travel * speed_variance
        box += speed * travel
        speed *= fade
        box_variance += travel * (covariance + ahead) + area * (self._wander * step) + swerve * (step**2 / 3)
        covariance[:] = fade * ahead + swerve * (step / 2)
        speed_variance *= fade**2
        speed_variance += swerve
        if warp is not None:
            self._follow(warp)
        self._mix()
        # Geometric means, since the variances span orders of magnitude.
        self.variance = np.exp((self._weights * np.log(box_variance)).sum(axis=0))
        self.shake = np.exp((self._weights * np.log(self._shake)).sum(axis=0))

    def correct(self, rows: Ints, xywh: Floats, variance: Floats, seconds: float, settled: Bools) -> None:
        """Give these tracks their boxes. The scene learns from the `settled` ones among them."""
        if not len(rows):
            return
        seen = self._bank[:, :, rows]
        box, speed, box_variance, covariance, speed_variance, fit = seen
        noise = variance * self._shake
        total, error = box_variance + noise, xywh - box
        pull, kept = error / total, noise / total
        fit *= math.exp(-seconds / self._p.habit_seconds)
        fit -= np.log(total) / 2 + (FREEDOM + 1) / 2 * np.log(1 + error * pull / FREEDOM)
        fit -= fit.max(axis=0)
        box += box_variance * pull
        speed += covariance * pull
        speed_variance[:] = np.maximum(speed_variance - covariance**2 / total, 0)
        covariance *= kept
        box_variance *= kept
        self._bank[:, :, rows] = seen
        self._weigh()
        self._learn(rows[settled], min(seconds, 1))

    def _learn(self, rows: Ints, seconds: float) -> None:
        """One step of online expectation maximisation."""
        for kind in set(self._kind[rows].tolist()):
            own = rows[self._kind[rows] == kind]
            self._watched[kind] = min(self._watched[kind] + seconds * len(own), SCENE_SECONDS)
            rate = min(seconds * len(own) / self._watched[kind], 1)
            self._shares[:, kind] += rate * (self._weights[:, own].sum(axis=1) / len(own) - self._shares[:, kind])
            squares = ((self.speed[own] / sizes(self.xywh[own])) ** 2).sum(axis=0) / len(own)
            self._speeds[kind] += rate * (squares - self._speeds[kind])

    def _weigh(self) -> None:
        weights = np.exp(np.maximum(self._bank[_FIT], -30)) * (self._shares[:, self._kind] + _RAREST)
        self._weights = weights / weights.sum(axis=0)
        self._mix()

    def _mix(self) -> None:
        self.xywh, self.speed = (self._bank[:2] * self._weights).sum(axis=1)
        np.maximum(self.xywh[:, 2:], 1, out=self.xywh[:, 2:])

    def _follow(self, warp: Floats) -> None:
        (a, b, x), (c, d, y) = warp.tolist()
        wider, taller = math.hypot(a, c), math.hypot(b, d)
        turn = np.array([[a, c, 0, 0], [b, d, 0, 0], [0, 0, wider, 0], [0, 0, 0, taller]], np.float32)
        self._bank[:2] = (self._bank[:2].reshape(-1, 4) @ turn).reshape(self._bank[:2].shape)
        self._bank[_BOX] += np.array([[x, y, 0, 0]], np.float32).repeat(len(self._kind), 0)
        self._bank[2:_FIT] *= wider * taller
