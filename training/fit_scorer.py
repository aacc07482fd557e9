"""Fits the scorer that ships in the package, and again without each kind of photos and footage.

    python training/fit_scorer.py DATA [--seed 0] [--cache runs/training] [--left-out]

The cache keeps the encoders' vectors. With `--left-out`, it also gets a scorer under the name of each set and clip, in
`left_out/`, for `households.py` and `benchmarks/tracking.py --left-out`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import individuals
import numpy as np
import torch
import visitors
from arguments import parser_for
from learning import descend
from parallel import mapped
from scipy.linalg import block_diag
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from visitors import Day

from ultralytics_reid_plus.common.arrays import Floats
from ultralytics_reid_plus.core.identity import scores
from ultralytics_reid_plus.core.identity.scores import Scorer
from ultralytics_reid_plus.core.motion.perceptron import Perceptron
from ultralytics_reid_plus.core.parameters import Parameters

DAYS, STEPS, WIDTHS, BATCH = 14_000, 2500, (32, 16, 1), 2048
MEMBERS = 4  # networks that are averaged, since one alone turns out too much by chance on a new kind of object
PRIORS = (3.0, 0.0, -2.5, -5.0, -7.0)  # log odds at which it must be calibrated: from a track to one among hundreds
KINDS_HELD = 0.85  # share of the kinds of photos on which a rate must hold
RATES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def days(collections: Sequence[individuals.Individuals], seed: int, count: int = DAYS) -> list[Day]:
    def lot(number: int) -> list[Day]:
        random = np.random.default_rng([seed, number])
        return list(filter(None, (visitors.drawn(collections, random, Parameters()) for _ in range(100))))

    return [day for own in mapped(lot, range(count // 100)) for day in own]


def fitted(lessons: Sequence[Day], seed: int, steps: int = STEPS) -> Scorer:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    columns = zip(*((day.features, day.same.astype(np.float32), _weights(day)) for day in lessons), strict=True)
    cases = [np.concatenate(column) for column in columns]
    lots = np.array_split(random.permutation(len(cases[0])), len(cases[0]) // BATCH + 1)
    batches = [tuple(torch.from_numpy(column[lot]) for column in cases) for lot in lots]
    network = _averaged([descend(batches, _loss, WIDTHS, steps, random) for _ in range(MEMBERS)])
    best = defaultdict(list)
    for day in (day for day in lessons if day.plain):
        best[day.kind] += _strangers_best(network, day)
    tails = [np.quantile(own, 1 - np.array(RATES)) for own in best.values()]
    return Scorer(network, np.array([np.log(RATES), np.quantile(tails, KINDS_HELD, axis=0)], np.float32))


def _averaged(members: Sequence[Perceptron]) -> Perceptron:
    """One network that has them all side by side, and gives the mean of their outputs."""
    first, middle, last = zip(*(member.layers for member in members), strict=True)
    apart = np.vstack([block_diag(*(layer[:-1] for layer in middle)), np.hstack([layer[-1] for layer in middle])])
    summed = np.vstack([*(layer[:-1] for layer in last), sum(layer[-1] for layer in last)])
    return Perceptron((np.hstack(first), apart, summed / len(members)))


def _weights(day: Day) -> Floats:
    """The pairs of one object weigh as much as the others, so that the odds are a likelihood ratio.

    Each visit counts once among the others, however many candidates it has.
    """
    others = ~day.same * day.stands_for / np.bincount(day.visits, day.stands_for)[day.visits]
    weights = day.same + others * day.same.sum() / max(others.sum(), 1e-9)
    return (weights * others.any()).astype(np.float32)


def _loss(outputs: Tensor, same: Tensor, weight: Tensor) -> Tensor:
    """Prior-weighted cross-entropy (Brümmer and de Villiers, 2013)."""
    losses = []
    for prior in PRIORS:
        share = 1 / (1 + np.exp(-prior))
        entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
        weighted = weight * (same * share + (1 - same) * (1 - share)) / entropy
        losses.append(cross_entropy(outputs[:, 0] + prior, same, weighted))
    return sum(losses)


def _strangers_best(network: Perceptron, day: Day) -> list[float]:
    """For each stranger's visit: its best ratio, less the log of the number of its candidates."""
    ratios = network(day.features.astype(np.float32))[:, 0]
    visits = (day.visits == visit for visit in np.unique(day.visits[day.stranger]))
    return [ratios[own].max() - np.log(day.stands_for[own].sum()) for own in visits]


def _without(lessons: Sequence[Day], seed: int, kind: str | None) -> Scorer:
    return fitted([day for day in lessons if day.kind != kind], seed)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--output", type=Path, default=scores.FILE)
    parser.add_argument("--left-out", action="store_true")
    options = parser.parse_args()

    collections = individuals.load(options.data, options.cache)
    lessons = days(collections, options.seed)
    kinds = [None, *sorted({one.kind for one in collections} if options.left_out else ())]
    scorers = dict(zip(kinds, mapped(partial(_without, lessons, options.seed), kinds), strict=True))
    scorers[None].save(options.output)
    for one in collections if options.left_out else ():
        (options.cache / "left_out").mkdir(exist_ok=True)
        scorers[one.kind].save(options.cache / "left_out" / f"{one.name}.scorer.npz")
    print(f"{sum(len(day.same) for day in lessons)} pairs on {len(lessons)} days")


if __name__ == "__main__":
    main()
