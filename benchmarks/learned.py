"""What `reidplus learn` gains on the benchmark clips.

    python benchmarks/learned.py DATA [CLIP...] [--minutes 5] [--whole]

It learns from a clip's first half and is scored on the second; the two terrace cameras are scored on each other. With
`--whole`, it learns from all of a clip and is scored on that, with live ids and with final ones for the true count.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
from footage import KINDS, OSNET, Clip, build, play, provide_encoders

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.formats.video import Video
from ultralytics_reid_plus.formats.writer import VideoWriter
from ultralytics_reid_plus.learning.api import Effort, learn

OTHER_CAMERA = {"terrace-c0": "terrace-c1", "terrace-c1": "terrace-c0"}
CLASSES = {0: "person", 2: "car", 14: "bird"}
THREADS = len(os.sched_getaffinity(0))  # so that `taskset` can limit it


def first_half(clip, folder):
    """A video and its detections."""
    with VideoWriter(folder / "half.mp4") as writer:
        for frame in itertools.islice(Video(clip.folder / "video.mp4").frames(), clip.length // 2):
            writer.write(frame.image, frame.second)
    table = np.loadtxt(clip.folder / "det/det.txt", delimiter=",")
    np.savetxt(folder / "half.txt", table[table[:, 0] <= clip.length // 2], delimiter=",", fmt="%g")
    return folder / "half.mp4", folder / "half.txt"


def measure(data, name, minutes, whole, scratch):
    clip = Clip(data / "sequences" / name)
    video, detections = clip.folder / "video.mp4", clip.folder / "det/det.txt"
    scored = Clip(data / "sequences" / (name if whole else OTHER_CAMERA.get(name, name)))
    if not whole and name not in OTHER_CAMERA:
        video, detections = first_half(clip, scratch)
        scored.fed[: clip.length // 2 + 1] = False
        scored.truth = scored.truth[scored.truth[:, 0] > clip.length // 2]
    output = scratch / "learned.onnx"
    classes = [CLASSES[clip.cls]]
    effort = Effort(str(data / OSNET), minutes, 0, THREADS)
    try:
        verdict = learn([video], output, {}, classes, effort, {"detections": detections})
    except ValueError as error:
        return str(error).partition(".")[0]
    said = f"mistakes {100 * verdict.before:.1f}% to {100 * verdict.after:.1f}%"
    if verdict.refusal:
        return f"{said}, refused: {verdict.refusal}"
    trackers = [build(f"botsort_reidplus.yaml,model={model}", scored.rate) for model in ("auto", output)]
    for label, (rows, times) in zip(("default", "learned"), play(trackers, scored), strict=True):
        said += "  {} {HOTA:.1f} / {IDF1:.1f} in {:.1f} ms".format(label, times.mean(), **scored.score(rows))
    if whole:
        options = {"detections": detections, "classes": classes, "count": len(set(clip.truth[:, 1]))}
        track_recordings(video, scratch / "final", tracker={"model": str(output)}, **options)
        said += f"  final IDF1 {clip.score(np.loadtxt(scratch / 'final/video.txt', delimiter=','))['IDF1']:.1f}"
    return said


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("clips", nargs="*", default=[name for names in KINDS.values() for name in names])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--whole", action="store_true")
    options = parser.parse_args()
    provide_encoders(options.data)
    for name in options.clips:
        with tempfile.TemporaryDirectory() as folder:
            line = measure(options.data.absolute(), name, options.minutes, options.whole, Path(folder))
        print(f"{name:16} {line}", flush=True)
