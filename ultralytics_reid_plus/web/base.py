"""What the collections of a folder and a gallery share: the cache of reads, and the way from a photo to a crop."""

from __future__ import annotations

import csv
import functools
import io
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..common.arrays import Pixels
from ..common.classes import family_of
from ..formats.video import Video
from ..recordings.output.report_places import still_jpeg
from ..results.tables import Presence, seconds_present
from .collection import Individual, PhotoObject, TableName, VisitRecord

if TYPE_CHECKING:
    from ..detection.detector import Detector

PICTURES = 8  # the most of one individual
STILL_SIDE = 1280  # pixels: the longer side of a camera's picture, at most
LEAST_SCORE = 0.25  # of an object in a photo

_Owner = TypeVar("_Owner", bound="CachedCollection")
_Value = TypeVar("_Value")


def cached(method: Callable[[_Owner], _Value]) -> Callable[[_Owner], _Value]:
    """The method runs once for each version of its collection."""

    @functools.wraps(method)
    def read(self: _Owner) -> _Value:
        return self.remembered(method.__name__, self.version(), lambda: method(self))

    return read


class CachedCollection(ABC):
    def __init__(self, detector: Any) -> None:
        """`detector` is a YOLO model or its path, which is loaded by the first search."""
        self._model = detector
        self._searching = threading.Lock()  # models run one photo at a time
        self._values: dict[str, tuple[object, Any]] = {}  # by name, each with its stamp
        self._locks: dict[str, threading.RLock] = {}

    def remembered(self, name: str, stamp: object, make: Callable[[], _Value]) -> _Value:
        """The value that was made under this name, unless that was at another stamp."""
        with self._locks.setdefault(name, threading.RLock()):
            if name not in self._values or self._values[name][0] != stamp:
                self._values[name] = stamp, make()
            value: _Value = self._values[name][1]
            return value

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def individuals(self) -> Mapping[int, Individual]: ...

    @abstractmethod
    def csv(self, table: TableName) -> bytes: ...

    def names(self) -> list[str]:
        return sorted({one.name for one in self.individuals().values() if one.name}, key=str.casefold)

    def rows(self, table: TableName) -> list[dict[str, str]]:
        return self.remembered(f"rows of {table}", self.version(), lambda: rows_in(self.csv(table)))

    def objects_in(self, photo: Pixels) -> list[PhotoObject]:
        families = {family_of(one.cls) for one in self.individuals().values()}
        with self._searching:
            detector = self._detector
            wanted = [number for number, name in detector.names.items() if family_of(name) in families]
            if not wanted:
                return []
            boxes = detector.detect(photo, wanted, conf=LEAST_SCORE, agnostic_nms=True)
        found = []
        for (left, top, right, bottom), cls, score in zip(boxes.xyxy.tolist(), boxes.cls, boxes.conf, strict=True):
            found.append(PhotoObject(detector.names[int(cls)], (left, top, right - left, bottom - top), float(score)))
        return sorted(found, key=lambda one: -one.box[2] * one.box[3])

    @functools.cached_property
    def _detector(self) -> Detector:
        from ..detection.detector import DEFAULT, Detector

        return Detector(self._model or DEFAULT, optimize=False)


def rows_in(content: bytes) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig", "replace"), newline="")))


def individuals_of(
    objects: Mapping[int, tuple[str | None, str]], visits: Iterable[VisitRecord], covers: Mapping[int, str]
) -> dict[int, Individual]:
    """`objects` has each id's name and class, and `covers` the picture that stands in if its visits have none."""
    by_id = defaultdict(list)
    for visit in visits:
        by_id[visit.id].append(visit)
    individuals = {}
    for id, (name, cls) in sorted(objects.items()):
        own = by_id[id]
        seconds = seconds_present([Presence(id, visit.camera, visit.start, visit.end) for visit in own]) or 0.0
        longest = sorted(own, key=lambda visit: -visit.seconds)[:PICTURES]
        ranked = sorted(
            ((rank, key) for visit in longest for rank, key in enumerate(visit.pictures)), key=lambda one: one[0]
        )
        pictures = [key for _, key in ranked] or ([covers[id]] if id in covers else [])
        individuals[id] = Individual(id, name, cls, own, seconds, pictures[:PICTURES])
    return individuals


def subject_of(photo: Pixels, found: PhotoObject | None, classes: Sequence[str]) -> tuple[Pixels, str]:
    """The crop to search for, and the class among `classes` that it is compared as. They come the commonest first."""
    from ..appearance.crops import cut

    related = [cls for cls in classes if not found or family_of(cls) == family_of(found.cls)]
    if not related:
        raise ValueError(f"No {found.cls if found else 'object'} has been seen, so there is none to find.")
    if found is None:
        return photo, related[0]
    left, top, width, height = found.box
    crop = cut(photo, (left + width / 2, top + height / 2, width, height))
    if crop is None:
        raise ValueError("The box is outside the photo. Pick one of the objects that were found in it.")
    return crop, found.cls if found.cls in related else related[0]


def first_frame(video: Path) -> bytes | None:
    """As a JPEG. None if the video can't be read."""
    with suppress(OSError, ValueError, StopIteration):
        return still_jpeg(next(iter(Video(video))), STILL_SIDE)
    return None
