"""The results as the review page shows them: who was where, which pictures are theirs, and what is in doubt.

It holds no picture or vector itself, and only points at the pieces of the first passes that do.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...common import paths
from ...formats import json_files
from ..joining.groups import Group
from ..joining.questions import Question, Side
from ..manifest import WORK
from ..tracking.pieces import Piece
from ..tracking.reels import Reel
from .report import NameQuestion
from .visits import VisitRow

FILE = "digest.json"  # beside the passes
PICTURES = 8  # the most of one visit

PieceKey = tuple[int, int]  # its reel and its first stretch


class DigestVisit(NamedTuple):
    number: int | None  # None if a gallery numbers the visits, and has not stored this one
    id: int
    camera: str
    start: float
    end: float
    file: str  # by the name of its outputs, as is `last_file`
    first_frame: int
    last_file: str
    last_frame: int
    pictures: list[PieceKey]  # the best first
    views: list[PieceKey]  # the pieces that have an appearance


class DigestSide(NamedTuple):
    id: int
    file: str
    frame: int
    second: float
    picture: PieceKey | None


class DigestQuestion(NamedTuple):
    number: int
    a: DigestSide
    b: DigestSide
    joined: bool
    doubt: float
    seconds: float


class DigestName(NamedTuple):
    """Whether a visit is of a name."""

    visit: int
    side: DigestSide
    name: str
    given: bool
    doubt: float


@dataclass
class Digest:
    objects: dict[int, tuple[str | None, str]]  # by id: its name and its class
    visits: list[DigestVisit]
    questions: list[DigestQuestion]
    names: list[DigestName]
    notes: list[str]
    with_stills: bool  # the cameras' first frames may be shown
    gallery_log: str  # the stamp of the gallery's log that it follows, if there is a gallery
    written: bool = False  # the folder's tables, report and videos say the same


def visits_in(
    groups: Sequence[Group], visits: Sequence[tuple[int | None, VisitRow]], reels: Sequence[Reel]
) -> list[DigestVisit]:
    names = {file.recording.file: file.name for reel in reels for file in reel.files}
    pieces = defaultdict(list)  # by id and camera, each with the time of its picture, or else of its start
    for group in groups:
        for piece in group.pieces:
            reel = reels[piece.reel]
            second = piece.spans[0].first if piece.pictured_at is None else piece.pictured_at
            file = next(one for one in reversed(reel.files) if one.seconds_before <= second or one is reel.files[0])
            pieces[group.id, reel.camera].append((file.recording.began + second - file.seconds_before, piece))
    digested = []
    for number, visit in visits:
        start = visit.start.timestamp()
        end = visit.end.timestamp()
        own = [piece for time, piece in pieces[visit.id, visit.camera] if start - 0.01 <= time <= end + 0.01]
        own.sort(key=lambda piece: -piece.picture_weight)
        pictures = [_key(piece) for piece in own if piece.pictured_at is not None][:PICTURES]
        views = [_key(piece) for piece in own if piece.appearance]
        frames = names[visit.file], visit.first_frame, names[visit.last_file], visit.last_frame
        digested.append(DigestVisit(number, visit.id, visit.camera, start, end, *frames, pictures, views))
    return digested


def question_in(question: Question) -> DigestQuestion:
    sides = _side(question.a), _side(question.b)
    return DigestQuestion(question.number, *sides, question.joined, question.doubt, question.seconds)


def name_in(question: NameQuestion) -> DigestName:
    return DigestName(question.visit, _side(question.side), question.name, question.given, question.doubt)


@contextmanager
def saving(folder: Path, digest: Digest) -> Iterator[None]:
    """The file is replaced when the block ends, unless that is by an error."""
    with paths.written_whole(folder / WORK / FILE, private=True) as partial:
        json_files.write(digest, partial, Digest)
        yield


def load(folder: Path) -> Digest:
    digest: Digest = json_files.read(folder / WORK / FILE, Digest)
    return digest


def _side(side: Side) -> DigestSide:
    picture = _key(side.piece) if side.picture else None
    return DigestSide(side.id, side.anchor.file, side.frame, side.anchor.second, picture)


def _key(piece: Piece) -> PieceKey:
    return piece.reel, piece.stretches[0]
