"""`reidplus watch`. A real model runs, and its boxes are replaced by those of the coloured figures in the picture."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import rtsp
from commands import call, refusal
from galleries import enroll, eventually, listed
from processes import HELPERS, serving
from scenes import HEIGHT, RATE, TINY, WIDTH, config, draw, figure_finder, walk, write_video
from webhooks import receiver

from ultralytics_reid_plus.cli import main
from ultralytics_reid_plus.watching import detecting

PLACES = {"gate": {"line": [[200, 0], [200, 240]]}, "till": {"zone": [[260, 0], [480, 0], [480, 240], [260, 240]]}}
RULER = {"ruler": {"line": [[80, 0], [80, 240]], "metres": 2}}


@pytest.fixture(autouse=True)
def _detector(monkeypatch):
    monkeypatch.setattr("ultralytics_reid_plus.detection.detector.load_yolo", lambda name: figure_finder())


def watch(*words):
    code, out, err = call("watch", *words, "--tracker", config(profile=True))
    assert not code, (code, err)
    return [json.loads(line) for line in out.splitlines()], err


def kinds(messages, camera):
    return [one["event"] for one in messages if one["camera"] == camera]


def test_files_give_visits_names_and_places_on_standard_output_and_to_a_webhook(tmp_path):
    enroll("home.db", Ada=0)
    Path("places.yaml").write_text(
        json.dumps({"007": PLACES | {"gate": PLACES["gate"] | {"right": "in"}} | RULER, "yard": RULER})
    )
    write_video(walk(0, 60, 360, 4), "door.avi")
    write_video(walk(1, 60, 100, 2.5), "yard.avi")
    received = []
    with (
        serving(receiver(received, [503, 429])) as url,
        serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as files,
    ):
        Path("cameras.yaml").write_text(f"007: door.avi\nyard: {files}/yard.avi\n")
        told, err = watch("cameras.yaml", "--gallery", "home.db", "--places", "places.yaml", "--webhook", url)
    assert received == told and "status 503" in err
    assert kinds(told, "yard") == ["started", "arrived", "left"]
    door = {one["event"]: one for one in told if one["camera"] == "007" and one["event"] != "started"}
    assert [(one["event"], one["camera"]) for one in told[:2]] == [("started", "007"), ("started", "yard")]
    assert len({one["visit"] for one in door.values()}) == 1
    assert sorted(kinds(told, "007")) == ["arrived", "crossed", "entered", "exited", "left", "named", "started"]
    assert {(one["id"], one["name"], one["class"]) for one in door.values()} == {(1, "Ada", "person")}
    assert (door["crossed"]["place"], door["crossed"]["direction"], door["exited"]["place"]) == (
        "gate",
        "in",
        "till",
    )
    assert datetime.fromisoformat(door["arrived"]["time"]).tzinfo is not None
    assert sum(one.sightings for one in listed("home.db").values()) == 2


def test_fps_caps_the_detections_and_the_visit_is_still_told(monkeypatch):
    detect, batches = detecting.LiveDetector.detect, []
    monkeypatch.setattr(detecting.LiveDetector, "detect", lambda *given: batches.append(1) or detect(*given))
    told, err = watch(write_video(walk(0, 100, 130, 3), "door.avi"), "--fps", "2")
    assert [one["event"] for one in told] == ["started", "arrived", "left"]
    assert len(batches) <= 7 and "can't keep up" not in err


def test_a_slow_machine_drops_frames_keeps_true_time_and_says_so(monkeypatch):
    detect = detecting.LiveDetector.detect
    monkeypatch.setattr(detecting.LiveDetector, "detect", lambda *given: time.sleep(0.4) or detect(*given))
    told, err = watch(write_video(walk(0, 100, 130, 4), "door.avi"))
    assert re.search(r"can't keep up with camera 'door': \d+ of its last \d+ detections were late", err)
    assert [one["event"] for one in told] == ["started", "arrived", "left"]
    assert 2.5 < told[2]["seconds"] < 3.91  # counted by frames, it would be a third of that


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("door=rtsp://me:secret@127.0.0.1:{port}/a", "The camera 'door' can't be read: Connection refused"),
        ("http://127.0.0.1:{port}/a?pwd=secret", "The camera 'camera_1' can't be read"),
        ("door=rtsp:/me:secret@127.0.0.1/a", "The camera 'door' is no file, URL"),
        ("door=nonsense://me:secret@127.0.0.1:{port}", "The camera 'door' can't be read"),
        ("door=97", "The camera 'door' can't be read"),
        ("broken.yaml", "on line 1"),
        ("list.yaml", "must have a line for each camera"),
        ("door=list.yaml", "The camera 'door' can't be read"),
        ("door=rtsp://me:secret#/?@secret@127.0.0.1:{port}/a", "The camera 'door' can't be read: Connection refused"),
        ("door=list.yaml yard=rtsp://127.0.0.1:{port}", "The camera 'door' can't be read"),
        ("a=0 a=1", "Two cameras are called 'a'"),
        ("a=0 --webhook me:secret@nowhere", "--webhook must be a URL"),
        *((f"a=0 --fps {fps}", "must be from 0.5 to 1000") for fps in ("0", "-1", "nan", "inf")),
        ("a=0 --class unicorn", "not a class of the detector"),
    ],
)
def test_a_wrong_start_is_an_error_that_names_the_camera_and_no_password(words, message):
    Path("broken.yaml").write_text("door: rtsp://me:secret-of-some-length: x")
    Path("list.yaml").write_text("- rtsp://me:secret@127.0.0.1/a")
    code, out, err = call("watch", *words.format(port=rtsp.free_port()).split(), "--tracker", config())
    assert message in code
    assert "secret" not in code + out + err


def late_camera():
    """It refuses one request, and then serves the folder's files."""
    refusals = [503]

    class Late(SimpleHTTPRequestHandler):
        def do_GET(self):
            return self.send_error(refusals.pop()) if refusals else super().do_GET()

    return Late


def test_a_camera_that_is_down_at_the_start_stops_no_other_and_joins():
    write_video(walk(0, 60, 100, 1.5), "door.avi")
    with serving(late_camera()) as files:
        told, err = watch("door.avi", f"yard={files}/door.avi")
    assert kinds(told, "door") == ["started", "arrived", "left"]
    assert kinds(told, "yard") == ["started", "camera_down", "camera_up", "arrived", "left"]
    assert "'yard' joins once it can be read" in err


def test_a_place_that_misses_the_picture_is_an_error_at_the_start_and_stops_nothing_later():
    write_video(walk(0, 60, 100, 1.5), "door.avi")
    Path("places.yaml").write_text(json.dumps({"yard": {"far": {"line": [[1900, 900], [1900, 1000]]}}}))
    assert "far" in refusal("watch", "yard=door.avi", "--places", "places.yaml", "--tracker", config())
    with serving(late_camera()) as files:
        told, err = watch("door.avi", f"yard={files}/door.avi", "--places", "places.yaml")
    assert kinds(told, "door")[1:] == kinds(told, "yard")[3:] == ["arrived", "left"]
    assert "'yard' is watched without its places" in err and "far" in err


def test_a_closed_pipe_ends_it_with_an_error_and_the_webhook_gets_the_ends_of_all_visits(monkeypatch):
    write_video(walk(0, 60, 100, 10), "door.avi")
    reading, writing = os.pipe()

    def read_the_starts():
        with os.fdopen(reading) as lines:
            lines.readline()
            lines.readline()

    Thread(target=read_the_starts, daemon=True).start()
    received = []
    with serving(receiver(received)) as url, os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "argv", ["reidplus", "watch", "a=door.avi", "b=door.avi", "--webhook", url])
        sys.argv += ["--tracker", str(config())]
        with pytest.raises(SystemExit, match="standard output can't be written to"):
            main()
    assert "left" in kinds(received, "a") + kinds(received, "b")
    assert all(kinds(received, camera)[1:] in ([], ["arrived", "left"]) for camera in "ab")


@pytest.fixture
def camera():
    if not os.environ.get("REIDPLUS_TEST_MEDIAMTX"):
        pytest.skip("needs an RTSP server: set REIDPLUS_TEST_MEDIAMTX to the path of MediaMTX")
    camera = rtsp.Camera([draw(figures) for figures in walk(0, 300, 340, 3) + walk(0, 340, 300, 3)], RATE)
    camera.start((WIDTH, HEIGHT))
    yield camera
    camera.kill()


def test_a_wrong_password_is_an_error(camera):
    line = refusal("watch", "door=" + camera.url.replace(rtsp.PASSWORD, "guessed"), "--tracker", config())
    assert "'door'" in line and "401" in line and "guessed" not in line


def test_a_camera_is_killed_stalls_and_changes_its_size_while_another_goes_on_until_sigterm(camera):
    Path("places.yaml").write_text(json.dumps({"door": PLACES}))
    yard = write_video(walk(1, 100, 140, 300)[::5], "yard.avi", rate=2)
    code = "import scenes; from ultralytics_reid_plus import cli; from ultralytics_reid_plus.detection import detector;"
    code += "detector.load_yolo = lambda name: scenes.figure_finder(); cli.main()"
    words = ["watch", f"door={camera.url}", yard, "--places", "places.yaml", "--timeout", "2"]
    words += ["--tracker", config(gallery="home.db", visit_gap=1.5)]
    environment = os.environ | {"PYTHONPATH": str(HELPERS)}
    with Path("errors").open("w") as errors:
        command = [sys.executable, "-c", code, *words]
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True)
    told = []
    reader = Thread(target=lambda: [told.append(json.loads(line)) for line in process.stdout], daemon=True)
    reader.start()

    def until(event, count):
        eventually(lambda: kinds(told, "door").count(event) >= count or process.poll() is not None, 90)
        assert process.poll() is None, Path("errors").read_text()

    try:
        until("arrived", 1)
        camera.kill()
        until("left", 1)  # while it is still down
        camera.start((2 * WIDTH, 2 * HEIGHT))
        until("arrived", 2)
        camera.server.send_signal(signal.SIGSTOP)
        until("left", 2)
        camera.server.send_signal(signal.SIGCONT)
        until("arrived", 3)
        process.terminate()
        assert process.wait(30) == 0
    finally:
        process.kill()
    reader.join()

    def of(*events):
        return [one for one in told if one["camera"] == "door" and one["event"] in events]

    assert [one["event"] for one in of("camera_down", "camera_up")] == ["camera_down", "camera_up"] * 2
    assert [one["event"] for one in of("arrived", "left")] == ["arrived", "left"] * 3
    assert [one["event"] for one in of("entered", "exited")] == ["entered", "exited"] * 3  # at either size
    assert len({one["id"] for one in of("arrived")}) == 1
    assert kinds(told, "yard") == ["started", "arrived", "left"]
    assert sum(one.sightings for one in listed("home.db").values()) == 4
    assert rtsp.PASSWORD not in Path("errors").read_text() + str(told)


def test_a_detector_that_stays_broken_ends_the_command(monkeypatch):
    detector = detecting.LiveDetector(TINY, [], 32, "cpu")
    monkeypatch.setattr(detector, "_detect", lambda images: 1 / 0)
    with pytest.raises(OSError, match="failed 500 times in a row"):
        for _ in range(detecting.MOST_FAILURES):
            assert detector.detect([np.zeros((32, 32, 3), np.uint8)]) is None
