"""A short clip, made from Ultralytics' sample photo, in which people cross, leave and come back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..appearance import samples
from ..common.arrays import Floats, Pixels

WIDTH, HEIGHT, RATE, SECONDS = 640, 360, 15, 14
FADE = 4  # pixels over which a person's edges blend into the street


class DemoWalk(NamedTuple):
    person: int  # an index into `samples.people()`
    height: int  # in pixels
    feet: int  # the row of pixels that they stand on
    seconds: tuple[float, ...]
    centres: tuple[float, ...]  # their x at each of those seconds; between two they walk at a steady pace


WALKS = (
    DemoWalk(0, 180, 300, seconds=(0, 4.5, 8, 14), centres=(80, 720, 720, 130)),
    DemoWalk(1, 200, 325, seconds=(0, 5.5, 9, 14), centres=(560, -80, -80, 500)),
    DemoWalk(4, 170, 356, seconds=(0, 1.5, 7.5, 11, 14), centres=(-200, -80, 720, 720, 330)),
)


def frames() -> Iterator[tuple[Pixels, Floats]]:
    """Each frame, with the boxes of the people who are mostly in view: (people, 6) of x1, y1, x2, y2, score, class."""
    street = _street()
    cutouts = [_cutout(samples.people()[walk.person], walk.height) for walk in WALKS]
    for number in range(RATE * SECONDS):
        image = street.copy()
        boxes = []
        for walk, (figure, opacity) in zip(WALKS, cutouts, strict=True):
            width = figure.shape[1]
            centre = round(float(np.interp(number / RATE, walk.seconds, walk.centres)))
            unclipped_left = centre - width // 2
            left = max(unclipped_left, 0)
            right = min(unclipped_left + width, WIDTH)
            top = walk.feet - walk.height
            if right > left:
                in_view = np.s_[:, left - unclipped_left : right - unclipped_left]
                background = image[top : walk.feet, left:right]
                background[:] = opacity[in_view] * figure[in_view] + (1 - opacity[in_view]) * background
            if right - left > width / 2:
                boxes.append([left, top, right, walk.feet, 0.9, 0])
        yield image, np.array(boxes, np.float32).reshape(-1, 6)


def _street() -> Pixels:
    """An empty street, made of the parts of the photo that are above and below its people."""
    photo = samples.photo("bus.jpg")
    houses = photo[:220]
    pavement = photo[915:]
    return np.vstack([cv2.resize(houses, (WIDTH, 200)), cv2.resize(pavement, (WIDTH, HEIGHT - 200))])


def _cutout(crop: Pixels, height: int) -> tuple[Pixels, Floats]:
    """The crop scaled to (height, width, 3), and an opacity of (height, width, 1) that fades its edges."""
    width = crop.shape[1] * height // crop.shape[0]
    figure = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
    return figure, np.outer(_fade(height), _fade(width))[..., None]


def _fade(length: int) -> Floats:
    """(length,): 0 at both ends, and 1 from `FADE` pixels in."""
    from_start = np.arange(length)
    to_edge = np.minimum(from_start, from_start[::-1])
    opacity: Floats = np.clip(to_edge / FADE, 0, 1)
    return opacity
