"""A short clip, made from Ultralytics' sample photo, in which people cross, leave and come back."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from ..appearance import samples
from ..common.arrays import Floats, Pixels

WIDTH, HEIGHT, RATE, SECONDS = 640, 360, 15, 14
# Per person: height in pixels, the row of the feet, and the (second, x) corners of the path.
WALKS = (
    (180, 300, ((0, 80), (4.5, 720), (8, 720), (14, 130))),
    (200, 325, ((0, 560), (5.5, -80), (9, -80), (14, 500))),
    (170, 356, ((0, -200), (1.5, -80), (7.5, 720), (11, 720), (14, 330))),
)


def frames() -> Iterator[tuple[Pixels, Floats]]:
    """Each frame, with `[x1, y1, x2, y2, score, class]` for the people who are mostly in view."""
    street = _street()
    crops = [samples.people()[number] for number in (0, 1, 4)]
    walkers = [_cutout(crop, height) for crop, (height, _, _) in zip(crops, WALKS, strict=True)]
    for number in range(RATE * SECONDS):
        image, boxes = street.copy(), []
        for (figure, opacity), (height, feet, path) in zip(walkers, WALKS, strict=True):
            width = figure.shape[1]
            start = round(float(np.interp(number / RATE, [t for t, _ in path], [x for _, x in path]))) - width // 2
            left, right = max(start, 0), min(start + width, WIDTH)
            if right > left:
                part, area = np.s_[:, left - start : right - start], image[feet - height : feet, left:right]
                area[:] = opacity[part] * figure[part] + (1 - opacity[part]) * area
            if right - left > width / 2:
                boxes.append([left, feet - height, right, feet, 0.9, 0])
        yield image, np.array(boxes, np.float32).reshape(-1, 6)


def _street() -> Pixels:
    photo = samples.photo("bus.jpg")
    houses, pavement = photo[:220], photo[915:]
    return np.vstack([cv2.resize(houses, (WIDTH, 200)), cv2.resize(pavement, (WIDTH, HEIGHT - 200))])


def _cutout(crop: Pixels, height: int) -> tuple[Pixels, Floats]:
    """The crop at a height, and an opacity that fades its edges."""
    figure = cv2.resize(crop, (crop.shape[1] * height // crop.shape[0], height), interpolation=cv2.INTER_AREA)
    down, across = (np.clip(np.minimum(np.arange(n), np.arange(n)[::-1]) / 4, 0, 1) for n in figure.shape[:2])
    return figure, np.outer(down, across)[..., None]
