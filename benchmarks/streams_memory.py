"""The memory that trackers add to a process which has imported Ultralytics, for 1 stream and for 8.

python benchmarks/streams_memory.py FOLDER WEIGHTS
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import BOTSORTReIDPlus
from ultralytics_reid_plus.tracking.tracker import Ticket, encode_together
from ultralytics_reid_plus.video import Video


def megabytes(folder, model, streams):
    video, table = Video(folder / "video.mp4"), np.loadtxt(folder / "det/det.txt", delimiter=",", dtype=np.float32)
    table[:, 4:6] += table[:, 2:4]
    table[:, 7] = 0
    images = list(islice(video, 100))
    before, peak = psutil.Process().memory_info().rss, 0
    trackers = [BOTSORTReIDPlus({"model": model, "device": "cpu"}) for _ in range(streams)]
    for number, image in enumerate(images, 1):
        boxes = Boxes(table[table[:, 0] == number, 2:8], image.shape[:2])
        inputs = [(boxes, image, Ticket({0: "person"}, video.rate)) for _ in trackers]
        encode_together(trackers, inputs)  # as a predictor with several streams does
        for tracker, (_, _, ticket) in zip(trackers, inputs, strict=True):
            tracker.update(boxes, image, dets_del=ticket)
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
