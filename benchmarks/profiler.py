"""What profiling costs, whether its memory stays flat, and whether its total agrees with a wall clock.

python benchmarks/profiler.py DETECTOR VIDEO
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from ultralytics import YOLO

from ultralytics_reid_plus import PipelineProfiler, Tracker


def cost(step, frames=20_000):
    start = time.perf_counter()
    for _ in range(frames):
        step()
    return 1000 * (time.perf_counter() - start) / frames


def empty_frame(**keys):
    image = np.zeros((8, 8, 3), np.uint8)
    with Tracker({"model": "colour", "frame_rate": 30} | keys) as tracker:
        return cost(lambda: tracker.step([], [], image=image))


def timed_frame(profiler):
    with profiler.profile("work"):
        profiler.count("things")
    profiler.commit_frame()


def against_the_wall(detector, video, folder):
    file = folder / "ours.yaml"
    file.write_text("tracker_type: botsort_reidplus\nmodel: colour\nprofile: true\n")
    model = YOLO(detector)
    next(model.track(video, tracker=str(file), stream=True, verbose=False))  # loads the models
    start = time.perf_counter()
    for _ in model.track(video, tracker=str(file), stream=True, verbose=False, vid_stride=3):
        time.sleep(0.005)
    print(f"wall clock: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        costs = empty_frame(), empty_frame(profile=True), empty_frame(dev=True, results_dir=scratch)
        print("ms for an empty frame: off {:.3f}, profile {:.3f}, dev {:.3f}".format(*costs))
        alone, sizes = PipelineProfiler(), []
        for frames in (10_000, 990_000):
            cost(lambda: timed_frame(alone), frames)
            sizes.append(psutil.Process().memory_info().rss / 1e6)
        print(f"memory after a million frames, less that after ten thousand: {sizes[1] - sizes[0]:.2f} MB")
        against_the_wall(*sys.argv[1:], Path(scratch))
