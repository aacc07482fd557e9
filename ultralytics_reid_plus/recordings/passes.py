"""What the first pass leaves of a file, and how that is kept for the second pass and for a rerun."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..common.classes import Space
from ..core.memory import Place
from ..gallery.priors import Prior
from ..gallery.records import Encoder
from .pieces import Piece, Span


@dataclass
class Pass:
    pieces: list[Piece]
    stretches: int
    frames: int
    seconds: float
    spaces: list[tuple[Space, Encoder, Prior]]
    names: list[tuple[int, str]]  # of the classes
    notes: list[str]  # on what was wrong with the file


def save(done: Pass, path: Path) -> None:
    """As JSON, since reading a pickle from a shared folder would run whatever it holds."""
    with (partial := path.with_suffix(".part")).open("w", encoding="ascii") as file:
        json.dump(done, file, default=_plain)
    partial.replace(path)


def load(path: Path) -> Pass:
    with path.open(encoding="ascii") as file:
        done = Pass(**json.load(file, object_hook=_rich))
    spaces: list[Any] = done.spaces
    done.spaces = [(Space(*space), Encoder(**encoder), Prior(*prior)) for space, encoder, prior in spaces]
    return done


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.ndarray):
        return {"array": value.tobytes(), "type": value.dtype.str, "shape": value.shape}
    return value.item() if isinstance(value, np.generic) else vars(value)


def _rich(keys: dict[str, Any]) -> Any:
    if "bytes" in keys:
        return base64.b64decode(keys["bytes"])
    if "array" in keys:
        return np.frombuffer(keys["array"], keys["type"]).reshape(keys["shape"])
    if "spans" in keys:
        spans = [Span._make((*times, Place(*start), Place(*end))) for *times, start, end in keys["spans"]]
        return Piece(**keys | {"spans": spans, "space": Space(*keys["space"])})
    return keys
