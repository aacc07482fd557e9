"""Ratios of time. Each pair is fed the same frames in turn, so that the machine's noise falls on both alike.

    python benchmarks/speed.py DATA [stock-reid] [tracktrack-reid] [fixed-batch] [whole] [animals] [crowd] [throng]
        [scatter] [flipped] [deep]

DATA has the `models/` and `sequences/` that docs/benchmarks.md lists.
"""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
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


def stock_reid(data, name="botsort.yaml"):
    stock = f"{name},with_reid=true,model={data / DYNAMIC}"
    return on_clips(data, 60, lambda rate: build(stock, rate), ours(data / DYNAMIC))


def fixed_batch(data):
    return on_clips(data, 100, ours(data / FIXED), ours(data / DYNAMIC))


def whole(data, clip="MOT17-09"):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "ours.yaml")
        file.write_text(f"tracker_type: botsort_reidplus\nmodel: {{person: {data / CHECKPOINT}}}\n")
        video, options = data / f"sequences/{clip}/video.mp4", {"stream": True, "verbose": False, "device": "cpu"}
        tracked = YOLO(data / "models/yolo11n.pt").track(video, tracker=str(file), **options)
        predicted = YOLO(data / "models/yolo11n.pt").predict(video, **options)
        if clip == "koi":  # the detector hardly knows fish, so its boxes are replaced by the clip's
            own, model = iter([boxes.data for _, _, boxes in Clip(video.parent)]), YOLO(data / "models/yolo11n.pt")
            model.add_callback("on_predict_postprocess_end", lambda p: p.results[0].update(torch.tensor(next(own))))
            tracked = model.track(video, tracker=str(file), **options)
        return race([tracked.__next__, predicted.__next__], [()] * 300)


def walkers(tracker, image, count, size=(30, 75)):
    random = np.random.default_rng(0)
    places = random.uniform([100, 100], np.array(image.shape[1::-1]) - size - 100, (count, 2))
    speeds = random.normal(0, 0.7, places.shape)

    def step(number):
        corners = places + number * speeds + random.normal(0, 0.5, places.shape)
        table = np.column_stack([corners, corners + np.array(size), np.full(count, 0.9), np.zeros(count)])
        tracker.update(Boxes(table.astype(np.float32), image.shape[:2]), image)

    return step


def street(width, height):
    return cv2.resize(cv2.imread(ASSETS / "bus.jpg"), (width, height))


def crowd(data):
    steps = [walkers(ours(data / CHECKPOINT)(25), street(1920, 1080), count) for count in (500, 50)]
    return race(steps, [(number,) for number in range(150)])


def throng(data):
    keys = {"with_reid": False, "frame_rate": 25}
    steps = [walkers(BOTSORTReIDPlus(keys), street(3840, 2160), count, (20, 50)) for count in (3000, 300)]
    return race(steps, [(number,) for number in range(60)])


def scatter(data):
    """Boxes at random places on each frame, so that every match is contested."""
    random, image = np.random.default_rng(0), street(1920, 1080)

    def stepper(count):
        tracker = BOTSORTReIDPlus({"model": "colour", "frame_rate": 10})

        def step():
            corners = random.uniform(0, [1880, 1000], (count, 2))
            table = np.column_stack([corners, corners + np.array([40, 80]), np.full(count, 0.9), np.zeros(count)])
            tracker.update(Boxes(table.astype(np.float32), image.shape[:2]), image)

        return step

    return race([stepper(3000), stepper(300)], [()] * 20)


def converted(data, form):
    image = street(7680, 4320)
    steps = [walkers(ours(data / CHECKPOINT)(25), own, 10, (300, 800)) for own in (form(image), image)]
    return race(steps, [(number,) for number in range(150)])


RACES = {
    "stock-reid": stock_reid,
    "tracktrack-reid": lambda data: stock_reid(data, "tracktrack.yaml"),
    "fixed-batch": fixed_batch,
    "whole": whole,
    "animals": lambda data: whole(data, "koi"),
    "crowd": crowd,
    "throng": throng,
    "scatter": scatter,
    "flipped": lambda data: converted(data, lambda image: image[..., ::-1]),
    "deep": lambda data: converted(data, lambda image: image * np.uint16(257)),
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or RACES:
        first, second = RACES[name](Path(sys.argv[1]).absolute())
        print(f"{name:12}{first:8.1f} ms against {second:6.1f} ms: {first / second:.2f} times", flush=True)
