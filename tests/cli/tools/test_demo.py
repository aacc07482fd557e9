import re
from pathlib import Path

import cv2
import pytest
from commands import refusal, reidplus
from processes import run
from scenes import RETURN, TINY, write_video
from videos import browser_webm

from ultralytics_reid_plus.formats.video import Video
from ultralytics_reid_plus.formats.writer import VideoWriter


def id_counts(output):
    return {name: int(count) for name, count in re.findall(r"^(\S+\.yaml) +(\d+) ids", output, flags=re.MULTILINE)}


def test_with_no_network_it_says_so_and_uses_the_known_boxes():
    output = run("reidplus", "demo")
    assert "uses the made clip's known boxes" in output
    assert id_counts(output) == {"botsort.yaml": 6, "botsort_reidplus.yaml": 3 + output.count("turned out")}
    video = cv2.VideoCapture("runs/reidplus/demo.mp4")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 210
    assert video.read()[1].shape[1] > 2 * 640


def test_with_a_real_detector_and_encoder(data, osnet, monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.demo.clip.RATE", 5)  # a third of the frames to detect in
    output = reidplus("demo", "--model", data("models/yolo11n.pt"), "--reid", osnet)
    assert id_counts(output)["botsort_reidplus.yaml"] - output.count("turned out") == 3
    assert id_counts(output)["botsort.yaml"] >= 6


def test_the_users_own_video_overwrites_nothing():
    Path("out.mp4").write_text("precious")
    output = reidplus("demo", "--source", write_video(RETURN[:3]), "--model", TINY, "--output", "out.mp4")
    assert "Video: out-2.mp4" in output
    assert Path("out.mp4").read_text() == "precious"
    assert cv2.VideoCapture("out-2.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3


@pytest.mark.parametrize("option", ["--source", "--model"])
def test_a_missing_file_is_one_line(option):
    assert re.match("reidplus: .*nowhere.pt", refusal("demo", option, "nowhere.pt"))


def test_the_video_has_the_sources_times():
    seconds = [0, 0.05, 0.133, 0.2]
    reidplus("demo", "--source", browser_webm("a.webm", 4, seconds), "--model", TINY, "--output", "out/demo.mp4")
    assert [frame.second for frame in Video(Path("out/demo.mp4")).frames()] == pytest.approx(seconds)
    assert list(Path("out").iterdir()) == [Path("out/demo.mp4")]


def test_a_video_that_fails_at_its_end_leaves_no_file(monkeypatch):
    finish = VideoWriter._finish

    def fail(writer):
        finish(writer)
        raise OSError("the disk is full")

    monkeypatch.setattr(VideoWriter, "_finish", fail)
    source = write_video(RETURN[:3])
    assert "the disk is full" in refusal("demo", "--source", source, "--model", TINY, "--output", "out/demo.mp4")
    assert not list(Path("out").iterdir())
