"""Makes a gallery for another encoder from the pictures that one has stored."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from ..appearance.pool import Encoders
from ..common.arrays import Floats
from ..common.classes import Classes
from ..common.progress import progress
from ..common.settings import OTHER_CLASSES, Settings
from ..core.tracklet import of_vectors
from . import recorded_encoders
from .derivation import LATEST_VISITS
from .store import corrections, queries, sightings
from .store.backup import copy_unmigrated, new_file
from .store.identities import Store
from .store.records import UNKNOWN_CAMERA, GalleryError, folded


@dataclass
class Reencoded:
    """What had no picture is kept, but can't be recognised."""

    identities: int = 0
    visits: int = 0
    unpictured_visits: list[int] = field(default_factory=list)
    unpictured_ids: list[int] = field(default_factory=list)
    unpictured_names: list[str] = field(default_factory=list)
    thinned_names: list[str] = field(default_factory=list)  # of whose photos just one had a picture


def reencode(address: str, output: Path, settings: Settings, classes: Sequence[str]) -> Reencoded:
    """Only the families of `classes` change their encoder, or all if there are none."""
    with new_file(output) as partial:
        copy_unmigrated(address, partial)
        new = Store(str(partial), create=False)
        with closing(new.database), new.writing() as revision:
            done = _Reencoder(new, settings, revision).run(classes)
    return done


class _Reencoder:
    def __init__(self, store: Store, settings: Settings, revision: int) -> None:
        self._store = store
        self._database = store.database
        self._revision = revision
        self._settings = settings
        self._encoders = Encoders(settings)
        self._done = Reencoded()

    def run(self, wanted: Sequence[str]) -> Reencoded:
        stored = self._store.encoders()
        named = [key for key in self._settings.models if isinstance(key, str) and key != OTHER_CLASSES]
        kinds = {cls.lower(): encoder.family or "" for cls, encoder in stored.items()}
        classes = Classes(dict(enumerate(dict.fromkeys([*stored, *named]))), kinds)
        self._encoders.use(classes)
        unknown = [cls for cls in wanted if cls.lower() not in kinds]
        if unknown:
            raise GalleryError(f"The gallery has no class '{unknown[0]}'. Its classes are: {', '.join(stored)}.")
        families = {kinds[cls.lower()] for cls in wanted or stored}
        changing = {cls: number for number, cls in enumerate(stored) if stored[cls].family in families}
        self._encoders.prepare(changing.values())

        self._store.renew_serial()
        for cls in changing:
            self._store.unregister(cls, stored[cls].family)
        changed: dict[int, str] = {}  # by id: its encoder
        for cls, number in changing.items():
            space = self._encoders.kind_of(number)[0]
            self._store.register(cls, recorded_encoders.describe(self._encoders, space), self._store.encoders())
            ids = self._store.ids_of_class(cls)
            for id in progress(ids, f"Encoding {cls}"):
                for visit, camera in sightings.cameras_of(self._database, id).items():
                    self._visit(visit, camera, space.encoder)
            changed |= dict.fromkeys(ids, space.encoder)
        for id, encoder in changed.items():  # last, since a correction may have given it visits of another class
            self._identity(id, encoder)
        self._done.unpictured_visits.sort()
        self._corrections(set(changed))
        return self._done

    def _identity(self, id: int, encoder: str) -> None:
        row = self._store.read(id)
        assert row is not None
        visits = sightings.visits_of(self._database, id)
        appearances = [one for visit in visits if (one := sightings.appearance_of(self._database, [visit], id))]
        thumbnail = self._vectors([row.thumbnail] if row.thumbnail else [], encoder)
        if row.enrolled is not None:  # then the thumbnail is of its first photo
            if len(thumbnail) and len(row.enrolled) > 1:
                self._done.thinned_names.append(str(row.name))
            row.enrolled = thumbnail if len(thumbnail) else None
        elif not appearances and len(thumbnail):
            appearances = [of_vectors(thumbnail, row.learned.camera if row.learned else UNKNOWN_CAMERA)]
        row.learned = folded(None, appearances[-LATEST_VISITS:])
        self._store.write(row, self._revision)
        if self._store.current(id) != id:  # a correction has hidden it
            return
        self._done.identities += 1
        if row.learned is None and row.name is None:
            self._done.unpictured_ids.append(id)

    def _visit(self, number: int, camera: str, encoder: str) -> None:
        vectors = self._vectors(queries.pictures(self._store, [number])[number], encoder)
        appearance = of_vectors(vectors, camera) if len(vectors) else None
        sightings.set_appearance(self._database, number, appearance)
        self._done.visits += 1
        if appearance is None:
            self._done.unpictured_visits.append(number)

    def _corrections(self, ids: set[int]) -> None:
        """One that began a name, and whose visits are gone or had no picture, takes that identity's appearance."""
        teaching = corrections.teaching(self._database)
        for entry, holder, _ in corrections.read(self._database):
            taught = entry.into if entry.into and self._store.read(entry.into) else holder
            if taught in ids and entry.number in teaching:
                appearance = sightings.appearance_of(self._database, entry.visits, taught)
                if appearance is None and (entry.begins or entry.kind == "learned"):
                    appearance = queries.appearances(self._store, [taught]).get(taught)
                corrections.teach(self._database, entry.number, appearance)
        unknown = [one for one in self._store.names() if one.id in ids and one.known is None]
        self._done.unpictured_names = [str(one.name) for one in sorted(unknown, key=lambda one: one.id)]

    def _vectors(self, pictures: Sequence[bytes], encoder: str) -> Floats:
        images = [cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR) for picture in pictures]
        vectors = self._encoders.encoder(encoder).predict_batch([image for image in images if image is not None])
        usable: Floats = vectors[vectors.any(axis=1)]
        return usable
