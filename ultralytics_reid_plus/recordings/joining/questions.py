"""The decisions that are most worth checking: doubtful joins, made or missed, and doubtful names."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...corrections.entries import Anchor
from ...formats.tables import csv_writer
from ..tracking.pieces import Piece
from .anchors import Footage
from .groups import Group, Join

COLUMNS = ["question", "file_a", "frame_a", "id_a", "file_b", "frame_b", "id_b", "joined", "odds", "seconds"]
MOST = 20
SPREAD = 2.5  # log odds: by which a decision may be off
SUREST = 0.02  # the chance of a mistake under which nothing is asked
SUREST_NAME = 0.15  # the same for a name, whose odds are lower since they allow for `wrong_name_rate`
LEAST_WORTH = 1.0  # seconds that an answer must be expected to put right, if a mistake is unlikely


class Side(NamedTuple):
    anchor: Anchor
    frame: int  # in its file
    id: int
    picture: bytes | None  # of that very box
    piece: Piece


class Question(NamedTuple):
    a: Side
    b: Side
    joined: bool
    odds: float
    seconds: float  # of footage whose id the answer may change
    number: int  # by which it is answered

    @property
    def doubt(self) -> float:
        return doubt_of(self.odds, self.joined)


class NameDoubt(NamedTuple):
    """An object that may or may not have a name."""

    group: Group
    name: str
    given: bool  # the results have it under that name
    odds: float  # that it has the name, against being a stranger or having another


def doubtful_names(doubts: Iterable[NameDoubt]) -> list[NameDoubt]:
    """Those that are worth checking, the likeliest mistakes first."""
    chances = [(doubt_of(doubt.odds, doubt.given), doubt) for doubt in doubts]
    return [doubt for chance, doubt in sorted(chances, key=lambda one: -one[0]) if chance > SUREST_NAME][:MOST]


def questions_of(
    groups: Sequence[Group],
    missed: Sequence[Join],
    footage: Footage,
    stated: Callable[[Piece, Piece], bool],
    number_of: Callable[[Anchor, Anchor], int],
) -> list[Question]:
    """An object that has been asked about counts less each time, since one answer often settles the next."""
    holders = {piece: group for group in groups for piece in group.pieces}
    joins = [join for group in groups for join in group.joins] + list(missed)
    held = [join for join in joins if join.a in holders and join.b in holders]
    doubts = {join: doubt_of(join.odds, holders[join.a] is holders[join.b]) for join in held}
    worths = {join: join.seconds * doubt for join, doubt in doubts.items() if doubt > SUREST}
    likeliest = sorted(worths, key=lambda join: -worths[join])[: 10 * MOST]
    likeliest = [join for join in likeliest if not stated(join.a, join.b)]
    asked = Counter[Group]()
    questions: list[Question] = []
    while likeliest and len(questions) < MOST:
        shorter = {join: min(holders[join.a], holders[join.b], key=lambda group: group.seconds) for join in likeliest}
        join = max(likeliest, key=lambda join: worths[join] / (1 + asked[shorter[join]]))
        likeliest.remove(join)
        asked[shorter[join]] += 1
        a, b = sorted((join.a, join.b), key=lambda piece: footage.reels[piece.reel].offset + piece.spans[0].first)
        sides = side_of(a, holders[a].id, footage), side_of(b, holders[b].id, footage)
        number = number_of(sides[0].anchor, sides[1].anchor)
        questions.append(Question(*sides, holders[a] is holders[b], join.odds, join.seconds, number))
    return questions


def is_worth_asking(doubt: float, seconds: float) -> bool:
    return doubt > SUREST_NAME or doubt * seconds >= LEAST_WORTH


def doubt_of(odds: float, affirmed: bool) -> float:
    """The chance that a decision with these log odds was wrong."""
    return (1 - math.tanh((odds if affirmed else -odds) / SPREAD / 2)) / 2


def side_of(piece: Piece, id: int, footage: Footage) -> Side:
    """The box that a piece's picture shows, since that is what the user judges. Without one, the box in its middle."""
    second = piece.pictured_at
    row = footage.middle(piece, None if second is None else piece.spans[0]._replace(first=second, last=second))
    frame = int(row["frame"]) - footage.reels[piece.reel].file_at(row["frame"]).frames_before
    return Side(footage.anchor(piece.reel, row), frame, id, None if second is None else piece.picture, piece)


def write_questions(path: Path, questions: Sequence[Question]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write = csv_writer(file)
        write(COLUMNS)
        for a, b, joined, odds, seconds, number in questions:
            sides = [value for side in (a, b) for value in (side.anchor.file, side.frame, side.id)]
            write([number, *sides, int(joined), float(odds), float(seconds)])
