"""Our own records as JSON files, arrays and bytes included. Reading a pickle would run whatever it holds."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from ..common import paths


def write(value: object, path: Path) -> None:
    """The file is whole or absent, and private. An object is written as its fields, and a named tuple as a list."""
    with paths.written_whole(path, private=True) as partial, partial.open("w", encoding="ascii") as file:
        json.dump(value, file, default=_plain)


def read(path: Path) -> Any:
    return json.loads(path.read_bytes(), object_hook=_rich)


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
