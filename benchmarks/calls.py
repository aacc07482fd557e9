"""Threads, open files and memory over 1,000 `track()` calls, each with a gallery and a CSV.

python benchmarks/calls.py DATA/models/yolo11n.pt DATA/models/osnet_x0_25_msmt17_combineall.pt
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import cv2
import psutil
import yaml
from ultralytics import YOLO
from ultralytics.utils import ASSETS

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    model, image, process = YOLO(sys.argv[1]), cv2.imread(ASSETS / "bus.jpg"), psutil.Process()
    with tempfile.TemporaryDirectory() as folder:
        keys = {"model": sys.argv[2], "gallery": f"{folder}/home.db", "dev": True, "results_dir": folder}
        file = Path(folder, "ours.yaml")
        file.write_text(yaml.safe_dump({"tracker_type": "botsort_reidplus", "frame_rate": 10} | keys))
        for call in range(1, 1001):
            with contextlib.redirect_stdout(io.StringIO()):  # a summary per call
                model.track(image, tracker=str(file), imgsz=160, verbose=False)
            if call % 100 == 0:
                memory = process.memory_info().rss / 1e6
                print(f"{call:5} calls {process.num_threads()} threads {process.num_fds()} files {memory:.1f} MB")
