"""HOTA of the final ids with `--stride auto` and with `--stride 1`, and the share of the frames that auto detects.

    python benchmarks/stride.py DATA [CLIP...]

Each clip's `det.txt` stands in for the detector, so both runs have the same boxes to choose from. It exits with 1 if
auto is over 1 HOTA lower on a clip, or lower in the mean.
"""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from footage import KINDS, Clip, provide_encoders

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.detection.sampling import Sampler
from ultralytics_reid_plus.recordings.tracking import first_pass


def measure(clip, stride):
    """HOTA, and the share of the frames that were detected."""

    def sampler(read, *_):
        # A file of detections is read in order, and the sampler goes back.
        tables = []

        def detect(frames):
            while len(tables) < frames[-1].number:
                tables.extend(read([SimpleNamespace(number=len(tables) + 1)]))
            return [tables[frame.number - 1] for frame in frames]

        return Sampler(detect, stride)

    options = {"detections": clip.folder / "det/det.txt", "classes": {0: "person", 2: "car", 14: "bird"}[clip.cls]}
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(first_pass, "Sampler", sampler):
        summary = track_recordings(clip.folder / "video.mp4", scratch, **options)
        rows = np.loadtxt(Path(scratch) / "video.txt", delimiter=",")
    return clip.score(rows)["HOTA"], summary.detected / summary.frames


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1]).absolute()
    provide_encoders(data)
    gains = []
    for name in sys.argv[2:] or [name for names in KINDS.values() for name in names]:
        clip = Clip(data / "sequences" / name)
        every, _ = measure(clip, 1)
        auto, share = measure(clip, None)
        gains.append(auto - every)
        print(f"{name:16} every frame {every:.1f}  auto {auto:.1f}  detected {share:.0%}", flush=True)
    print(f"auto gains {np.mean(gains):+.1f} in the mean, and {min(gains):+.1f} at the least")
    sys.exit(int(min(gains) < -1 or np.mean(gains) < 0))
