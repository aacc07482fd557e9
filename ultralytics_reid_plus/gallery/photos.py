"""From what users give as photos to crops."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..appearance.crops import cut
from ..common import log
from ..common.arrays import Pixels
from ..common.classes import family_of
from ..core.geometry import corners, shared_areas
from ..detection.detector import detect
from ..formats.images import as_bgr, read_image, upright

Photo = str | os.PathLike[str] | Pixels | Image.Image
SMALLEST_SIDE = 8
SAME_SUBJECT = 0.6  # share of a box that lies in the largest, from which it is a second box on that object
CLEARLY_LARGER = 2.0  # in area, for one object of several to be the photo's subject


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
    children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    if not any(child.is_dir() for child in children):
        raise ValueError(f"{folder} has no folder for each name. If its photos are all of one, give --name.")
    for loose in (child for child in children if not child.is_dir()):
        log.warn(f"skipped {loose}: It is not in a name's folder.")
    return {child.name: child for child in children if child.is_dir()}


def label(photo: Photo, place: int) -> str:
    return os.fspath(photo) if isinstance(photo, (str, os.PathLike)) else f"image {place}"


def crop_of(photo: Photo, cls: str, detector: Any = None) -> Pixels:
    """The photo itself, or with a detector its subject. A `ValueError` says why there is none."""
    if isinstance(photo, (str, os.PathLike)):
        image = read_image(Path(photo).expanduser())
    else:
        image = upright(photo) if isinstance(photo, Image.Image) else as_bgr(photo)
    crop = image if detector is None else _subject(image, cls, detector)
    if crop is None or min(crop.shape[:2]) < SMALLEST_SIDE:
        raise ValueError(f"The {cls} is under {SMALLEST_SIDE} pixels across. Use a larger photo.")
    return crop


def _subject(image: Pixels, cls: str, detector: Any) -> Pixels | None:
    # A cat is often called a dog, so its family will do where the class itself is not found.
    related = [number for number, name in detector.names.items() if family_of(name) == family_of(cls)]
    boxes = detect(detector, image, conf=0.25, classes=related, agnostic_nms=True)
    exact = np.array([detector.names[int(number)].lower() == cls.lower() for number in boxes.cls], dtype=bool)
    regions = (boxes.xywhr if hasattr(boxes, "xywhr") else boxes.xywh)[exact | ~exact.any()].tolist()
    regions.sort(key=lambda region: -region[2] * region[3])
    if not regions:
        raise ValueError(f"The detector found no {cls} in it.")
    regions[1:] = [region for region in regions[1:] if _share_inside(region, regions[0]) < SAME_SUBJECT]
    if len(regions) > 1 and regions[0][2] * regions[0][3] < CLEARLY_LARGER * regions[1][2] * regions[1][3]:
        raise ValueError(f"It has {len(regions)} of class '{cls}', and none is clearly the largest. Crop it to one.")
    return cut(image, regions[0])


def _share_inside(region: list[float], other: list[float]) -> float:
    return float(shared_areas(corners(np.array([region])), corners(np.array([other])))[0]) / (region[2] * region[3])
