"""`track_recordings`: three rooms, two cameras on one terrace, a day at a door, and ten hours of made footage.

    python benchmarks/recordings.py DATA [rooms] [terrace] [door] [long]

Each runs twice. The second run finds the first pass done, so its time is that of the second pass.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import soak
from door import RATE, Door
from footage import Clip, provide_encoders, score

from ultralytics_reid_plus import track_recordings

HOURS, OBJECTS, LONG_RATE = 10, 5000, 5


def run(videos, detections, model, output):
    options = {"detections": detections, "tracker": {"model": model}, "start": "2026-03-01T09:00", "overwrite": True}
    times = [time.perf_counter()]
    for _ in range(2):
        summary = track_recordings(videos, output, **options)
        times.append(time.perf_counter())
    whole, second = np.diff(times)
    print(f"counted {summary.count}; first pass {whole - second:.1f} s, second {second:.1f} s")
    return summary


def film(frames, rate, folder):
    """`frames` are an image and its `Boxes` each. Returns the video and its detections."""
    video, labels, writer = folder / "made.avi", folder / "det.txt", cv2.VideoWriter()
    with labels.open("w") as file:
        for number, (image, boxes) in enumerate(frames, 1):
            if number == 1:
                writer.open(str(video), cv2.VideoWriter_fourcc(*"FFV1"), rate, image.shape[1::-1])
            writer.write(image)
            file.writelines(f"{number},-1,{x},{y},{r - x},{b - y},{s}\n" for x, y, r, b, s, _ in boxes.data.tolist())
    writer.release()
    return video, labels


def joined(clips, folder):
    """Score cameras that filmed the same people at the same time, as one sequence."""
    videos, labels = ([clip.folder / name for clip in clips] for name in ("video.mp4", "det/det.txt"))
    summary = run(videos, labels, "auto", folder)
    rows, truth = [np.loadtxt(folder / f"{c.name}_video.txt", delimiter=",") for c in clips], [c.truth for c in clips]
    labelled = sum(map(len, truth)) / clips[0].rate
    for number, tables in enumerate(zip(rows, truth, strict=True)):
        for table in tables:
            table[:, 0] += sum(clip.length for clip in clips[:number])
    figures = score(np.concatenate(truth), np.concatenate(rows), sum(clip.length for clip in clips))
    print(f"IDF1 {figures['IDF1']:.1f}; {sum(v.seconds for v in summary.visits):.0f} s against {labelled:.0f} labelled")


def rooms(data, folder):
    joined([Clip(data / f"cameras/nlpr-c{n}") for n in (1, 3, 4)], folder)


def terrace(data, folder):
    joined([Clip(data / f"sequences/terrace-c{n}") for n in (0, 1)], folder)


def door(data, folder):
    run(*film((frame[1:] for frame in Door(data / "photos/door")), RATE, folder), "auto", folder)


def long(data, folder):
    """The objects of the soak, with empty frames between them. Run it alone, since it gives the process's peak."""
    onnx.save(onnx.parser.parse_model(soak.ENCODER), model := folder / "pixels.onnx")

    def frames(count):
        random, period = np.random.default_rng(0), HOURS * 3600 * LONG_RATE // OBJECTS
        for number in range(count):
            image, age = np.full((64, 240, 3), 114, np.uint8), number % period
            if age == 0:
                appearance = random.integers(0, 255, (8, 4, 3), dtype=np.uint8).repeat(6, 0).repeat(6, 1)
            rows = [[10 + 6 * age, 8, 34 + 6 * age, 56, 0.9, 0]] * (age < 20)
            for left, top, right, bottom, *_ in rows:
                image[top:bottom, left:right] = appearance
            yield image, soak.Boxes(np.array(rows, np.float32).reshape(-1, 6), image.shape[:2])

    for hours in (1, HOURS):
        run(*film(frames(hours * 3600 * LONG_RATE), LONG_RATE, folder), model, folder)
        print(f"{hours} hours: a peak of {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    provide_encoders(Path(sys.argv[1]))
    for case in (case for case in (rooms, terrace, door, long) if case.__name__ in (sys.argv[2:] or [case.__name__])):
        with tempfile.TemporaryDirectory() as scratch:
            case(Path(sys.argv[1]).absolute(), Path(scratch))
