"""The cameras that the user named. No message here has an address, since that may hold a password."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..common import limits, paths, yaml_files
from ..common.live import is_live

_EXAMPLE = "door: rtsp://user:password@192.168.1.20/stream"


def read_cameras(words: Sequence[str]) -> dict[str, str]:
    """Sources by name, from words that are `name=source`, a source, or a YAML file of `name: source`."""
    cameras: dict[str, str] = {}
    for name, source in (pair for place, word in enumerate(words, 1) for pair in _pairs(word, place)):
        if name in cameras:
            raise ValueError(f"Two cameras are called '{name}'. Give each its own name, as in door=SOURCE.")
        if not 0 < len(name) <= limits.NAME:
            raise ValueError(f"A camera's name must have from 1 to {limits.NAME} characters.")
        if not is_live(source) and not os.access(os.path.expanduser(source), os.F_OK):  # noqa: PTH111
            raise ValueError(f"The camera '{name}' is no file, URL or webcam's number. Check its source.")
        cameras[name] = source
    return cameras


def _pairs(word: str, place: int) -> Iterator[tuple[str, str]]:
    named = re.fullmatch(r"([^=:/@]*)=(.*)", word, re.DOTALL)
    if named and not os.access(word, os.F_OK):
        yield named[1], named[2]
    elif is_live(word) or "@" in word:
        yield f"camera_{place}", word
    elif word.lower().endswith((".yaml", ".yml")):
        yield from _in_file(Path(word)).items()
    else:
        yield Path(word).stem.encode(errors="replace").decode(), word


def _in_file(path: Path) -> dict[str, str]:
    paths.check(path, "The path of the cameras")
    content = yaml_files.read_as_text(path.expanduser())
    if not isinstance(content, dict) or not content or not all(isinstance(one, str) for one in content.values()):
        raise ValueError(f"{path} must have a line for each camera, such as '{_EXAMPLE}'.")
    return content
