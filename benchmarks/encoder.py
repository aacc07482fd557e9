"""`ReIDPlus` against stock `ReID` on one ONNX file, with crops from a 1080p frame.

    python benchmarks/encoder.py models/osnet_x0_25_for_stock.onnx --device cpu --crops 8

On a GPU, give the checkpoint as --ours to time the path with CUDA graphs.
"""

import argparse
import statistics
import time

import cv2
import numpy as np
from ultralytics.trackers.utils.reid import ReID
from ultralytics.utils import ASSETS

from ultralytics_reid_plus import ReIDPlus

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--ours", help="another file for ReIDPlus")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--crops", type=int, default=8)
    options = parser.parse_args()

    image = cv2.resize(cv2.imread(ASSETS / "bus.jpg"), (1920, 1080))
    boxes = np.random.default_rng(0).uniform([200, 300, 80, 200], [1700, 800, 160, 400], (options.crops, 4))
    encoders = {
        "ReID": ReID(options.model, device=options.device),
        "ReIDPlus": ReIDPlus(options.ours or options.model, device=options.device),
    }
    medians = {}
    for name, encoder in encoders.items():
        time.sleep(1)  # stock's threads go on spinning after a call
        seconds = []
        for _ in range(45):
            start = time.perf_counter()
            encoder(image, boxes)  # both return arrays on the host, so the device has finished
            seconds.append(time.perf_counter() - start)
        medians[name] = statistics.median(seconds[5:])
        print(f"{name:9}{1000 * medians[name]:7.1f} ms")
    print(f"{medians['ReID'] / medians['ReIDPlus']:.1f} times faster")
