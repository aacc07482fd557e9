"""Made-up paths and a made-up detector, for what the footage lacks: parked cars, balls, couples, exact boxes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from sources import BOX, FRAME, HEIGHT, OWNER, PERSON, TOP, Source, owned

from ultralytics_reid_plus.common.arrays import Floats
from ultralytics_reid_plus.evaluation.pairing import overlapping

MADE = "made"
SIZE = (640, 360)
FRAMES = 160


def spread(random: Generator, low: float, high: float) -> float:
    """A number that is uniform in its log."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def made_scene(random: Generator) -> Source:
    rate = float(random.choice([5, 10, 10, 15, 25, 30]))
    styles = random.choice([_parked, _walking, _walking, _darting, _thrown], random.integers(1, 3))
    usual = spread(random, 12, 80) * spread(random, 0.55, 1.5) ** np.array([1, -1])
    come_and_go = random.random() < 0.7
    objects: list[Floats] = []  # each [frame, xywh], with NaN where it is not there
    for _ in range(round(spread(random, 1, 14))):
        path = _path(random, random.choice(styles), usual, rate, come_and_go)
        if objects and random.random() < 0.25:
            _take_place(path, objects[random.integers(len(objects))], rate, random)
        objects.append(path)
        if random.random() < 0.12:  # a companion at its side, or a child in front
            share = random.choice([1, random.uniform(0.5, 0.8)])
            aside = random.uniform(0.3 if share == 1 else 0, 0.9) * random.choice([-1, 1])
            objects.append(np.column_stack([path[:, :2] + path[:, 2:] * [aside, (1 - share) / 2], path[:, 2:] * share]))
    rows = []
    for id, path in enumerate(objects):
        table = np.column_stack(
            [np.arange(1, FRAMES + 1), np.full(FRAMES, id), path[:, :2] - path[:, 2:] / 2, path[:, 2:]]
        )
        rows.append(table[((path[:, :2] > 0) & (path[:, :2] < SIZE)).all(axis=1)])
    if not any(map(len, rows)):
        return made_scene(random)
    labels = np.concatenate(rows)
    return redetected(Source(MADE, rate, SIZE, PERSON, labels, labels), random)


def _path(random: Generator, style: Callable[..., Floats], usual: Floats, rate: float, come_and_go: bool) -> Floats:
    size = usual * (spread(random, 0.4, 2.8) if random.random() < 0.25 else 1)
    first = random.integers(FRAMES - 20) if come_and_go and random.random() < 0.6 else 0
    last = random.integers(first + 10, FRAMES) if come_and_go and random.random() < 0.3 else FRAMES
    path = np.full((FRAMES, 4), np.nan)
    path[first:last, :2] = random.uniform(0.05, 0.95, 2) * SIZE + style(random, last - first, rate) * np.sqrt(
        size.prod()
    )
    path[first:last, 2:] = size
    if random.random() < 0.3:  # it comes nearer or goes away
        path[:, 2:] *= np.exp(np.linspace(0, random.normal(0, 0.5), FRAMES))[:, None]
    for frame in random.integers(FRAMES, size=random.choice([0, 0, 3])):  # it bends down, or stands up
        change = path[frame:, 3] * random.uniform(-0.25, 0.25)
        path[frame:, 3] += change
        path[frame:, 1] -= change / 2
    while random.random() < 0.3:  # it is hidden for a while; a parked one for long
        begin = random.integers(first + 3, last)
        path[begin : begin + round(rate * spread(random, 0.4, 15 if style is _parked else 3))] = np.nan
    return path


def _take_place(path: Floats, other: Floats, rate: float, random: Generator) -> None:
    """Move a path so that it comes to where another object has just vanished, and perhaps stops there."""
    both = np.flatnonzero(np.isfinite(path[:, 0] + other[:, 0]))[8:]
    if not len(both):
        return
    arrival = random.choice(both)
    path[:, :2] += other[arrival, :2] - path[arrival, :2]
    other[max(arrival - round(rate * random.uniform(0.3, 1.5)), 0) :] = np.nan
    if random.random() < 0.6:
        path[arrival:] = path[arrival]


# Each way of moving gives `[frame, xy]`, in sizes from where it begins.


def _parked(random: Generator, frames: int, rate: float) -> Floats:
    return np.zeros((frames, 2))


def _walking(random: Generator, frames: int, rate: float) -> Floats:
    """At a steady speed, with a stop or a turn now and then."""
    pace = spread(random, 0.15, 3.5)
    legs = (random.random(frames) < 0.2 / rate).cumsum()
    angles = random.choice([0, np.pi], legs[-1] + 1) + random.normal(0, random.choice([0, 0.3, 2]), legs[-1] + 1)
    speeds = pace * (random.random(legs[-1] + 1) > 0.2) * np.array([np.cos(angles), np.sin(angles)])
    return (speeds.T[legs] / rate).cumsum(axis=0)


def _darting(random: Generator, frames: int, rate: float) -> Floats:
    """Round a home, as a fish does."""
    kept = np.exp(-1 / rate / spread(random, 0.1, 1))
    pull = spread(random, 0.5, 25) / rate
    kicks = random.normal(0, spread(random, 1, 8) * np.sqrt(1 - kept**2), (frames, 2))
    places = np.zeros((frames, 2))
    speed = np.zeros(2)
    for frame in range(1, frames):
        speed = kept * speed - pull * places[frame - 1] + kicks[frame]
        places[frame] = places[frame - 1] + speed / rate
    return places


def _thrown(random: Generator, frames: int, rate: float) -> Floats:
    """Up to two sizes a frame, on a parabola."""
    steps = np.arange(frames)[:, None]
    angle = random.uniform(0, 2 * np.pi)
    speed = spread(random, 0.3, 2.3) * np.array([np.cos(angle), np.sin(angle)])
    return steps * speed + steps**2 * [0, random.uniform(0, 0.05)]


def redetected(source: Source, random: Generator) -> Source:
    """The same labels, as some other detector would find them."""
    labels = source.labels[np.lexsort((source.labels[:, FRAME], source.labels[:, OWNER]))]
    ideal = random.random() < 0.4
    _, objects = np.unique(labels[:, OWNER], return_inverse=True)
    sides = np.tile(labels[:, 4:6], 2)

    noise = 0 if ideal else spread(random, 0.005, 0.07)
    drift = np.cumsum(random.normal(0, 1, (len(labels) + 6, 5)), axis=0)
    errors = 0.7 * random.normal(0, 1, (len(labels), 5)) + 0.7 * (drift[6:] - drift[:-6]) / np.sqrt(6)
    corners = np.column_stack([labels[:, 2:4], labels[:, 2:4] + labels[:, 4:6]]) + noise * sides * errors[:, :4]
    usual = random.uniform(random.choice([0.26, 0.6, 0.85]), 0.95, objects.max() + 1)[objects]
    scores = usual + (0 if ideal else spread(random, 0.005, 0.12)) * errors[:, 4]

    hidden = _hidden_shares(labels)
    seen = hidden < random.uniform(0.6, 1.2)
    seen &= random.random(len(labels)) >= random.choice([0, 0.03] if ideal else [0.02, 0.05, 0.15])
    if not ideal:
        scores *= 1 - random.uniform(0, 0.6) * hidden
    found = np.column_stack([labels[:, FRAME], corners[:, :2], corners[:, 2:] - corners[:, :2], scores])[seen]
    parts = [found, _second_boxes(found, random), _clutter(found, source.size, random)]
    found = np.concatenate(parts)
    found[:, 5] = found[:, 5].clip(0, 1)
    return replace(source, boxes=owned(labels, found[(found[:, 3:5] > 1).all(axis=1)]), real=False)


def _hidden_shares(labels: Floats) -> Floats:
    """How much of each label lies behind one that reaches lower."""
    own, other, iou = overlapping(labels, labels)
    areas = labels[:, BOX][:, 2:].prod(axis=1)
    bottoms = labels[:, TOP] + labels[:, HEIGHT]
    shares = iou * (areas[own] + areas[other]) / (1 + iou) / areas[own]
    hidden = np.zeros(len(labels))
    np.maximum.at(hidden, own, shares * (bottoms[other] > bottoms[own]))
    return hidden


def _second_boxes(found: Floats, random: Generator) -> Floats:
    copies = found[random.random(len(found)) < random.choice([0, 0.02, 0.08, 1], p=[0.55, 0.2, 0.17, 0.08])].copy()
    apart = 0 if len(copies) == len(found) else 1  # two classes of one family give the same box twice
    copies[:, 1:5] += apart * random.normal(0, 0.25, (len(copies), 4)) * np.tile(copies[:, 3:5], 2) * [1, 0.5, 0.7, 0.7]
    copies[:, 5] *= random.uniform(0.2, 0.8, len(copies)) if apart else random.choice([1, 0.7])
    return copies


def _clutter(found: Floats, size: tuple[int, int], random: Generator) -> Floats:
    false = found[random.random(len(found)) < random.choice([0, 0, 0.01, 0.05])].copy()
    false[:, 1:3] = random.random((len(false), 2)) * size
    false[:, 3:5] *= random.uniform(0.4, 1.2, (len(false), 2))
    false[:, 5] = 0.1 + random.exponential(0.13, len(false))
    return false
