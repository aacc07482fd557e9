"""What profiling costs, whether its memory stays flat, and whether its total agrees with a wall clock.

python benchmarks/profiler.py DETECTOR VIDEO
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil
from ultralytics import YOLO

from ultralytics_reid_plus import PipelineProfiler
from ultralytics_reid_plus.profiling.meter import COUNTERS, OFF, STAGES
from ultralytics_reid_plus.profiling.run import Run


def frame(meter):
    """As many calls as the tracker and the callbacks make for a frame."""
    for stage in (*STAGES, "association", "quality_filter"):
        with meter.profile(stage):
            pass
    for counter in COUNTERS:
        meter.count(counter)


def cost(meter, commit, frames=20_000):
    start = time.perf_counter()
    for _ in range(frames):
        frame(meter)
        commit()
    return 1000 * (time.perf_counter() - start) / frames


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
        plain, written = Run(None), Run(Path(scratch))
        costs = [cost(OFF, lambda: None), *(cost(r.profiler, lambda r=r: r.commit(["x"])) for r in (plain, written))]
        print("ms a frame: off {:.4f}, profile {:.4f}, dev {:.4f}".format(*costs))
        plain.finish(), written.finish()
        alone, sizes = PipelineProfiler(), []
        for frames in (10_000, 990_000):
            cost(alone, alone.commit_frame, frames)
            sizes.append(psutil.Process().memory_info().rss / 1e6)
        print(f"memory after a million frames, less that after ten thousand: {sizes[1] - sizes[0]:.2f} MB")
        against_the_wall(*sys.argv[1:], Path(scratch))
