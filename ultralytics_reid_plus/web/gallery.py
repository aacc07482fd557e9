"""A gallery, as the page sees it."""

from __future__ import annotations

import io
import math
import re
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..common.arrays import Floats, Pixels
from ..corrections.commands import Command
from ..formats.recording import Recording
from ..formats.video import Video
from ..gallery.api import Gallery
from ..gallery.lookalikes import Likeness, likenesses
from ..gallery.store import queries
from ..gallery.store.records import Listing, Sighting
from ..recordings.joining.questions import MOST, SUREST, doubt_of, is_worth_asking
from .base import CachedCollection, cached, first_frame, individuals_of, subject_of
from .collection import (
    About,
    CameraView,
    Individual,
    LogEntry,
    OpenQuestion,
    PhotoObject,
    PlaceCount,
    QuestionSide,
    SearchHit,
    TableName,
    VisitFootage,
    VisitRecord,
)


class GalleryCollection(CachedCollection):
    """A `Collection`. `address` is a SQLite file or a PostgreSQL URL."""

    def __init__(self, address: str | Path, detector: Any = None) -> None:
        super().__init__(detector)
        self._gallery = Gallery(address, create=False)
        self._store = self._gallery.store

    def version(self) -> str:
        return queries.revision(self._store)

    def about(self) -> About:
        label = self._store.database.label
        return About("gallery", label if "://" in label else Path(label).name, None, [])

    @cached
    def individuals(self) -> Mapping[int, Individual]:
        objects = {one.id: (one.name, one.cls) for one in self._listings()}
        covers = {id: f"t{id}" for id in queries.with_thumbnails(self._store)}
        return individuals_of(objects, self.visits().values(), covers)

    @cached
    def visits(self) -> Mapping[str, VisitRecord]:
        counts = queries.picture_counts(self._store)
        visits = {}
        for key, one in self._sightings().items():
            end = one.first_seen if math.isnan(one.last_seen) else one.last_seen
            file = one.file and PureWindowsPath(one.file).name  # which takes either slash
            pictures = [f"{key}-{place}" for place in range(counts.get(one.number, 0))]
            footage = file, one.first_frame, one.last_frame
            visits[key] = VisitRecord(key, one.id, one.camera, one.first_seen, end, *footage, pictures)
        return visits

    def csv(self, table: TableName) -> bytes:
        if table == "visits":
            text = io.StringIO()
            self._gallery.export(text)
            return text.getvalue().encode("utf-8-sig", "replace")
        return self._tables()[table]

    def picture(self, key: str) -> bytes | None:
        if found := re.fullmatch(r"v(\d{1,9})-(\d{1,4})", key):
            number, place = map(int, found.groups())
            return next(iter(queries.pictures(self._store, [number])[number][place:]), None)
        if found := re.fullmatch(r"t(\d{1,9})", key):
            return queries.thumbnails(self._store, [int(found[1])]).get(int(found[1]))
        is_still = any(camera.picture == key for camera in self.cameras())
        footage = self.footage(key.removeprefix("camera-")) if is_still else []
        return first_frame(footage[0].video) if footage else None

    def footage(self, visit: str) -> list[VisitFootage]:
        one = self._sightings().get(visit)
        source = one and queries.source_of(self._store, one.number)
        if not one or not source or not one.file or not Path(one.file).is_file():
            return []
        video = Path(one.file)
        fingerprint, trace = source
        if Recording.of(video, 0).fingerprint != fingerprint.partition("-")[0]:
            return []
        frames = one.first_frame or 1, one.last_frame or 1
        span = one.first_second or 0.0, one.last_second or 0.0
        traced = sorted(trace.boxes) if trace else []
        seconds = np.array([second for second, _ in traced], np.float64)
        boxes = np.array([box for _, box in traced], np.float64).reshape(-1, 4)
        boxed = np.interp(seconds, span, frames).round().astype(np.int64)
        return [VisitFootage(video, video.name, one.first_seen - span[0], *frames, *span, boxed, seconds, boxes)]

    def paths(self, id: int) -> dict[str, list[Floats]]:
        """A gallery stores too few boxes for any."""
        return {}

    @cached
    def questions(self) -> list[OpenQuestion]:
        individuals = self.individuals()
        found = likenesses(self._store, self._listings())
        seen = (one for one in found if one.id in individuals and one.other in individuals)
        doubtful = [_question(one, individuals) for one in seen if doubt_of(one.odds, False) > SUREST]
        doubtful.sort(key=lambda one: (not one.worth_asking, -one.value))
        apart = (one for one in doubtful[: 10 * MOST] if not queries.seen_together(self._store, one.a.id, one.b.id))
        return [question for question, _ in zip(apart, range(MOST), strict=False)]

    @cached
    def log(self) -> list[LogEntry]:
        return [LogEntry(one.number, str(one)) for one in self._gallery.corrections()]

    def correct(self, command: Command) -> list[str]:
        return self._gallery.correct(command)

    def forget(self, id: int) -> list[str]:
        return [f"Id {gone} is forgotten." for gone in self._gallery.forget(id)]

    def search(self, photo: Pixels, found: PhotoObject | None = None, top: int = 5) -> list[SearchHit]:
        classes = Counter(one.cls for one in self._listings())
        crop, cls = subject_of(photo, found, [cls for cls, _ in classes.most_common()])
        with self._searching:
            hits = self._gallery.search(crop, cls, top)
        return [
            SearchHit(hit.id, hit.similarity, hit.match, hit.sighting and f"v{hit.sighting.number}") for hit in hits
        ]

    @cached
    def cameras(self) -> list[CameraView]:
        """A first frame is not shown if the gallery keeps no pictures, or if someone forgotten might be in it."""
        may_show = not queries.has_forgotten(self._store)
        views = []
        for name, visit in sorted({visit.camera: visit for visit in self.visits().values()}.items()):
            size = None
            for part in self.footage(visit.key):
                with suppress(OSError, ValueError):
                    size = Video(part.video).size
            views.append(
                CameraView(name, size, f"camera-{visit.key}" if size and may_show and visit.pictures else None)
            )
        return views

    def places(self) -> dict[str, Any]:
        return {}

    def place_counts(self) -> list[PlaceCount]:
        return []

    def save_places(self, places: Mapping[str, Any]) -> Path:
        raise ValueError("A gallery keeps no paths, so it can't count at places. Review a folder of 'reidplus track'.")

    def close(self) -> None:
        self._gallery.close()

    @cached
    def _tables(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            self._gallery.export_tables(folder)
            return {path.stem: path.read_bytes() for path in Path(folder).glob("*.csv")}

    @cached
    def _listings(self) -> list[Listing]:
        return self._gallery.identities()

    @cached
    def _sightings(self) -> dict[str, Sighting]:
        return {f"v{one.number}": one for one in self._gallery.sightings()}


def _question(likeness: Likeness, individuals: Mapping[int, Individual]) -> OpenQuestion:
    """Of two that have no name, the later is merged into the earlier."""
    a, b = individuals[likeness.id], individuals[likeness.other]
    if b.name:
        seconds = a.seconds
        same = Command("name", (str(a.id),), name=b.name)
        different = Command("reject", (str(a.id),), name=b.name)
    else:
        seconds = min(a.seconds, b.seconds)
        a, b = sorted((a, b), key=lambda one: one.id)
        same = Command("merge", (str(b.id), str(a.id)))
        different = Command("differ", same.whom)
    doubt = doubt_of(likeness.odds, False)
    worth = is_worth_asking(doubt, seconds)
    return OpenQuestion(f"{a.id}-{b.id}", _side(a), _side(b), False, doubt, seconds, worth, same, different)


def _side(one: Individual) -> QuestionSide:
    """Its longest visit that has a picture. A gallery doesn't know which moment of that the picture shows."""
    visit = max(one.visits, key=lambda visit: (bool(visit.pictures), visit.seconds), default=None)
    picture = next(iter(visit.pictures if visit and visit.pictures else one.pictures), None)
    return QuestionSide(one.id, one.name, picture, visit and visit.key, None, visit.file if visit else None)
