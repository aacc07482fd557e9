"""A million frames and 100,000 distinct objects, with a cheap encoder and the profiler on.

    python benchmarks/soak.py [--gallery FILE] [--frames N]

Each tenth prints the memory and the processor time a frame, which other jobs disturb less than they do the wall clock.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import psutil
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import BOTSORTReIDPlus

ENCODER = """<ir_version: 8, opset_import: ["" : 17]>
pixels (float[batch, 3, 8, 4] images) => (float[batch, 96] vectors) { vectors = Flatten(images) }"""
LANES, STAY, RATE = 3, 12, 10  # an object enters every 10 frames, and stays for 12


def scene(frames):
    random, appearances = np.random.default_rng(0), [None] * LANES
    for number in range(frames):
        image, rows = np.full((64, 480, 3), 114, np.uint8), []
        for lane in range(LANES):
            age = (number - 10 * lane) % (10 * LANES)
            if age == 0 or appearances[lane] is None:
                appearances[lane] = random.integers(0, 255, (8, 4, 3), dtype=np.uint8).repeat(6, 0).repeat(6, 1)
            if age < STAY:
                left = 160 * lane + 10 + 6 * age
                image[8:56, left : left + 24] = appearances[lane]
                rows.append([left, 8, left + 24, 56, 0.9, 0])
        yield Boxes(np.array(rows, np.float32).reshape(-1, 6), image.shape[:2]), image


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gallery")
    parser.add_argument("--gallery-size", type=int, default=20_000, help="low enough that the run reaches it")
    parser.add_argument("--frames", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(onnx.parser.parse_model(ENCODER), model := Path(folder, "pixels.onnx"))
        keys = {"gallery": options.gallery, "gallery_size": options.gallery_size, "profile": True, "frame_rate": RATE}
        tracker = BOTSORTReIDPlus({"model": model, "device": "cpu", "crop_rate": 2} | keys)
    tenth, start, highest = options.frames // 10, time.process_time(), 0
    for number, (boxes, image) in enumerate(scene(options.frames), 1):
        highest = max([highest, *tracker.update(boxes, image)[:, 4].tolist()])
        if number % tenth == 0:
            spent, start = time.process_time() - start, time.process_time()
            memory = psutil.Process().memory_info().rss / 1e6
            print(f"{number:8} frames {highest:7.0f} ids {memory:7.1f} MB {1000 * spent / tenth:6.3f} ms", flush=True)
    tracker.close()
