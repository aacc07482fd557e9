"""Dataclasses and named tuples as JSON files, arrays and bytes included. A pickle would run whatever it holds."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_jsonable_python

from ..common import paths
from ..common.arrays import JsonArray

# The text is made and parsed by `json`, since pydantic's own JSON refuses a file name that is not UTF-8.


def write(value: object, path: Path, kind: Any) -> None:
    """Save a value of the type `kind`. The file is whole or absent, and only its owner can read it."""
    text = json.dumps(_adapter(kind).dump_python((value,), warnings=False)[0], default=_jsonable)
    with paths.written_whole(path, private=True) as partial:
        partial.write_text(text, "ascii")


def read(path: Path, kind: Any) -> Any:
    """The value of the type `kind` that the file holds. Raises ValueError if it holds anything else."""
    (value,) = _adapter(kind).validate_python([json.loads(path.read_bytes())])
    return value


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """It is for a tuple of one value, since pydantic takes no config for a bare dataclass."""
    return TypeAdapter(tuple[kind], config=ConfigDict(val_json_bytes="base64"))


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return JsonArray.write(value)
    if isinstance(value, np.generic):
        return value.item()
    return to_jsonable_python(value, bytes_mode="base64")
