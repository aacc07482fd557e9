"""What `reidplus watch` costs for an empty camera, and how late it tells arrivals when it has eight cameras.

    python benchmarks/watch_load.py DATA [empty|eight] [--seconds 30]

Each camera is a file of 720p H.264 at 25 fps and 2 Mbit/s, which `watch` plays at its own speed. An empty one is the
PETS09 scene without its people, with fresh noise on every frame. In a busy one, a stretch of that clip comes after
each pause. The detector is `yolo11n.pt`. `taskset -c 0,1` keeps it to two cores.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from footage import provide_encoders

from ultralytics_reid_plus.formats.video import Video

SIZE, RATE, KEYFRAME_SECONDS = (1280, 720), 25, 2
CLIP_RATE = 7  # of PETS09
SETTLING_SECONDS = 6  # after the first frame, in which `watch` learns that a scene is empty
BUSY_SECONDS, PAUSE_SECONDS = 8, 6


def encoded(path, pictures):
    """An MPEG transport stream, so that copies of it can be joined end to end."""
    options = {"preset": "veryfast", "tune": "zerolatency", "g": str(KEYFRAME_SECONDS * RATE)}
    with av.open(path, "w", "mpegts") as container:
        stream = container.add_stream("h264", RATE, options, width=SIZE[0], height=SIZE[1], bit_rate=2_000_000)
        for picture in pictures:
            planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
            noisy = cv2.add(planes, cv2.randn(np.empty(planes.shape, np.int8), 0, 3), dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, format="yuv420p")))
        container.mux(stream.encode(None))
    return Path(path).read_bytes()


def clip(data, step):
    frames = itertools.islice(Video(data / "sequences/PETS09-S2L1/video.mp4").frames(), 0, None, step)
    return (frame.image for frame in frames)


def still_piece(data):
    """KEYFRAME_SECONDS of the empty scene, which is each pixel's median over the clip."""
    scene = np.median(list(clip(data, 40)), axis=0).astype(np.uint8)
    return encoded("still.ts", [cv2.resize(scene, SIZE)] * KEYFRAME_SECONDS * RATE)


def busy_piece(data):
    pictures = [cv2.resize(image, SIZE) for image in itertools.islice(clip(data, 1), BUSY_SECONDS * CLIP_RATE)]
    return encoded("people.ts", (pictures[n * CLIP_RATE // RATE] for n in range(BUSY_SECONDS * RATE)))


def watch(data, cameras):
    command = [sys.executable, "-c", "from ultralytics_reid_plus.cli import main; main()", "watch", *cameras]
    command += ["--model", data / "models/yolo11n.pt", "--class", "person", "--device", "cpu"]
    return psutil.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def empty(data, seconds):
    Path("empty.ts").write_bytes(still_piece(data) * ((seconds + SETTLING_SECONDS) // KEYFRAME_SECONDS + 5))
    began = time.process_time()
    video = Video(Path("empty.ts"))
    frames = sum(1 for _ in itertools.islice(video.frames(), 8 * RATE))
    decoding = (time.process_time() - began) * RATE / frames
    process = watch(data, ["empty.ts"])
    try:
        while not any(file.path.endswith("empty.ts") for file in process.open_files()):
            if process.poll() is not None:
                sys.exit("watch ended before it opened its camera.")
            time.sleep(0.25)
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(process)
        time.sleep(seconds)
        spent = cpu_seconds(process) - before
    finally:
        process.terminate()
    events = process.communicate()[0].splitlines()
    print(f"An empty camera: {spent:.2f} s of CPU in {seconds} s, or {spent / seconds:.3f} cores. The bar is 0.1.")
    print(f"Decoding alone takes {decoding:.3f} cores. There were {len(events)} events.")


def eight(data, seconds):
    still = still_piece(data)
    turn = still * (PAUSE_SECONDS // KEYFRAME_SECONDS) + busy_piece(data)
    turns = max(seconds // (PAUSE_SECONDS + BUSY_SECONDS), 1)
    Path("busy.ts").write_bytes(turn * turns)
    Path("empty.ts").write_bytes(still * (turns * (PAUSE_SECONDS + BUSY_SECONDS) // KEYFRAME_SECONDS))
    process = watch(data, [f"busy{n}=busy.ts" for n in range(2)] + [f"empty{n}=empty.ts" for n in range(6)])
    told = [(time.time(), json.loads(line)) for line in process.stdout]
    if process.wait():
        sys.exit("watch failed.")
    arrivals = [(when, event) for when, event in told if event["event"] == "arrived"]
    delays = [when - datetime.fromisoformat(event["time"]).timestamp() for when, event in arrivals]
    if not delays:
        sys.exit("Nobody arrived.")
    print(f"Eight cameras: {len(delays)} arrivals, of which {sum(delay > 2.5 for delay in delays)} took over 2.5 s.")
    print(f"From first box to event: {statistics.median(delays):.2f} s in the median, and {max(delays):.2f} s at most.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=["empty", "eight"])
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    folder = arguments.data.absolute()
    provide_encoders(folder)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in (empty, eight):
            if arguments.part in (None, part.__name__):
                part(folder, arguments.seconds)
