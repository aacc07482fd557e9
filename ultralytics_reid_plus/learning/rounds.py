"""Learns in rounds until the time is up, and keeps the encoder that did best in the check."""

from __future__ import annotations

import copy
import time
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import Progress
from torch import nn

from ..common import log
from ..common.arrays import Floats, Pixels
from .check import Check
from .lessons import Lessons
from .student import Student

ROUND = 60  # steps between checks; the clock only decides when to stop, so one seed always gives the same rounds
JOINING_ROUNDS = 2  # rounds between two attempts to join pieces of tracks that are one object


class Best(NamedTuple):
    """The encoder that has made the fewest mistakes in the check so far."""

    network: nn.Module
    mistakes: Floats  # [sample]: its error rates
    vectors: Floats  # [crop, dimension]: its embeddings of the check's crops
    steps: int


def train(student: Student, crops: Pixels, lessons: Lessons, check: Check, seconds: float, joining: bool) -> Best:
    """Train for `seconds` or until Ctrl-C, and return the best encoder.

    `crops` is `[crop, height, width, 3]`. With `joining`, pieces of tracks that look alike come to count as one object.
    """
    start = time.monotonic()
    best: Best | None = None
    steps = 0

    def better() -> Best:
        vectors = student.embed(crops[check.places])
        mistakes = check.mistakes(vectors)
        if best is not None and best.mistakes.mean() < mistakes.mean():
            return best
        return Best(copy.deepcopy(student.result), mistakes, vectors, steps)

    with Progress(console=Console(stderr=True), refresh_per_second=1) as progress:
        bar = progress.add_task("Learning", total=seconds)
        try:
            while time.monotonic() - start < seconds:
                if steps and steps % ROUND == 0:
                    best = better()
                    wrong = 100 * np.mean(best.mistakes)
                    log.info(f"after {time.monotonic() - start:.0f} s, the best is wrong {wrong:.1f} times in 100.")
                if joining and steps and steps % (JOINING_ROUNDS * ROUND) == 0:
                    lessons.join(lambda places: student.embed(crops[places]))
                places, same, different = lessons.draw()
                student.learn(crops[places], same, different)
                steps += 1
                progress.update(bar, completed=time.monotonic() - start)
        except KeyboardInterrupt:
            log.warn("stopping, with the best encoder so far.")
    return better()
