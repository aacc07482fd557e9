"""What the first pass leaves of a file, which is kept for the second pass and for a rerun."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common import json_files, log
from ..common.classes import Space
from ..core.memory import Place
from ..gallery.priors import Prior
from ..gallery.records import Encoder
from .pieces import Piece, Span


@dataclass
class Pass:
    pieces: list[Piece]
    stretches: int
    size: int  # of its file of rows
    whole: bool  # or else it was stopped before the file's end
    frames: int
    seconds: float
    spaces: list[tuple[Space, Encoder, Prior]]
    names: list[tuple[int, str]]  # of the classes
    notes: list[str]  # on what was wrong with the file


def load(path: Path, rows: Path) -> Pass | None:
    """None if there is none that can be used, so that the file is tracked again."""
    if not path.exists():
        return None
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        done = _parsed(json_files.read(path))
        if rows.stat().st_size == done.size:
            return done
    log.warn(f"{path} is damaged, or of another release, so its video is tracked again.")
    return None


def _parsed(keys: Any) -> Pass:
    spaces = [(Space(*space), Encoder(**encoder), Prior(*prior)) for space, encoder, prior in keys["spaces"]]
    return Pass(**keys | {"pieces": list(map(_piece, keys["pieces"])), "spaces": spaces})


def _piece(keys: Any) -> Piece:
    spans = [Span._make((*times, Place(*start), Place(*end))) for *times, start, end in keys["spans"]]
    return Piece(**keys | {"spans": spans, "space": Space(*keys["space"])})
