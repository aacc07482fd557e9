"""From what users give as photos to crops."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..appearance.crops import cut
from ..common import log
from ..common.arrays import Pixels
from ..common.classes import family_of
from ..core.geometry import corners, shared_areas
from ..detection.detector import Detector
from ..formats.images import as_bgr, read_image, upright

Photo = str | os.PathLike[str] | Pixels | Image.Image
SMALLEST_SIDE = 8  # pixels
SAME_SUBJECT = 0.6  # a box with this share inside the largest box is a second box on the same object
CLEARLY_LARGER = 2.0  # times the next one's area, for the largest of several objects to be the photo's subject


def expand(photos: Photo | Iterable[Photo]) -> list[Photo]:
    """One photo or many, with each folder replaced by the files in and below it."""
    single = isinstance(photos, (str, os.PathLike, Image.Image)) or (isinstance(photos, np.ndarray) and photos.ndim < 4)
    given: Iterable[Any] = [photos] if single else photos  # type: ignore[assignment]
    found: list[Photo] = []
    for photo in given:
        if isinstance(photo, (str, os.PathLike)) and (folder := Path(photo).expanduser()).is_dir():
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            found += [path for path in files if not any(p.startswith(".") for p in path.relative_to(folder).parts)]
        else:
            found.append(photo)
    return found


def folders_by_name(folder: Path) -> dict[str, Path]:
    """The subfolders of a folder that has one for each name."""
    children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    if not any(child.is_dir() for child in children):
        raise ValueError(f"{folder} has no folder for each name. If its photos are all of one, give --name.")
    for child in children:
        if not child.is_dir():
            log.warn(f"skipped {child}: It is not in a name's folder.")
    return {child.name: child for child in children if child.is_dir()}


def label(photo: Photo, place: int) -> str:
    """What a message calls the photo."""
    return os.fspath(photo) if isinstance(photo, (str, os.PathLike)) else f"image {place}"


def crop_of(photo: Photo, cls: str, detector: Detector | None = None, aliases: Sequence[int] = ()) -> Pixels:
    """The photo itself, or with a detector its subject. A `ValueError` says why there is none.

    `aliases` are the numbers of the classes that count as `cls`.
    """
    if isinstance(photo, (str, os.PathLike)):
        image = read_image(Path(photo).expanduser())
    else:
        image = upright(photo) if isinstance(photo, Image.Image) else as_bgr(photo)
    crop = image if detector is None else _subject(image, cls, detector, aliases)
    if crop is None or min(crop.shape[:2]) < SMALLEST_SIDE:
        raise ValueError(f"The {cls} is under {SMALLEST_SIDE} pixels across. Use a larger photo.")
    return crop


def _subject(image: Pixels, cls: str, detector: Detector, aliases: Sequence[int]) -> Pixels | None:
    # A cat is often called a dog, so its family will do where the class itself is not found, and else an alias.
    related = [number for number, name in detector.names.items() if family_of(name) == family_of(cls)]
    boxes = detector.detect(image, [*related, *aliases], conf=0.25, agnostic_nms=True)
    exact = [number for number in related if detector.names[number].lower() == cls.lower()]
    for preferred in (related, exact):
        if (chosen := np.isin(boxes.cls, preferred)).any():
            boxes = boxes[chosen]
    regions = (boxes.xywhr if hasattr(boxes, "xywhr") else boxes.xywh).tolist()
    regions.sort(key=_area, reverse=True)
    if not regions:
        raise ValueError(f"The detector found no {cls} in it.")
    largest = regions[0]
    others = [region for region in regions[1:] if _share_inside(region, largest) < SAME_SUBJECT]
    if others and _area(largest) < CLEARLY_LARGER * _area(others[0]):
        raise ValueError(f"It has {len(others) + 1} of class '{cls}', and none is clearly the largest. Crop it to one.")
    return cut(image, largest)


def _area(xywh: list[float]) -> float:
    return xywh[2] * xywh[3]


def _share_inside(region: list[float], other: list[float]) -> float:
    return float(shared_areas(corners(np.array([region])), corners(np.array([other])))[0]) / _area(region)
