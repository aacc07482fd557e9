"""From pieces to numbered objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..appearance.encoders import Encoders
from ..common.arrays import Ints
from ..common.classes import Space
from ..gallery import recorded
from ..gallery.priors import Prior
from .joining import Group
from .pieces import Piece


def priors_of(pieces: Iterable[Piece], encoders: Encoders) -> dict[Space, Prior]:
    classes = {piece.space: piece.cls for piece in pieces if piece.summed is not None}
    return {space: recorded.prior_of(encoders, space, cls) for space, cls in classes.items()}


def visitors(groups: Iterable[Group], began: Sequence[float]) -> list[Group]:
    """Those that count, in order of appearance. `began` has each file's real time."""

    def appearance(group: Group) -> tuple[float, int, float]:
        return min((began[file] + spans[0].first, file, spans[0].start.x) for file, spans in group.spans.items())

    return sorted((group for group in groups if group.counts), key=appearance)


def stretch_ids(ids: Mapping[Group, int], stretches: Sequence[int]) -> list[Ints]:
    """For each file, the id of each of its stretches."""
    tables = [np.zeros(count, np.int64) for count in stretches]
    for group, id in ids.items():
        for piece in group.pieces:
            tables[piece.file][piece.stretches] = id
    return list(tables)
