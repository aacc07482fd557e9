"""The public gallery."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..common.settings import read_settings
from ..corrections.commands import Command, parse, visit_number
from . import corrections, enrolment, export, pages
from .export import When
from .live import spool
from .store import backup, queries
from .store.identities import Store
from .store.records import Correction, Enrolment, Hit, Listing, NameCheck, Sighting

if TYPE_CHECKING:
    from .photos import Photo
    from .search import PhotoSearch

Who = int | str  # an id or a name; where a visit will do, also its number, such as "v12"
File = str | os.PathLike[str]


class Gallery:
    """Names for known objects, in the store that a tracker's `gallery` key points to.

    Args:
        address: A SQLite file, a `postgresql://` URL, or "memory".
        model: As the tracker's `model` key. "auto" is the encoder that the gallery has recorded for a class, if any.
        detector: A YOLO model or its path. With one, photos are searched for their subject; without, they are crops.
        device: Where the encoder runs.
        thumbnails: Whether to store a small picture of each name.
        class_kinds: As the tracker's key.
        class_aliases: As the tracker's key.
        create: Whether to make the gallery if there is none.
    """

    def __init__(
        self,
        address: File,
        model: File | Mapping[str, Any] = "auto",
        *,
        detector: Any = None,
        device: Any = None,
        thumbnails: bool = True,
        class_kinds: Mapping[str, str] | None = None,
        class_aliases: Mapping[Any, int | str] | None = None,
        create: bool = True,
    ) -> None:
        keys = {"gallery": os.fspath(address), "model": model, "device": device, "thumbnails": thumbnails}
        self._settings = read_settings(keys | {"class_kinds": class_kinds, "class_aliases": class_aliases})
        self._detector = detector
        self._store = Store(os.fspath(address), create)
        spool.deliver(self._store)
        if model != "auto" or detector is not None:  # so that a wrong path is an error now
            _ = self._matcher

    @property
    def store(self) -> Store:
        """For the package's own readers. It is no part of the public interface."""
        return self._store

    def __enter__(self) -> Gallery:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.database.close()

    def enroll(self, name: str, photos: Photo | Iterable[Photo], cls: str = "person") -> Enrolment:
        """Add photos to a name: a folder, paths, BGR arrays or PIL images. Each one skipped is also a warning."""
        return self._matcher.enroll(name, photos, cls)

    def check(self, cls: str = "person") -> list[NameCheck]:
        """For each name: whether its photos recognise each other, and which names it is easily confused with."""
        return self._matcher.check(cls)

    def identify(
        self, crops: Photo | Iterable[Photo], cls: str = "person", *, camera: str | None = None
    ) -> list[tuple[str | None, float]]:
        """For each crop: its name or None, and its cosine to the nearest name, which is NaN if there is none."""
        return self._matcher.identify(crops, cls, camera)

    def search(self, photo: Photo, cls: str | None = None, top: int = 5, *, camera: str | None = None) -> list[Hit]:
        """The identities most like a photo. The default class is person, or the gallery's own if it has no people."""
        if top < 1:
            raise ValueError(f"'top' is {top}, but must be 1 or more.")
        with self._store.database.transaction():
            classes = sorted(self._store.encoders(), key=lambda name: (name != "person", name))
        return self._matcher.search(photo, cls or [*classes, "person"][0], top, camera)

    def identities(self) -> list[Listing]:
        return queries.listings(self._store)

    def sightings(self) -> list[Sighting]:
        return queries.sightings(self._store)

    def name(self, who: Who, name: str) -> int:
        """Name or rename an identity or a visit, or add it to a name that exists. Returns the name's id.

        It warns if that conflicts with what was taught before.
        """
        return self._add("name", who, name).id

    def reject(self, who: Who, name: str | None = None) -> int:
        """Say that a visit or an identity was not of a name, by default its present one. Returns its id now."""
        return self._add("reject", who, *filter(None, [name])).id

    def corrections(self) -> list[Correction]:
        return corrections.listed(self._store)

    def undo(self, number: int | None = None) -> Correction:
        """Take back a correction, by default the latest."""
        return corrections.undo(self._store, number)

    def merge(self, who: Who, into: Who) -> tuple[int, int]:
        """Make two identities one. Returns the id that ends, and the one that stays."""
        with self._store.database.transaction(write=True):
            ids = corrections.id_of(self._store, str(who)), self._add("merge", who, into).id
        return ids

    def differ(self, who: Who, other: Who) -> None:
        """Say that two identities are two objects, so that they are not asked about or grouped again."""
        self._add("differ", who, other)

    def split(self, who: Who, frame: int | None = None, file: str | None = None) -> int:
        """Give an identity's visits from a frame on, or from the visit `who` on, a new id. Returns that."""
        return self._add("split", who, frame=frame, file=file).id

    def swap(self, who: Who, other: Who, frame: int | None = None, file: str | None = None) -> None:
        """Exchange two identities' visits from a frame on, or from the visit `who` on."""
        self._add("swap", who, other, frame=frame, file=file)

    def drop(self, *whom: Who) -> None:
        """Leave identities or visits out of all lists and matching. Unlike `forget`, it can be undone."""
        self._add("drop", *whom)

    def correct(self, command: Command) -> list[str]:
        """Carry out any correction, and say what it did."""
        if command.verb == "list":
            return [f"{one.number}. {one}" for one in self.corrections()] or ["No corrections."]
        if command.verb == "undo":
            return [f"Took back {self.undo(command.number)}"]
        if command.verb == "merge":
            who = command.whom[0]
            ended, kept = self.merge(*command.whom)
            return [f"{who if visit_number(who) else f'id {ended}'} is now part of id {kept}"]
        done = corrections.add(self._store, command)
        if command.verb == "name":
            return [f"{command.whom[0]} is now {done[0].name}, id {done[0].id}"]
        if command.verb == "differ":
            return [f"{command.whom[0]} and {command.whom[1]} stay apart"]
        if command.verb == "reject":
            return [str(done[0])]
        return [f"{one}: done, for {', '.join(f'v{visit}' for visit in one.visits) or 'no visit'}" for one in done]

    def forget(self, *whom: Who) -> list[int]:
        """Delete identities for good. Returns their ids."""
        return enrolment.forget(self._store, list(map(str, whom)))

    def export(self, output: File | TextIO, since: When = None, until: When = None) -> int:
        """Write the sightings as CSV, from the day or time `since` through `until`. Returns how many there are."""
        span = export.span_of(since, until)
        if not isinstance(output, (str, os.PathLike)):
            return export.write_sightings(self._store, output, span)
        with _ending_in(output, ".csv").open("w", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
            return export.write_sightings(self._store, file, span)

    def export_tables(self, folder: File, since: When = None, until: When = None) -> int:
        """Write `identities.csv`, `hours.csv` and `moves.csv` into a folder. Returns how many identities were seen."""
        tables = export.gallery_tables(self._store, self._settings.visit_gap, export.span_of(since, until))
        export.write_tables(tables, Path(folder).expanduser())
        return len(tables.identities)

    def report(self, output: File = "gallery.html", most: int = 2000) -> None:
        """Write one self-contained page of the identities and their visits."""
        _ending_in(output, ".html").write_text(pages.page(self._store, most), encoding="utf-8")

    def backup(self, output: File) -> None:
        """Copy the gallery into a new SQLite file, which is a gallery itself. Trackers may go on meanwhile."""
        backup.backup(self._store, Path(output).expanduser())

    def _add(self, verb: str, *words: Who, frame: int | None = None, file: str | None = None) -> Correction:
        return corrections.add(self._store, parse(verb, list(map(str, words)), frame, file))[0]

    @cached_property
    def _matcher(self) -> PhotoSearch:
        from .search import PhotoSearch

        return PhotoSearch(self._store, self._settings, self._detector)


def _ending_in(file: File, suffix: str) -> Path:
    """So that a slip can't overwrite the gallery itself."""
    if Path(file).suffix.lower() != suffix:
        raise ValueError(f"The output {file} must end in {suffix}.")
    return Path(file)
