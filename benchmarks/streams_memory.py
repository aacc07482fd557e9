"""The memory that trackers add to a process which has imported Ultralytics, for 1 stream and for 8.

python benchmarks/streams_memory.py FOLDER WEIGHTS
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path

import psutil
from footage import Clip

from ultralytics_reid_plus import Tracker


def megabytes(folder, model, streams):
    frames = list(islice(clip := Clip(folder), 100))
    before, peak = psutil.Process().memory_info().rss, 0
    trackers = [Tracker({"model": model, "device": "cpu", "frame_rate": clip.rate}) for _ in range(streams)]
    for _, image, boxes in frames:
        for tracker in trackers:
            tracker.step(boxes.xyxy, boxes.conf, image=image)
        peak = max(peak, psutil.Process().memory_info().rss)
    return (peak - before) / 1e6


if __name__ == "__main__":
    if len(sys.argv) == 4:
        print(megabytes(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
    elif len(sys.argv) == 3:
        # The first run may convert the checkpoint, which is no part of tracking.
        _, one, eight = (float(subprocess.check_output([sys.executable, *sys.argv, n]).split()[-1]) for n in "118")
        print(f"1 stream {one:.1f} MB, 8 streams {eight:.1f} MB: {eight / one:.2f} times")
    else:
        sys.exit(__doc__)
