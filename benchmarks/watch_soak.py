"""Memory, threads and open files of `reidplus watch`, while one of its two RTSP cameras drops every minute.

    REIDPLUS_TEST_MEDIAMTX=PATH python benchmarks/watch_soak.py DATA [MINUTES]

The cameras play the two terrace clips round and round at 2 frames a second. The first is killed and stalled in turn,
and comes back in another size each time. It has a gallery, places, and a webhook.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import psutil
from footage import OSNET, Clip

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
import rtsp
from processes import serving

RATE, SIZES, DOWN_SECONDS = 2, ((360, 288), (720, 576)), 12
PLACES = "c0:\n  middle: {line: [[180, 0], [180, 288]]}\n  left: {zone: [[0, 0], [120, 0], [120, 288], [0, 288]]}\n"


class Receiver(BaseHTTPRequestHandler):
    count = 0

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        Receiver.count += 1
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def drop(camera, minute):
    if minute % 2:
        camera.kill()
        time.sleep(DOWN_SECONDS)
        camera.start(SIZES[minute // 2 % 2])
    else:
        camera.server.send_signal(signal.SIGSTOP)
        time.sleep(DOWN_SECONDS)
        camera.server.send_signal(signal.SIGCONT)


def soak(data, minutes, url):
    cameras = {}
    for name in ("c0", "c1"):
        pictures = [image for _, image, _ in itertools.islice(Clip(data / f"sequences/terrace-{name}"), 0, None, 12)]
        cameras[name] = rtsp.Camera(pictures, RATE)
        cameras[name].start(SIZES[0])
    Path("places.yaml").write_text(PLACES)
    command = [Path(sys.executable).with_name("reidplus"), "watch", *(f"{n}={one.url}" for n, one in cameras.items())]
    command += ["--model", data / "models/yolo11n.pt", "--imgsz", "224", "--class", "person", "--gallery", "soak.db"]
    command += ["--tracker", f"botsort_reidplus.yaml,model={data / OSNET}", "--places", "places.yaml", "--webhook", url]
    with Path("events").open("w") as events:
        process = psutil.Popen(command, stdout=events, stdin=subprocess.DEVNULL)
    began = time.monotonic()
    try:
        for minute in range(1, minutes + 1):
            time.sleep(max(began + 60 * minute - 5 - time.monotonic(), 0))
            memory = process.memory_info().rss / 1e6
            print(
                f"{minute:3} min {memory:.1f} MB {process.num_threads()} threads {process.num_fds()} files", flush=True
            )
            drop(cameras["c0"], minute)
    finally:
        process.terminate()
        print("exit status", process.wait())
        for camera in cameras.values():
            camera.kill()
    counts = Counter(json.loads(line)["event"] for line in Path("events").read_text().splitlines())
    print(dict(counts), f"{Receiver.count} of {counts.total()} reached the webhook")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, serving(Receiver) as address:
        os.chdir(scratch)
        soak(folder, int(sys.argv[2]) if sys.argv[2:] else 60, address)
