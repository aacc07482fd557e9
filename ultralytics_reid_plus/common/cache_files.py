"""Files that only spare a later start some work. Each begins with its checksum, so a damaged one is made again."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from . import log, paths

_CHECKSUM_BYTES = 32


def read(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    if not os.access(path, os.R_OK):
        return None
    stored = path.read_bytes()
    content = stored[_CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() == stored[:_CHECKSUM_BYTES]:
        return content
    log.warn_once(f"{path} is damaged, so it is made again.", topic=f"damage in {path.parent}")
    return None


def write(path: Path, content: bytes) -> None:
    try:
        with paths.written_whole(path) as partial:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
    except OSError as error:
        log.warn_once(
            f"converted models and the compiled tracker can't be kept ({error}), so each start is slow. Set "
            "REIDPLUS_CACHE to a folder that can be written.",
            topic="cache",
        )
