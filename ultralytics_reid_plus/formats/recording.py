"""A video file as the source of sightings: which one it is, and when it was filmed."""

from __future__ import annotations

import hashlib
import re
import uuid
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from .packets import open_container
from .video import Video

APPLE_TAG = "its QuickTime creation date"
CREATION_TAG = "its creation time"
ANDROID_TAG = "its creation time, less its length"
LAST_CHANGE = "the time of its last change, less its length"
SAMPLE_BYTES = 2**20
FIRST_BELIEVED_YEAR = 1972  # a clock that was never set counts from 1904 or 1970
MATROSKA_EPOCH = datetime(2001, 1, 1, tzinfo=timezone.utc)


class Recording(NamedTuple):
    file: str
    fingerprint: str  # of its content, so the same under another name
    began: float  # the real time of its first frame
    run: str  # a token that differs each time the file is tracked

    @classmethod
    def of(cls, path: Path, began: float) -> Recording:
        text = str(path.parent.resolve() / path.name).encode(errors="replace").decode()
        return cls(text, _fingerprint(path), began, uuid.uuid4().hex)


class Position(NamedTuple):
    recording: Recording
    frame: int  # from 1
    second: float


class Start(NamedTuple):
    time: float  # the real time of a file's first frame
    origin: str  # APPLE_TAG, CREATION_TAG, ANDROID_TAG or LAST_CHANGE


def start_of(path: Path, seconds: float | None = None, zone: tzinfo | None = None) -> Start:
    """When a video was filmed. `seconds` is its length, if that is known."""
    clock = clock_reading(path, zone)
    if clock is not None:
        return Start(clock[0].timestamp(), clock[1])
    changed = path.stat().st_mtime
    return Start(changed - (_duration(path) if seconds is None else seconds), LAST_CHANGE)


def clock_reading(path: Path, zone: tzinfo | None) -> tuple[datetime, str] | None:
    """The time of a video's first frame by its tags, and which tag that is. A time without a zone is local.

    A creation time claims to be UTC, but many cameras write their local time there. `zone` reads it as such.
    """
    tags = _tags(path)
    apple = _believed(tags.get("com.apple.quicktime.creationdate", ""))
    if apple is not None:
        return apple.replace(tzinfo=apple.tzinfo or zone), APPLE_TAG
    created = _believed(tags.get("creation_time", ""))
    if created is None:
        return None
    if "com.android.version" in tags:  # Android writes true UTC, and does so when the recording ends
        return created - timedelta(seconds=_duration(path)), ANDROID_TAG
    if zone is not None and not created.utcoffset():
        created = created.replace(tzinfo=zone)
    return created, CREATION_TAG


def _fingerprint(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(f"{size}:".encode())
    last = max(size - SAMPLE_BYTES, 0)
    with path.open("rb") as file:
        for offset in sorted({0, last // 2, last}):
            file.seek(offset)
            digest.update(file.read(SAMPLE_BYTES))
    return "x" + digest.hexdigest()[:31]  # the "x" tells it from the fingerprints that older galleries hold


def _tags(path: Path) -> dict[str, str]:
    """A file that is no video has none. Reading its frames is what reports that."""
    import av

    try:
        with open_container(path) as container:
            return {key.lower(): value for key, value in container.metadata.items()}
    except av.FFmpegError:
        return {}


def _duration(path: Path) -> float:
    try:
        return Video(path).duration()
    except ValueError:
        return 0.0


def _believed(tag: str) -> datetime | None:
    # Python 3.10 reads neither 'Z' nor '+0100'.
    text = re.sub(r"([+-]\d\d)(\d\d)$", r"\1:\2", tag.strip().replace("Z", "+00:00"))
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return None if time.year < FIRST_BELIEVED_YEAR or time == MATROSKA_EPOCH else time


def clock_text(seconds: float) -> str:
    """A time in the footage, as a player shows it."""
    return f"{int(seconds) // 3600}:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"
