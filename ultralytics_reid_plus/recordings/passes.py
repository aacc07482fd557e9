"""What the first pass leaves of a file, which is kept for the second pass and for a rerun."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common import json_files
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


def load(path: Path) -> Pass:
    keys = json_files.read(path)
    spaces = [(Space(*space), Encoder(**encoder), Prior(*prior)) for space, encoder, prior in keys["spaces"]]
    return Pass(**keys | {"pieces": list(map(_piece, keys["pieces"])), "spaces": spaces})


def _piece(keys: Any) -> Piece:
    spans = [Span._make((*times, Place(*start), Place(*end))) for *times, start, end in keys["spans"]]
    return Piece(**keys | {"spans": spans, "space": Space(*keys["space"])})
