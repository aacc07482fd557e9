"""Labelled crops: Market-1501, MSMT17, or a folder per identity.

The loaders of the `reid` package are not used, since they refuse MSMT17's second version, lists with a BOM, and
the `._` files of a Mac's copy.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ..formats.images import image_files
from ..formats.tables import read_table, to_number


class Crop(NamedTuple):
    path: Path
    identity: int
    camera: int  # a query is never matched with its own identity on its own camera


def read_crops(folder: Path) -> tuple[list[Crop], list[Crop]]:
    """The queries, and the candidates that are ranked for each, which the data sets call their gallery."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder.")
    if (folder / "bounding_box_test").is_dir():
        return _market_crops(folder / "query"), _market_crops(folder / "bounding_box_test")
    if (folder / "list_query.txt").is_file():
        return _msmt_crops(folder / "list_query.txt"), _msmt_crops(folder / "list_gallery.txt")
    by_identity = [files for child in sorted(folder.iterdir()) if (files := image_files(child))]
    if len(by_identity) < 2 or max(map(len, by_identity)) < 2:
        raise ValueError(
            f"{folder} is not Market-1501 or MSMT17, so it must have a folder of images for each of at least two "
            "identities, and two images of one of them."
        )
    labelled = [(path, identity) for identity, files in enumerate(by_identity) for path in files]
    # Each crop gets a camera of its own, so that as a query it is compared with all the others.
    crops = [Crop(path, identity, camera=number) for number, (path, identity) in enumerate(labelled)]
    return crops, crops


def _market_crops(folder: Path) -> list[Crop]:
    crops = []
    for path in image_files(folder):
        if not (parts := re.match(r"(-?\d+)_c(\d+)", path.name)):
            raise ValueError(f"{path} must be named <identity>_c<camera>..., as in 0001_c1s1_001051_00.jpg.")
        crops.append(Crop(path, int(parts[1]), int(parts[2])))
    if not crops:
        raise ValueError(f"{folder} has no images.")
    return [crop for crop in crops if crop.identity != -1]  # Market-1501 marks junk images with -1


def _msmt_crops(listing: Path) -> list[Crop]:
    images = listing.parent / ("mask_test_v2" if (listing.parent / "mask_test_v2").is_dir() else "test")
    crops = []
    for line in read_table(listing):
        if len(line.cells) != 2 or not (parts := re.match(r"\d+_\d+_(\d+)_", Path(line.cells[0]).name)):
            raise line.error("must be a file and its identity, as in '0000/0000_000_01_0303morning_0015_0.jpg 0'.")
        crops.append(Crop(images / line.cells[0], int(to_number(line, 1)), int(parts[1])))
    return crops
