"""Keeps records on disk while a gallery is down, so that the next start stores them if this process ends first."""

from __future__ import annotations

import base64
import json
import shutil
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout
from pydantic import TypeAdapter

from ...common import limits, log, paths
from ...formats import json_files
from ..store.identities import Record, Store
from ..store.records import Merge, UnavailableError, VisitReport
from ..store.reruns import Replacement

# The type in a file, by its suffix, in the order of delivery. Only release 0.3.0 and earlier wrote `.visit`.
_KINDS = {".visit": VisitReport, ".report": VisitReport, ".merge": Merge, ".file": Replacement}


def _home(store: Store) -> Path:
    """Not beside the gallery, whose disk may be what fails. It is named by the gallery's serial, not its address."""
    return paths.state_folder() / "waiting" / str(store.serial)


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / "owner.lock", timeout=0, mode=0o600, thread_local=False)


class Spool:
    """A folder with a file for each record, which is locked while its process lives."""

    def __init__(self, store: Store) -> None:
        self.folder = _home(store) / f"{time.time_ns()}-{uuid.uuid4().hex}"  # they are delivered in this order
        self._names = set[str]()
        self._lock: BaseFileLock | None = None

    def keep(self, waiting: Sequence[Record]) -> bool:
        """Make the folder hold just these. Says whether it does."""
        records = {_name(record): record for record in waiting}
        try:
            if records and self._lock is None:
                for folder in (self.folder.parents[1], self.folder.parent, self.folder):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                self._lock = _lock(self.folder).acquire().lock
            for name in records.keys() - self._names:
                json_files.write(records[name], self.folder / name, type(records[name]))
                self._names.add(name)
            for name in self._names - records.keys():
                (self.folder / name).unlink(missing_ok=True)
                self._names.remove(name)
        except OSError as error:
            log.warn_once(
                f"waiting sightings can't be kept on disk ({error}). Set REIDPLUS_CACHE to a folder.", "spool"
            )
            return False
        if not records and self._lock is not None:
            self._release()
            shutil.rmtree(self.folder, ignore_errors=True)
        return True

    def deliver(self, store: Store) -> None:
        """Store the folder's records, and delete it. It stays if the store is unavailable."""
        try:
            _deliver(self.folder, store)
        except UnavailableError:
            raise
        except (OSError, ValueError) as error:
            log.warn(f"the sightings in {self.folder} go on waiting for the gallery. {error}")
            self._release()
        else:
            self.keep([])

    def __len__(self) -> int:
        return len(self._names)

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.release()
        self._lock = None


def deliver(store: Store) -> None:
    """Store what processes that have ended left waiting."""
    for folder in sorted({file.parent for suffix in _KINDS for file in _home(store).glob(f"*/*{suffix}")}):
        try:
            with _lock(folder):
                count = _deliver(folder, store)
        except Timeout:
            continue
        except (OSError, ValueError) as error:
            log.warn(f"the sightings in {folder} go on waiting for the gallery. {error}")
            continue
        shutil.rmtree(folder, ignore_errors=True)
        log.info(f"{count} sightings and merges that were waiting for the gallery are now stored.")


def _deliver(folder: Path, store: Store) -> int:
    files = [file for suffix in _KINDS for file in sorted(folder.glob(f"*{suffix}"))]
    with store.writing() as revision:
        records = [_read(file) for file in files]
        ids = [id for record in records for id in _ids(record) if id <= limits.STORED_IDS]
        store.take_ids(0, max(ids, default=0))  # the gallery may be an older backup
        store.record(records, revision)
    for file in files:
        file.unlink()
    return len(files)


def _name(record: Record) -> str:
    if isinstance(record, VisitReport):
        # They are stored in the order of their names, and one that absorbs a sighting must come after that.
        return f"{record.last_seen:.6f}-{int(bool(record.absorbed))}-{record.token}-{record.id}.report"
    return f"{record.id}-{record.into}.merge" if isinstance(record, Merge) else f"{record.recording.run}.file"


def _ids(record: Record) -> list[int]:
    if isinstance(record, Replacement):
        return [report.id for report in record.reports]
    return [record.id, record.into or 0] if isinstance(record, Merge) else [record.id]


def _read(file: Path) -> Record:
    record: Record = _read_old_report(file) if file.suffix == ".visit" else json_files.read(file, _KINDS[file.suffix])
    return record


def _read_old_report(file: Path) -> VisitReport:
    """Release 0.3.0 wrote bytes and arrays in another form, no length, and other statistics of its camera."""

    def decode(keys: dict[str, Any]) -> Any:
        if "array" in keys:
            return np.frombuffer(keys["array"], keys["type"]).reshape(keys["shape"])
        return base64.b64decode(keys["bytes"]) if "bytes" in keys else keys

    keys = json.loads(file.read_bytes(), object_hook=decode)
    report = TypeAdapter(VisitReport).validate_python(keys | {"learned": None})
    report.seconds = report.period.last - report.period.first
    return report
