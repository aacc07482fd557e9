"""A long day at a door, made from photos: how many returns get their own id, and how many strangers someone else's.

    python benchmarks/door.py PHOTOS TRACKER... [--people 350] [--seed 0]

PHOTOS has a folder of crops for each individual. They cross a plain frame with exact boxes, alone or two at a time, and
show three photos a visit. A fifth of the visits are returns, with photos that were not shown before. A visit is judged
by the last id that it was shown with.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from footage import build, play
from ultralytics.engine.results import Boxes

RATE, SIZE, FRAME = 5, (64, 128), (320, 448, 3)


class Passage(NamedTuple):
    who: str
    photos: list
    frames: range
    top: int
    lefts: np.ndarray


class Door:
    def __init__(self, folder, people=None, seed=0, cls=0):
        random, self.cls = np.random.default_rng(seed), cls
        unused = {own.name: sorted(own.iterdir()) for own in sorted(folder.iterdir())}
        waiting = [who for who in random.permutation(sorted(unused)) if len(unused[who]) >= 3][:people]
        self.passages, self.length = [], 0
        while waiting:
            frames = range(self.length + 1, self.length + 1 + random.integers(10, 16))
            for top in random.permutation([20, 172])[: min(1 + (random.random() < 0.3), len(waiting))]:
                came = [passage.who for passage in self.passages]
                able = sorted({who for who in came if len(unused[who]) >= 3} - set(came[-5:]))
                who = random.choice(able) if able and random.random() < 0.2 else waiting.pop()
                lefts = np.linspace(*random.permutation([8, 248]), len(frames)).astype(int)
                self.passages.append(Passage(who, unused[who][:3], frames, top, lefts))
                del unused[who][:3]
            self.length = frames[-1] + random.integers(8, 13)

    def __iter__(self):
        for number in range(1, self.length + 1):
            image, rows = np.full(FRAME, 114, np.uint8), []
            for _, photos, frames, top, lefts in (one for one in self.passages if number in one.frames):
                step = number - frames[0]
                photo, left = cv2.imread(str(photos[3 * step // len(frames)])), lefts[step]
                image[top : top + SIZE[1], left : left + SIZE[0]] = cv2.resize(photo, SIZE)
                rows.append([left, top, left + SIZE[0], top + SIZE[1], 0.9, self.cls])
            yield number, image, Boxes(np.array(rows, np.float32).reshape(-1, 6), FRAME[:2])

    def score(self, rows):
        """`rows` are `[frame, id, left, top, ...]`, by frame."""
        owners, met, returns, strangers = {}, set(), [], []
        for who, _, frames, top, _ in self.passages:
            own = rows[slice(*np.searchsorted(rows[:, 0], [frames.start, frames.stop]))]
            ids = own[abs(own[:, 3] - top) < SIZE[1] / 2, 1]
            before = owners.setdefault(ids[-1], set()) if len(ids) else set()
            (returns if who in met else strangers).append(who in before if who in met else bool(before))
            before.add(who)
            met.add(who)
        shares = {"returns": 100 * np.mean(returns), "strangers": 100 * np.mean(strangers)}
        return shares | {"people": len(met), "ids": len(owners)}


def measure(folder, specs, people=None, seed=0):
    door = Door(folder, people, seed)
    return [door.score(rows) for rows, _ in play([build(spec, RATE) for spec in specs], door)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("trackers", nargs="+")
    parser.add_argument("--people", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows = measure(options.photos, options.trackers, options.people, options.seed)
    for spec, row in zip(options.trackers, rows, strict=True):
        print(*(f"{key} {value:.1f}" for key, value in row.items()), spec, sep="  ")
