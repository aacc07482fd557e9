"""Four processes on one gallery, killed at random 50 times.

    python benchmarks/durability.py GALLERY [COMMAND THAT RESTARTS THE SERVER]

GALLERY must be new. It checks that no id was handed to two objects, that the store is sound, and that whatever had been
on screen long enough to be stored, 2 seconds before a kill, is there. It needs `fork`.
"""

import json
import multiprocessing
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import BOTSORTReIDPlus

WORKERS, KILLS = 4, 50


def work(address, notes, seed):
    """Shows one new object after another. With `appearance_thresh: 1` nothing matches, so each must get its own id."""
    ours = BOTSORTReIDPlus(
        {"model": "colour", "gallery": address, "frame_rate": 10, "appearance_thresh": 1, "track_buffer": 3}
    )
    generator, box = np.random.default_rng(seed), Boxes(np.array([[20, 20, 60, 100, 0.9, 0]]), (120, 80))
    with notes.open("w", buffering=1) as file:
        for _ in range(10_000):
            image = generator.integers(0, 255, (120, 80, 3), dtype=np.uint8)
            for frame in range(13):
                rows = ours.update(box if frame < 10 else box[:0], image)
                if frame in (2, 9):
                    print(int(rows[0, 4]), frame, time.time(), file=file)
                time.sleep(0.01)


def main(address, restart=None):
    folder, generator, context = Path(tempfile.mkdtemp()), random.Random(0), multiprocessing.get_context("fork")
    running, ends, outage = [], {}, (0, 0)

    def start():
        notes = folder / f"{len(ends) + len(running)}.txt"
        running.append((context.Process(target=work, args=(address, notes, len(ends) + len(running))), notes))
        running[-1][0].start()

    def kill(place):
        process, notes = running.pop(place)
        assert process.is_alive() or outage[0] - 2 < time.time() < outage[1] + 10, "a worker died by itself"
        process.kill(), process.join()
        ends[notes] = time.time()

    for _ in range(WORKERS):
        start()
    for number in range(KILLS):
        time.sleep(generator.uniform(0.5, 1.5))
        kill(generator.randrange(WORKERS))
        if restart and number == KILLS // 2:
            began = time.time()
            subprocess.run(restart, shell=True, check=True)
            time.sleep(3)  # what waits for a server that is down is in memory, so nobody is killed meanwhile
            outage = began, time.time()
        start()
    while running:
        kill(0)

    lines = [(notes, line.split()) for notes in ends if notes.exists() for line in notes.read_text().splitlines()]
    shown = [int(id) for _, (id, frame, _) in lines if frame == "2"]
    owed = {int(id) for notes, (id, frame, when) in lines if frame == "9" and float(when) < ends[notes] - 2}
    listing = subprocess.check_output(
        [Path(sys.executable).with_name("reidplus"), "gallery", "list", address, "--json"]
    )
    stored = {row["id"] for row in json.loads(listing)}
    sound = "://" in address or sqlite3.connect(address).execute("PRAGMA integrity_check").fetchone() == ("ok",)
    twice, lost = len(shown) - len(set(shown)), len(owed - stored)
    print(f"{len(shown)} ids shown, {twice} twice; {len(owed)} owed, {lost} lost; store sound: {sound}")
    return bool(twice or lost or not sound or not owed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
