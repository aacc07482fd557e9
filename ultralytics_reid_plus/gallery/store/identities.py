"""Reading and changing a gallery. One body of SQL serves both databases.

Every change takes the next revision, under a lock, and marks the rows that it touched with it. So "all rows after the
revision that I last saw" is exactly what a running process has missed.
"""

from __future__ import annotations

import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...common import limits, log, paths
from ...common.arrays import Floats
from ...common.classes import Space
from ...core.tracklet import Tracklet
from . import cameras, corrections, reruns, sightings
from .cameras import Cameras
from .corrections import VISIBLE
from .database import Database
from .postgres import PostgresDatabase
from .records import (
    DETAILED,
    UNKNOWN_CAMERA,
    UNKNOWN_COSINE,
    Encoder,
    Entry,
    GalleryError,
    Merge,
    Period,
    StoreChanges,
    VisitReport,
    brief_appearance,
    check_encoder,
    folded,
    pack,
    unpack,
)
from .reruns import Replacement
from .sightings import period_of
from .sqlite import SqliteDatabase

Record = VisitReport | Merge | Replacement
MEMORY = "memory"
_TIMES = "first_seen, last_seen, first_filmed, last_filmed"
_REFERENCES = (
    ("sightings", "id"),
    ("corrections", "holder"),
    ("corrections", "denied"),
    ("gone", "merged_into"),
)
_VIEWS = "camera, learned, weights, clean, enrolled, photos"


def locate(address: str) -> str:
    """The address in a form that is equal for the same gallery."""
    if address.lower() == MEMORY:
        return MEMORY
    if address.startswith(("postgresql://", "postgres://")):
        return address
    if "://" in address:
        raise GalleryError(f"The gallery is '{log.redacted(address)}', but must be a file, memory or postgresql://...")
    paths.check(address, "The gallery's path")
    return str(Path(address).expanduser().resolve())


@cache
def _in_memory(process: int) -> Database:
    return SqliteDatabase(None)


@dataclass
class IdentityRow:
    """An identity, whole."""

    id: int
    cls: str
    learned: Tracklet | None = None
    enrolled: Floats | None = None  # (photos, width)
    name: str | None = None
    enrolled_name: str | None = None  # that it has without any correction
    first_seen: float | None = None
    last_seen: float | None = None
    thumbnail: bytes | None = None
    filmed: Period | None = None

    def seen(self, first: float | None, last: float | None, filmed: Period | None) -> None:
        self.filmed = filmed.joined(self.filmed) if filmed else self.filmed
        self.first_seen = min((t for t in (self.first_seen, first) if t is not None), default=None)
        self.last_seen = max((t for t in (self.last_seen, last) if t is not None), default=None)


class Store:
    def __init__(self, address: str, create: bool = True) -> None:
        self.address = address = locate(address)
        if address == MEMORY:
            self.database = _in_memory(os.getpid())
        else:
            self.database = PostgresDatabase(address) if "://" in address else SqliteDatabase(Path(address))
        try:
            self.database.prepare(create)
            with self.database.transaction():
                self.serial = self.database.serial = self.counter("serial")
        except BaseException:
            self.database.close()
            raise

    def reopen(self, last_id: int, revision: int) -> None:
        """After the file was deleted, or put back from a backup: make it again if need be, and go on counting."""
        self.database.close()
        self.database.prepare(create=True)
        with self.database.transaction(write=True):
            if self.counter("serial") != self.serial:
                raise GalleryError(f"{self.database.label} is another gallery now. Restart the tracker to use it.")
            self.take_ids(0, last_id)
            self.database.run("UPDATE reidplus_counters SET value = value + ? WHERE name = 'revision'", revision)

    @contextmanager
    def writing(self) -> Iterator[int]:
        """A transaction, and its revision."""
        with self.database.transaction(write=True):
            yield self.database.count_up("revision")

    def counter(self, name: str) -> int:
        return int(self.database.one("SELECT value FROM reidplus_counters WHERE name = ?", name)[0])

    def take_ids(self, count: int, after: int = 0) -> range:
        """Ids that nobody else will get: fewer than asked for, or none, when they run out."""
        first = max(self.counter("next_id"), after + 1)
        ids = range(first, min(first + count, limits.STORED_IDS + 1))
        self.database.run("UPDATE reidplus_counters SET value = ? WHERE name = 'next_id'", first + len(ids))
        return ids

    def return_ids(self, unused: range) -> None:
        """Possible only if nobody has taken later ones."""
        statement = "UPDATE reidplus_counters SET value = ? WHERE name = 'next_id' AND value = ?"
        self.database.run(statement, unused.start, unused.stop)

    def encoders(self) -> dict[str, Encoder]:
        columns = "class, encoder, label, signature, patterns, model, family, sample_cosine"
        return {
            cls: Encoder(key, label, unpack(blob, patterns), model, family, cosine)
            for cls, key, label, blob, patterns, model, family, cosine in self.database.run(
                f"SELECT {columns} FROM reidplus_classes"
            )
        }

    def register(self, cls: str, encoder: Encoder, known: dict[str, Encoder]) -> None:
        """Record which encoder a class's vectors come from, or refuse another. `known` is kept up to date."""
        check_encoder(cls, known.get(cls), encoder)
        if cls not in known:
            same = next((other for other in known.values() if other.same_as(encoder)), encoder)
            kept = known[cls] = replace(encoder, key=same.key, label=same.label, signature=same.signature)
            values = (cls, kept.key, kept.label, len(kept.signature), pack(kept.signature), kept.model, kept.family)
            self.database.run(
                "INSERT INTO reidplus_classes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *values, kept.sample_cosine
            )
        elif known[cls].sample_cosine == UNKNOWN_COSINE:
            statement = "UPDATE reidplus_classes SET sample_cosine = ? WHERE class = ?"
            self.database.run(statement, encoder.sample_cosine, cls)

    def snapshot(self, period: Period, most: int, after: float = -math.inf) -> StoreChanges:
        """The named identities, and the `most` latest of those filmed in a period, and first `after` a time."""
        # The conditions on `name` are spelt so that SQLite walks the right index, and sorts nothing.
        latest = (
            "WHERE COALESCE(name, '') = '' AND last_filmed >= ? AND first_filmed <= ? AND first_filmed > ? "
            f"AND {VISIBLE} ORDER BY last_filmed DESC, id DESC LIMIT ? OFFSET ?"
        )
        with self.database.transaction():
            entries = self.names() + self._entries(latest, *period, after, min(most, DETAILED), 0)
            brief = f"SELECT id, class, camera, {self.database.mean_out}, {_TIMES} FROM reidplus_identities {latest}"
            for id, cls, camera, mean, first, last, *filmed in self.database.run(
                brief, *period, after, max(most - DETAILED, 0), DETAILED
            ):
                appearance = mean and brief_appearance(self.database.decode_mean(mean), camera or UNKNOWN_CAMERA, id)
                entries.append(Entry(id, cls, None, first, last, period_of(*filmed), appearance or None))
            return StoreChanges(self.counter("revision"), self.encoders(), entries[::-1])

    def cameras(self) -> dict[Space, Cameras]:
        with self.database.transaction():
            return cameras.read(self.database, self.encoders())

    def latest_merges(self, most: int) -> dict[int, int]:
        """By the id that is gone, the one that it became. The oldest come first."""
        statement = "SELECT id, merged_into FROM reidplus_gone WHERE merged_into NOTNULL ORDER BY revision DESC LIMIT ?"
        with self.database.transaction():
            return dict(reversed(list(self.database.run(statement, most))))

    def names(self) -> list[Entry]:
        return self._entries("WHERE name > ''")

    def changes(self, seen: int, revision: int) -> StoreChanges:
        """What happened after revision `seen`, up to the latest finished `revision`."""
        if revision == seen:
            return StoreChanges(seen)
        gone = self.database.run("SELECT id, merged_into FROM reidplus_gone WHERE revision > ? ORDER BY revision", seen)
        merges = [Merge(*row) for row in gone]
        return StoreChanges(
            revision,
            self.encoders(),
            self._entries(f"WHERE revision > ? AND {VISIBLE} ORDER BY revision", seen),
            merges,
        )

    def record(self, records: Iterable[Record], revision: int) -> None:
        """A record that can never be stored is left out, and takes no other with it."""
        known = self.encoders()
        for record in records:
            self.database.run("SAVEPOINT record")
            try:
                self._apply(record, known, revision)
            except Exception as error:
                if self.database.may_pass(error):
                    raise
                self.database.run("ROLLBACK TO record")
                log.warn_once(f"some sightings can't be stored, and are left out: {error}", type(error).__name__)
                known = self.encoders()
            self.database.run("RELEASE record")

    def redate(self, ids: Iterable[int], revision: int) -> None:
        """Take in that sightings of some identities were replaced, or given other times."""
        statement = "UPDATE reidplus_identities SET first_filmed = ?, last_filmed = ?, revision = ? WHERE id = ?"
        for id in ids:
            if period := sightings.period(self.database, id):
                self.database.run(statement, *period, revision, id)

    def _apply(self, record: Record, known: dict[str, Encoder], revision: int) -> None:
        if isinstance(record, VisitReport):
            self._record(record, known, revision)
        elif isinstance(record, Merge):
            self.merge(record.id, record.into or record.id, revision)
        else:
            earlier = reruns.of_other_runs(self.database, record.recording)
            for report in reruns.make_room(self.database, earlier, record.reports):
                self._record(report, known, revision)
            for merge in record.merges:
                self._apply(merge, known, revision)
            self.redate({one.id for one in earlier}, revision)

    def _record(self, report: VisitReport, known: dict[str, Encoder], revision: int) -> None:
        if (id := self.current(report.id)) is None:
            return  # it was forgotten, and must stay so
        row = self.read(id) or IdentityRow(id, report.cls)
        self.register(report.cls, report.encoder, known)
        comparable = known[row.cls].key == known[report.cls].key
        stated = row.name is not None or (row.cls != report.cls and id in sightings.corrected(self.database))
        if not stated:  # its class is that of most of its boxes, which may change, and the model with it
            row.cls = report.cls
            row.learned = row.learned if comparable else None
        better = row.name is None and report.clean and not (row.learned and row.learned.clean)
        if better or (not row.thumbnail and row.enrolled is None):
            row.thumbnail = report.thumbnail or row.thumbnail
        if comparable or not stated:
            row.learned = folded(row.learned, report.views)
        row.seen(report.first_seen, report.last_seen, report.period)
        self.write(row, revision)
        own_id = report.id if id == report.id or self.read(report.id) else id  # a hidden identity keeps its row
        if stated and not comparable and own_id == id:
            report = replace(report, views=[])
        sightings.write(self.database, id, replace(report, pictures=[]) if self.address == MEMORY else report, own_id)
        if report.learned is not None:
            space = Space(known[report.cls].key, report.encoder.family or "")
            cameras.write(self.database, report.camera, space, report.learned)

    def current(self, id: int) -> int | None:
        """The id after any merges, or None if it was deleted."""
        while (gone := self.database.one("SELECT merged_into FROM reidplus_gone WHERE id = ?", id)) is not None:
            if (id := gone[0]) is None:
                return None
        return id

    def read(self, id: int) -> IdentityRow | None:
        columns = f"class, name, enrolled_name, first_seen, last_seen, thumbnail, first_filmed, last_filmed, {_VIEWS}"
        found = self.database.one(
            f"SELECT {columns} FROM reidplus_identities JOIN reidplus_views USING (id) WHERE id = ?", id
        )
        if found is None:
            return None
        cls, name, enrolled_name, first_seen, last_seen, thumbnail, first_filmed, last_filmed, *views = found
        learned, enrolled = _views(id, *views)
        filmed = period_of(first_filmed, last_filmed)
        return IdentityRow(id, cls, learned, enrolled, name, enrolled_name, first_seen, last_seen, thumbnail, filmed)

    def write(self, row: IdentityRow, revision: int) -> None:
        learned = row.learned
        enrolled = row.enrolled
        identity = {
            "class": row.cls,
            "name": row.name,
            "enrolled_name": row.enrolled_name,
            "first_seen": row.first_seen,
            "last_seen": row.last_seen,
            "first_filmed": row.filmed and row.filmed.first,
            "last_filmed": row.filmed and row.filmed.last,
            "revision": revision,
            "mean": learned and self.database.encode_mean(learned.vector),
            "camera": learned and learned.camera,
        }
        self._put("reidplus_identities", row.id, identity)
        views = {
            "learned": pack(learned.mean) if learned else b"",
            "weights": np.array([learned.weight] if learned else [], "<f4").tobytes(),
            "clean": int(bool(learned and learned.clean)),
            "enrolled": None if enrolled is None else pack(enrolled),
            "photos": 0 if enrolled is None else len(enrolled),
            "thumbnail": row.thumbnail,
        }
        self._put("reidplus_views", row.id, views)

    def merge(self, gone: int, into: int, revision: int) -> None:
        """A tracker found that two ids are one object. It is no correction, and the first need not be stored yet."""
        old_id, new_id = self.current(gone), self.current(into)
        if old_id is None or new_id is None or old_id == new_id:
            return
        if (old := self.read(old_id)) is not None:
            new, known = self.read(new_id) or IdentityRow(new_id, old.cls), self.encoders()
            if known[old.cls].key != known[new.cls].key or (old.name and new.name):
                return
            new.learned = folded(new.learned, filter(None, [old.learned]))
            new.seen(old.first_seen, old.last_seen, old.filmed)
            photos = [part for part in (new.enrolled, old.enrolled) if part is not None]
            new.enrolled = np.concatenate(photos) if photos else None
            new.name, new.thumbnail = new.name or old.name, new.thumbnail or old.thumbnail
            new.enrolled_name = new.enrolled_name or old.enrolled_name
            self.database.run("UPDATE reidplus_identities SET name = NULL WHERE id = ?", old_id)
            self.write(new, revision)
            # A visit that a correction gave to the new id keeps the old as its own, so that `undo` still parts them.
            own = "UPDATE reidplus_sightings SET own_id = ? WHERE own_id = ? AND id != ?"
            self.database.run(own, new_id, old_id, new_id)
            for table, column in _REFERENCES:
                self.database.run(f"UPDATE reidplus_{table} SET {column} = ? WHERE {column} = ?", new_id, old_id)
            self.discard([old_id])
        self.database.run("INSERT INTO reidplus_gone VALUES (?, ?, ?)", old_id, new_id, revision)

    def delete(self, ids: Sequence[int], revision: int) -> None:
        for id in ids:  # the names that it was said not to be lose that lesson
            denied = "SELECT denied FROM reidplus_corrections WHERE holder = ?"
            self.database.run(f"UPDATE reidplus_identities SET revision = ? WHERE id IN ({denied})", revision, id)
        ids = [*ids, *(member for id in ids for member in corrections.members(self.database, id))]
        for id in ids:
            sightings.hand_over(self.database, id)
        self.discard(ids)
        corrections.hide(self.database, dict.fromkeys(ids), revision)

    def forget(self, ids: Sequence[int], revision: int) -> None:
        """Delete identities, and the statistics of their cameras, which may hold their views."""
        for id in ids:
            sightings.note_forgotten(self.database, id)
            seen = "SELECT camera FROM reidplus_sightings WHERE id = ?"
            self.database.run(f"DELETE FROM reidplus_cameras WHERE camera IN ({seen})", id)
        self.delete(ids, revision)

    def touch(self, ids: Iterable[int], revision: int) -> None:
        """Have running trackers read some identities again."""
        for id in ids:
            self.database.run("UPDATE reidplus_identities SET revision = ? WHERE id = ?", revision, id)

    def new_row(self, cls: str) -> IdentityRow:
        """With a new id. It is not stored yet."""
        if not (ids := self.take_ids(1)):
            raise GalleryError(f"The gallery has used all its {limits.STORED_IDS} ids. Start a new one.")
        return IdentityRow(ids[0], cls)

    def named(self, name: str) -> IdentityRow | None:
        found = self.database.one("SELECT id FROM reidplus_identities WHERE name = ?", name)
        return None if found is None else self.read(found[0])

    def name_of(self, id: int) -> str | None:
        found = self.database.one("SELECT name FROM reidplus_identities WHERE id = ?", id)
        return found[0] if found else None

    def ids_of_class(self, cls: str) -> list[int]:
        """The hidden ones too."""
        return [id for (id,) in self.database.run("SELECT id FROM reidplus_identities WHERE class = ?", cls)]

    def unregister(self, cls: str, family: str | None) -> None:
        """Forget a class's encoder, and what the cameras have learned of its family."""
        self.database.run("DELETE FROM reidplus_classes WHERE class = ?", cls)
        self.database.run("DELETE FROM reidplus_cameras WHERE family = ?", family)

    def renew_serial(self) -> None:
        """Make a copy a gallery of its own, to which the original's trackers and waiting sightings don't write."""
        self.serial = secrets.randbits(62)
        self.database.run("UPDATE reidplus_counters SET value = ? WHERE name = 'serial'", self.serial)

    def discard(self, ids: Sequence[int]) -> None:
        """Delete without telling other processes."""
        for id in ids:
            self.database.run("DELETE FROM reidplus_identities WHERE id = ?", id)

    def expire(self, before: float, revision: int) -> bool:
        """Delete the unnamed identities, and all sightings, last seen before a time. Says whether there were any."""
        merged = "SELECT id FROM reidplus_gone WHERE merged_into NOTNULL"  # these go with the identity that they are in
        statement = f"SELECT id FROM reidplus_identities WHERE name ISNULL AND last_seen < ? AND id NOT IN ({merged})"
        rows = self.database.run(statement, before)
        self.delete(ids := [id for (id,) in rows], revision)
        deleted: Any = self.database.run("DELETE FROM reidplus_sightings WHERE last_seen < ?", before)
        self.database.run("DELETE FROM reidplus_cameras WHERE camera NOT IN (SELECT camera FROM reidplus_sightings)")
        return bool(ids or deleted.rowcount)

    def retain(self, days: float) -> None:
        """Expire what is older, and remove it from the disk too."""
        with self.writing() as revision:
            expired = self.expire(time.time() - 86400 * days, revision)
        if expired:
            self.database.scrub()

    def _put(self, table: str, id: int, values: dict[str, Any]) -> None:
        marks = ", ".join(self.database.mean_in if column == "mean" else "?" for column in values)
        updates = ", ".join(f"{column} = excluded.{column}" for column in values)
        insert = f"INSERT INTO {table} (id, {', '.join(values)}) VALUES (?, {marks})"
        self.database.run(f"{insert} ON CONFLICT (id) DO UPDATE SET {updates}", id, *values.values())

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        source = "reidplus_identities JOIN reidplus_views USING (id)"
        rows = self.database.run(f"SELECT id, class, name, {_TIMES}, {_VIEWS} FROM {source} {condition}", *values)
        entries = []
        for id, cls, name, first, last, first_filmed, last_filmed, *views in list(rows):
            appearance, enrolled = _views(id, *views)
            known = name and corrections.known(self.database, id, name, enrolled)
            entries.append(Entry(id, cls, name, first, last, period_of(first_filmed, last_filmed), appearance, known))
        return entries


def _views(
    id: int, camera: str | None, learned: bytes, weights: bytes, clean: int, enrolled: bytes | None, photos: int
) -> tuple[Tracklet | None, Floats | None]:
    appearance = None
    if weights:
        (weight,) = np.frombuffer(weights, "<f4").tolist()
        appearance = Tracklet(unpack(learned, 1)[0], weight, bool(clean), camera=camera or UNKNOWN_CAMERA, id=id)
    return appearance, None if enrolled is None else unpack(enrolled, photos)
