"""Makes a gallery for another encoder from the pictures that one has stored."""

from __future__ import annotations

import json
import sqlite3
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
from ..core.tracklet import Tracklet, of_vectors
from . import recorded_encoders
from .corrections import appearance_of, visits_of
from .store.backup import copy_into, new_file
from .store.identities import Store, locate
from .store.lessons import known
from .store.records import UNKNOWN_CAMERA, GalleryError, folded, pack

LATEST_VISITS = 50  # that make an identity's look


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
        _copy(address, partial)
        new = Store(str(partial), create=False)
        with closing(new.database), new.writing() as revision:
            done = _Reencoder(new, settings, revision).run(classes)
    return done


def _copy(address: str, copy: Path) -> None:
    """Opening a file of an earlier format would migrate it, so its bytes are copied first."""
    if Path(locate(address)).is_file():
        source = Path(locate(address)).as_uri() + "?mode=ro"
        try:
            with closing(sqlite3.connect(source, uri=True)) as old, closing(sqlite3.connect(copy)) as new:
                old.backup(new)
        except sqlite3.Error as error:
            raise GalleryError(f"The gallery {address} can't be read ({error}). Check the file.") from None
        return
    store = Store(address, create=False)
    with closing(store.database):
        copy_into(store, copy)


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
        for cls in (cls for cls in wanted if cls.lower() not in kinds):
            raise GalleryError(f"The gallery has no class '{cls}'. Its classes are: {', '.join(stored)}.")
        families = {kinds[cls.lower()] for cls in wanted or stored}
        changing = {cls: number for number, cls in enumerate(stored) if stored[cls].family in families}
        self._encoders.prepare(changing.values())

        # A serial of its own keeps the old gallery's waiting sightings, and its trackers, out of this one.
        self._database.run("UPDATE reidplus_counters SET value = abs(random() / 4) WHERE name = 'serial'")
        for cls in changing:
            self._database.run("DELETE FROM reidplus_classes WHERE class = ?", cls)
            self._database.run("DELETE FROM reidplus_cameras WHERE family = ?", stored[cls].family)
        for cls, number in changing.items():
            space = self._encoders.kind_of(number)[0]
            self._store.register(cls, recorded_encoders.describe(self._encoders, space), self._store.encoders())
            ids = [id for (id,) in self._database.run("SELECT id FROM reidplus_identities WHERE class = ?", cls)]
            for id in progress(ids, f"Encoding {cls}"):
                self._identity(id, space.encoder)
            for id in ids:  # a correction's visits may be filed under another identity by now
                self._corrections(id)
        return self._done

    def _identity(self, id: int, encoder: str) -> None:
        row = self._store.read(id)
        assert row is not None
        visits = visits_of(self._store, id)
        appearances = [appearance for visit in visits if (appearance := self._visit(visit, encoder))]
        thumbnail = self._vectors([row.thumbnail] if row.thumbnail else [], encoder)
        if row.enrolled is not None:  # then the thumbnail is of its first photo
            if len(thumbnail) and len(row.enrolled) > 1:
                self._done.thinned_names.append(str(row.name))
            row.enrolled = thumbnail if len(thumbnail) else None
        elif not appearances and len(thumbnail):
            appearances = [of_vectors(thumbnail, row.learned.camera if row.learned else UNKNOWN_CAMERA)]
        row.learned = folded(None, appearances[-LATEST_VISITS:])
        self._store.write(row, self._revision)
        self._done.identities += 1
        if row.learned is None and row.name is None:
            self._done.unpictured_ids.append(id)

    def _visit(self, number: int, encoder: str) -> Tracklet | None:
        pictures = self._database.run("SELECT picture FROM reidplus_pictures WHERE number = ?", number)
        vectors = self._vectors([picture for (picture,) in pictures], encoder)
        (camera,) = self._database.one("SELECT camera FROM reidplus_sightings WHERE number = ?", number)
        appearance = of_vectors(vectors, camera) if len(vectors) else None
        values = (pack(appearance.mean), appearance.weight) if appearance else (None, None)
        self._database.run("UPDATE reidplus_sightings SET vector = ?, weight = ? WHERE number = ?", *values, number)
        self._done.visits += 1
        if appearance is None:
            self._done.unpictured_visits.append(number)
        return appearance

    def _corrections(self, id: int) -> None:
        """One that began a name, and whose visits are gone or had no picture, falls back on that name's look."""
        row = self._store.read(id)
        assert row is not None
        statement = (
            "SELECT number, visits, christened, inherited FROM reidplus_corrections WHERE holder = ? AND views > 0"
        )
        for number, visits, christened, inherited in list(self._database.run(statement, id)):
            appearance = appearance_of(self._store, json.loads(visits))
            if appearance is None and (christened or inherited):
                appearance = row.learned
            values = (
                (pack(appearance.mean), 1, appearance.camera, appearance.weight) if appearance else (b"", 0, None, None)
            )
            update = "UPDATE reidplus_corrections SET vectors = ?, views = ?, camera = ?, weight = ? WHERE number = ?"
            self._database.run(update, *values, number)
        if row.name is not None and known(self._database, id, row.name, row.enrolled) is None:
            self._done.unpictured_names.append(row.name)

    def _vectors(self, pictures: Sequence[bytes], encoder: str) -> Floats:
        images = [cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR) for picture in pictures]
        vectors = self._encoders.encoder(encoder).predict_batch([image for image in images if image is not None])
        usable: Floats = vectors[vectors.any(axis=1)]
        return usable
