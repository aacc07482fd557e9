"""Accuracy and time of trackers on the six benchmark clips, under three conditions.

    python benchmarks/tracking.py DATA TRACKER... [--conditions full blackout lowfps]

A tracker is a YAML file, then any `,key=value`; `{clip}` in a value becomes the clip's name and condition.

    full      every frame
    blackout  the last third of every 6 s (135 frames at least) has no detections, and is not scored
    lowfps    about 5 frames a second, and every second frame at most
"""

import argparse
from pathlib import Path

import numpy as np

from ultralytics_reid_plus.config import read_tracker_spec
from ultralytics_reid_plus.evaluation import mot, scores
from ultralytics_reid_plus.evaluation.sequences import LabelledSequence

CLIPS = ("ETH-Sunnyday", "MOT17-09", "MOT20-01", "PETS09-S2L1", "terrace-c0", "terrace-c1")
CONDITIONS = ("full", "blackout", "lowfps")


def measure(folder, specs, condition):
    clip = LabelledSequence(folder)
    stride = max(2, round(clip.rate / 5)) if condition == "lowfps" else 1
    period = max(135, round(6 * clip.rate))
    index = np.arange(-1, clip.length)  # by frame number
    fed, lit = index % stride == 0, (index % period < period * 2 // 3) | (condition != "blackout")
    keys = {spec: read_tracker_spec(spec.replace("{clip}", f"{clip.name}-{condition}")) for spec in specs}
    trackers = {spec: mot.build(own, clip.rate / stride, "cpu") for spec, own in keys.items()}
    frames = mot.from_file(clip, 2 if "cars" in clip.name else 0)
    feed = ((number, image, boxes if lit[number] else boxes[:0]) for number, image, boxes in frames if fed[number])
    truth = clip.truth[(fed & lit)[clip.truth[:, 0].astype(int)]]
    for spec, run in mot.play(trackers, feed).items():
        times = {"ms": run.milliseconds.mean(), "p99": np.percentile(run.milliseconds, 99)}
        yield (
            {"tracker": spec, "sequence": clip.name}
            | scores.score(truth, run.tracks, clip.length, clip.benchmark)
            | times
        )


def show(condition, row):
    figures = (f"{key} {value:5.1f}" for key, value in list(row.items())[2:])
    print(f"{condition:9}{row['sequence']:13}", *figures, row["tracker"], sep="  ", flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("trackers", nargs="+")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--clips", nargs="+", default=CLIPS)
    options = parser.parse_args()
    for condition in options.conditions:
        folders = (options.data / "sequences" / name for name in options.clips)
        rows = [show(condition, row) for folder in folders for row in measure(folder, options.trackers, condition)]
        for row in mot.means(rows):
            show(condition, row)
