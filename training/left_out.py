"""Fits the networks again without each kind of footage, and scores them on that kind's paths, by motion alone.

    python training/left_out.py DATA [--seed 0] [--cache runs/training]

It uses the lessons that `fit.py` left in the cache. The networks go to `left_out/` there, under the name of each clip,
for `benchmarks/tracking.py --left-out`.
"""

from __future__ import annotations

import pickle
from collections import defaultdict
from functools import partial
from pathlib import Path

import episodes
import numpy as np
import sources
import teacher
from arguments import parser_for
from fit import LESSONS, STEPS
from learning import fit
from parallel import mapped
from sources import FRAME, KINDS, Source

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.motion.networks import MotionNetworks
from ultralytics_reid_plus.core.motion.perceptron import Networks
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.evaluation.pairing import quick_scores


def scores(source: Source, networks: Networks, stride: int) -> list[float]:
    """HOTA and IDF1."""
    settings = read_settings({})
    params = Parameters()
    numbers = np.arange(1, source.length + 1, stride)
    results = teacher.played(
        episodes.of_frames(source, numbers), MotionNetworks(networks, settings, params), settings, params
    )
    shown = [result.rows for result in results]
    frames = np.repeat(numbers, [len(rows) for rows in shown])
    rows = np.concatenate(shown)
    tracks = np.column_stack([frames, rows[:, 4], rows[:, :2], rows[:, 2:4] - rows[:, :2]])
    labels = source.labels[np.isin(source.labels[:, FRAME], numbers)]
    figures = quick_scores(np.column_stack([labels, np.ones((len(labels), 2))]), tracks, "MOT15")
    return [figures["HOTA"], figures["IDF1"]]


def _at_both_rates(folder: Path, source: Source) -> list[float]:
    networks = Networks.load(folder / f"{source.name}.npz")
    return scores(source, networks, 1) + scores(source, networks, max(2, round(source.rate / 5)))


def _fit_without(lessons: list[teacher.Lessons], seed: int, job: tuple[str, str]) -> object:
    name, kind = job
    return fit(name, [own for own in lessons if own.kind != kind], STEPS[name], seed)


def main() -> None:
    parser = parser_for(__doc__)
    options = parser.parse_args()

    lessons = pickle.loads((options.cache / LESSONS).read_bytes())
    jobs = [(name, kind) for name in Networks._fields for kind in KINDS]
    fitted = dict(zip(jobs, mapped(partial(_fit_without, lessons, options.seed), jobs), strict=True))
    folder = options.cache / "left_out"
    folder.mkdir(exist_ok=True)
    for name, kind in sources.KIND_OF.items():
        Networks._make(fitted[field, kind] for field in Networks._fields).save(folder / f"{name}.npz")

    paths = list(sources.paths(options.data))
    by_name = defaultdict(list)
    for source, figures in zip(paths, mapped(partial(_at_both_rates, folder), paths), strict=True):
        by_name[source.name].append(figures)
    means = {name: np.mean(own, axis=0) for name, own in by_name.items()}
    print(f"{'':10} HOTA  IDF1   and at about 5 fps")
    for name, figures in (*means.items(), ("mean", np.mean(list(means.values()), axis=0))):
        print(f"{name:9}", *(f"{figure:5.1f}" for figure in figures))


if __name__ == "__main__":
    main()
