"""Loops that Numba compiles. A frame has so few boxes that NumPy would spend nearly all its time on calls.

Numba is imported when the first of them runs, and the machine code is kept on disk. Keep them to scalars and plain
loops. An array expression takes seconds to compile, and beside a comprehension, Numba drops writes to the
arrays within a record.
"""

from __future__ import annotations

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from ..common import log, paths

F = TypeVar("F", bound=Callable[..., Any])
_lock = threading.Lock()


def compiled(function: F) -> F:
    return cast(F, _Compiled(function))


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """By this, one compiled function can call another."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        # Its own place is beside the source, where an uninstall would leave the files.
        folder = _folder(numba.__version__)
        config: Any = numba.config
        with _lock:
            usual = config.CACHE_DIR
            config.CACHE_DIR = str(folder)
            try:
                return numba.njit(self._function, cache=folder is not None, error_model="numpy", nogil=True)
            finally:
                config.CACHE_DIR = usual


@cache
def _folder(numba_version: str) -> Path | None:
    """One for each installation, since Numba misses a change in a function that another file calls."""
    files = (file for file in sorted(Path(__file__).parent.glob("*.py")) if b"@compiled" in file.read_bytes())
    key = repr((sys.version, numba_version, [(str(file), file.stat().st_mtime_ns) for file in files]))
    name = f"compiled-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or paths.cache_folder()) / name
    with suppress(OSError):
        folder.mkdir(parents=True)
        log.info("compiling the tracker for this machine, once. That takes some seconds.")
    if os.access(folder, os.W_OK):
        return folder
    log.warn("the compiled tracker can't be kept, so each start is slow. Set REIDPLUS_CACHE to a folder for it.")
    return None
