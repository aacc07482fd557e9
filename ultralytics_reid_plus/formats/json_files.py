"""Dataclasses and named tuples as JSON files, arrays and bytes included. A pickle would run whatever it holds."""

from __future__ import annotations

import base64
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


def write(value: object, path: Path, kind: Any = None) -> None:
    """Save a value of the type `kind`. The file is whole or absent, and only its owner can read it."""
    if kind is None:
        text = json.dumps(value, default=_plain)
    else:
        text = json.dumps(_adapter(kind).dump_python((value,), warnings=False)[0], default=_jsonable)
    with paths.written_whole(path, private=True) as partial:
        partial.write_text(text, "ascii")


def read(path: Path, kind: Any = None) -> Any:
    """The value of the type `kind` that the file holds. Raises ValueError if it holds anything else."""
    if kind is None:
        return json.loads(path.read_bytes(), object_hook=_rich)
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


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.ndarray):
        return {"array": value.tobytes(), "type": value.dtype.str, "shape": value.shape}
    return value.item() if isinstance(value, np.generic) else vars(value)


def _rich(keys: dict[str, Any]) -> Any:
    if "bytes" in keys:
        return base64.b64decode(keys["bytes"])
    return np.frombuffer(keys["array"], keys["type"]).reshape(keys["shape"]) if "array" in keys else keys
