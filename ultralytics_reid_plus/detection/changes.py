"""Whether a picture has changed since the detector last saw it, judged from grey thumbnails."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from ..common.arrays import Floats, Pixels

LEAST_CONTRAST = 7.0  # grey levels, by which a pixel of the blurred thumbnail must differ
NOISE_FACTOR = 7.0  # or so many times the median difference, if that is more
STRONG_CONTRAST = 40.0  # grey levels. A fainter small patch, such as a raindrop, counts only if it lasts
LEAST_PIXELS = 5  # of a patch
LARGE_SHARE = 0.005  # of the picture. A patch of this size always counts
LIGHT_SHARE = 0.15  # of the picture's longer side: the distance over which a change of light is even
FALSE_ALARMS = 2.5  # after so many at one place, as on a clock, small patches there don't count
ALARM_SECONDS = 60.0  # over which false alarms are forgotten
_NEAR = np.ones((7, 7), np.uint8)


class Changes:
    """Compares with the last detected picture, and not the previous frame, so that slow motion adds up."""

    def __init__(self) -> None:
        # All are [height, width] of the thumbnail.
        self._reference: Any = None
        self._older: Any = None  # the reference before that
        self._earlier: Any = None  # 1 near what differed at the previous look
        self._small: Any = None  # 1 on the small patches that differed at the latest look
        self._alarms: Any = None
        self._second = 0.0  # of the reference

    def differs(self, thumbnail: Pixels) -> bool:
        if self._reference is None or self._reference.shape != thumbnail.shape:
            return True
        picture = _blurred(thumbnail)
        earlier = self._earlier
        self._earlier = self._small = np.zeros(picture.shape, np.uint8)
        if cv2.norm(picture, self._reference, cv2.NORM_INF) < 0.8 * LEAST_CONTRAST:  # as most looks end, and cheaply
            return False
        difference = _difference(picture, self._reference)
        threshold = max(LEAST_CONTRAST, NOISE_FACTOR * float(np.median(difference[::4, ::4])))
        mask = difference > threshold
        if not mask.any():
            return False
        self._earlier = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))
        count, patches = cv2.connectedComponents(mask.view(np.uint8))
        areas = np.bincount(patches[mask], minlength=count)
        large = areas >= LARGE_SHARE * mask.size
        # A raindrop on the reference seems to last, but the older reference doesn't have it.
        lasting = (earlier > 0) & (_difference(picture, self._older) > threshold)
        sure = mask & (self._alarms < FALSE_ALARMS) & ((difference > STRONG_CONTRAST) | lasting)
        self._small[mask] = ~large[patches[mask]]
        return bool(large.any() or (np.bincount(patches[sure], minlength=1) >= LEAST_PIXELS).any())

    def detected(self, thumbnail: Pixels, second: float, boxes: Floats) -> None:
        """Take a picture as the reference. `boxes` is `[box, 4]`: the xyxy found in it, as shares of its sides."""
        if self._reference is None or self._reference.shape != thumbnail.shape:
            self._alarms = np.zeros(thumbnail.shape, np.float32)
            self._older = _blurred(thumbnail)
        else:
            self._older = self._reference
            self._alarms *= math.exp(-max(second - self._second, 0) / ALARM_SECONDS)
            self._alarms += cv2.dilate(self._small, _NEAR)
        height, width = thumbnail.shape
        for left, top, right, bottom in (boxes.clip(0, 1) * [width, height, width, height]).astype(int).tolist():
            self._alarms[max(top - 3, 0) : bottom + 4, max(left - 3, 0) : right + 4] = 0
        self._reference = _blurred(thumbnail)
        self._earlier = self._small = np.zeros(thumbnail.shape, np.uint8)
        self._second = second


def _blurred(thumbnail: Pixels) -> Any:
    """The median takes out thin streaks, as of rain."""
    return cv2.GaussianBlur(cv2.medianBlur(thumbnail, 3).astype(np.float32), (3, 3), 0)


def _difference(picture: Any, reference: Any) -> Any:
    """In grey levels, after the reference is given the picture's light, place by place."""
    window = (int(LIGHT_SHARE * max(picture.shape)) | 1,) * 2
    gain = (cv2.blur(picture, window) + 1) / (cv2.blur(reference, window) + 1)
    return cv2.absdiff(picture, reference * gain)
