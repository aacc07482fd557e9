"""`ObjectCounter`'s counts on a MOTChallenge folder, from the true ids and from each tracker's.

    python benchmarks/counting.py FOLDER --model WEIGHTS

True ids are forgotten once they have been away for 30 frames, as stock trackers forget theirs.
"""

import argparse
import configparser
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import torch
from footage import Clip, build
from ultralytics import YOLO
from ultralytics.solutions import ObjectCounter

from ultralytics_reid_plus import BOTSORTReIDPlus
from ultralytics_reid_plus.plugin.solutions import following

# In shares of the frame's width and height.
REGIONS = {
    "upright line": [(0.5, 0), (0.5, 1)],
    "upright line, right": [(0.75, 0), (0.75, 1)],
    "level line": [(0, 0.45), (1, 0.45)],
    "polygon": [(0.35, 0.25), (0.65, 0.25), (0.65, 0.65), (0.35, 0.65)],
    "polygon, right": [(0.65, 0.2), (0.9, 0.2), (0.9, 0.7), (0.65, 0.7)],
}


def boxes_by_frame(path):
    table = np.loadtxt(path, delimiter=",", ndmin=2)
    table[:, 4:6] += table[:, 2:4]
    return lambda number: table[table[:, 0] == number]


def count(folder, model, stock=("botsort.yaml", "tracktrack.yaml")):
    """{source of ids: {region: (in, out)}}."""
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    size = np.array([info.getint("Sequence", key) for key in ("imWidth", "imHeight")])
    rate = info.getint("Sequence", "frameRate")
    trackers = {
        **{name: build(name, rate) for name in stock},
        "ours": BOTSORTReIDPlus({"model": model, "frame_rate": rate}),
        "ours, rate not given": BOTSORTReIDPlus({"model": model}),
    }
    counters = {
        source: {name: counter(np.array(REGIONS[name]) * size) for name in REGIONS} for source in ["truth", *trackers]
    }
    truth, last_seen = boxes_by_frame(folder / "gt/gt.txt"), {}
    for number, image, boxes in Clip(folder):
        rows = truth(number)[:, [2, 3, 4, 5, 1]]
        last_seen |= dict.fromkeys(rows[:, 4], number)
        forget(counters["truth"], [id for id, seen in last_seen.items() if number - seen == 31])
        feed(counters["truth"], rows)
        for source, tracker in trackers.items():
            feed(counters[source], extract_tracks(counters[source], tracker, boxes, image))
    return {source: {name: (c.in_count, c.out_count) for name, c in own.items()} for source, own in counters.items()}


@cache
def unused_detector():
    return YOLO("yolo11n.yaml")


def counter(points):
    made = ObjectCounter(model=unused_detector(), region=[tuple(point) for point in points.tolist()], verbose=False)
    made.initialize_region()
    return made


def extract_tracks(counters, tracker, boxes, image):
    """What the solutions' method of that name does, for several at once and with given boxes."""
    with ExitStack() as stack:
        for one in counters.values() if isinstance(tracker, BOTSORTReIDPlus) else ():
            stack.enter_context(following(one, tracker.pipeline))
        rows = tracker.update(boxes, image)
        forget(counters, [track.track_id for track in tracker.removed_stracks_frame])
    return rows


def forget(counters, ids):
    for one in counters.values():
        one.forget_tracks(ids)


def feed(counters, rows):
    """What `ObjectCounter.process` does after tracking, without the drawing."""
    for one in counters.values():
        for row in rows:
            one.store_tracking_history(row[4], torch.tensor(row[:4]))
            trail = one.track_history[row[4]]
            one.count_objects(trail[-1], row[4], trail[-2] if len(trail) > 1 else None, 0)


def errors(counts, source):
    return {name: int(np.abs(np.subtract(counts[source][name], true)).sum()) for name, true in counts["truth"].items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="auto")
    counts = count(**vars(parser.parse_args()))
    for source, own in counts.items():
        print(
            f"{source:22}",
            *(f"{name} {a}/{b};" for name, (a, b) in own.items()),
            "off by",
            *errors(counts, source).values(),
        )
