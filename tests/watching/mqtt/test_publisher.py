"""Events and states on their way to a real Mosquitto."""

import json
import re
import socket
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from brokers import PROGRAM, Mosquitto, Subscriber
from commands import call, refusal
from galleries import enroll, eventually
from jinja2 import Template
from processes import serving
from rtsp import self_signed
from scenes import config, figure_finder, walk, write_video
from webhooks import receiver

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.common.places import places_of
from ultralytics_reid_plus.watching import outbox
from ultralytics_reid_plus.watching.mqtt import broker, publisher
from ultralytics_reid_plus.watching.mqtt.address import read_address
from ultralytics_reid_plus.watching.mqtt.publisher import Publisher
from ultralytics_reid_plus.watching.observers import Seen, TrackedFrame

pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs Mosquitto, on PATH or in REIDPLUS_TEST_MOSQUITTO")

PLACES = {"door": {"a/+#": {"zone": [[260, 0], [480, 0], [480, 240], [260, 240]]}}}
IMAGE = np.zeros((1000, 2560, 3), np.uint8)
PASSWORD = "secret#/@é"


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setenv("REIDPLUS_CACHE", str(tmp_path / "state"))
    monkeypatch.setattr(outbox, "LONGEST_WAIT", 0.3)
    monkeypatch.setattr(outbox, "LAST_SECONDS", 0.3)
    monkeypatch.setattr(broker, "RECONNECT_SECONDS", (0.1, 0.1))
    monkeypatch.setattr(publisher, "STATE_SECONDS", 0.02)
    monkeypatch.setattr(publisher, "NAMES_SECONDS", 0.1)
    monkeypatch.setattr("ultralytics_reid_plus.detection.detector.load_yolo", lambda name: figure_finder())


@pytest.fixture
def server():
    with closing(Mosquitto()) as started:
        yield started


@pytest.fixture
def home(server):
    with closing(Subscriber(server.port)) as subscriber:
        yield subscriber


def publishing(url, instance="door", gallery=None, authority=None):
    started = Publisher(read_address(url, authority), instance, places_of(PLACES), gallery)
    started.on_turn()
    return closing(started)


def entities(home):
    """What Home Assistant would show, by the device's and the entity's name."""
    latest, shown = dict(home.latest), {}
    for topic in [topic for topic in latest if topic.endswith("/config")]:
        assert re.fullmatch(r"homeassistant/(binary_sensor|sensor|image)/[\w-]+/[\w-]+/config", topic, re.ASCII)
        entity = json.loads(latest[topic])
        value = latest.get(entity.get("state_topic") or entity["image_topic"])
        if value is None or any(latest.get(one["topic"]) != b"online" for one in entity["availability"]):
            value = "unavailable"
        elif "value_template" in entity:
            value = Template(entity["value_template"]).render(value_json=json.loads(value))
        shown[entity["device"]["name"], entity["name"]] = value
    return shown


def shows(home, device, entity, value):
    eventually(lambda: entities(home).get((device, entity)) == value, 10)


def devices(home):
    return {device for device, _ in entities(home)}


def test_states_follow_the_frames_and_names_stay_text(server, home):
    names = ["a/b", "a+b", "a_b", "#", "Zoë {{ 猫 }}"]
    enroll("home.db", **dict.fromkeys(names, 0))
    with publishing(server.url, gallery="home.db") as running:
        shows(home, "door", "State", b"offline")
        shows(home, "a/b", "Last seen", "None")
        assert devices(home) == {"door", *names} and entities(home)["door", "Count"] == "unavailable"
        here = [Seen(1, "a/b", "person", "v", (0, 0, 9, 9), ("a/+#",)), Seen(9, None, "person", "w", (0, 0, 9, 9), ())]
        for second in (1e9, 1e9 + 5):
            running.on_frame(TrackedFrame("door", second, IMAGE, here, here))
            shows(home, "a/b", "Present", "ON")
        eventually(lambda: entities(home)["door", "Picture"] != "unavailable")
        shown = entities(home)
        assert (shown["door", "Count"], shown["door", "a/+# count"], shown["a+b", "Present"]) == (b"2", b"1", "OFF")
        assert cv2.imdecode(np.frombuffer(shown["door", "Picture"], np.uint8), 1).shape == (500, 1280, 3)
        running.on_frame(TrackedFrame("door", 1e9 + 9, IMAGE, [], []))
        shows(home, "a/b", "Present", "OFF")
        assert datetime.fromisoformat(entities(home)["a/b", "Last seen"]).timestamp() == 1e9 + 5
        assert entities(home)["a/b", "Last camera"] == "door"
    shows(home, "door", "State", "unavailable")
    ids = {json.loads(payload)["unique_id"] for topic, payload in home.latest.items() if topic.endswith("/config")}
    assert len(ids) == 4 + 3 * len(names)


def test_a_name_takes_its_entities_along_also_between_runs_and_other_processes_keep_theirs(server, home):
    enroll("home.db", Ada=0, Bob=1, Cy=2)
    enroll("shop.db", Di=0)
    with Gallery("home.db") as gallery, publishing(server.url, "shop", "shop.db"):
        with publishing(server.url, gallery="home.db"):
            eventually(lambda: devices(home) == {"door", "Ada", "Bob", "Cy", "Di"})
            gallery.name("Ada", "Eve")
            eventually(lambda: devices(home) == {"door", "Eve", "Bob", "Cy", "Di"})
        gallery.forget("Bob")
        with publishing(server.url, gallery="home.db"):
            eventually(lambda: not re.search("Ada|Bob", str(dict(home.latest))))
        assert devices(home) == {"door", "Eve", "Cy", "Di"}


def test_two_processes_of_one_name_are_told_so(server, home, said):
    with publishing(server.url):
        shows(home, "door", "State", b"offline")
        with publishing(server.url):
            eventually(lambda: sum("--mqtt-name" in line for line in said) == 2)
        home.latest.clear()
        home.client.publish("reidplus/door/status", "offline", retain=True)  # as the late will of a crashed run
        shows(home, "door", "State", b"offline")


def test_it_announces_again_at_a_birth_and_after_its_last_will(server, home):
    with publishing(server.url) as running:
        shows(home, "door", "State", b"offline")
        home.latest.clear()
        home.client.publish("homeassistant/status", "online")
        shows(home, "door", "State", b"offline")
        running._broker._client.socket().shutdown(socket.SHUT_RDWR)
        eventually(lambda: home.payloads("/door/status")[-2:] == [b"offline", b"online"])


def test_events_outlast_a_broker_that_is_down_and_a_restart(server, home, said):
    server.close()
    with publishing(server.url) as running:
        running.on_message({"n": 0})
    assert "1 events for the MQTT broker wait in" in said[-1]
    with publishing(server.url) as running:
        for number in (1, 2):
            running.on_message({"n": number})
            home.latest.clear()
            server.start()
            eventually(lambda: {"n": number} in home.events())  # noqa: B023
            shows(home, "door", "State", b"offline")
            server.close()
    assert home.events() == [{"n": 0}, {"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("topic deny reidplus/door/events\ntopic readwrite #\n", "Not authorized"),
        ("topic read #\n", "topics the user may write"),  # Mosquitto hangs up when it denies a state
    ],
)
def test_events_that_the_user_may_not_publish_stay_in_the_outbox(said, rules, cause):
    Path("acl").write_text(rules)
    with closing(Mosquitto(f"acl_file {Path('acl').absolute()}")) as server, publishing(server.url) as running:
        running.on_message({"n": 0})
        eventually(lambda: cause in str(said))
    assert len(set(said)) == len(said)
    assert "1 events for the MQTT broker wait in" in said[-1]


def test_tls_is_checked_and_the_password_is_never_shown(monkeypatch, said):
    self_signed("broker", "localhost")
    authority = Path("broker.pem").absolute()
    settings = f"certfile {authority}\nkeyfile {authority.with_suffix('.key')}"
    with (
        closing(Mosquitto(settings, PASSWORD)) as server,
        closing(Subscriber(server.port, PASSWORD, authority)) as home,
    ):
        url = f"mqtts://me:{PASSWORD}@localhost:{server.port}"
        for wrong, trusted, cause in [
            (url, None, "not trusted: self.signed"),
            (url.replace("localhost", "127.0.0.1"), authority, "not trusted: IP address mismatch"),
            (url.replace("mqtts", "mqtt"), None, "may need mqtts://"),
            (url.replace("secret", "secret2"), authority, "refused the login"),
        ]:
            with publishing(wrong, authority=trusted):
                eventually(lambda: re.search(cause, str(said)), 10)  # noqa: B023
        assert not home.latest
        with publishing(url, authority=authority) as running:
            running.on_message({"n": 0})
            eventually(home.events)
        monkeypatch.setenv("REIDPLUS_MQTT_PASSWORD", PASSWORD)
        with publishing(f"mqtts://me@localhost:{server.port}", authority=authority) as running:
            running.on_message({"n": 1})
            eventually(lambda: home.events() == [{"n": 0}, {"n": 1}])
    files = [(file, file.read_bytes()) for file in Path("state/outbox").iterdir()]
    assert "secret" not in str([said, files, home.latest])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--mqtt me:secret@127.0.0.1", "must be mqtt://"),
        ("--mqtt mqtt://me:secret", "must be mqtt://"),
        ("--mqtt mqtt://me:secret@127.0.0.1/topic", "must be mqtt://"),
        ("--mqtt mqtt://:secret@127.0.0.1", "needs a user"),
        ("--mqtt mqtt://me:secret@127.0.0.1 --mqtt-ca door.avi", "must begin with mqtts://"),
        ("--mqtt mqtts://me:secret@127.0.0.1 --mqtt-ca door.avi", "PEM format"),
        ("--mqtt mqtts://me:secret@127.0.0.1 --mqtt-ca none.pem", "can't be read"),
        ("--mqtt-name shop", "need --mqtt"),
    ],
)
def test_bad_options_are_refused_without_the_password(words, message):
    Path("door.avi").write_text("text")
    error = refusal("watch", "door.avi", *words.split())
    assert message in error and "secret" not in error


def test_watch_publishes_beside_a_webhook_that_is_down_and_the_next_run_knows_the_last_sighting(server, home):
    enroll("home.db", Ada=0)
    Path("places.yaml").write_text(json.dumps(PLACES))
    write_video(walk(0, 200, 360, 2.5), "door.avi")
    words = ["door.avi", "--tracker", config(), "--gallery", "home.db", "--places", "places.yaml", "--mqtt", server.url]
    with serving(receiver([], [503] * 1000)) as url:
        code, out, err = call("watch", *words, "--webhook", url)
    assert not code and "status 503" in err, err
    eventually(lambda: home.events() == [json.loads(line) for line in out.splitlines()])
    assert home.payloads("/count") == [b"0", b"1", b"0"]
    assert any(json.loads(state)["present"] for state in home.payloads("/names/Ada"))
    home.latest.clear()
    with publishing(server.url, gallery="home.db"):
        shows(home, "Ada", "Last camera", "door")
        assert abs(datetime.fromisoformat(entities(home)["Ada", "Last seen"]).timestamp() - time.time()) < 600
