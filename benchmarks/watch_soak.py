"""Memory, threads and open files of `reidplus watch`, and whether it loses events, while things fail around it.

    REIDPLUS_TEST_MEDIAMTX=PATH REIDPLUS_TEST_MOSQUITTO=PATH python benchmarks/watch_soak.py DATA [--minutes 60]

Eight RTSP cameras play the two terrace clips round and round at 2 frames a second. Every minute the first is killed or
stalled in turn, and after a kill it comes back in another size. Every third minute the MQTT broker is down with it.
There are a gallery, places and a webhook, and the live view is polled as an open page does it.
"""

import argparse
import itertools
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import requests
from footage import Clip, provide_encoders

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
import rtsp
from brokers import Mosquitto, Subscriber
from processes import serving
from webhooks import receiver

CAMERAS, RATE, SIZES, DOWN_SECONDS = 8, 2, ((360, 288), (720, 576)), 12
POLL_SECONDS = 0.5
PLACES = "c0:\n  middle: {line: [[180, 0], [180, 288]]}\n  left: {zone: [[0, 0], [120, 0], [120, 288], [0, 288]]}\n"


def start_cameras(data, stack):
    folders = [data / f"sequences/terrace-{name}" for name in ("c0", "c1")]
    clips = [[image for _, image, _ in itertools.islice(Clip(folder), 0, None, 12)] for folder in folders]
    cameras = {}
    for number in range(CAMERAS):
        pictures = clips[number % 2]
        first = number * len(pictures) // CAMERAS
        camera = cameras[f"c{number}"] = rtsp.Camera(pictures[first:] + pictures[:first], RATE)
        camera.start(SIZES[0])
        stack.callback(camera.kill)
    return cameras


def keep_viewing(port, token, answers, stopped):
    """Counts the `answers` by their status."""
    paths = ["/live/now", *(f"/live/{number}" for number in range(CAMERAS)), "/health", "/metrics"]
    with requests.Session() as session:
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {token}"
        while not stopped.wait(POLL_SECONDS):
            for path in paths:
                try:
                    answers[session.get(f"http://127.0.0.1:{port}{path}", timeout=30).status_code] += 1
                except requests.RequestException:
                    answers["none" if 200 in answers else "not up yet"] += 1


def disturb(camera, broker, minute):
    if minute % 3 == 0:
        broker.close()
    if minute % 2:
        camera.kill()
        time.sleep(DOWN_SECONDS)
        camera.start(SIZES[minute // 2 % 2])
    else:
        camera.server.send_signal(signal.SIGSTOP)
        time.sleep(DOWN_SECONDS)
        camera.server.send_signal(signal.SIGCONT)
    if minute % 3 == 0:
        broker.start()


def soak(data, minutes, stack):
    cameras = start_cameras(data, stack)
    broker = stack.enter_context(closing(Mosquitto()))
    subscriber = stack.enter_context(closing(Subscriber(broker.port)))
    posted = []
    webhook = stack.enter_context(serving(receiver(posted)))
    port, token = rtsp.free_port(), secrets.token_urlsafe()
    Path("places.yaml").write_text(PLACES)
    command = [Path(sys.executable).with_name("reidplus"), "watch", *(f"{n}={one.url}" for n, one in cameras.items())]
    command += ["--model", data / "models/yolo11n.pt", "--imgsz", "224", "--class", "person", "--gallery", "soak.db"]
    command += ["--places", "places.yaml", "--webhook", webhook, "--mqtt", broker.url, "--port", str(port)]
    with Path("events").open("w") as events:
        environment = os.environ | {"REIDPLUS_TOKEN": token}
        process = psutil.Popen(command, stdout=events, stdin=subprocess.DEVNULL, env=environment)
    answers, stopped = Counter(), threading.Event()
    viewer = threading.Thread(target=keep_viewing, args=(port, token, answers, stopped))
    viewer.start()
    began = time.monotonic()
    try:
        for minute in range(1, minutes + 1):
            time.sleep(max(began + 60 * minute - time.monotonic(), 0))
            memory = process.memory_info().rss / 1e6
            print(
                f"{minute:3} min {memory:.1f} MB {process.num_threads()} threads {process.num_fds()} files", flush=True
            )
            if minute < minutes:
                disturb(cameras["c0"], broker, minute)
    finally:
        stopped.set()
        viewer.join()
        process.terminate()
        print("exit status", process.wait())
    time.sleep(1)  # for the broker to pass on the last events
    print("the page's answers:", dict(answers))
    report(posted, subscriber.events())


def report(posted, published):
    lines = Path("events").read_text().splitlines()
    print(dict(Counter(json.loads(line)["event"] for line in lines)))
    for name, received in (("webhook", posted), ("broker's subscriber", published)):
        bodies = set(map(json.dumps, received))
        print(f"{sum(line in bodies for line in lines)} of {len(lines)} events reached the {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    arguments = parser.parse_args()
    folder = arguments.data.absolute()
    provide_encoders(folder)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as resources:
        os.chdir(scratch)
        soak(folder, arguments.minutes, resources)
