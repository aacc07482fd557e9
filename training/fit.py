"""Fits the networks that ship in the package.

    python training/fit.py DATA [--seed 0] [--cache runs/training] [--output FILE]

Each round tracks episodes with the networks of the round before, and fits new ones on what was recorded. The cache
keeps the detectors' boxes, the cameras' motion, and the lessons, from which `left_out.py` fits without each kind.
A JSON file beside the output records what it was fitted from.
"""

from __future__ import annotations

import pickle
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import episodes
import learning
import numpy as np
import record
import sources
import teacher
from arguments import parser_for
from parallel import mapped
from teacher import Lessons

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.motion import perceptron
from ultralytics_reid_plus.core.motion.perceptron import Networks

ROUNDS = ((50, 0.12), (250, 0.4), (1200, 1.0))  # episodes, and the share of `STEPS`
STEPS = {"pair": 14000, "box": 14000, "gone": 3000}
BUFFERS = (45, 90, 90, 240)  # values of `track_buffer`, so that long waits are met too
LESSONS = "lessons.pickle"


def fitted(lessons: Sequence[Lessons], seed: int, share: float = 1.0) -> Networks:
    def fit(name: str) -> perceptron.Perceptron:
        return learning.fit(name, lessons, round(share * STEPS[name]), seed)

    return Networks._make(mapped(fit, Networks._fields))


def _lessons(footage: Sequence[sources.Source], networks: Networks | None, seed: tuple[int, ...]) -> Lessons:
    random = np.random.default_rng(seed)
    settings = read_settings({"track_buffer": int(random.choice(BUFFERS))})
    return teacher.lessons(episodes.drawn(footage, random), networks, settings, random)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--output", type=Path, default=perceptron.FILE)
    options = parser.parse_args()

    began = time.monotonic()
    footage = sources.load(options.data, options.cache)
    networks = None
    lessons: list[Lessons] = []
    for number, (count, share) in enumerate(ROUNDS):
        new = mapped(
            partial(_lessons, footage, networks), [(options.seed, number, episode) for episode in range(count)]
        )
        lessons = new if number < 2 else lessons + new  # the first round's tracker is too unlike the later ones
        networks = fitted(lessons, options.seed, share)
        pairs = sum(len(frame.same) for own in lessons for frame in own.pairs)
        print(f"round {number + 1}: {pairs} pairs, after {time.monotonic() - began:.0f} s", flush=True)
    networks.save(options.output)
    record.write(options.output, options.seed, options.data)
    (options.cache / LESSONS).write_bytes(pickle.dumps(lessons))


if __name__ == "__main__":
    main()
