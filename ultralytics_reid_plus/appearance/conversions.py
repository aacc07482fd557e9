"""The folder of checkpoints already converted to ONNX, which spares later runs the conversion and its imports."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections.abc import Callable

from ..common import log, paths

_RECIPE = b"2"  # raise it when the conversion changes


def cached(source: bytes, convert: Callable[[], bytes]) -> bytes:
    """The graph that `convert` makes from `source`, made only once. A file starts with its graph's checksum."""
    path = paths.cache_folder() / f"{hashlib.sha256(_RECIPE + source).hexdigest()[:32]}.graph"
    if os.access(path, os.R_OK):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
        log.warn(f"{path} is damaged, so the model is converted again.")
    graph = convert()
    partial = path.with_suffix(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(hashlib.sha256(graph).digest() + graph)
        partial.replace(path)
    except OSError as error:
        log.warn(f"the converted model can't be kept ({error}). Set REIDPLUS_CACHE to a folder that can be written.")
    return graph
