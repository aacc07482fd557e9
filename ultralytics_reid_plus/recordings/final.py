"""From pieces to numbered objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..common import log
from ..common.arrays import Ints
from ..common.classes import Space
from ..gallery.priors import Prior
from ..gallery.records import Encoder
from .joining import Group, join
from .passes import Pass
from .pieces import Piece

LEAST_SECONDS = 0.35  # of a visitor
POOR_WEIGHT = 3.0  # of views, under which an object could not have been joined to its like
WEAK_SCORE, WEAK_SECONDS = 0.5, 2.0  # such a fragment doesn't count if it is under both
GLIMPSE = 0.05  # nor if it has under this share of the time and of the views that this footage's usual object has


def pooled(passes: Sequence[Pass]) -> tuple[list[Piece], dict[Space, tuple[Encoder, Prior]]]:
    """All files' pieces, in spaces that go by the encoder's vectors, since a worker may have had other weights."""
    spaces: dict[Space, tuple[Encoder, Prior]] = {}
    for file, done in enumerate(passes):
        shared = {}
        for space, encoder, prior in done.spaces:
            same = (one for one, (own, _) in spaces.items() if one.family == space.family and own.same_as(encoder))
            shared[space] = next(same, Space(encoder.key, space.family))
            if shared[space] not in spaces and any(one.family == space.family for one in spaces) and file:
                log.warn_once(f"objects of the kind '{space.family}' got several encoders, and are joined within each.")
            spaces.setdefault(shared[space], (encoder, prior))
        for piece in done.pieces:
            piece.file, piece.space = file, shared.get(piece.space, piece.space)
    return [piece for done in passes for piece in done.pieces], spaces


def visitors(
    pieces: Sequence[Piece], cameras: Sequence[str], priors: Mapping[Space, Prior], began: Sequence[float]
) -> list[Group]:
    """The objects that count, with ids in order of appearance. `began` has each file's real time."""

    def appearance(group: Group) -> tuple[float, int, float]:
        return min((began[file] + spans[0].first, file, spans[0].start.x) for file, spans in group.spans.items())

    groups = sorted(_judged(join(pieces, cameras, priors)), key=appearance)
    for id, group in enumerate(groups, 1):
        group.id = id
    return groups


def _judged(groups: Sequence[Group]) -> list[Group]:
    """Without the fragments that are too short or too poor to judge."""
    kept = []
    for space in dict.fromkeys(group.pieces[0].space for group in groups):
        own = sorted((group for group in groups if group.pieces[0].space == space), key=lambda group: group.weight)
        seconds = np.array([group.seconds for group in own])
        usual = int(np.searchsorted(seconds.cumsum(), seconds.sum() / 2))
        for group, lasted in zip(own, seconds, strict=True):
            score = sum(piece.scores for piece in group.pieces) / sum(piece.boxes for piece in group.pieces)
            weak = score < WEAK_SCORE and lasted < WEAK_SECONDS
            glimpse = lasted < GLIMPSE * seconds[usual] and group.weight < GLIMPSE * own[usual].weight
            poor = space.encoder and group.weight < POOR_WEIGHT and (weak or glimpse)
            kept += [group] * bool(lasted >= LEAST_SECONDS and not poor)
    return kept


def stretch_ids(groups: Iterable[Group], stretches: Sequence[int]) -> list[Ints]:
    """For each file, the id of each of its stretches."""
    tables = [np.zeros(count, np.int64) for count in stretches]
    for group in groups:
        for piece in group.pieces:
            tables[piece.file][piece.stretches] = group.id
    return list(tables)
