"""People in the photos that ship with Ultralytics, for checking a model and for the demo."""

from __future__ import annotations

from functools import cache

import numpy as np
from PIL import Image
from ultralytics.utils import ASSETS

from ..common.arrays import Pixels
from ..formats.images import as_bgr

_PEOPLE = {
    "bus.jpg": [(50, 398, 247, 903), (222, 406, 346, 860), (670, 392, 810, 878), (0, 552, 66, 873)],
    "zidane.jpg": [(748, 42, 1148, 712), (130, 200, 830, 712)],
}


def photo(name: str) -> Pixels:
    with Image.open(ASSETS / name) as image:
        return as_bgr(image)


@cache
def people() -> list[Pixels]:
    """Six crops of six different people."""
    photos = {name: photo(name) for name in _PEOPLE}
    return [np.array(photos[name][y1:y2, x1:x2]) for name, boxes in _PEOPLE.items() for x1, y1, x2, y2 in boxes]


def patterns() -> list[Pixels]:
    """Return four smooth colour patterns.

    A gallery recognises its encoder by their embeddings, so they must never change.
    """
    down, across = np.mgrid[0:1:256j, 0:1:128j]
    waves = [
        [np.sin((3 + 4 * n + 2 * c) * down + (n - c) * 3 * across + n + 2 * c) for c in range(3)] for n in range(4)
    ]
    return [(127.5 + 120 * np.stack(channels, axis=-1)).astype(np.uint8) for channels in waves]
