"""Events on their way to a webhook."""

import itertools
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest
from processes import serving
from webhooks import receiver

from ultralytics_reid_plus.watching import backlog, outbox
from ultralytics_reid_plus.watching.backlog import Backlog
from ultralytics_reid_plus.watching.outbox import Outbox
from ultralytics_reid_plus.watching.webhook import Webhook

SENDER = """
import sys
from ultralytics_reid_plus.watching.outbox import Outbox
from ultralytics_reid_plus.watching.webhook import Webhook
box = Outbox(Webhook(sys.argv[1]))
print(flush=True)
for line in sys.stdin:
    box.put({"n": int(line)})
box.close()
"""


@pytest.fixture(autouse=True)
def _own_state(monkeypatch, tmp_path):
    monkeypatch.setenv("REIDPLUS_CACHE", str(tmp_path / "state"))
    monkeypatch.setattr(outbox, "FIRST_WAIT", 0.01)


def send(url, numbers):
    with closing(Outbox(Webhook(url))) as box:
        for number in numbers:
            box.put({"n": number})


def numbers(received):
    return [one["n"] for one in received]


def sender(url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", SENDER, url], **pipes, text=True, bufsize=1)
    process.stdout.readline()
    return process


def until(check):
    for _ in range(600):
        if check():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def test_answers_that_blame_the_url_or_the_server_wait_and_refused_content_is_set_aside(said):
    received = []
    with serving(receiver(received, [404, 301, 401, 403, 500, 204, 400, 413, 415, 422])) as url:
        send(url, range(6))
    assert numbers(received) == [0, 5]
    (file,) = Path("state/outbox").glob("*.db")
    with closing(sqlite3.connect(file)) as connection:
        rows = connection.execute("SELECT refusal, body FROM events").fetchall()
    assert rows == [(f"status {status}", json.dumps({"n": n})) for n, status in enumerate([400, 413, 415, 422], 1)]
    assert "status 404" in said[0] and "status 301" in said[1] and str(file) in said[-1]


def test_what_waits_at_a_stop_or_a_kill_is_sent_first_at_the_next_start_and_the_url_is_not_stored(monkeypatch, said):
    received, is_down = [], True
    with serving(receiver(received, (404 if is_down else 204 for _ in itertools.count()))) as host:
        url = host.replace("://", "://me:old#/secret@") + "/secret"
        with monkeypatch.context() as patch:
            patch.setattr(outbox, "LAST_SECONDS", 0.1)
            send(url, [0, 1])
        assert "2 events for the webhook wait in" in said[-1]
        with sender(url) as process, closing(Backlog(Webhook(url).address)) as waiting:
            process.stdin.write("2\n3\n")
            until(lambda: waiting.count() == 4)
            process.kill()
            for file in Path("state/outbox").iterdir():
                assert b"secret" not in file.read_bytes() + os.fsencode(file)
                assert ".db" not in file.name or file.stat().st_mode & 0o77 == 0
        is_down = False
        send(url.replace("old", "new"), [4])
    assert numbers(received) == [0, 1, 2, 3, 4]


def test_two_processes_with_one_webhook_lose_and_double_nothing():
    received = []
    with serving(receiver(received)) as url, sender(url) as even, sender(url) as odd:
        for number in range(100):
            (even, odd)[number % 2].stdin.write(f"{number}\n")
        until(lambda: len(received) >= 100)
    assert sorted(numbers(received), key=lambda n: n % 2) == [*range(0, 100, 2), *range(1, 100, 2)]


def test_each_try_of_an_event_has_the_same_key():
    keys = []

    class Noting(receiver([], [503])):
        def do_POST(self):
            keys.append(self.headers["Idempotency-Key"])
            super().do_POST()

    with serving(Noting) as url:
        send(url, [0, 0])
    assert keys[0] == keys[1] != keys[2]


def test_a_receiver_that_hangs_holds_up_nothing_and_the_outbox_is_bounded(monkeypatch, said):
    received, free = [], Event()

    class Hanging(receiver(received)):
        def do_POST(self):
            free.wait(30)
            super().do_POST()

    monkeypatch.setattr(backlog, "MOST_WAITING", 3)
    with serving(Hanging) as url, closing(Outbox(Webhook(url))) as box:
        for number in range(8):
            box.put({"n": number})
        until(lambda: box._dropped == 5)
        free.set()
    assert numbers(received) == [0, 1, 2]
    assert "is full" in said[0] and "5 events never reached" in said[-1]


@pytest.mark.parametrize("fault", ["no folder", "full disk"])
def test_events_are_still_sent_if_the_disk_fails(fault, said):
    if fault == "no folder":
        Path("state").touch()
    received = []
    with serving(receiver(received)) as url, closing(Outbox(Webhook(url))) as box:
        box._backlog._read("PRAGMA max_page_count = 1" if fault == "full disk" else "SELECT 1")
        box.put({"n": 0, "name": "x" * 10_000})
    assert numbers(received) == [0]
    assert "wait in memory" in said[0]
