"""Final ids of the benchmark clips: against the live ones, with the true count, and after ten answers from the labels.

    python benchmarks/final.py DATA [CLIP...]

The answers are to the report's first ten questions. "True ids" are the final boxes, each with the id of its label.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from footage import KINDS, Clip, build, play, provide_encoders

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.corrections.commands import parse
from ultralytics_reid_plus.evaluation.pairing import overlapping
from ultralytics_reid_plus.recordings.correct import Corrector

CLOSED = ("koi", "idtracker-8fish", "mice")


def owners(clip, rows):
    """The label of each row, or -1."""
    pairs = overlapping(clip.truth, rows)
    pairs = pairs.where(pairs.iou >= 0.5)
    pairs = pairs.best(pairs.iou)
    found = np.full(len(rows), -1.0)
    found[pairs.tracks] = clip.truth[pairs.labels, 1]
    return found


def answers(clip, rows, folder):
    labels = dict(zip(map(tuple, rows[:, :2].tolist()), owners(clip, rows).tolist(), strict=True))
    with (folder / "questions.csv").open(encoding="utf-8-sig") as file:
        for row in list(csv.DictReader(file))[:10]:
            a, b = (labels[float(row[f"frame_{side}"]), float(row[f"id_{side}"])] for side in "ab")
            if min(a, b) >= 0:
                yield f"{row['question']}={'same' if a == b else 'different'}"


def measure(data, name):
    provide_encoders(data)
    clip = Clip(data / "sequences" / name)
    options = {
        "detections": clip.folder / "det/det.txt",
        "classes": {0: "person", 2: "car", 14: "bird"}[clip.cls],
        "overwrite": True,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def written():
            return np.loadtxt(folder / "video.txt", delimiter=",")

        runs = {}
        if name in CLOSED:
            track_recordings(clip.folder / "video.mp4", folder, count=len(set(clip.truth[:, 1])), **options)
            runs["with count"] = written()
        track_recordings(clip.folder / "video.mp4", folder, **options)
        rows = runs["final"] = written()
        given = list(answers(clip, rows, folder))
        if given:
            Corrector(folder).correct(parse("answer", given))
        runs["answered"] = written()
    true = rows.copy()
    true[:, 1] = np.where(owners(clip, rows) < 0, 10_000 + rows[:, 1], owners(clip, rows))
    return {label: clip.score(own) for label, own in (runs | {"true ids": true}).items()}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1]).absolute()
    for name in sys.argv[2:] or [name for names in KINDS.values() for name in names]:
        clip = Clip(data / "sequences" / name)
        provide_encoders(data)
        ((live, _),) = play([build("botsort_reidplus.yaml", clip.rate)], clip)
        figures = {"live": clip.score(live)} | measure(data, name)
        print(f"{name:16}", *(f"{key} {row['HOTA']:.1f}/{row['IDF1']:.1f}" for key, row in figures.items()), sep="  ")
