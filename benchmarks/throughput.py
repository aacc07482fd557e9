"""Wall time of `reidplus track` on 720p footage, beside stock `yolo track` and decoding alone. Starts are included.

    python benchmarks/throughput.py DATA [--busy 240] [--empty 600] [--stock SECONDS] [--keep FOLDER]

The busy film is MOT17-09, played forth and back. The empty one is that clip's median picture under fresh noise, with
20 s of the clip in its middle. A length of 0 leaves a film out. With `--stock`, stock is timed on two films of at
most that length, and its time is extrapolated, since each frame costs it alike. It exits with 1 if a bar is missed.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from footage import provide_encoders

from ultralytics_reid_plus.formats.video import Video

RATE = 30
SIZE = 1280, 720
VISITED_SECONDS = 20
BARS = {"busy": 6, "empty": 30}  # times as fast as stock


def busy(clip, frames):
    return itertools.islice(itertools.cycle(clip + clip[-2:0:-1]), frames)


def empty(clip, frames):
    ground = np.median(clip[::15], axis=0)
    random = np.random.default_rng(0)
    noisy = [(ground + random.normal(0, 2, ground.shape)).clip(0, 255).astype(np.uint8) for _ in range(7)]
    visited = min(VISITED_SECONDS * RATE, frames // 3)
    still = [noisy[number % len(noisy)] for number in range((frames - visited) // 2)]
    return itertools.chain(still, busy(clip, visited), still)


def write(path, images):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "superfast", "crf": "26"})
        stream.width, stream.height = SIZE
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))


def timed(program, *words):
    """The seconds that a command takes, and what it prints."""
    began = time.perf_counter()
    done = subprocess.run([Path(sys.executable).with_name(program), *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began, done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--busy", type=int, default=240, help="seconds")
    parser.add_argument("--empty", type=int, default=600, help="seconds")
    parser.add_argument("--stock", type=int, help="the most seconds of footage that stock is run on")
    parser.add_argument("--keep", type=Path, help="a folder in which the films are kept for the next run")
    args = parser.parse_args()
    provide_encoders(args.data)
    model = args.data.absolute() / "models/yolo11n.pt"
    clip = []
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)

        def film(kind, seconds):
            path = folder / f"{kind.__name__}-{seconds}.mp4"
            if not path.exists():
                if not clip:
                    source = Video(args.data / "sequences/MOT17-09/video.mp4")
                    clip.extend(cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA) for image in source)
                write(path, kind(clip, seconds * RATE))
            return path

        def ours(path):
            return timed("reidplus", "track", path, "--model", model, "--output", Path(scratch, path.stem))

        def stock(path):
            options = "tracker=botsort.yaml", "save=False", "verbose=False", f"project={scratch}"
            return timed("yolo", "track", f"model={model}", f"source={path}", *options)[0]

        timed("reidplus", "track", film(busy, 1), "--model", model, "--output", Path(scratch, "warm"))
        for kind, seconds in ((busy, args.busy), (empty, args.empty)):
            if not seconds:
                continue
            path = film(kind, seconds)
            own, said = ours(path)
            if args.stock and 1 < args.stock < seconds:
                start = stock(film(kind, 1))
                theirs = start + (stock(film(kind, args.stock)) - start) * (seconds - 1) / (args.stock - 1)
            else:
                theirs = stock(path)
            began = time.perf_counter()
            for _ in Video(path).frames():
                pass
            decoding = time.perf_counter() - began
            print(f"{path.stem}: ours {own:.1f} s, stock {theirs:.1f} s, decoding alone {decoding:.1f} s")
            print(f"  {theirs / own:.1f} times as fast, and the bar is {BARS[kind.__name__]}")
            print(*(f"  {line}" for line in said.splitlines()[-2:]), sep="\n", flush=True)
            missed |= theirs / own < BARS[kind.__name__]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
