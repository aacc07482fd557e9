"""Keeps what waits out a store's outage on disk, so that the next start delivers it if this process ends first."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_state_dir

from ..common import json_files, log
from ..common.recording import Position, Recording
from ..core.tracklet import Tracklet
from .records import Encoder, Merge, Report, Statistics
from .store import Store


def _home(store: Store) -> Path:
    """Not beside the gallery, whose disk may be what fails. It goes by the gallery's serial, and not its address."""
    root = os.environ.get("REIDPLUS_CACHE") or user_state_dir("ultralytics-reid-plus", False)
    return Path(root).expanduser() / "waiting" / str(store.serial)


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / "owner.lock", timeout=0, thread_local=False)


class Spool:
    """A folder with a file for each record, which is locked while its process lives."""

    def __init__(self, store: Store) -> None:
        self.folder, self._names = _home(store) / uuid.uuid4().hex, set[str]()
        self._lock: BaseFileLock | None = None

    def keep(self, reports: Sequence[Report], merges: Sequence[Merge]) -> bool:
        """Make the folder hold just these. Says whether it does."""
        records: dict[str, object] = {f"{v.last_seen:.6f}-{v.token}-{v.id}.visit": v for v in reports}
        records |= {f"{merge.id}-{merge.into}.merge": merge for merge in merges}
        try:
            if records and self._lock is None:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                self._lock = _lock(self.folder).acquire().lock
            for name in records.keys() - self._names:
                json_files.write(records[name], self.folder / name)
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
            self._lock.release()
            self._lock = None
            shutil.rmtree(self.folder, ignore_errors=True)
        return True

    def __bool__(self) -> bool:
        return bool(self._names)


def deliver(store: Store) -> None:
    """Store what processes that have ended left waiting."""
    for folder in sorted({file.parent for file in _home(store).glob("*/*.visit")}):
        try:
            with _lock(folder):
                files = sorted(folder.glob("*.visit")), sorted(folder.glob("*.merge"))
                reports = [_report(json_files.read(file)) for file in files[0]]
                with store.writing() as revision:
                    store.take_ids(0, max((report.id for report in reports), default=0))  # if it is an older backup
                    store.record(reports, [Merge(*json_files.read(file)) for file in files[1]], revision)
                for file in (*files[0], *files[1]):
                    file.unlink()
        except Timeout:
            continue
        except (OSError, ValueError) as error:
            log.warn(f"the sightings in {folder} go on waiting for the gallery. {error}")
            continue
        shutil.rmtree(folder, ignore_errors=True)
        log.info(f"{len(reports)} sightings that were waiting for the gallery are now stored.")


def _report(keys: Any) -> Report:
    views = keys["views"]
    learned = None
    if isinstance(views, dict):  # as release 0.2.0 kept them
        pairs = zip(views["vectors"], views["weights"], strict=True)
        views = [Tracklet(vector, weight, views["clean"], camera=keys["camera"]) for vector, weight in pairs]
    else:
        views = [Tracklet(*look) for look in views]
        learned = keys["learned"] and Statistics.from_json(keys["learned"])
    span = keys["span"] and tuple(Position(Recording(*recording), *place) for recording, *place in keys["span"])
    return Report(**keys | {"encoder": Encoder(**keys["encoder"]), "views": views, "span": span, "learned": learned})
