"""The README's walk-throughs, run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from browsing import User
from galleries import listed
from processes import python, run
from scenes import write_video

from ultralytics_reid_plus.demo import clip

README = Path(__file__).parents[2].joinpath("README.md").read_text(encoding="utf-8")


def review(words, use):
    """Runs `reidplus review` while `use` has its address."""
    command = [Path(sys.executable).with_name(words[0]), *words[1:], "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            return use(server.stdout.readline().strip())
        finally:
            server.terminate()


@pytest.fixture
def follow(data, intel):
    Path("yolo11n.pt").symlink_to(data("models/yolo11n.pt"))
    write_video([image for image, _ in clip.frames()][::5], "video.mp4", lambda image: image, clip.RATE / 5)

    def steps(title, on_page=None):
        section, outputs = README.partition(f"## {title}\n")[2].partition("\n## ")[0], []
        for language, code in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
            if language == "yaml":
                Path(re.search(r"Save this as `(.+?)`", section)[1]).write_text(code)
            elif language == "python":
                outputs.append(python(code))
            else:
                commands = map(shlex.split, code.splitlines())
                outputs += [review(words, on_page) if words[1] == "review" else run(*words) for words in commands]
        return outputs

    return steps


def test_swap_the_tracker_in(follow):
    command, program = follow("Swap the tracker in")
    assert "frame 42/42" in command
    first, *_, last = (set(ids.split(", ")) for ids in re.findall(r"tensor\(\[(.+)\]\)", program))
    assert len(first) == 2
    assert first < last


def test_count_visitors_in_a_recording(follow, browser):
    said, shown = follow("Count visitors in a recording", lambda address: User(browser, address).texts("#count"))
    assert "Counted 3," in said
    assert shown == ["3"]
    assert {"visits.csv", "report.html"} < {path.name for path in Path("day1").iterdir()}


def test_watch_live_cameras(follow):
    (output,) = follow("Watch live cameras")
    assert output.count('"event": "arrived"') == output.count('"event": "left"') > 0


def test_name_your_pets(follow, data, dinov2, browser, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(dinov2))
    for day, photo in zip(("monday", "tuesday"), sorted(data("photos/cats-home/Brown").iterdir()), strict=False):
        frames = np.full((10, 320, 480, 3), 114, np.uint8)
        for number, frame in enumerate(frames):
            frame[30:290, 20 + 10 * number : 280 + 10 * number] = cv2.resize(cv2.imread(str(photo)), (260, 260))
        write_video(frames, f"{day}.mp4", lambda image: image, 5)
    follow("Name your pets", lambda address: User(browser, address).name(1, "Miso"))
    assert [(one.name, one.sightings) for one in listed("pets.db").values() if one.name] == [("Miso", 2)]
