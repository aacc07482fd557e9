"""Accuracy and time of trackers on the benchmark clips, under three conditions.

    python benchmarks/tracking.py DATA [TRACKER...] [--conditions full blackout lowfps] [--takes 3] [--left-out FOLDER]

A tracker is a YAML file, then any `,key=value`; `{clip}` in a value becomes the clip's name and condition.
Without any, it compares botsort.yaml, tracktrack.yaml and this tracker. All get the same boxes, so TrackTrack does
without those that it would recover from the detector's NMS.

    full      every frame
    blackout  the last third of every 6 s (135 frames at least) has no detections, and is not scored
    lowfps    about 5 frames a second, and every second frame at most

One early decision can move a clip by points, so `--takes` gives the mean over several starting frames, every second one
mirrored. With `--left-out`, this tracker runs each clip on the networks that were fitted without its kind.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from footage import CONDITIONS, KINDS, Clip, build, play, provide_encoders

from ultralytics_reid_plus.core.motion.perceptron import Networks
from ultralytics_reid_plus.tracker.pipeline import Pipeline

TRACKERS = ["botsort.yaml", "tracktrack.yaml", "botsort_reidplus.yaml"]


def measure(folder, specs, condition, take=0, left_out=None):
    clip = Clip(folder, condition, take)
    trackers = [build(spec.replace("{clip}", f"{clip.name}-{condition}-{take}"), clip.rate) for spec in specs]
    for tracker in trackers:
        if left_out and hasattr(tracker, "pipeline"):
            networks = Networks.load(left_out / f"{clip.name}.npz")
            tracker.pipeline = Pipeline(tracker.pipeline.settings, networks=networks)
    return [clip.score(rows) | {"ms": ms.mean(), "p99": np.percentile(ms, 99)} for rows, ms in play(trackers, clip)]


def mean(runs):
    """For each tracker, the mean of its figures over several runs."""
    return [{key: np.mean([row[key] for row in own]) for key in own[0]} for own in zip(*runs, strict=True)]


def show(condition, name, specs, rows):
    for spec, row in zip(specs, rows, strict=True):
        print(
            f"{condition:9}{name:16}",
            *(f"{key} {value:5.1f}" for key, value in row.items()),
            spec,
            sep="  ",
            flush=True,
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("trackers", nargs="*", default=TRACKERS)
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--clips", nargs="+", default=[name for names in KINDS.values() for name in names])
    parser.add_argument("--takes", type=int, default=1)
    parser.add_argument("--left-out", type=Path)
    options = parser.parse_args()
    provide_encoders(options.data)
    specs = options.trackers
    for condition, (kind, names) in itertools.product(options.conditions, KINDS.items()):
        table = []
        for name in (name for name in names if name in options.clips):
            folder = options.data / "sequences" / name
            takes = [measure(folder, specs, condition, take, options.left_out) for take in range(options.takes)]
            table.append(show(condition, name, specs, mean(takes)))
        if len(table) > 1:
            show(condition, kind, specs, mean(table))
