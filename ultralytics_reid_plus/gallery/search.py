"""What a gallery does with photos: joins an encoder, and a detector if there is one, to a store."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..appearance.crops import jpeg, shrunk
from ..appearance.pool import Encoders
from ..common import limits, log
from ..common.arrays import Floats
from ..common.classes import Classes, Space
from ..common.settings import OTHER_CLASSES, Settings
from ..core.identity.matcher import PHOTOS, Known, Matcher, Names
from ..core.tracklet import Tracklet
from ..detection.detector import Detector, coco_names
from . import enrolment, photos, recorded_encoders
from .photos import Photo
from .store import cameras, corrections, queries
from .store.cameras import Cameras
from .store.identities import Store
from .store.records import Encoder, Enrolment, GalleryError, Hit, NameCheck

_Key = tuple[int, str]  # a photo's place and label
SEARCHED = 30  # the nearest identities, among which a match is decided
_CHECKED = 20  # the most photos of one name that `check` tries


class PhotoSearch:
    def __init__(self, store: Store, settings: Settings, detector: Any) -> None:
        self._store = store
        self._settings = settings
        self._encoders = Encoders(settings)
        self._detector = None if detector is None else Detector(detector, optimize=False)

    def enroll(self, name: str, given: Photo | Iterable[Photo], cls: str) -> Enrolment:
        name, (space, cls) = enrolment.clean_name(name), self._kind(cls)
        vectors, thumbnail, skipped = self._embed(given, space, cls, limits.PHOTOS)
        added: list[bool] = []
        if vectors:
            table, encoder = np.array(list(vectors.values())), recorded_encoders.describe(self._encoders, space)
            id, added = enrolment.enroll(self._store, name, cls, encoder, table, thumbnail)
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
        known = self._known(space, cls)
        matcher = self._matcher(space, cameras.none(), PHOTOS)
        checks = []
        for one in known:
            with self._store.database.transaction():
                row = self._store.read(one.id)
            if row is None or row.enrolled is None:
                continue
            asked = row.enrolled[:: -(-len(row.enrolled) // _CHECKED)]
            recognised = 0
            confused = set()
            for place, vector in enumerate(asked):
                rest = one._replace(
                    appearances=corrections.appearances_of(
                        np.delete(asked, place, 0) if len(asked) > 1 else asked, one.id
                    )
                )
                names = Names([rest if other is one else other for other in known])
                ranked = {name.id: name for name in matcher.names(Tracklet(vector, 1.0), names, one.id)}
                own = ranked.pop(one.id, None)
                recognised += len(asked) > 1 and own is not None and own.odds > 0
                nearest = own.similarity if own else -1
                confused |= {name.text for name in ranked.values() if name.odds > 0 or name.similarity > nearest}
            checks.append(NameCheck(one.text, len(asked), recognised, sorted(confused)))
        return checks

    def identify(self, crops: Photo | Iterable[Photo], cls: str, camera: str | None) -> list[tuple[str | None, float]]:
        space, cls = self._kind(cls)
        known = self._known(space, cls)
        seen = self._cameras(space, cls, camera)
        enrolled = self._enrolled(known)
        vectors, _, skipped = self._embed(crops, space, cls)
        answers: dict[_Key, tuple[str | None, float]] = dict.fromkeys([*vectors, *skipped], (None, np.nan))
        for (_, photo), reason in skipped.items():
            log.warn(f"{photo} gets no name: {reason}")
        if known:
            names = Names(known)
            for key, vector in vectors.items():
                matcher = self._matcher(space, seen, camera or _likeliest(seen, vector, names))
                name = matcher.best_name(Tracklet(vector, 1.0), names)
                owner = next((text for text, own in enrolled.items() if enrolment.has_photo(own, vector)), None)
                if owner is not None:  # however unlike the name's other photos it is
                    answers[key] = owner, 1.0
                elif name:
                    answers[key] = name.text, name.similarity
                else:
                    answers[key] = None, float(names.similarities(vector).max())
        return [answers[photo] for photo in sorted(answers)]

    def search(self, photo: Photo, cls: str, top: int, camera: str | None) -> list[Hit]:
        space, cls = self._kind(cls)
        classes = queries.comparable_classes(self._store, cls, recorded_encoders.describe(self._encoders, space))
        vectors, _, skipped = self._embed([photo], space, cls)
        if len(vectors) != 1 or skipped:
            raise GalleryError(next(iter(skipped.values()), "Give one photo to search for."))
        (query,) = vectors.values()
        known = {one.id: one for one in self._known(space, cls)}
        cosines = queries.nearest(self._store, classes, query, max(top, SEARCHED))
        for id, appearance in queries.appearances(self._store, list(cosines)[:SEARCHED]).items():
            one = known.get(id) or Known(id, "", ())
            known[id] = one._replace(appearances=(*one.appearances, appearance))
        if not known:
            return []
        encoder = recorded_encoders.describe(self._encoders, space)
        found = judged(query, Names(known.values()), self._cameras(space, cls, camera), encoder, self._settings, camera)
        cosines |= {id: cosine for id, (cosine, _) in found.items()}
        matches = {id for id, (_, match) in found.items() if match}
        hits = []
        for id in sorted(cosines, key=lambda id: (id not in matches, -cosines[id]))[:top]:
            name = known[id].text if id in known else None
            sighting = queries.likest_sighting(self._store, id, query)
            hits.append(Hit(id, name or None, cosines[id], id in matches, sighting))
        return hits

    def _known(self, space: Space, cls: str) -> list[Known]:
        classes = queries.comparable_classes(self._store, cls, recorded_encoders.describe(self._encoders, space))
        with self._store.database.transaction():
            entries = sorted(self._store.names(), key=lambda entry: entry.id)
        return [entry.known for entry in entries if entry.cls in classes and entry.known]

    def _cameras(self, space: Space, cls: str, wanted: str | None) -> Cameras:
        encoder = recorded_encoders.describe(self._encoders, space)
        with self._store.database.transaction():
            seen = cameras.of_encoder(self._store.database, self._store.encoders(), encoder)
        names = sorted({*seen.cohorts, *seen.statistics})
        if wanted and wanted not in names:
            raise GalleryError(f"The camera '{wanted}' has shown no {cls}. Give one of {names}, or none.")
        return seen

    def _matcher(self, space: Space, seen: Cameras, camera: str) -> Matcher:
        return seen.matcher(camera, recorded_encoders.describe(self._encoders, space), self._settings)

    def _enrolled(self, known: list[Known]) -> dict[str, Floats]:
        """By name, the vectors `[photo, dimension]` of its photos."""
        with self._store.database.transaction():
            rows = {one.text: self._store.read(one.id) for one in known}
        return {name: row.enrolled for name, row in rows.items() if row and row.enrolled is not None}

    def _kind(self, cls: str) -> tuple[Space, str]:
        """The space of the class that `cls` counts as, and its name as the detector spells it."""
        with self._store.database.transaction():
            stored = self._store.encoders()
        if self._detector is not None:
            names = self._detector.names
        else:  # any class will do, since the tracker's detector may be the user's own
            aliases = self._settings.class_aliases or {}
            keys = (*stored, *self._settings.models, *aliases, *aliases.values(), enrolment.clean_name(cls))
            own = [key for key in keys if key != OTHER_CLASSES]
            coco = set(coco_names().values())
            others = {key.lower(): key for key in reversed(own) if isinstance(key, str) and key.lower() not in coco}
            if cls.lower() in others and cls not in stored and cls.lower() not in self._settings.kinds:
                log.warn_once(f"'{cls}' is not a COCO class, so only a detector with that class will name it.", "class")
            names = coco_names() | dict(enumerate(others.values(), len(coco)))
        classes = recorded_encoders.follow(self._encoders, names, stored, self._settings)
        number = classes.counted_as(classes.number(cls, "cls"))
        self._encoders.prepare([number])
        return self._encoders.kind_of(number)

    def _aliases_of(self, cls: str) -> list[int]:
        """The detector's classes that count as `cls`."""
        if self._detector is None:
            return []
        classes = Classes(self._detector.names, aliases=self._settings.class_aliases)
        return [alias for alias, number in classes.aliases.items() if classes.name(number) == cls]

    def _embed(
        self, given: Photo | Iterable[Photo], space: Space, cls: str, most: int | None = None
    ) -> tuple[dict[_Key, Floats], bytes | None, dict[_Key, str]]:
        """Vectors, the first usable photo's thumbnail, and reasons for skipping, by each photo's place and label."""
        listed, encoder = photos.expand(given), self._encoders.encoder(space.encoder)
        if most is not None and len(listed) > most:
            raise GalleryError(f"There are {len(listed)} photos, but a name may have {most}. A dozen will do.")
        aliases = self._aliases_of(cls)
        vectors, thumbnail, skipped = {}, None, {}
        for place, photo in enumerate(listed):
            key = place, photos.label(photo, place)
            try:
                crop = photos.crop_of(photo, cls, self._detector, aliases)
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


def judged(
    query: Floats, names: Names, seen: Cameras, encoder: Encoder, settings: Settings, camera: str | None = None
) -> dict[int, tuple[float, bool]]:
    """By id: each candidate's cosine to a photo's vector, and whether it scores as a name would have to."""
    matcher = seen.matcher(camera or _likeliest(seen, query, names), encoder, settings)
    matches = {name.id for name in matcher.names(Tracklet(query, 1.0), names) if name.odds > 0}
    return {
        id: (cosine, id in matches) for id, cosine in zip(names.known, names.similarities(query).tolist(), strict=True)
    }


def _likeliest(seen: Cameras, vector: Floats, names: Names) -> str:
    """The camera whose cohort is most like a vector, unless the names' own pictures are more so."""
    likeness = {name: float((own.vectors @ vector).mean()) for name, own in seen.cohorts.items() if len(own.ids)}
    likeness[PHOTOS] = float(names.similarities(vector).mean())
    return max(likeness, key=likeness.__getitem__)
