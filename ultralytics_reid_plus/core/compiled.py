"""The decorator for loops that Numba compiles.

A frame has so few boxes that NumPy would spend nearly all its time on calls. Numba is imported when the first compiled
function runs, and the machine code is kept on disk.

Keep such functions to scalars and plain loops. An array expression takes seconds to compile. In a function that has a
comprehension, Numba drops writes to the arrays within a record.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from ..common import cache_files, log, paths

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Make a function compile on its first call."""
    return cast(F, _Compiled(function))


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """The type by which Numba recognises this object, so that one compiled function can call another."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        dispatcher: Any = numba.njit(self._function, error_model="numpy", nogil=True)
        dispatcher._cache = _MachineCode(self._function)  # noqa: SLF001
        return dispatcher


class _MachineCode:
    """The disk cache of one function's machine code, in place of Numba's own.

    Numba's cache raises EOFError for good once a file is cut short, and goes by the source's modification time, which
    Docker rounds. It also misses a change in a function that is called from another file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self.cache_path = _folder()

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult

        context.refresh()
        stored = cache_files.read(self._file(signature, context.codegen()))
        if stored is None:
            _say_compiling()
            return None
        return CompileResult._rebuild(context, *pickle.loads(stored))  # noqa: SLF001

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        cache_files.write(self._file(signature, result.codegen), dumps(result._reduce()))  # noqa: SLF001

    def _file(self, signature: Any, codegen: Any) -> Path:
        """Return the path of the machine code for one set of argument types and one kind of processor."""
        key = repr((self._name, signature, codegen.magic_tuple()))
        return self.cache_path / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.code"


@cache
def _say_compiling() -> None:
    log.info("compiling the tracker for this machine, once. That takes some seconds.")


@cache
def _folder() -> Path:
    """Return the cache's folder, whose name is a hash of the versions and of all files with compiled functions."""
    import numba
    import numpy

    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    key = repr((sys.version, numba.__version__, numpy.__version__, [text for text in sources if b"@compiled" in text]))
    name = f"compiled-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return Path(os.environ.get("NUMBA_CACHE_DIR") or paths.cache_folder()) / name
