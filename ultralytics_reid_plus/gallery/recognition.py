"""Which of a stream's tracks have which names."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..core.memory import Name, Recognition
from ..core.solver import choose
from ..core.track import Track
from .naming import MARGIN, clear_best

NAME_WEIGHT = 1.0  # of the views that it takes to get a name
LOSE_WEIGHT = 1.5  # and to lose one
SLACK = 0.12  # score: a name stays until it is this far under the threshold
STRANGER_WEIGHT, STRANGER_SECONDS = 2.0, 1.0  # that make a clear stranger unknown
NEAR_MISS_WEIGHT = 5.0  # and one that comes within the slack


class _Options(NamedTuple):
    claims: list[Recognition]  # the names that a track may have
    stranger: bool  # it has shown enough to be unknown, if it gets none


class Recogniser:
    """`rank` gives the names that are nearest to a vector of a track, with the one that it holds."""

    def __init__(self, threshold: float, rank: Callable[[Track, Floats], list[Name]]) -> None:
        self._threshold, self._rank = threshold, rank
        self._options: dict[Track, _Options] = {}

    def review(
        self, changed: Collection[Track], tracks: list[Track], always: Collection[str]
    ) -> dict[Track, Recognition]:
        """One assignment between the visible tracks and the names, since a name is on one box of a frame."""
        visible = [track for track in tracks if track.visible]
        self._options = {
            track: self._options[track]
            if track in self._options and track not in changed
            else self._weigh(track, track.identity.name, track.cls in always)
            for track in visible
        }
        pairs = [(row, claim) for row, own in enumerate(self._options.values()) for claim in own.claims]
        given = {track: Recognition(None, unknown=own.stranger) for track, own in self._options.items()}
        if pairs:
            rows, ids = np.array([(row, claim.name.id) for row, claim in pairs if claim.name]).T
            gains = np.array([claim.gain for _, claim in pairs])
            for place in choose(rows, np.unique(ids, return_inverse=True)[1], gains).tolist():
                given[visible[rows[place]]] = pairs[place][1]
        return given

    def _weigh(self, track: Track, held: Name | None, always: bool) -> _Options:
        (latest, weight), threshold = track.latest(), self._threshold
        if latest is None or (held and weight < LOSE_WEIGHT):
            return _Options([Recognition(held, gain=1 + always * 3)] if held else [], track.unknown)
        recent = self._rank(track, latest)
        if held:  # its identity's views would vouch for the name whoever is on the track now
            kept = [
                n for n in recent if n.id == held.id and (always or n.score >= max(threshold, recent[0].score) - SLACK)
            ]
            claims = [Recognition(name, gain=self._gain(name, always) + MARGIN) for name in kept]
            whole, total = [], weight
        else:
            portrait, total = track.portrait()
            claims, whole = [], self._rank(track, portrait) if portrait is not None else []
        if always:  # its earlier views go along only if they are nearest to the same name
            others = [name for name in recent if not held or name.id != held.id]
            claims += [Recognition(n, self._gain(n, True), bool(whole) and whole[0].id == n.id) for n in others]
        elif not claims:
            needed = threshold + 2 * SLACK * (weight < NAME_WEIGHT)  # a glimpse will do if it leaves no doubt
            by_latest = clear_best(recent, needed) if weight >= NAME_WEIGHT / 2 else None
            best = by_latest or (clear_best(whole, threshold) if total >= NAME_WEIGHT else None)
            agree = [
                best and any(n.id == best.id and n.score >= threshold - SLACK for n in own) for own in (recent, whole)
            ]
            if best and agree[0]:
                claims = [Recognition(best, self._gain(best, False), bool(agree[1]))]
        top = max((name.score for name in recent), default=-1.0)
        needed = STRANGER_WEIGHT if top < threshold - SLACK else NEAR_MISS_WEIGHT
        ambiguous = top >= threshold and not claims
        shown = weight >= needed and track.place.time - track.origin.time >= STRANGER_SECONDS
        return _Options(claims, not ambiguous and (shown or track.unknown))

    def _gain(self, name: Name, always: bool) -> float:
        return max(name.score + (3 if always else SLACK - self._threshold), 0.0)
