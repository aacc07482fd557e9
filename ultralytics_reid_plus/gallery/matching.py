"""What a gallery does with photos: joins an encoder, and a detector if there is one, to a store."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..appearance.crops import jpeg, shrunk
from ..appearance.encoders import Encoders
from ..common import limits, log
from ..common.arrays import Floats
from ..common.classes import Space
from ..common.detector import coco_names, load_detector
from ..common.settings import OTHER_CLASSES, Settings
from ..core.recognition import MARGIN, clear_best
from . import editing, naming, photos, reading, recorded, sightings
from .cameras import PRIOR_INDIVIDUALS, Camera
from .naming import Known, Names
from .photos import Photo
from .priors import Prior
from .records import Enrolment, GalleryError, Hit, NameCheck
from .store import Store

_Key = tuple[int, str]  # a photo's place and label
_SEARCHED = 30  # identities that a hit is judged against


class Matcher:
    def __init__(self, store: Store, settings: Settings, detector: Any) -> None:
        self._store, self._settings, self._encoders = store, settings, Encoders(settings)
        self._detector = load_detector(os.fspath(detector)) if isinstance(detector, (str, os.PathLike)) else detector
        self._threshold = settings.name_thresh

    def enroll(self, name: str, given: Photo | Iterable[Photo], cls: str) -> Enrolment:
        name, (space, cls) = editing.clean_name(name), self._kind(cls)
        vectors, thumbnail, skipped = self._embed(given, space, cls, limits.PHOTOS)
        added: list[bool] = []
        if vectors:
            table, encoder = np.array(list(vectors.values())), recorded.describe(self._encoders, space)
            id, added = editing.enroll(self._store, name, cls, encoder, table, thumbnail)
            skipped |= {photo: "It is enrolled already." for photo, new in zip(vectors, added, strict=True) if not new}
        for (_, photo), reason in sorted(skipped.items()):
            log.warn(f"skipped {photo}: {reason}")
        if not vectors:
            reason = next(iter(skipped.values()), "There are no files.")
            raise GalleryError(f"No photo of '{name}' could be used. {reason}")
        return Enrolment(id, sum(added), {photo: reason for (_, photo), reason in sorted(skipped.items())})

    def check(self, cls: str) -> list[NameCheck]:
        """Ask for each enrolled photo in turn, with that photo left out."""
        space, cls = self._kind(cls)
        known, prior, checks = self._known(space, cls), recorded.prior_of(self._encoders, space, cls), []
        for one in known:
            with self._store.database.transaction():
                row = self._store.read(one.id)
            if row is None or (own := row.enrolled) is None:
                continue
            asked, recognised, confused = own[:: -(-len(own) // 20)], 0, set()
            for place, vector in enumerate(asked):
                rest = np.delete(asked, place, axis=0) if len(asked) > 1 else asked
                looks, trust = naming.looks_of(rest, [])
                names = Names([one._replace(looks=looks, trust=trust) if other is one else other for other in known])
                ranked = names.rank(vector, prior, None, one.id)
                score = next((name.score for name in ranked if name.id == one.id), -math.inf)
                recognised += len(asked) > 1 and score >= self._threshold
                rivals = (name for name in ranked if name.id != one.id)
                confused |= {n.text for n in rivals if n.score > min(self._threshold, max(score, 0.0) - MARGIN) > 0}
                confused |= {n.text for n in ranked if n.id != one.id and n.similarity > float(looks[0] @ vector)}
            checks.append(NameCheck(one.text, len(asked), recognised, sorted(confused)))
        return checks

    def identify(self, crops: Photo | Iterable[Photo], cls: str, camera: str | None) -> list[tuple[str | None, float]]:
        space, cls = self._kind(cls)
        known, (vectors, _, skipped) = self._known(space, cls), self._embed(crops, space, cls)
        answers: dict[_Key, tuple[str | None, float]] = dict.fromkeys([*vectors, *skipped], (None, np.nan))
        for (_, photo), reason in skipped.items():
            log.warn(f"{photo} gets no name: {reason}")
        names, prior = Names(known) if known else None, recorded.prior_of(self._encoders, space, cls)
        cameras = self._cameras(space, cls, camera)
        in_hand = Camera.of_photos(np.array(list(vectors.values()))) if len(vectors) > PRIOR_INDIVIDUALS else None
        for key, vector in vectors.items():
            if names is not None:
                own = cameras[0] if camera else _likeliest(cameras, vector, prior) or in_hand
                ranked = names.rank(vector, prior, own)
                best = clear_best(ranked, self._threshold)
                nearest = max(float((one.looks[one.trust == 1] @ vector).max()) for one in known)
                answers[key] = (best.text, best.similarity) if best else (None, nearest)
        return [answers[photo] for photo in sorted(answers)]

    def search(self, photo: Photo, cls: str, top: int, camera: str | None) -> list[Hit]:
        space, cls = self._kind(cls)
        classes = reading.comparable_classes(self._store, cls, recorded.describe(self._encoders, space))
        vectors, _, skipped = self._embed([photo], space, cls)
        if len(vectors) != 1 or skipped:
            raise GalleryError(next(iter(skipped.values()), "Give one photo to search for."))
        (query,), known = vectors.values(), {one.id: one for one in self._known(space, cls)}
        cosines = reading.nearest(self._store, classes, query, max(top, _SEARCHED))
        for id, mean in reading.means(self._store, list(cosines)[:_SEARCHED]).items():
            one = known.get(id) or Known(id, "", mean[None][:0], np.empty(0, np.float32), mean[None][:0])
            known[id] = one._replace(looks=np.vstack([one.looks, mean]), trust=np.append(one.trust, 1))
        cosines |= {id: float((one.looks[one.trust == 1] @ query).max()) for id, one in known.items()}
        prior, cameras = recorded.prior_of(self._encoders, space, cls), self._cameras(space, cls, camera)
        own = cameras[0] if camera else _likeliest(cameras, query, prior)
        # The least alike come first, since the strangers' level is measured on those.
        names = Names(sorted(known.values(), key=lambda one: cosines[one.id]), from_photos=False) if known else None
        scores = {name.id: name.score for name in names.rank(query, prior, own)} if names else {}
        needed = self._threshold + MARGIN * math.log(max(len(cosines) / naming.FEW_NAMES, 1))
        best = sorted(cosines, key=lambda id: (scores.get(id, 0) < needed, -cosines[id]))[:top]
        texts = {id: one.text or None for id, one in known.items()}
        return [
            Hit(
                id,
                texts.get(id),
                cosines[id],
                scores.get(id, 0) >= needed,
                reading.likest_sighting(self._store, id, query),
            )
            for id in best
        ]

    def _known(self, space: Space, cls: str) -> list[Known]:
        classes = reading.comparable_classes(self._store, cls, recorded.describe(self._encoders, space))
        with self._store.database.transaction():
            entries = sorted(self._store.names(), key=lambda entry: entry.id)
        return [entry.known for entry in entries if entry.cls in classes and entry.known]

    def _cameras(self, space: Space, cls: str, wanted: str | None) -> list[Camera]:
        encoder = recorded.describe(self._encoders, space)
        with self._store.database.transaction():
            spaces = {Space(own.key, space.family) for own in self._store.encoders().values() if own.same_as(encoder)}
            cameras = {
                name: one for (name, own), one in sightings.read_cameras(self._store.database).items() if own in spaces
            }
        if wanted and wanted not in cameras:
            raise GalleryError(f"The camera '{wanted}' has shown no {cls}. Give one of {sorted(cameras)}, or none.")
        return [cameras[wanted]] if wanted else list(cameras.values())

    def _kind(self, cls: str) -> tuple[Space, str]:
        """The class's space, and its name as the detector spells it."""
        with self._store.database.transaction():
            stored = self._store.encoders()
        if self._detector is not None:
            names = self._detector.names
        else:  # any class will do, since the tracker's detector may be the user's own
            own = [key for key in (*stored, *self._settings.models, editing.clean_name(cls)) if key != OTHER_CLASSES]
            coco = set(coco_names().values())
            others = {key.lower(): key for key in reversed(own) if isinstance(key, str) and key.lower() not in coco}
            if cls.lower() in others and cls not in stored and cls.lower() not in self._settings.kinds:
                log.warn_once(f"'{cls}' is not a COCO class, so only a detector with that class will name it.", "class")
            names = coco_names() | dict(enumerate(others.values(), len(coco)))
        number = recorded.follow(self._encoders, names, stored, self._settings).number(cls, "cls")
        self._encoders.prepare([number])
        return self._encoders.kind_of(number)

    def _embed(
        self, given: Photo | Iterable[Photo], space: Space, cls: str, most: int | None = None
    ) -> tuple[dict[_Key, Floats], bytes | None, dict[_Key, str]]:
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


def _likeliest(cameras: list[Camera], vector: Floats, prior: Prior) -> Camera | None:
    """The camera whose offset explains a vector best, if any does better than none."""

    def left(camera: Camera | None) -> float:
        return float(np.linalg.norm(vector - prior.mean - (camera.offset(prior.mean) if camera else 0)))

    return min([None, *cameras], key=left)
