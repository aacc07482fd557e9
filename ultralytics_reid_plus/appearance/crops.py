"""Cutting crops out of a frame, and measuring their sharpness and colour."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..common.arrays import Pixels
from ..formats.images import bgr_part

Window = tuple[float, float, int, int, float]  # centre x, centre y, width, height and angle
DETAIL = 256  # pixels: a crop that must be converted to BGR is subsampled, but not below this size
SHARPNESS_SIDE = 128  # larger crops are shrunk to this, so that the measure doesn't depend on the resolution
GREY_LEVELS = 2  # the most that the channels of a grey pixel differ by


def window(region: Sequence[float], shape: tuple[int, ...]) -> Window | None:
    """Return the window that is cut for an xywh or xywhr box, or None if the box has no pixels in the frame.

    An upright box is clipped to the frame. An oriented one is turned so that its long side is upright, because
    detectors also describe the same box with its sides swapped and its angle a quarter turn on.
    """
    x, y, width, height = region[:4]
    if not all(map(math.isfinite, region)) or width <= 0 or height <= 0:
        return None
    if len(region) == 4:
        left, right = max(round(x - width / 2), 0), min(round(x + width / 2), shape[1])
        top, bottom = max(round(y - height / 2), 0), min(round(y + height / 2), shape[0])
        inside = right > left and bottom > top
        return ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, 0.0) if inside else None
    angle = region[4]
    if width > height:
        width, height, angle = height, width, angle + math.pi / 2
    if not (-height / 2 < x < shape[1] + height / 2 and -height / 2 < y < shape[0] + height / 2):
        return None
    diagonal = math.hypot(*shape[:2])
    columns, rows = (max(1, round(min(side, diagonal))) for side in (width, height))
    return x, y, columns, rows, (angle + math.pi / 2) % math.pi - math.pi / 2


def cut(image: Pixels, region: Sequence[float], detail: int = DETAIL) -> Pixels | None:
    """The BGR crop of an xywh or xywhr box, or None where it has no pixels."""
    if (found := window(region, image.shape)) is None:
        return None
    x, y, width, height, angle = found
    if len(region) == 4:
        left, top = round(x - width / 2), round(y - height / 2)
        return bgr_part(image, slice(top, top + height), slice(left, left + width), detail)
    reach = math.hypot(width, height) / 2 + 2
    left, top = (min(max(int(at - reach), 0), side - 1) for at, side in ((x, image.shape[1]), (y, len(image))))
    rows, columns = slice(top, max(int(y + reach), top + 1)), slice(left, max(int(x + reach), left + 1))
    image = bgr_part(image, rows, columns, max(image.shape))
    x, y = x - left, y - top
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    corner = np.array([x - 0.5, y - 0.5]) - turn @ [(width - 1) / 2, (height - 1) / 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        image, np.column_stack([turn, corner]), (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def shrunk(crop: Pixels, longest: int = 128) -> Pixels:
    """Return a copy of a crop, scaled down so that no side is over `longest`."""
    height, width = crop.shape[:2]
    scale = min(longest / max(height, width), 1)
    return cv2.resize(crop, (max(1, round(width * scale)), max(1, round(height * scale))))


def jpeg(image: Pixels) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def sharpness(crop: Pixels) -> float:
    """Return a crop's sharpness, as the variance of its Laplacian."""
    grey = cv2.cvtColor(shrunk(crop, SHARPNESS_SIDE), cv2.COLOR_BGR2GRAY)
    deviation = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1]
    return float(deviation[0, 0]) ** 2


def is_grey(crop: Pixels) -> bool:
    """Tell whether a crop has no colour, as under night vision. Even grey clothes have some in a colour picture."""
    sample = crop[:: max(len(crop) // 12, 1), :: max(crop.shape[1] // 6, 1)]
    return bool(np.ptp(sample, axis=2).max() <= GREY_LEVELS)
