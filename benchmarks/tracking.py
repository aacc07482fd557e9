"""Accuracy and time of trackers on the benchmark clips, under three conditions.

    python benchmarks/tracking.py DATA [TRACKER...] [--conditions full blackout lowfps]

A tracker is a YAML file, then any `,key=value`; `{clip}` in a value becomes the clip's name and condition.
Without any, it compares botsort.yaml, tracktrack.yaml and this tracker. All get the same boxes, so TrackTrack does
without those that it would recover from the detector's NMS.

    full      every frame
    blackout  the last third of every 6 s (135 frames at least) has no detections, and is not scored
    lowfps    about 5 frames a second, and every second frame at most
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from footage import CONDITIONS, KINDS, Clip, build, play

TRACKERS = ["botsort.yaml", "tracktrack.yaml", "botsort_reidplus.yaml"]


def measure(folder, specs, condition):
    clip = Clip(folder, condition)
    trackers = [build(spec.replace("{clip}", f"{clip.name}-{condition}"), clip.rate) for spec in specs]
    return [clip.score(rows) | {"ms": ms.mean(), "p99": np.percentile(ms, 99)} for rows, ms in play(trackers, clip)]


def show(condition, name, specs, rows):
    for spec, row in zip(specs, rows, strict=True):
        print(
            f"{condition:9}{name:14}",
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
    options = parser.parse_args()
    for condition, (kind, names) in itertools.product(options.conditions, KINDS.items()):
        specs, folders = options.trackers, [options.data / "sequences" / n for n in names if n in options.clips]
        table = [show(condition, folder.name, specs, measure(folder, specs, condition)) for folder in folders]
        means = [{key: np.mean([row[key] for row in own]) for key in own[0]} for own in zip(*table, strict=True)]
        if len(table) > 1:
            show(condition, kind, specs, means)
