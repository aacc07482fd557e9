"""The saved result of tracking one reel: consecutive files of one camera. Joining and reruns start from it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...common import log, paths
from ...common.classes import Space
from ...core.identity.camera import Spreads
from ...formats import json_files
from ...gallery.store.records import Encoder
from .pieces import Cutter, Piece

if TYPE_CHECKING:
    from ...appearance.pool import Encoders

MOTION_ALONE = "motion alone where the ReID model failed"  # one of `Pass.stand_ins`


class Part(NamedTuple):
    """One file of a reel."""

    frames: int
    seconds: float
    whole: bool = True  # or else it was stopped before its end
    skipped: str | None = None  # why it can't be used
    unread: float = 0.0  # seconds of it that can't be read
    size: tuple[int, int] = (0, 0)  # the width and height of its picture
    stride: int = 1  # the most frames from one that was tracked to the next
    detected: int = 0  # how many of its frames were


@dataclass
class Pass:
    pieces: list[Piece]
    stretches: int  # how many its rows are numbered into
    size: int  # of its file of boxes, in bytes
    parts: list[Part]  # without those that were not begun
    spaces: list[tuple[Space, Encoder, Spreads]]
    names: list[tuple[int, str]]  # of the classes
    notes: list[str]  # on what was wrong with the files
    stand_ins: list[str] = field(default_factory=list)  # a phrase for each fallback that replaced an encoder

    @classmethod
    def of(
        cls,
        cutter: Cutter,
        encoders: Encoders,
        rows: Path,
        parts: list[Part],
        names: Mapping[int, str],
        notes: list[str],
    ) -> Pass:
        from ...gallery import recorded_encoders  # which loads PyTorch, as reading a pass need not

        pieces = cutter.finish()
        spaces = []
        for space in dict.fromkeys(piece.space for piece in pieces if piece.appearance):
            spaces.append((space, recorded_encoders.describe(encoders, space), cutter.matcher(space).camera.spreads))
        stand_ins = encoders.stand_ins() + ([MOTION_ALONE] if encoders.has_failed else [])
        return cls(pieces, cutter.stretches, rows.stat().st_size, parts, spaces, [*names.items()], notes, stand_ins)

    @property
    def whole(self) -> bool:
        return all(part.whole for part in self.parts)

    def encoders(self) -> dict[str, Encoder]:
        """By class: the encoder that made its vectors."""
        by_space = {space: encoder for space, encoder, _ in self.spaces}
        return {piece.cls: by_space[piece.space] for piece in self.pieces if piece.space in by_space}


def save(done: Pass, work: Path, name: str) -> None:
    json_files.write(done, work / f"{name}.done", Pass)


def stamps(work: Path, names: Collection[str]) -> list[str]:
    """For each pass, a text that changes when it is saved again."""
    return [paths.stamp(work / f"{name}.done") for name in names]


def remove_passes(work: Path, pattern: str, kept: Collection[str]) -> None:
    """Delete the passes whose names match a pattern, but for the `kept` ones, with what a killed run left of any."""
    for kind in ("done", "rows", "progress"):
        for path in work.glob(f"{pattern}.{kind}"):
            if path.stem not in kept:
                path.unlink()
    for path in work.glob("*.part"):
        path.unlink()


def load(work: Path, name: str) -> Pass | None:
    """None if there is none that can be used, so that the reel is tracked again."""
    path, rows = work / f"{name}.done", work / f"{name}.rows"
    if not path.exists():
        return None
    with suppress(FileNotFoundError, ValueError):
        done: Pass = json_files.read(path, Pass)
        if rows.stat().st_size == done.size:
            return done
    log.warn(f"{path} is damaged, or of another release, so its video is tracked again.")
    return None
