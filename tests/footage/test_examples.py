"""Each example as a user runs it, with `model: auto` finding its weights in the hub's cache."""

import re
from itertools import islice
from pathlib import Path

import cv2
import pytest
from processes import run
from scenes import write_video

from ultralytics_reid_plus.appearance.download import DEFAULT_FILE
from ultralytics_reid_plus.demo import clip

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(data, osnet, tmp_path):
    cache = tmp_path / "hub/models--kaiyangzhou--osnet"
    (cache / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (cache / "snapshots" / ("a" * 40) / DEFAULT_FILE).symlink_to(osnet)
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text("a" * 40)
    Path("yolo11n.pt").symlink_to(data("models/yolo11n.pt"))

    def start(name, *arguments):
        output = run("python", EXAMPLES / name, *arguments, HF_HOME=str(tmp_path))
        assert "colour descriptor" not in output
        return output

    return start


def video(name, start, stop, step):
    return write_video(list(islice(clip.frames(), start, stop, step)), name, lambda frame: frame[0], clip.RATE / step)


def test_count_visitors(example):
    assert example("count_visitors.py", video("all.avi", 0, 210, 5)).endswith("3 visitors\n")


def test_name_pets(example):
    for number, (image, boxes) in enumerate(islice(clip.frames(), 0, 12, 4)):
        for name, box in zip(("Beige", "Black"), boxes.astype(int), strict=False):
            Path("photos", name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(f"photos/{name}/{number}.jpg", image[:, max(box[0] - 60, 0) : box[2] + 60])
    assert "Seen: Beige, Black\n" in example("name_pets.py", "photos", video("late.avi", 190, 210, 2), "person")


def test_two_cameras(example):
    output = example("two_cameras.py", video("a.avi", 0, 45, 3), video("b.avi", 150, 195, 3))
    assert re.search(r"On both cameras: \[\d+, \d+", output)


def test_opencv_loop(example):
    assert "is assumed" not in example("opencv_loop.py", video("short.avi", 0, 4, 1))
    assert cv2.VideoCapture("tracked.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_with_supervision(example):
    assert example("with_supervision.py", video("short.avi", 0, 8, 1)).splitlines()[-1].startswith("[1, 2")
