"""Made-up days at a camera, from labelled vectors: who comes, whom they are compared with, and the right answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from individuals import Individuals
from numpy.random import Generator
from simulation import spread

from ultralytics_reid_plus.common.arrays import Bools, Floats, Ints
from ultralytics_reid_plus.core.identity.camera import Cohort
from ultralytics_reid_plus.core.identity.scores import Metric
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.tracklet import HERE, Tracklet, pooled

ELSEWHERE = "elsewhere"
NEAREST, OTHERS = 3, 3  # candidates that a visit is compared with: the most similar, and a sample of the rest


class Day(NamedTuple):
    """An entry for each pair of a visit and a candidate."""

    kind: str
    plain: bool  # it is of photos as they are, by their default encoder
    features: Floats
    same: Bools
    visits: Ints
    stranger: Bools  # the visit is of none of its candidates
    stands_for: Floats  # so many of the visit's candidates


def drawn(collections: Sequence[Individuals], random: Generator, params: Parameters) -> Day | None:
    weights = np.array([_weight(one) for one in collections])
    source = collections[random.choice(len(collections), p=weights / weights.sum())]
    return _Day(source, random, params).run()


def _is_default(source: Individuals) -> bool:
    return source.encoder == "dinov2" if source.family == "animal" else source.encoder != "colour"


def _weight(source: Individuals) -> float:
    rich = min(len(source.owners) / 500, 1) ** 0.5
    return rich * (1 if _is_default(source) else 0.25) * (1 if source.seconds is None else 0.8)


class _Day:
    def __init__(self, source: Individuals, random: Generator, params: Parameters) -> None:
        self._source = source
        self._random = random
        self._p = params
        self._metric = Metric(source.sample_cosine, source.family if random.random() < 0.95 else "", params, None)
        self._photos = source.seconds is None
        self._elsewhere = random.random() < (0.55 if self._photos else 0.15)
        self._night = 0 if source.grey is None else random.choice([0, 0.5, 1], p=[0.78, 0.19, 0.03])
        self._elsewhere &= not self._night or random.random() < 0.4
        brief = not self._elsewhere and random.random() < (0.25 + self._night if self._photos else 0.9)
        self._gap = spread(random, 0.15, 25) if brief else math.inf
        self._together = random.choice([0, 0.3, 1], p=[0.5, 0.25, 0.25] if self._photos else [0.15, 0.15, 0.7])
        self._crowd = round(spread(random, 1, 20))
        self._linked = random.choice([0.3, 0.8, 1])  # share of the returns that get their own id
        self._spoiled = random.random() < 0.5
        self._quality = random.uniform(0.35, 0.95)
        self._repeats = random.choice([1, 2, 3])  # views of one photo, at most
        self._backwards = random.random() < 0.5
        self._shuffled = self._photos and random.random() < 0.35
        steady = self._photos and not self._spoiled and random.random() < 0.3 + self._night
        self._variety = (
            spread(random, 0.01, 0.7) if steady else 1
        )  # of an individual's views, as a parked car has little
        self._firsts = np.searchsorted(source.owners, source.owners)
        self._unused: dict[int, list[int]] = {}
        self._mean = source.vectors[:: len(source.vectors) // 100 + 1].mean(axis=0)
        self._mixing = self._spoiled * random.choice([0, spread(random, 0.3, 1), spread(random, 0.6, 3)])
        poses = source.vectors[random.integers(len(source.vectors), size=round(spread(random, 2, 30)))] - self._mean
        self._poses = poses / math.sqrt(len(poses))  # directions in which all views vary, whoever they are of
        self._turns = random.normal(size=(997, len(poses))).astype(np.float32)
        confusion = self._spoiled * self._photos * random.choice([0, 0, 0, 0.4, 1])
        places = np.arange(len(source.owners))
        self._places = np.where(random.random(len(places)) < confusion, random.permutation(places), places)
        self._shrinking = random.uniform(0.5, 1) if self._mixing or confusion else 1
        if steady and random.random() < 0.6:
            self._shrinking = spread(random, 1, 6)  # or they are nothing alike, as balls of different colours
        offset = source.vectors[random.integers(len(source.vectors), size=2)].mean(axis=0) - self._mean
        self._infrared = random.normal(
            0, random.choice([0, spread(random, 0.3, 2), spread(random, 2, 20)]) / len(offset) ** 0.5, len(offset)
        )
        self._infrared -= self._mean * min(np.linalg.norm(self._infrared), 1)  # what night vision adds to every view
        # Another camera shows another side of each individual, which the first one's views say nothing of.
        self._aspect = self._spoiled * self._elsewhere * random.choice([0, random.uniform(0.3, 1.1)])  # an angle
        self._signs = random.choice([-1, 1], len(offset))
        self._offset = offset * self._spoiled * self._elsewhere * random.uniform(0, 1.5)

    def run(self) -> Day | None:
        random = self._random
        waiting = random.permutation(self._source.owners[-1] + 1).tolist()
        known: dict[int, Tracklet] = {}
        if self._elsewhere:
            for who in waiting[: min(random.choice([1, 2, 3, 3, 3, 4, 6, 10, 30]), len(waiting) - 1)]:
                known[who] = self._appearance(self._views(who, random.choice([1, 2, 3, 3, 5, 8]), ELSEWHERE), who + 1)
            self._metric.cohorts = {ELSEWHERE: Cohort.of(list(known.values()))}
            waiting = waiting[len(known) :]
        closed = random.random() < (0.2 if self._variety == 1 else 0.5)  # only a few ever come
        returns = 0.8 if closed else random.choice([0.03, 0.15, 0.4])
        present: dict[int, Floats] = {}
        lessons = []
        if not closed and random.random() < 0.4:  # a crowd has passed before
            for _ in range(min(round(spread(random, 30, 400)), len(waiting) - 15)):
                who = waiting.pop()
                appearance = self._appearance(self._views(who, self._count(), HERE), who + 1)
                self._metric.camera.meet(appearance)
                if not self._elsewhere:
                    known[who] = appearance
        for number in range(round(spread(random, 3, 70))):
            able = [who for who in known if self._unused[who]]
            if able and len(waiting) > 2 and (number < 5 or random.random() < 0.35):
                asked = [able[random.integers(len(able))], *random.choice(waiting, 2, replace=False).tolist()]
                lessons.append(self._compare(asked, known, number))
            returning = bool(able) and random.random() < returns
            if not returning and (len(waiting) <= 3 or (closed and len(present) > 2)):
                continue
            who = able[random.integers(len(able))] if returning else waiting.pop()
            views = self._views(who, self._count(), HERE)
            id = who + 1 if not returning or random.random() < self._linked else 10_000 + number
            self._learn(who, id, views, present)
            if not self._elsewhere and id == who + 1:
                known[who] = self._appearance([known[who], *views] if returning else views, id)
        if not lessons:
            return None
        plain = self._photos and _is_default(self._source) and not (self._spoiled or self._night) and self._variety == 1
        return Day(self._source.kind, plain, *map(np.concatenate, zip(*lessons, strict=True)))

    def _count(self) -> int:
        return int(self._random.choice([1, 2, 2, 3, 3, 6]))

    def _compare(self, asked: list[int], known: dict[int, Tracklet], number: int) -> tuple[np.ndarray, ...]:
        """Someone known and two strangers are asked about in the same state, so that the state says nothing."""
        random = self._random
        unused = dict(self._unused)
        count = self._count()
        first = random.choice([1, 2, 99, 99, 99])
        views = [self._views(who, count, HERE) for who in asked]
        first = min(first, *map(len, views))  # or else few views would tell who has been here before
        scale = 1 if random.random() < 0.8 else spread(random, 1, 8)  # a long stay in one pose
        appearances = [self._appearance(own[:first], 0) for own in views]
        seen = [appearance._replace(time=self._gap, weight=scale * appearance.weight) for appearance in appearances]
        self._unused = unused
        chosen, stands_for = self._candidates(seen, known, asked[0])
        features = self._metric.features(seen, [known[other] for other in chosen])
        same = (np.array(asked)[:, None] == chosen).ravel()
        visits = np.repeat(np.arange(len(asked)), len(chosen))
        inputs = features.reshape(len(features), -1).T.astype(np.float16)
        return inputs, same, len(asked) * number + visits, visits > 0, stands_for.ravel()

    def _candidates(self, seen: list[Tracklet], known: dict[int, Tracklet], own: int) -> tuple[list[int], Floats]:
        """The one who has come, the lookalikes of each visit and a few others, and how many each pair stands for."""
        others = self._random.permutation([who for who in known if who != own]).astype(int)
        means = np.array([known[who].mean for who in (own, *others.tolist())])[1:]
        cosines = np.array([appearance.mean for appearance in seen]) @ means.T / np.linalg.norm(means, axis=1)
        nearest = np.argsort(-cosines, axis=1).argsort(axis=1) < NEAREST
        taken = nearest.any(axis=0) | (np.arange(len(others)) < OTHERS)
        sampled = max(len(others) - NEAREST, 0) / max(taken.sum() - NEAREST, 1)
        stands_for = np.column_stack([np.ones(len(seen)), np.where(nearest[:, taken], 1, sampled)])
        return [own, *others[taken].tolist()], stands_for

    def _learn(self, who: int, id: int, views: list[Tracklet], present: dict[int, Floats]) -> None:
        present.pop(who, None)
        others = list(present.values())[-self._crowd :] if self._random.random() < self._together else []
        for place in range(1, min(len(views), 5)):
            if self._random.random() < 0.7:
                self._metric.camera.learn(views[place].mean, self._appearance(views[:place], 0).vector, others)
        appearance = self._appearance(views, id)
        present[who] = appearance.vector
        self._metric.camera.meet(appearance)

    def _appearance(self, views: Sequence[Tracklet], id: int) -> Tracklet:
        return pooled(views)._replace(id=id, time=0.0)

    def _views(self, who: int, count: int, camera: str) -> list[Tracklet]:
        random = self._random
        source = self._source
        grey = float(random.random() < self._night)
        views = []
        for place in self._take(who, count, camera):
            vectors = source.grey if grey else source.vectors
            usual = vectors[self._firsts[place]]
            vector = usual + self._variety * (vectors[self._places[place]] - usual) + grey * self._infrared
            vector = self._changed(vector, place, camera)
            if not self._photos:
                views.append(Tracklet(vector, float(source.weights[place]), camera=camera))
            elif camera == ELSEWHERE:
                views.append(Tracklet(vector, 1.0, grey=grey, camera=camera))
            else:
                views += [Tracklet(vector, self._quality, grey=grey)] * random.integers(1, self._repeats + 1)
        return views

    def _take(self, who: int, count: int, camera: str) -> list[int]:
        """Some of an individual's views that were not used yet; in a clip, from the day's gap after the last ones."""
        random = self._random
        first = who not in self._unused
        if first:
            places = np.flatnonzero(self._source.owners == who)[:: -1 if self._backwards else 1]
            places = random.permutation(places) if self._shuffled else places
            self._unused[who] = places[0 if self._photos else random.integers(len(places) // 2 + 1) :].tolist()
        unused = self._unused[who]
        if self._photos:
            if self._elsewhere and camera == HERE:  # the last photos are those of another scene
                taken = unused[-count:]
            else:
                taken = unused[: min(count, max(len(unused) * 2 // 3, 1))]
            if random.random() > 0.03:  # or else the very same photos come again
                self._unused[who] = [place for place in unused if place not in taken]
            return taken
        step = random.choice([1, 2, 3])
        taken = unused[: step * count * (random.choice([1, 1, 3, 8]) if first else 1) : step]
        seconds = self._source.seconds
        pause = min(self._gap, 8.0 if self._gap == math.inf else math.inf)
        self._unused[who] = [
            n for n in unused[unused.index(taken[-1]) + 1 :] if abs(seconds[n] - seconds[taken[-1]]) >= pause
        ]
        return taken

    def _changed(self, vector: Floats, place: int, camera: str) -> Floats:
        """As a worse encoder would give it, on a camera that adds something of its own."""
        pose = self._turns[place % len(self._turns)] @ self._poses
        own = (vector - self._mean + self._mixing * pose) / math.hypot(1, self._mixing)
        if camera == HERE:
            own = math.cos(self._aspect) * own + math.sin(self._aspect) * self._signs * own[::-1] + self._offset
        changed = self._mean + self._shrinking * own
        return (changed / np.linalg.norm(changed)).astype(np.float32)
