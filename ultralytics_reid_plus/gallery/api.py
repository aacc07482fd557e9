"""The public gallery: joins an encoder, and a detector if there is one, to a store."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..appearance.crops import jpeg, shrunk
from ..appearance.encoders import Encoders
from ..common import limits, log
from ..common.arrays import Floats
from ..common.classes import Classes, Space
from ..common.detector import coco_names, load_detector
from ..common.settings import OTHER_CLASSES, read_settings
from ..core.calibration import Calibration, scene_cosine
from ..core.parameters import Parameters
from . import editing, naming, photos
from .photos import Photo
from .records import Encoder, GalleryError
from .store import Store


@dataclass(frozen=True)
class Enrolment:
    id: int
    added: int
    skipped: dict[str, str]  # each file, or "image <place>", with the reason


class Gallery:
    """Names for known objects, in the store that a tracker's `gallery` key points to.

    Args:
        address: A SQLite file, which is made if need be, a `postgresql://` URL, or "memory".
        model: As the tracker's `model` key, and it must be the same encoder.
        detector: A YOLO model or its path. With one, photos are searched for their subject; without, they are crops.
        device: Where the encoder runs.
        thumbnails: Whether to store a small picture of each name.
    """

    def __init__(
        self,
        address: str | os.PathLike[str],
        model: str | os.PathLike[str] | Mapping[str, Any] = "auto",
        *,
        detector: Any = None,
        device: Any = None,
        thumbnails: bool = True,
    ) -> None:
        keys = {"gallery": os.fspath(address), "model": model, "device": device, "thumbnails": thumbnails}
        self._settings = read_settings(keys)
        self._encoders = Encoders(self._settings)
        self._detector = load_detector(os.fspath(detector)) if isinstance(detector, (str, os.PathLike)) else detector
        self._store = Store(os.fspath(address))

    def __enter__(self) -> Gallery:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.database.close()

    def enroll(self, name: str, photos: Photo | Iterable[Photo], cls: str = "person") -> Enrolment:
        """Add photos to a name: a folder, paths, BGR arrays or PIL images. Each one skipped is also a warning."""
        name, (space, cls) = editing.clean_name(name), self._kind(cls)
        vectors, thumbnail, skipped = self._embed(photos, space, cls, limits.PHOTOS)
        added: list[bool] = []
        if vectors:
            table, encoder = np.array(list(vectors.values())), Encoder.of(*self._encoders.signature(space))
            id, added = editing.enroll(self._store, name, cls, encoder, table, thumbnail)
            skipped |= {photo: "It is enrolled already." for photo, new in zip(vectors, added, strict=True) if not new}
        for (_, photo), reason in sorted(skipped.items()):
            log.warn(f"skipped {photo}: {reason}")
        if not vectors:
            reason = next(iter(skipped.values()), "There are no files.")
            raise GalleryError(f"No photo of '{name}' could be used. {reason}")
        return Enrolment(id, sum(added), {photo: reason for (_, photo), reason in sorted(skipped.items())})

    def identify(self, crops: Photo | Iterable[Photo], cls: str = "person") -> list[tuple[str | None, float]]:
        """For each crop: its name or None, and its cosine to the nearest name, which is NaN if there is none."""
        space, cls = self._kind(cls)
        classes = editing.comparable_classes(self._store, cls, Encoder.of(*self._encoders.signature(space)))
        entries = [entry for entry in self._store.snapshot(0, 0, 0).entries if entry.cls in classes]
        names = naming.Names([(e.id, e.name, e.enrolled) for e in entries if e.name and e.enrolled is not None])
        vectors, _, skipped = self._embed(crops, space, cls)
        answers: dict[tuple[int, str], tuple[str | None, float]] = dict.fromkeys([*vectors, *skipped], (None, np.nan))
        for (_, photo), reason in skipped.items():
            log.warn(f"{photo} gets no name: {reason}")
        p = Parameters()
        prior = scene_cosine(self._encoders.sample_cosine(space), space.family, p)
        calibration = Calibration(names.stranger_cosine(prior), p)
        for key, vector in vectors.items() if names.ids else ():
            scores = names.scores(vector, calibration)
            best = names.name(int(scores.argmax()), vector, 0)
            named = naming.clear_best(scores, p.single_photo * self._settings.name_thresh, p.name_margin) is not None
            answers[key] = best.text if named else None, best.similarity
        return [answers[photo] for photo in sorted(answers)]

    def search(self, photo: Photo, cls: str = "person", top: int = 5) -> list[tuple[int, float]]:
        space, cls = self._kind(cls)
        classes = editing.comparable_classes(self._store, cls, Encoder.of(*self._encoders.signature(space)))
        vectors, _, skipped = self._embed([photo], space, cls)
        if len(vectors) != 1 or skipped:
            raise GalleryError(next(iter(skipped.values()), "Give one photo to search for."))
        return editing.nearest(self._store, classes, next(iter(vectors.values())), top)

    def _kind(self, cls: str) -> tuple[Space, str]:
        """The class's space, and its name as the detector spells it."""
        if self._detector is not None:
            classes = Classes(self._detector.names)
        else:  # any class will do, since the tracker's detector may be the user's own
            own = [key for key in (*self._settings.models, editing.clean_name(cls)) if key != OTHER_CLASSES]
            names = coco_names()
            known = {name.lower() for name in names.values()}
            unknown = [key for key in dict.fromkeys(own) if isinstance(key, str) and key.lower() not in known]
            if cls in unknown:
                log.warn_once(f"'{cls}' is not a COCO class, so only a detector with that class will name it.", "class")
            classes = Classes(names | dict(enumerate(unknown, len(names))))
        self._encoders.use(classes)
        return self._encoders.kind_of(classes.number(cls, "cls"))

    def _embed(
        self, given: Photo | Iterable[Photo], space: Space, cls: str, most: int | None = None
    ) -> tuple[dict[tuple[int, str], Floats], bytes | None, dict[tuple[int, str], str]]:
        """Vectors, the first usable photo's thumbnail, and reasons for skipping, by each photo's place and label."""
        listed, encoder = photos.expand(given), self._encoders.encoder(space.encoder)
        if most is not None and len(listed) > most:
            raise GalleryError(f"There are {len(listed)} photos, but a name may have {most}. A dozen will do.")
        vectors, thumbnail, skipped = {}, None, {}
        for place, photo in enumerate(listed):
            key = place, photos.label(photo, place)
            try:
                crop = photos.crop_of(photo, cls, self._detector)
            except ValueError as error:
                skipped[key] = str(error).removeprefix(f"{key[1]} ")
                continue
            (vector,) = encoder.predict_batch([crop])
            if not vector.any():
                skipped[key] = "The model gave no vector for it."
                continue
            vectors[key] = vector
            thumbnail = thumbnail or (jpeg(shrunk(crop)) if self._settings.thumbnails else None)
        return vectors, thumbnail, skipped
