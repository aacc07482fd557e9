"""Joins the pieces of tracks into objects, leaves out the fragments, and gives the others their ids."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...common import log
from ...common.classes import Space
from ...core.identity.camera import Statistics
from ...core.visits import is_a_visit
from ...gallery.store import cameras
from ..tracking.passes import Pass
from ..tracking.pieces import Piece
from ..tracking.reels import ReelStart
from ..tracking.rows import Labels
from .groups import Group
from .joiner import Joiner, SpaceSummary

POOR_WEIGHT = 3.0  # a fragment is poor, and can't be joined by appearance, if its views weigh less
WEAK_SCORE, WEAK_SECONDS = 0.5, 2.0  # a poor fragment doesn't count if its mean score and its time are under both
GHOST = 0.3  # nothing counts whose mean score is under this share of a median object's
GLIMPSE = 0.05  # a poor fragment doesn't count if it has under this share of a median object's time and views


def pooled(passes: Sequence[Pass], lines: Sequence[ReelStart]) -> tuple[list[Piece], dict[Space, SpaceSummary]]:
    """All reels' pieces, in spaces that go by the encoder's vectors, since a worker may have had other weights."""
    spaces: dict[Space, SpaceSummary] = {}
    for reel, (done, line) in enumerate(zip(passes, lines, strict=True)):
        shared = {}
        for space, encoder, spreads in done.spaces:
            same = (one for one, own in spaces.items() if one.family == space.family and own.encoder.same_as(encoder))
            shared[space] = next(same, Space(encoder.key, space.family))
            if shared[space] not in spaces and any(one.family == space.family for one in spaces) and reel:
                log.warn_once(f"objects of the kind '{space.family}' got several encoders, and are joined within each.")
            statistics = spaces.setdefault(shared[space], SpaceSummary(encoder, cameras.none())).cameras.statistics
            statistics[line.camera] = Statistics(spreads).or_fuller(statistics.get(line.camera))
        for piece in done.pieces:
            piece.reel = reel
            piece.space = shared.get(piece.space, piece.space)
    return [piece for done in passes for piece in done.pieces], spaces


def visitors(pieces: Sequence[Piece], joiner: Joiner, count: int | None = None) -> list[Group]:
    """Those that count have ids, in order of appearance. The others are fragments, and have 0."""

    def appearance(group: Group) -> tuple[float, int, float]:
        return min((own[0].first, own[0].piece.reel, own[0].span.start.x) for own in group.slots.values())

    groups = joiner.join(pieces)
    counted = joiner.reduce(groups, count) if count else groups
    counted = sorted(_judged(counted), key=appearance)
    for id, group in enumerate(counted, 1):
        group.id = id
    placed = {piece for group in counted for piece in group.pieces}
    return counted + [joiner.single(piece) for piece in pieces if piece not in placed]


def _judged(groups: Sequence[Group]) -> list[Group]:
    """Without the fragments that are too short or too poor to judge, and what the detector hardly believed in."""
    kept = []
    for space in dict.fromkeys(group.space for group in groups):
        own = sorted((group for group in groups if group.space == space), key=lambda group: group.weight)
        seconds = np.cumsum([group.seconds for group in own])
        usual = own[int(np.searchsorted(seconds, seconds[-1] / 2))]
        for group in own:
            weak = group.score < WEAK_SCORE and group.seconds < WEAK_SECONDS
            unseen = group.weight < GLIMPSE * usual.weight
            glimpse = unseen and group.seconds < GLIMPSE * usual.seconds
            fixture = unseen and group.score < WEAK_SCORE and _stays_put(group.longest)
            poor = space.encoder and group.weight < POOR_WEIGHT and (weak or glimpse or fixture)
            ghost = group.score < GHOST * usual.score
            if is_a_visit(group.period[1] - group.period[0]) and not poor and not ghost:
                kept.append(group)
    return kept


def _stays_put(piece: Piece) -> bool:
    """Whether it begins and ends at one spot, as furniture does, or a sliver of someone at a desk."""
    first = piece.spans[0].start
    places = (place for span in piece.spans for place in (span.start, span.end))
    return all(math.hypot(place.x - first.x, place.y - first.y) < first.size / 2 for place in places)


def labels_of(ids: Mapping[Piece, int], stretches: Sequence[int]) -> list[Labels]:
    """For each reel, the final ids of its rows. `stretches` says how many stretches each reel has."""
    labels = [Labels(np.zeros(count, np.int64), []) for count in stretches]
    for piece, id in sorted(ids.items(), key=lambda one: one[0].since):
        if piece.since:
            labels[piece.reel].cuts.append((piece.stretches, piece.since, id))
        else:
            labels[piece.reel].ids[piece.stretches] = id
    return labels
