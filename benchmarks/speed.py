"""Ratios of time. Each pair is fed the same frames in turn, so that the machine's noise falls on both alike.

    python benchmarks/speed.py DATA [stock-reid] [fixed-batch] [whole] [crowd]

DATA has the `models/` and `sequences/` that docs/benchmarks.md lists.
"""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from footage import Clip, build
from ultralytics import YOLO
from ultralytics.engine.results import Boxes
from ultralytics.utils import ASSETS

from ultralytics_reid_plus import BOTSORTReIDPlus

CHECKPOINT, DYNAMIC, FIXED = (
    f"models/osnet_x0_25_{n}" for n in ("msmt17_combineall.pt", "for_stock.onnx", "batch16.onnx")
)
CLIPS = ("ETH-Sunnyday", "MOT17-09", "MOT20-01", "PETS09-S2L1")


def race(steps, frames):
    """Mean milliseconds of each step, leaving out the first frame, which may load a model."""
    seconds = [[] for _ in steps]
    for frame in frames:
        for step, own in zip(steps, seconds, strict=True):
            start = time.perf_counter()
            step(*frame)
            own.append(time.perf_counter() - start)
    return np.array([1000 * np.mean(own[1:]) for own in seconds])


def on_clips(data, frames, *builders):
    def times(clip):
        fed = ((boxes, image) for _, image, boxes in islice(clip, frames))
        return race([builder(clip.rate).update for builder in builders], fed)

    return np.mean([times(Clip(data / "sequences" / name)) for name in CLIPS], axis=0)


def ours(model):
    return lambda rate: BOTSORTReIDPlus({"model": model, "frame_rate": rate, "device": "cpu"})


def stock_reid(data):
    stock = f"botsort.yaml,with_reid=true,model={data / DYNAMIC}"
    return on_clips(data, 60, lambda rate: build(stock, rate), ours(data / DYNAMIC))


def fixed_batch(data):
    return on_clips(data, 100, ours(data / FIXED), ours(data / DYNAMIC))


def whole(data):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "ours.yaml")
        file.write_text(f"tracker_type: botsort_reidplus\nmodel: {data / CHECKPOINT}\n")
        video, options = data / "sequences/MOT17-09/video.mp4", {"stream": True, "verbose": False, "device": "cpu"}
        tracked = YOLO(data / "models/yolo11n.pt").track(video, tracker=str(file), **options)
        predicted = YOLO(data / "models/yolo11n.pt").predict(video, **options)
        return race([tracked.__next__, predicted.__next__], [()] * 300)


def crowd(data):
    image, random = cv2.resize(cv2.imread(ASSETS / "bus.jpg"), (1920, 1080)), np.random.default_rng(0)

    def stepper(count):
        tracker, places = ours(data / CHECKPOINT)(25), random.uniform([100, 100], [1800, 900], (count, 2))
        speeds = random.normal(0, 0.7, places.shape)

        def step(number):
            corners = places + number * speeds + random.normal(0, 0.5, places.shape)
            table = np.column_stack([corners, corners + np.array([30, 75]), np.full(count, 0.9), np.zeros(count)])
            tracker.update(Boxes(table.astype(np.float32), image.shape[:2]), image)

        return step

    return race([stepper(500), stepper(50)], [(number,) for number in range(150)])


RACES = {"stock-reid": stock_reid, "fixed-batch": fixed_batch, "whole": whole, "crowd": crowd}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or RACES:
        first, second = RACES[name](Path(sys.argv[1]).absolute())
        print(f"{name:12}{first:8.1f} ms against {second:6.1f} ms: {first / second:.2f} times", flush=True)
