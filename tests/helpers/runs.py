"""Running `reidplus track` on scripted scenes."""

import csv
from pathlib import Path

from labelled import footage
from scenes import config, empty, together, walk

from ultralytics_reid_plus import track_recordings

START = "2026-03-01T09:00:00+00:00"
TABLES = ["hours.csv", "identities.csv", "moves.csv", "questions.csv", "report.html", "tracks.csv", "visits.csv"]
DOOR = walk(0, 60, 300, 2) + empty(12) + together(walk(0, 400, 300, 2), empty(0.5) + walk(1, 60, 160, 3))
YARD = empty(1) + walk(2, 400, 100, 3) + empty(1) + walk(1, 60, 300, 2)


def track(output="out", tracker=None, start=START, **options):
    scripts = {name: options.pop(name) for name in list(options) if isinstance(options[name], list)}
    videos, labels = zip(*(footage(name, script) for name, script in scripts.items()), strict=True)
    tracker = {"model": "colour"} | (tracker or {})
    return track_recordings(videos, output, detections=labels, tracker=tracker, start=start, **options)


def arguments(**scripts):
    pairs = [footage(name, script) for name, script in scripts.items()]
    words = [word for video, labels in pairs for word in (video, "--detections", labels)]
    return ["track", *words, "--tracker", config(), "--output", "out", "--start", START]


def table(folder="out", name="visits"):
    with Path(folder, f"{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def outputs(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}
