"""The cameras that the user named. No message here has an address, since that may hold a password."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..common import limits, paths, yaml_files
from ..common.paths import read_text
from ..formats import urls
from ..formats.live import is_live

_EXAMPLE = "door: rtsp://user:password@192.168.1.20/stream"


class CameraSource(NamedTuple):
    address: str  # a URL, a webcam's number or a path
    certificate: str | None = None  # the path of one to trust, or `any`


def read_cameras(words: Sequence[str]) -> dict[str, CameraSource]:
    """Sources by name, from words that are `name=source`, a source, or a YAML file of `name: source`."""
    cameras: dict[str, CameraSource] = {}
    for name, (address, certificate) in (pair for place, word in enumerate(words, 1) for pair in _pairs(word, place)):
        if "://" in name or not 0 < len(name) <= limits.NAME:
            raise ValueError(f"A camera's name must have from 1 to {limits.NAME} characters, and be no URL.")
        if name in cameras:
            raise ValueError(f"Two cameras are called '{name}'. Give each its own name, as in door=SOURCE.")
        if not is_live(address) and not os.access(os.path.expanduser(address), os.F_OK):  # noqa: PTH111
            raise ValueError(f"The camera '{name}' is no file, URL or webcam's number. Check its source.")
        cameras[name] = CameraSource(urls.escaped(address.strip()) if "://" in address else address, certificate)
    return cameras


def _pairs(word: str, place: int) -> Iterator[tuple[str, CameraSource]]:
    named = re.fullmatch(r"([^=:/@]*)=(.*)", word, re.DOTALL)
    is_file = os.access(word, os.F_OK)
    if named and not is_file:
        yield named[1], CameraSource(named[2])
    elif is_live(word) or ("@" in word and not is_file):
        yield f"camera_{place}", CameraSource(word)
    elif word.lower().endswith((".yaml", ".yml")):
        yield from _in_file(Path(word))
    else:
        yield Path(word).stem.encode(errors="replace").decode(), CameraSource(word)


def _in_file(path: Path) -> Iterator[tuple[str, CameraSource]]:
    paths.check(path, "The path of the cameras")
    path = path.expanduser()
    _refuse_doubled_names(path)
    content = yaml_files.read_as_text(path)
    if not isinstance(content, dict) or not content:
        raise ValueError(f"{path} must have a line for each camera, such as '{_EXAMPLE}'.")
    for name, entry in content.items():
        yield name, _source(entry, path)


def _refuse_doubled_names(path: Path) -> None:
    """YAML keeps the last of them, so a camera would go unwatched."""
    with suppress(yaml.YAMLError):  # which reading the file explains
        root = yaml.compose(read_text(path), yaml.BaseLoader)
        lines: dict[str, int] = {}
        for key, _ in root.value if isinstance(root, yaml.MappingNode) else ():
            line = key.start_mark.line + 1
            if str(key.value) in lines:
                raise ValueError(f"{path}: the cameras on lines {lines[str(key.value)]} and {line} have the same name.")
            lines[str(key.value)] = line


def _source(entry: Any, path: Path) -> CameraSource:
    keys = entry if isinstance(entry, dict) else {"source": entry}
    if keys.keys() - {"certificate"} != {"source"} or not all(isinstance(one, str) for one in keys.values()):
        raise ValueError(
            f"{path} must have a line for each camera, such as '{_EXAMPLE}', or 'source' and 'certificate' under "
            "its name."
        )
    certificate = keys.get("certificate")
    if certificate in (None, urls.ANY_CERTIFICATE):
        return CameraSource(keys["source"], certificate)
    file = os.path.expanduser(keys["certificate"])  # noqa: PTH111
    try:
        urls.tls_context(file)
    except OSError:
        raise ValueError(f"{path}: the certificate '{file}' must be a PEM file that can be read, or 'any'.") from None
    return CameraSource(keys["source"], file)
