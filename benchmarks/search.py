"""Searches for the method's weights round their present values, and judges the search on footage that it left out.

    python benchmarks/search.py DATA [--trials 80] [--seed 0] [--storage search.log]

Each trial draws every field of `Parameters` within a quarter of its value, and replays all clips under `full` and
`lowfps`, and the door. A fit is the mean of the best fifth of the trials, by mean HOTA over kinds of footage and the
door's returns less its strangers. It is made once without each kind, and scored on that kind, and once with them all.
With `--storage`, a search that was stopped goes on where it was.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
import optuna
from door import RATE, Door
from footage import KINDS, OSNET, Clip

from ultralytics_reid_plus.common.detector import coco_names
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.evaluation import pairing, replay

SPAN = 1 / 4
STRANGER_COST, DOOR_WEIGHT = 5, 0.05  # returns that one stranger with an old id outweighs; HOTA per point of that


class Bench:
    def __init__(self, data, cache):
        self.settings, self.cache, self.cases = (
            read_settings({"model": {"person": data / OSNET, "car": data / OSNET}}),
            cache,
            [],
        )
        for kind, names in KINDS.items():
            for name in names:
                full, slow = (Clip(data / "sequences" / name, condition) for condition in ("full", "lowfps"))
                whole = self.recorded(name, full, full.rate, full.cls)
                self.cases += [(kind, full, whole), (kind, slow, whole.every(round(full.rate / slow.rate)))]
        self.door = Door(data / "photos/door")
        self.door_replay = self.recorded("door", self.door, RATE, 0)

    def recorded(self, name, frames, rate, cls):
        if not (path := self.cache / f"{name}.npz").exists():
            replay.save(replay.record(frames, rate, self.settings, coco_names(), cls), path)
        return replay.load(path, rate, coco_names())

    def scores(self, values, kinds=(*KINDS, "door")):
        params, found = Parameters(**values), {}
        for kind, clip, frames in (case for case in self.cases if case[0] in kinds):
            rows = frames.track(self.settings, params)
            found.setdefault(kind, []).append(pairing.quick_scores(clip.truth, rows, clip.benchmark)["HOTA"])
        if "door" in kinds:
            door = self.door.score(self.door_replay.track(self.settings, params))
            found["door"] = DOOR_WEIGHT * (door["returns"] - STRANGER_COST * door["strangers"])
        return {kind: float(np.mean(own)) for kind, own in found.items()}


def fit(trials, without=None):
    """A kind weighs as the root of its number of clips."""

    def worth(trial):
        return sum(v * len(KINDS.get(kind, "-")) ** 0.5 for kind, v in trial.user_attrs.items() if kind != without)

    best = sorted(trials, key=worth)[-max(len(trials) // 5, 1) :]
    return {key: float(f"{np.mean([trial.params[key] for trial in best]):.2g}") for key in best[0].params}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=80)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--storage")
    parser.add_argument("--cache", type=Path, default=Path("runs/replays"), help="delete it when the encoders change")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    journal = options.storage and optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend(options.storage)
    )
    study = optuna.create_study(storage=journal, study_name="weights", direction="maximize", load_if_exists=True)
    bench, start = Bench(options.data, options.cache), dataclasses.asdict(Parameters())
    while len(trials := study.get_trials(states=[optuna.trial.TrialState.COMPLETE])) < options.trials:
        study.sampler = optuna.samplers.RandomSampler(1000 * options.seed + len(trials))
        trial = study.ask()
        spans = {key: sorted([value * (1 - SPAN), value * (1 + SPAN)]) for key, value in start.items()}
        for kind, score in bench.scores({key: trial.suggest_float(key, *span) for key, span in spans.items()}).items():
            trial.set_user_attr(kind, score)
        study.tell(trial, sum(trial.user_attrs.values()))
    present, fitted = bench.scores(start), bench.scores(best := fit(trials))
    for kind in KINDS:
        left_out = bench.scores(fit(trials, kind), [kind])[kind]
        print(f"{kind:12} present {present[kind]:.1f}  fitted without it {left_out:.1f}  with it {fitted[kind]:.1f}")
    print(best)
