"""Each example as a user runs it, with `model: auto` finding its weights in the cache folder."""

import re
import runpy
from collections import defaultdict
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import reidplus
from processes import run
from scenes import CAT, scripted_model, write_video

from ultralytics_reid_plus.demo import clip

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(data, intel):
    Path("yolo11n.pt").symlink_to(data("models/yolo11n.pt"))

    def start(name, *arguments):
        output = run("python", EXAMPLES / name, *arguments)
        assert "colour descriptor" not in output
        return output

    return start


def video(name, start, stop, step):
    return write_video(list(islice(clip.frames(), start, stop, step)), name, lambda frame: frame[0], clip.RATE / step)


def test_count_visitors(example):
    assert example("count_visitors.py", video("all.avi", 0, 210, 3)).endswith("3 visitors\n")


def take_photos():
    for number, (image, boxes) in enumerate(islice(clip.frames(), 0, 12, 4)):
        for name, box in zip(("Beige", "Black"), boxes.astype(int), strict=False):
            Path("photos", name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(f"photos/{name}/{number}.jpg", image[:, max(box[0] - 60, 0) : box[2] + 60])


def test_name_from_photos(example):
    take_photos()
    assert "Seen: Beige, Black\n" in example("name_from_photos.py", "photos", video("late.avi", 190, 210, 2), "person")


def test_dwell_time(example):
    output = example("dwell_time.py", video("all.avi", 0, 210, 5))
    stays = [float(seconds) for seconds in re.findall(r"Id \d+: ([\d.]+) s", output)]
    assert "Visitors so far: 3" in output
    assert len(stays) == 3
    assert all(2 < seconds <= clip.SECONDS for seconds in stays)


def test_opencv_loop(example):
    assert "is assumed" not in example("opencv_loop.py", video("short.avi", 0, 4, 1))
    assert cv2.VideoCapture("tracked.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_with_supervision(example):
    assert example("with_supervision.py", video("short.avi", 0, 8, 1)).splitlines()[-1].startswith("[1, 2")


def test_name_pets(data, dinov2, monkeypatch, capsys):
    """Photos from the feeder stand in for its video, two to a visit, and their boxes for the detector."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(dinov2))
    halves = defaultdict(lambda: defaultdict(list))
    for photo in sorted(data("photos/cats-feeder").glob("*/*.jpg")):
        halves[photo.stem.split("_")[0]][photo.parent.name].append(photo)

    def watch(half):
        visits = [(cat, own[n : n + 2]) for cat, own in halves[half].items() for n in range(0, len(own), 2)]
        shown = [(own[n * len(own) // 6], 20 + 30 * n) if n < 6 else None for _, own in visits for n in range(30)]

        def paint(step):
            image = np.full((240, 480, 3), 114, np.uint8)
            if step:
                image[32:208, step[1] : step[1] + 176] = cv2.resize(cv2.imread(str(step[0])), (176, 176))
            return image

        script = [[[step[1], 32, step[1] + 176, 208, 0.9, CAT]] if step else [] for step in shown]
        monkeypatch.setattr("ultralytics.YOLO", lambda name: scripted_model(script))
        monkeypatch.setattr("sys.argv", ["", write_video(shown, f"{half}.avi", paint, rate=2)])
        runpy.run_path(str(EXAMPLES / "name_pets.py"))
        return [cat for cat, _ in visits], re.findall(r"(?m)^(.+) stayed for", capsys.readouterr().out)

    first, *later = sorted(halves)
    cats, _ = watch(first)
    for cat in set(cats):
        assert f'alt="v{cats.index(cat) + 1}"' in Path("gallery.html").read_text()
        reidplus("gallery", "name", "pets.db", f"v{cats.index(cat) + 1}", cat)
    right = [cat == name for half in later for cat, name in zip(*watch(half), strict=True)]
    print(f"named right: {sum(right)} of {len(right)}")
    assert np.mean(right) >= 0.7
