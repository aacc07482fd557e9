"""Joins the pieces that are one object, across files and cameras.

Pieces that one camera shows at once are different objects. Their scores say how high the best of so many strangers goes
in this footage, and the most alike are joined for as long as they beat that.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..common.arrays import Floats
from ..common.classes import Space
from ..core.calibration import USUAL_SPREAD
from ..core.reidentify import TOP_SPEED
from ..core.scatter import DIRECTIONS
from ..gallery.cameras import Camera
from ..gallery.priors import Prior
from .pieces import SPAN_GAP, Piece, Span

NEIGHBOURS = 12  # of each group, that it may be joined to
TAIL, CEILING = 0.8, 1.8  # of the threshold: spreads per log of the number of objects, and how slowly it nears 1
PRIOR_PAIRS = 10  # that the usual spread counts as
HALF_TRUST = 0.5  # view weight at which a piece's appearance counts half
LIVE_GAIN = 0.2  # score: for pieces that had one id while tracking
NEAR_GAIN, NEAR_SECONDS = 0.15, 2.0  # score: for beginning where the other ended, and the time over which that fades
DOUBT = 0.08  # score: a join that passed by less is marked


@dataclass(eq=False)
class Group:
    """The pieces of one object."""

    pieces: list[Piece]
    spans: dict[int, list[Span]]  # by file, in order
    mean: Floats  # of its pieces' centred unit vectors, by weight
    weight: float
    doubtful: list[Piece] = field(default_factory=list)  # that a close decision joined to it
    id: int = 0
    name: str | None = None

    @property
    def cls(self) -> str:
        boxes = Counter[str]()
        for piece in self.pieces:
            boxes[piece.cls] += piece.boxes
        return boxes.most_common(1)[0][0]

    @property
    def seconds(self) -> float:
        return sum(span.last - span.first for spans in self.spans.values() for span in spans)

    def overlap(self, other: Group) -> float:
        """The seconds for which a camera shows both; under 0 if none ever does."""
        shared = [min(a.last, b.last) - b.first for a, b in self.neighbouring(other) if b.first_frame <= a.last_frame]
        return sum(shared) if shared else -1.0

    def neighbouring(self, other: Group) -> list[tuple[Span, Span]]:
        """Each span of either, after the other's that began last before it."""
        pairs = []
        for file in self.spans.keys() & other.spans.keys():
            latest: dict[int, Span] = {}
            for _, side, span in sorted(
                (s.first_frame, n, s) for n, one in enumerate((self, other)) for s in one.spans[file]
            ):
                pairs += [(latest[1 - side], span)] if 1 - side in latest else []
                latest[side] = span
        return pairs

    def absorb(self, other: Group) -> None:
        weight = self.weight + other.weight
        self.mean = (self.weight * self.mean + other.weight * other.mean) / max(weight, 1e-6)
        self.pieces, self.doubtful, self.weight = self.pieces + other.pieces, self.doubtful + other.doubtful, weight
        for file, spans in other.spans.items():
            self.spans[file] = sorted(self.spans.get(file, []) + spans)


def join(pieces: Sequence[Piece], cameras: Sequence[str], priors: Mapping[Space, Prior]) -> list[Group]:
    """`cameras` has the name of each file's camera."""
    spaces = defaultdict(list)
    for piece in pieces:
        spaces[piece.space].append(piece)
    return [group for space, own in spaces.items() for group in _Joiner(own, cameras, priors.get(space)).run()]


def join_known(
    groups: Sequence[Group], known: Sequence[Group], cameras: Sequence[str], prior: Prior, among: int
) -> None:
    """Give each group that has no id that of the `known` one that it is, if any. Those were chosen `among` more."""
    _Joiner([piece for group in (*groups, *known) for piece in group.pieces], cameras, prior).recall(
        groups, known, among
    )


class _Joiner:
    def __init__(self, pieces: list[Piece], cameras: Sequence[str], prior: Prior | None) -> None:
        together, crowds = _together(pieces)
        vectors, level = _centred(pieces, cameras, crowds, prior)
        if prior is not None:
            vectors = _whitened(vectors, pieces)
        self._groups = [Group([p], {p.file: list(p.spans)}, v, p.weight) for p, v in zip(pieces, vectors, strict=True)]
        known = [(a, b) for a, b in together if min(pieces[a].weight, pieces[b].weight) >= 2 * HALF_TRUST]
        cosines = np.array([vectors[a] @ vectors[b] for a, b in known[:: len(known) // 20_000 + 1]])
        self._level = min((cosines.sum() + PRIOR_PAIRS * level) / (len(cosines) + PRIOR_PAIRS), 0.99)
        squares = (((cosines - self._level) / (1 - self._level)) ** 2).sum()
        self._spread = math.sqrt((squares + PRIOR_PAIRS * USUAL_SPREAD**2) / (len(cosines) + PRIOR_PAIRS))

    def run(self) -> list[Group]:
        groups, live = self._groups, defaultdict(list)
        for place, group in sorted(enumerate(groups), key=lambda one: one[1].pieces[0].spans[0].first_frame):
            live[group.pieces[0].file, group.pieces[0].live_id].append(place)
        pairs = [(a, b) for own in live.values() for n, a in enumerate(own) for b in own[n + 1 : n + 4]]
        groups = self._agglomerate(groups, pairs, live=True)
        for _ in range(2):  # the second round finds the neighbours of the joined means
            groups = self._agglomerate(groups, _nearest(groups), live=False)
        return groups

    def recall(self, groups: Sequence[Group], known: Sequence[Group], among: int) -> None:
        singles, centred = {single.pieces[0]: single for single in self._groups}, {}
        for group in (*groups, *known):
            centred[group], *others = (singles[piece] for piece in group.pieces)
            for other in others:
                centred[group].absorb(other)
        means, threshold, claims = np.array([centred[one].mean for one in known]), self._threshold(among), []
        for group in (group for group in groups if known and not group.id):
            other = centred[best := known[int((means @ centred[group].mean).argmax())]]
            claims.append((self._gain(centred[group], other, live=False), group, other, best.id))
        for gain, group, other, id in sorted(claims, key=lambda claim: -claim[0]):
            if gain >= threshold and self._gain(centred[group], other, live=False) > -math.inf:
                other.absorb(centred[group])
                group.id = id

    def _agglomerate(self, groups: list[Group], pairs: list[tuple[int, int]], live: bool) -> list[Group]:
        roots, objects = list(range(len(groups))), sum(group.weight >= 2 * HALF_TRUST for group in groups)
        floor = -math.inf if live else self._threshold(1) - NEAR_GAIN
        pairs = [(a, b) for a, b in pairs if self._score(groups[a], groups[b]) >= floor]
        heap = [(-self._gain(groups[a], groups[b], live), a, b) for a, b in pairs]
        heapq.heapify(heap)
        while heap:
            promised, a, b = heapq.heappop(heap)
            if -promised < (threshold := self._threshold(1 if live else objects)):
                break
            while roots[a] != a or roots[b] != b:
                a, b = roots[a], roots[b]
            if a == b:
                continue
            if (gain := self._gain(groups[a], groups[b], live)) < -promised - 1e-6:  # one of them has grown since
                heapq.heappush(heap, (-gain, a, b))
                continue
            a, b = (a, b) if groups[a].weight >= groups[b].weight else (b, a)
            objects -= groups[b].weight >= 2 * HALF_TRUST
            groups[b].doubtful += groups[b].pieces[:1] * bool(gain < threshold + DOUBT)
            groups[a].absorb(groups[b])
            roots[b] = a
        return [group for place, group in enumerate(groups) if roots[place] == place]

    def _threshold(self, objects: int) -> float:
        """Strangers' scores have an exponential tail. Where they spread widely, the same object's must still pass."""
        return min(TAIL * self._spread * math.log(max(objects, 6)), 1 - CEILING / math.log(objects + 100))

    def _score(self, a: Group, b: Group) -> float:
        lengths = max(float(np.linalg.norm(a.mean) * np.linalg.norm(b.mean)), 1e-6)
        return (float(a.mean @ b.mean) / lengths - self._level) / (1 - self._level)

    def _gain(self, a: Group, b: Group, live: bool) -> float:
        if a.overlap(b) > (SPAN_GAP if live else -0.5):  # a second box may have taken over from the first
            return -math.inf
        near = 0.0
        for before, after in a.neighbouring(b):
            there, here, gap = before.end, after.start, max(after.first - before.last, 0)
            size = (there.size + here.size) / 2
            distance, shake = (
                math.hypot(here.x - there.x, here.y - there.y) / size,
                abs(here.travel - there.travel) / size,
            )
            if not live and distance > 1 + TOP_SPEED * gap + shake:
                return -math.inf
            near = max(near, math.exp(-gap / NEAR_SECONDS - (distance / (0.5 + gap / 3)) ** 2 / 2))
        trust = 1 / (1 + HALF_TRUST / max(a.weight, 1e-6) + HALF_TRUST / max(b.weight, 1e-6))
        neutral = self._threshold(1)
        return neutral + trust * (self._score(a, b) - neutral) + NEAR_GAIN * near + LIVE_GAIN * live


def _together(pieces: list[Piece]) -> tuple[list[tuple[int, int]], dict[int, int]]:
    """The pairs that are on screen together for a while, and for each file the most that are at once."""
    pairs, crowds, active = set(), defaultdict[int, int](int), list[tuple[int, Span, int]]()
    spans = ((piece.file, span, place) for place, piece in enumerate(pieces) for span in piece.spans)
    for file, span, place in sorted(one for one in spans if one[1].last - one[1].first > SPAN_GAP):
        active = [one for one in active if one[0] == file and one[1].last > span.first + SPAN_GAP]
        pairs |= {(min(place, other), max(place, other)) for _, _, other in active[-NEIGHBOURS:]}
        crowds[file] = max(crowds[file], len(active))
        active.append((file, span, place))
    return sorted(pairs), crowds


def _centred(
    pieces: list[Piece], cameras: Sequence[str], crowds: Mapping[int, int], prior: Prior | None
) -> tuple[Floats, float]:
    """Unit vectors about each camera's mean, as far as that is trusted; and what strangers then score."""
    if prior is None:
        return np.zeros((len(pieces), 1), np.float32), 0.0
    vectors = np.array([0 * prior.mean if p.summed is None else p.summed / np.linalg.norm(p.summed) for p in pieces])
    weights = np.array([min(piece.weight, 10) for piece in pieces])
    by_camera = defaultdict(list)
    for place, piece in enumerate(pieces):
        by_camera[cameras[piece.file]].append(place)
    trusts = []
    for own in by_camera.values():
        if weights[own].any():
            others = max(crowds.get(pieces[place].file, 0) for place in own) + len(own) / 30
            trusts.append(others / (others + 2))
            vectors[own] -= prior.mean + trusts[-1] * (np.average(vectors[own], 0, weights[own]) - prior.mean)
    vectors *= (weights > 0)[:, None] / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return vectors, prior.level * (1 - min(trusts, default=0))


def _whitened(vectors: Floats, pieces: list[Piece]) -> Floats:
    """Shrink the directions in which the views of one piece differ."""
    rows = np.array([row for piece in pieces[:: len(pieces) // 2000 + 1] for row in piece.residuals], np.float32)
    if not len(rows):
        return vectors
    _, values, axes = np.linalg.svd(rows, full_matrices=False)
    scatter = (values[:, None] * axes)[:DIRECTIONS]
    vectors = Camera(0, 0, len(rows), float((values**2).sum()), vectors[0], scatter).whiten(vectors)
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return units


def _nearest(groups: list[Group]) -> list[tuple[int, int]]:
    means, pairs = np.array([group.mean for group in groups]), set()
    for start in range(0, len(groups), 512):
        cosines = means[start : start + 512] @ means.T
        for a, row in enumerate(
            np.argpartition(-cosines, min(NEIGHBOURS, len(groups) - 1))[:, :NEIGHBOURS].tolist(), start
        ):
            pairs |= {(min(a, b), max(a, b)) for b in row if b != a}
    return sorted(pairs)
