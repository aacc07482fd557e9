"""Fits the public settings to a user's labelled clips, and judges the fit on footage that it did not see."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..common.arrays import Floats
from ..common.progress import progress
from ..common.settings import TRACKER_TYPE, Settings, defaults, read_settings
from ..plugin.specs import read_tracker_spec
from .mot import open_feeds
from .pairing import quick_scores
from .replay import Replay, cached
from .sequences import find_sequences

# The settings that are tuned, each with the lowest and the highest value to try.
RANGES: dict[str, tuple[float, float]] = {
    "new_track_thresh": (0.1, 0.7),
    "track_high_thresh": (0.2, 0.7),
    "track_buffer": (15, 240),
    "match_thresh": (0.5, 1.0),
    "reid_thresh": (0.2, 0.7),
    "max_occlusion": (0.1, 0.7),
    "smoothing": (0.5, 0.95),
}


@dataclass(frozen=True)
class Case:
    """A labelled clip with its cached detections and embeddings, so that it is quick to track with other settings."""

    name: str
    replay: Replay
    truth: Floats  # (labelled boxes, 8), with the frame first
    benchmark: str  # TrackEval's name for the scoring rules

    def scores(self, settings: Settings) -> dict[str, float]:
        return quick_scores(self.truth, self.replay.track(settings), self.benchmark)

    def part(self, first: int, last: int) -> Case:
        frames = [frame for frame in self.replay.frames if first <= frame.number <= last]
        truth = self.truth[(self.truth[:, 0] >= first) & (self.truth[:, 0] <= last)]
        name = f"{self.name} (frames {first} to {last})"
        return Case(name, replace(self.replay, frames=frames), truth, self.benchmark)


def tune(
    folder: Path,
    output: Path,
    spec: str,
    model: str | None,
    cls: str,
    rate: float | None,
    trials: int,
    seed: int,
    device: str | None,
) -> str:
    """Write the best settings to `output` as a tracker's YAML. Returns a report of the gain, in words."""
    if importlib.util.find_spec("optuna") is None:
        raise ValueError("Tuning needs Optuna. Install the extra '.[tune]'.")
    if output.exists():
        raise FileExistsError(f"{output} exists. Give another --output, or delete it.")
    keys = read_tracker_spec(spec)
    if keys["tracker_type"] != TRACKER_TYPE:
        raise ValueError(f"{spec} is a stock tracker's file. Give one with 'tracker_type: {TRACKER_TYPE}'.")
    output.parent.mkdir(parents=True, exist_ok=True)
    settings = read_settings(keys | {"gallery": None, "profile": False, "dev": False, "device": device})
    sequences = find_sequences(folder, rate)
    feeds, names, number = open_feeds(sequences, model, cls, device)
    cases = [
        Case(one.name, cached(one, feed, model or "", settings, names, number), one.truth, one.benchmark)
        for one, feed in zip(sequences, feeds, strict=True)
    ]
    fitted, held_out = _split(cases)
    best = _search(fitted, settings, trials, seed)
    before = _mean_scores(held_out, settings)
    after = _mean_scores(held_out, settings.model_copy(update=best))
    gain = ", ".join(f"{key} {before[key]:.1f} to {after[key]:.1f}" for key in ("HOTA", "IDF1"))
    report = f"Fitted on: {_names(fitted)}.\nHeld out: {_names(held_out)}.\nOn the held-out footage: {gain}.\n"
    if after["HOTA"] <= before["HOTA"]:
        report += "That is no gain, so the settings are left as they were.\n"
        best = {}
    changed = {key: value for key, value in (keys | best).items() if value != defaults().get(key)}
    text = yaml.safe_dump({"tracker_type": TRACKER_TYPE} | changed, sort_keys=False, allow_unicode=True)
    output.write_text("".join(f"# {line}\n" for line in report.splitlines()) + text, encoding="utf-8")
    return f"{report}Settings: {output}"


def _split(cases: list[Case]) -> tuple[list[Case], list[Case]]:
    """The footage to fit on, and the footage to hold out.

    Every third clip is held out. With fewer than three clips, the last third of each is.
    """
    if len(cases) >= 3:
        return [case for index, case in enumerate(cases) if index % 3 != 2], cases[2::3]
    fitted = []
    held_out = []
    for case in cases:
        first = int(case.truth[:, 0].min())
        last = int(case.truth[:, 0].max())
        if last - first < 2:
            raise ValueError("A clip has labels on fewer than three frames, so none can be held out. Label more.")
        last_fitted = (first + 2 * last) // 3
        fitted.append(case.part(first, last_fitted))
        held_out.append(case.part(last_fitted + 1, last))
    return fitted, held_out


def _search(cases: Sequence[Case], settings: Settings, trials: int, seed: int) -> dict[str, Any]:
    """The values with the best mean HOTA among `trials`. The first trial is of the given settings."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    start = {key: getattr(settings, key) for key in RANGES}
    spans = {key: (min(low, start[key]), max(high, start[key])) for key, (low, high) in RANGES.items()}
    study.enqueue_trial(start)
    for _ in progress(range(trials), "tuning"):
        trial = study.ask()
        keys = _rounded({key: trial.suggest_float(key, *span) for key, span in spans.items()})
        study.tell(trial, _mean_scores(cases, settings.model_copy(update=keys))["HOTA"])
    return _rounded(study.best_params)


def _rounded(keys: Mapping[str, float]) -> dict[str, float]:
    return {key: round(value, 2) for key, value in keys.items()}


def _mean_scores(cases: Sequence[Case], settings: Settings) -> dict[str, float]:
    rows = [case.scores(settings) for case in cases]
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def _names(cases: Sequence[Case]) -> str:
    return ", ".join(case.name for case in cases)
