"""Loops that Numba compiles. A frame has so few boxes that NumPy would spend nearly all its time on calls.

Numba is imported when the first of them runs, and the machine code is kept on disk. Keep them to scalars and plain
loops. An array expression takes seconds to compile, and beside a comprehension, Numba drops writes to the
arrays within a record.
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

        dispatcher: Any = numba.njit(self._function, error_model="numpy", nogil=True)
        dispatcher._cache = _MachineCode(self._function)  # noqa: SLF001
        return dispatcher


class _MachineCode:
    """Takes the place of Numba's own cache of one function.

    That one raises EOFError for good once a file is cut short, and goes by the source's time of change, which Docker
    rounds. It also misses a change in a function that another file calls.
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
        """There is one for each set of argument types, and each kind of processor."""
        key = repr((self._name, signature, codegen.magic_tuple()))
        return self.cache_path / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.code"


@cache
def _say_compiling() -> None:
    log.info("compiling the tracker for this machine, once. That takes some seconds.")


@cache
def _folder() -> Path:
    """It is named by the content of all files that have compiled functions."""
    import numba
    import numpy

    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    key = repr((sys.version, numba.__version__, numpy.__version__, [text for text in sources if b"@compiled" in text]))
    name = f"compiled-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return Path(os.environ.get("NUMBA_CACHE_DIR") or paths.cache_folder()) / name
