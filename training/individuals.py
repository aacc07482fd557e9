"""The labelled vectors that the scorer is fitted on: sets of photos, and the boxes of clips, by several encoders."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import sources
from parallel import mapped
from sources import BOX, FRAME, KIND_OF, OWNER, SCORE

from ultralytics_reid_plus.appearance.encoder import RegionEncoder
from ultralytics_reid_plus.common.arrays import Floats, Ints, Pixels
from ultralytics_reid_plus.common.classes import Classes
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.crops import judge_boxes
from ultralytics_reid_plus.core.motion.detections import read_detections
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.formats.video import Video

OSNET = "osnet_x0_25_msmt17_combineall.pt"
# Each set of photos, and what is left out with it: sets from one source, or of one species, go together.
PHOTOS = {
    **dict.fromkeys(("door", "market1501"), ("person", "market")),
    **dict.fromkeys(("people-cuhk01", "people-cuhk03"), ("person", "cuhk")),
    "people-viper": ("person", "viper"),
    "vehicles-2cam": ("vehicle", "vehicles"),
    **dict.fromkeys(("cats-petfinder", "cats-home", "cats-feeder"), ("animal", "cats")),
    "dogs-mpdd": ("animal", "dogs"),
    "cows-opencows": ("animal", "cows"),
    "nyalas-vanzyl": ("animal", "nyalas"),
}
VIEWS_PER_SECOND = 5  # of a clip


class Individuals(NamedTuple):
    """Each array has an entry for each view, by individual and then in order."""

    name: str  # of the set or the clip
    kind: str  # that is left out as a whole
    family: str
    encoder: str
    sample_cosine: float
    owners: Ints
    vectors: Floats
    weights: Floats
    grey: Floats | None = None  # the vectors of the same photos without colour
    seconds: Floats | None = None  # in a clip


def load(data: Path, cache_folder: Path) -> list[Individuals]:
    folders = [data / "photos" / name for name in PHOTOS] + sorted(data.glob("sequences/*"))
    return [one for own in mapped(partial(_cached, data, cache_folder), folders) for one in own]


def _cached(data: Path, cache_folder: Path, folder: Path) -> list[Individuals]:
    file = cache_folder / f"{folder.name}.vectors.pickle"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        made = _of_photos(data, folder) if folder.name in PHOTOS else _of_clip(data, cache_folder, folder)
        file.write_bytes(pickle.dumps([tuple(one) for one in made]))
    return [Individuals(*one) for one in pickle.loads(file.read_bytes())]


@cache
def _encoder(data: Path, name: str) -> RegionEncoder:
    return RegionEncoder(data / "models" / name if name.endswith(".pt") else name, device="cpu")


def _of_photos(data: Path, folder: Path) -> Iterator[Individuals]:
    """By the default encoder and by worse ones, as users will have them."""
    family, kind = PHOTOS[folder.name]
    files = [sorted(own.iterdir()) for own in sorted(folder.iterdir())]
    owners = np.repeat(np.arange(len(files)), [len(own) for own in files])
    size = (64, 128) if family == "person" else (176, 176)
    photos = [cv2.resize(cv2.imread(str(file)), size, interpolation=cv2.INTER_AREA) for own in files for file in own]
    greys = [_without_colour(photo) for photo in photos]
    for name in ("dinov2", OSNET, "colour") if family == "animal" else (OSNET, "colour"):
        encoder = _encoder(data, name)
        with_grey = name != "dinov2" or kind in ("cats", "dogs")
        grey = encoder.predict_batch(greys) if with_grey else None
        vectors = encoder.predict_batch(photos)
        weights = np.ones(len(owners), np.float32)
        yield Individuals(
            folder.name, kind, family, name, encoder.loaded.stranger_cosine, owners, vectors, weights, grey
        )


def _without_colour(photo: Pixels) -> Pixels:
    return cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) // 4 * 3 + 25


def _of_clip(data: Path, cache_folder: Path, folder: Path) -> Iterator[Individuals]:
    source = sources.clip(data, cache_folder, folder)[0]
    family = {sources.PERSON: "person", sources.CAR: "vehicle"}.get(source.cls, "animal")
    names = ("dinov2" if family == "animal" else OSNET, "colour")
    settings = read_settings({})
    params = Parameters()
    stride = max(round(source.rate / VIEWS_PER_SECOND), 1)
    facts = []
    vectors: dict[str, list[Floats]] = {name: [] for name in names}
    for number, image in enumerate(Video(folder / "video.mp4"), 1):
        boxes = source.boxes[source.boxes[:, FRAME] == number]
        if number % stride or not len(boxes):
            continue
        left_top, sides = np.split(boxes[:, BOX], 2, axis=1)
        table = np.column_stack([left_top + sides / 2, sides, boxes[:, SCORE], np.zeros(len(boxes))])
        found = read_detections(table, image.shape, Classes({0: family}), settings, params)
        weights = judge_boxes(found, image.shape, settings, params).weights
        owners = boxes[found["index"], OWNER]
        owned = (owners >= 0) & (found["xywh"][:, 2:].min(axis=1) > 2)
        facts += [
            (owner, number / source.rate, weight) for owner, weight in zip(owners[owned], weights[owned], strict=True)
        ]
        for name in names:
            vectors[name] += _encoder(data, name)(image, found["xywh"][owned])
    owners, seconds, weights = np.array(facts).T
    order = np.lexsort((seconds, owners))
    for name in names:
        yield Individuals(
            folder.name,
            KIND_OF[folder.name],
            family,
            name,
            _encoder(data, name).loaded.stranger_cosine,
            np.unique(owners, return_inverse=True)[1][order],
            np.array(vectors[name])[order],
            weights[order],
            seconds=seconds[order],
        )
