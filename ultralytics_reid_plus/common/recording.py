"""A video file as the source of sightings: which one it is, and when it was filmed."""

from __future__ import annotations

import hashlib
import uuid
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from . import log


class Recording(NamedTuple):
    file: str
    fingerprint: str  # of its name and content, so the same in another folder
    began: float  # the real time of its first frame
    run: str  # differs for each pass over it

    @classmethod
    def of(cls, path: Path, start: datetime | None = None, quiet: bool = False) -> Recording:
        with path.open("rb") as file:
            fingerprint = hashlib.sha256(
                file.read(2**20) + ascii((path.name, path.stat().st_size)).encode()
            ).hexdigest()[:32]
        text = str(path.parent.resolve() / path.name).encode(errors="replace").decode()
        return cls(text, fingerprint, start.timestamp() if start else _creation_time(path, quiet), uuid.uuid4().hex)


class Position(NamedTuple):
    recording: Recording
    frame: int  # from 1
    second: float


def _creation_time(path: Path, quiet: bool) -> float:
    import av

    duration = 0.0
    try:
        with av.open(str(path)) as container:
            duration, stated = (container.duration or 0) / av.time_base, container.metadata.get("creation_time", "")
        return datetime.fromisoformat(stated.replace("Z", "+00:00")).timestamp()
    except (av.FFmpegError, ValueError):
        if not quiet:
            log.warn_once(
                f"{path.name} doesn't say when it was filmed, so such files count as ending when they were last "
                "changed. 'reidplus track --start' gives the real time.",
                topic="creation time",
            )
        return path.stat().st_mtime - duration


def clock_text(seconds: float) -> str:
    """A time in the footage, as a player shows it."""
    return f"{int(seconds) // 3600}:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"
