"""The time of many streams, beside Ultralytics' trackers in the same run.

    python benchmarks/streams.py motion
    python benchmarks/streams.py whole DATA [--device cuda] [--rounds 20]

motion  Streams of ten made-up walkers, by motion alone: `step_many` against as many of bytetrack.yaml.
whole   Frames a second with YOLO11n on a batch of streams, each a later stretch of PETS09-S2L1: the detector alone,
        with ByteTrack, with stock BoT-SORT and the same encoder, and with this tracker. Decoding is left out.
"""

import argparse
import itertools
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from footage import Clip, build
from speed import DYNAMIC, race
from ultralytics import YOLO
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import Tracker

RATE, SHAPE = 25, (1080, 1920)


def walkers(seed, frames):
    """`Boxes` for each frame."""
    random = np.random.default_rng(seed)
    places = random.uniform([200, 200], [1600, 800], (10, 2))
    speeds = random.normal(0, 0.7, places.shape)
    for number in range(frames):
        corners = places + number * speeds + random.normal(0, 0.5, places.shape)
        table = np.column_stack([corners, corners + np.array([40, 100]), np.full(10, 0.9), np.zeros(10)])
        yield Boxes(table.astype(np.float32), SHAPE)


def motion(streams):
    ours = Tracker({"with_reid": False, "gmc_method": "none", "frame_rate": RATE})
    stock = [build("bytetrack.yaml", RATE) for _ in range(streams)]

    def step_ours(*everyone):
        ours.step_many({str(n): (boxes.xyxy, boxes.conf, boxes.cls) for n, boxes in enumerate(everyone)})

    def step_stock(*everyone):
        for tracker, boxes in zip(stock, everyone, strict=True):
            tracker.update(boxes)

    first, second = race([step_ours, step_stock], zip(*(walkers(n, 150) for n in range(streams)), strict=True))
    print(f"{streams:3} streams: {first:.2f} ms against {second:.2f} ms: {first / second:.2f} times", flush=True)


def whole(data, streams, device, rounds):
    clip = Clip(data / "sequences/PETS09-S2L1")
    images = [image for _, image, _ in itertools.islice(clip, 8 * streams + rounds)]
    model = YOLO(data / "models/yolo11n.pt")
    specs = {"ByteTrack": "bytetrack.yaml", "BoT-SORT": f"botsort.yaml,with_reid=true,model={data / DYNAMIC}"}
    stock = {
        name: [build(f"{spec},device={device}", clip.rate) for _ in range(streams)] for name, spec in specs.items()
    }
    ours = Tracker({"model": data / DYNAMIC, "frame_rate": clip.rate, "device": device})
    times = defaultdict(list)

    def timed(name, function, *arguments):
        start = time.perf_counter()
        answer = function(*arguments)
        times[name].append(time.perf_counter() - start)
        return answer

    def detect(batch):
        results = model.predict(batch, conf=0.1, classes=[0], device=device, verbose=False)
        return [result.boxes.cpu().numpy() for result in results]

    def update(trackers, found, batch):
        return [tracker.update(*frame) for tracker, *frame in zip(trackers, found, batch, strict=True)]

    for number in range(rounds):
        batch = images[number::8][:streams]
        found = timed("predict", detect, batch)
        for name, trackers in stock.items():
            timed(name, update, trackers, found, batch)
        frames = {str(n): (own.xyxy, own.conf, own.cls, batch[n]) for n, own in enumerate(found)}
        timed("this tracker", ours.step_many, frames)
    seconds = {name: np.mean(own[rounds // 4 :]) for name, own in times.items()}
    detector = seconds.pop("predict")
    rates = {"predict": streams / detector} | {name: streams / (detector + own) for name, own in seconds.items()}
    print(f"{streams:3} streams:", *(f"{name} {rate:.1f}" for name, rate in rates.items()), sep="  ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", choices=("motion", "whole"))
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    for count in (1, 8, 64):
        if options.test == "motion":
            motion(count)
        else:
            whole(options.data.absolute(), count, options.device, options.rounds)
