"""The sightings of one video file, which a later pass over it replaces."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from ..common.recording import Position, Recording
from .database import Database


def former_fingerprints(database: Database, recordings: Sequence[Recording]) -> dict[str, list[str]]:
    """Those under which release 0.2.0 stored each recording, by its present one.

    They covered the file's name, so each stored name is tried. They are hex digits, and present ones begin with x.
    """
    stored = dict(database.run("SELECT DISTINCT fingerprint, file FROM reidplus_sightings WHERE fingerprint < 'g'"))
    names = {PureWindowsPath(file).name for file in stored.values()}  # which takes either slash
    found = {}
    for recording in recordings:
        path = Path(recording.file)
        if names and path.is_file():
            found[recording.fingerprint] = [one for one in _under_names(path, names) if one in stored]
    return found


def _under_names(path: Path, names: set[str]) -> list[str]:
    size = path.stat().st_size
    with path.open("rb") as file:
        content = hashlib.sha256(file.read(2**20))
    fingerprints = []
    for name in sorted(names):
        digest = content.copy()
        digest.update(ascii((name, size)).encode())
        fingerprints.append(digest.hexdigest()[:32])
    return fingerprints


def holders(database: Database, fingerprints: Sequence[str]) -> dict[str, int]:
    """The id of each sighting that earlier passes over a file stored, by its token."""
    statement = "SELECT token, id FROM reidplus_sightings WHERE fingerprint = ?"
    return {token: id for fingerprint in fingerprints for token, id in database.run(statement, fingerprint)}


def clear_span(database: Database, first: Position, last: Position) -> None:
    """Delete what other passes over the file stored of these frames."""
    recording = first.recording
    same_pass = "SELECT 1 FROM reidplus_sightings WHERE fingerprint = ? AND run = ? LIMIT 1"
    if not database.one(same_pass, recording.fingerprint, recording.run):
        for former in former_fingerprints(database, [recording]).get(recording.fingerprint, []):
            statement = "UPDATE reidplus_sightings SET fingerprint = ? WHERE fingerprint = ?"
            database.run(statement, recording.fingerprint, former)
    database.run(
        "DELETE FROM reidplus_sightings WHERE fingerprint = ? AND first_frame <= ? AND last_frame >= ? AND run <> ?",
        *(recording.fingerprint, last.frame, first.frame, recording.run),
    )


def keep_only(
    database: Database, earlier: Sequence[str], kept: Mapping[str, str], recording: Recording, camera: str
) -> set[str]:
    """Of a file's `earlier` tokens, take those that are `kept` into its present pass, and delete the others.

    `kept` has each one's present token. Returns the cameras that they all were of.
    """
    cameras: set[str] = set()
    for token in earlier:
        cameras.update(name for (name,) in database.run("SELECT camera FROM reidplus_sightings WHERE token = ?", token))
        if token in kept:
            columns = "file = ?, fingerprint = ?, began = ?, run = ?, camera = ?, token = ?"
            statement = f"UPDATE reidplus_sightings SET {columns} WHERE token = ?"
            database.run(statement, *recording, camera, kept[token], token)
        else:
            database.run("DELETE FROM reidplus_sightings WHERE token = ?", token)
    return cameras


def rename_cameras(database: Database, renamed: Mapping[str, str]) -> None:
    """A camera that has no sighting left hands what it has learned to its new name, unless that knows something."""
    seeing = {name for (name,) in database.run("SELECT DISTINCT camera FROM reidplus_sightings")} if renamed else set()
    for old, new in renamed.items():
        if old in seeing:
            continue
        if not database.one("SELECT 1 FROM reidplus_cameras WHERE camera = ?", new):
            database.run("UPDATE reidplus_cameras SET camera = ? WHERE camera = ?", new, old)
        database.run("DELETE FROM reidplus_cameras WHERE camera = ?", old)
