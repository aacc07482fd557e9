"""`reidplus watch --port`. The command runs in this thread, and a visitor in another, which ends it."""

import json
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
import requests
import rtsp
from commands import call
from galleries import eventually
from prometheus_client.parser import text_string_to_metric_families
from scenes import config, figure_finder, walk, write_video
from selenium.webdriver.common.by import By

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.service import board, server, snapshots, view

BEARER = {"Authorization": "Bearer fixed"}


@pytest.fixture
def watch(monkeypatch):
    """Runs the command until `visitor(root, events so far)` returns."""
    monkeypatch.setattr("ultralytics_reid_plus.detection.detector.load_yolo", lambda name: figure_finder())
    monkeypatch.setenv("REIDPLUS_TOKEN", "fixed")
    told = []
    note = board.StatusBoard.on_message
    monkeypatch.setattr(board.StatusBoard, "on_message", lambda self, one: note(self, one) or told.append(one))
    write_video((walk(0, 100, 300, 5) + walk(0, 300, 100, 5)) * 4, "door.avi")

    def run(visitor, *words, port=True):
        number = rtsp.free_port()
        with ThreadPoolExecutor(1) as pool:
            visiting = pool.submit(visitor, f"http://127.0.0.1:{number}", told)
            monkeypatch.setattr("ultralytics_reid_plus.cli.watch.stop_requests", lambda: nullcontext(visiting.done))
            code, out, err = call("watch", "door.avi", *words, "--tracker", config(), *["--port", number] * port)
            assert not code, (code, err)
            visiting.result()
        return [json.loads(line) for line in out.splitlines()], err

    return run


def first(told, kind):
    eventually(lambda: any(one["event"] == kind for one in told))
    return next(one for one in told if one["event"] == kind)


def test_without_a_gallery_it_serves_the_live_view_health_and_metrics(watch, monkeypatch):
    encoded = []
    monkeypatch.setattr(view, "jpeg", lambda image, jpeg=view.jpeg: encoded.append(1) or jpeg(image))
    nowhere = f"127.0.0.1:{rtsp.free_port()}"

    def visitor(root, told):
        picture = first(told, "arrived")["picture"]
        first(told, "camera_down")
        time.sleep(0.3)  # the frame comes after its events
        assert requests.get(f"{root}/health").json() == {"turning": True, "cameras_up": 1}
        assert cv2.imdecode(np.frombuffer(requests.get(picture).content, np.uint8), cv2.IMREAD_COLOR).shape[0] > 100
        assert requests.get(picture[:-5] + ".jpg").status_code == 404
        paths = "/", "/live", "/live/0", "/live/1", "/live/now", "/metrics"
        assert {requests.get(root + path).status_code for path in paths} == {403}
        assert not encoded

        texts = {path: requests.get(root + path, headers=BEARER).text for path in paths}
        assert encoded and "secret" not in str(texts)
        assert "needs a gallery" in texts["/"] and "Individuals" not in texts["/"]
        assert "<rect" in texts["/live/0"] and "is down" in texts["/live/1"]
        assert "Id 1" in texts["/live/now"] and "naming=" not in texts["/live/now"]
        assert requests.get(f"{root}/live/2", headers=BEARER).status_code == 404
        families = text_string_to_metric_families(texts["/metrics"])
        figures = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
        assert figures["reidplus_frames_decoded_total", "door"] > figures["reidplus_frames_detected_total", "door"] > 0
        assert figures["reidplus_frames_skipped", "door"] > 0
        assert figures["reidplus_stage_seconds_total", "detection"] > 0
        assert figures["reidplus_stage_seconds_total", "association"] > 0
        assert (figures["reidplus_identities_present", "door"], figures["reidplus_camera_up", "yard"]) == (1, 0)
        assert figures["reidplus_events_waiting", "webhook"] >= 2

        monkeypatch.setattr(board, "STALL_SECONDS", 0)
        assert requests.get(f"{root}/health").status_code == 503

    monkeypatch.setattr("ultralytics_reid_plus.watching.outbox.LAST_SECONDS", 0)
    _, err = watch(visitor, f"yard=rtsp://me:secret@{nowhere}/a", "--webhook", f"http://{nowhere}")
    assert "/live?token=fixed" in err and "secret" not in err


def test_a_name_given_in_the_live_view_reaches_the_tracker_and_forgetting_takes_the_picture(watch, browser):
    Path("places.yaml").write_text("door: {<till>: {zone: [[0.1, 0.1], [0.9, 0.1], [0.9, 1], [0.1, 1]]}}")
    name = "<i>Ada"

    def text(selector):
        return browser.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def visitor(root, told):
        picture = first(told, "arrived")["picture"]
        browser.get(f"{root}/live?token=fixed")
        eventually(lambda: text(".scene .object") == "Id 1" and "<till>" in text("#present"))
        assert text(".scene .place") == "<till>"
        browser.execute_script("document.querySelector('#present a').click()")
        eventually(lambda: text("#naming"))
        browser.find_element(By.NAME, "name").send_keys(f"{name}\n")
        assert first(told, "named")["name"] == name
        eventually(lambda: text(".scene .object") == name and f"{name} named" in text("#events"))
        assert browser.get_log("browser") == []
        browser.get(f"{root}/individuals")
        assert name in text("main")

        assert requests.get(picture).status_code == 200
        refusals = requests.post(picture), requests.post(f"{root}/health"), requests.get(f"{picture}/more")
        assert all(not one.ok and "home.db" not in one.text for one in refusals)
        with Gallery("home.db") as gallery:
            gallery.forget(name)
        assert requests.get(picture).status_code == 404
        assert "Ada" not in requests.get(f"{root}/live/now", headers=BEARER).text

    watch(visitor, "--gallery", "home.db", "--places", "places.yaml")


def test_on_every_network_a_picture_has_an_address_that_other_machines_can_use(watch, monkeypatch):
    addresses = {"lo": "127.0.0.1", "unplugged": "198.51.100.1", "eth0": "192.0.2.7"}
    entry = type("Entry", (), {"family": socket.AF_INET})
    states = {name: type("State", (), {"isup": name != "unplugged"}) for name in addresses}
    monkeypatch.setattr(server.psutil, "net_if_stats", lambda: states)
    entries = {name: [type("One", (entry,), {"address": one})] for name, one in addresses.items()}
    monkeypatch.setattr(server.psutil, "net_if_addrs", lambda: entries)

    def visitor(root, told):
        url = urlsplit(first(told, "arrived")["picture"])
        assert url.hostname == "192.0.2.7"
        assert requests.get(root + url.path, headers={"Host": url.netloc}).status_code == 200
        assert requests.get(f"{root}/individuals", headers=BEARER).status_code == 200

    watch(visitor, "--host", "0.0.0.0", "--gallery", "memory")


def test_systemd_hears_that_it_is_ready_and_then_that_it_turns(watch, monkeypatch):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        heard = []
        watch(lambda *_: heard.extend(systemd.recv(99) for _ in range(3)), port=False)
    assert heard == [b"READY=1\nWATCHDOG=1", b"WATCHDOG=1", b"WATCHDOG=1"]


@pytest.mark.parametrize(("limit", "value"), [("MOST_PICTURES", 3), ("MOST_BYTES", 3000)])
def test_old_pictures_make_room_and_a_merged_id_goes_with_the_one_that_it_became(monkeypatch, limit, value):
    monkeypatch.setattr(snapshots, limit, value)
    forgotten = set()
    kept = snapshots.Snapshots(forgotten.__contains__)
    image = np.zeros((50, 50, 3), np.uint8)
    urls = [kept.take("door", (-5, -5, 20, 60), image) for _ in range(10)]
    oldest, *_, newest = map(snapshots.name_of, urls)
    kept.on_message({"event": "arrived", "id": 3, "picture": urls[-1]})
    kept.on_message({"event": "merged", "id": 3, "into": 1})
    assert kept.open(newest) and not kept.open(oldest)
    forgotten.add(1)
    assert not kept.open(newest)
    assert kept.take("door", (-90, 0, -80, 10), image) is None
