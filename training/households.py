"""Names on each set of photos, by the scorer that `fit_scorer.py --left-out` fitted without it.

    python training/households.py DATA [--seed 0] [--cache runs/training]

In each of many households, three names are enrolled from their first three photos. They and six strangers then visit
once each, with their last two photos: in a new gallery, and after twenty other strangers. It uses cached vectors.
"""

from __future__ import annotations

import itertools
from functools import partial
from pathlib import Path

import individuals
import numpy as np
from arguments import parser_for
from parallel import mapped

from ultralytics_reid_plus.common.arrays import Floats
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity.matcher import PHOTOS, Known, Names
from ultralytics_reid_plus.core.identity.prior import Prior
from ultralytics_reid_plus.core.identity.scores import Metric, Scorer
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.tracklet import Tracklet, of_vectors, pooled

SETS = ("market1501", "people-cuhk03", "cats-petfinder", "dogs-mpdd", "cows-opencows", "nyalas-vanzyl")
HOUSEHOLDS, NAMES, STRANGERS, SEEN = 100, 3, 6, (0, 20)


def shares(source: individuals.Individuals, scorer: Scorer, seen: int, seed: int = 0) -> tuple[float, float]:
    """In per cent: of the enrolled who are named right, and of the strangers who are named."""
    params = Parameters()
    prior = Prior(read_settings({}), params, scorer).of_name(NAMES)
    photos = [own for who in np.unique(source.owners) if len(own := source.vectors[source.owners == who]) >= 5]
    random = np.random.default_rng(seed)
    right = []
    named = []
    for _ in range(HOUSEHOLDS):
        cast = [photos[who] for who in random.permutation(len(photos))]
        metric = Metric(source.sample_cosine, source.family, params, scorer)
        names = Names([Known(n + 1, "", (of_vectors(cast[n][:3], PHOTOS, n + 1),)) for n in range(NAMES)], params)
        for number, own in enumerate(cast[NAMES + STRANGERS :][:seen], 100):
            metric.camera.meet(_visit(metric, own, number))
        for number in random.permutation(NAMES + STRANGERS).tolist():
            appearance = _visit(metric, cast[number], 10 + number)
            best = names.rank(appearance, metric)[0]
            id = best.id if best.ratio + prior > 0 else 0
            metric.camera.meet(appearance._replace(id=id or appearance.id))
            if number < NAMES:
                right.append(id == number + 1)
            else:
                named.append(id > 0)
    return 100 * float(np.mean(right)), 100 * float(np.mean(named))


def _visit(metric: Metric, photos: Floats, id: int) -> Tracklet:
    views = [Tracklet(vector, 0.8, id=id) for vector in photos[-2:].repeat(2, axis=0)]
    for place in range(1, len(views)):
        metric.camera.learn(views[place].mean, pooled(views[:place]).vector, [])
    return pooled(views)


def _left_out(
    collections: list[individuals.Individuals], folder: Path, seed: int, job: tuple[str, int]
) -> tuple[float, float]:
    name, seen = job
    source = next(one for one in collections if one.name == name)
    return shares(source, Scorer.load(folder / f"{name}.scorer.npz"), seen, seed)


def main() -> None:
    parser = parser_for(__doc__)
    options = parser.parse_args()
    jobs = list(itertools.product(SETS, SEEN))
    measure = partial(
        _left_out, individuals.load(options.data, options.cache), options.cache / "left_out", options.seed
    )
    for (name, seen), (right, named) in zip(jobs, mapped(measure, jobs), strict=True):
        print(f"{name:16} after {seen:2} visits: {right:.0f}% named right, {named:.1f}% of strangers named")


if __name__ == "__main__":
    main()
