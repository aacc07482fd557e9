"""The folder of checkpoints already converted to ONNX, which spares later runs the conversion and its imports."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from ...common import cache_files, paths

_RECIPE = b"2"  # raise it when the conversion changes


def cached(source: bytes, convert: Callable[[], bytes]) -> bytes:
    """Return the ONNX graph that is cached for the key `source`. If there is none, `convert` makes it."""
    path = paths.cache_folder() / f"{hashlib.sha256(_RECIPE + source).hexdigest()[:32]}.graph"
    graph = cache_files.read(path)
    if graph is None:
        graph = convert()
        cache_files.write(path, graph)
    return graph
