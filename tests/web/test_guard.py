import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from commands import refusal
from galleries import enroll, listed

from ultralytics_reid_plus.web import guard


@pytest.fixture
def home():
    enroll("home.db", Ada=0)
    return "home.db"


def test_the_token_moves_from_the_address_to_a_cookie_of_this_port(serve, home):
    address = serve(home)
    root, _, token = address.partition("/?token=")
    for path in ("/", "/?token=wrong", "/?token=", "/?token=é", "/tables/visits.csv", "/static/page.js", "/version"):
        assert requests.get(root + path).status_code == 403
    answer = requests.get(f"{root}/individuals?q=Ada&token={token}")
    assert (answer.status_code, answer.url) == (200, f"{root}/individuals?q=Ada")
    cookie = answer.history[0].headers["set-cookie"]
    assert cookie.startswith(f"reidplus-{urlsplit(root).port}=") and "HttpOnly" in cookie and "SameSite" in cookie
    assert token not in answer.text + cookie
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert token not in serve(home)


def test_a_fixed_token_is_a_bearer_token_and_exempt_paths_need_none(serve, home, monkeypatch):
    monkeypatch.setenv("REIDPLUS_TOKEN", "mine & yours")
    address = serve(home, exempt=["/version", "/static/"])
    root = address.partition("/?")[0]
    assert requests.get(address).ok
    assert requests.get(root, headers={"Authorization": "Bearer mine & yours"}).ok
    assert requests.get(root, headers={"Authorization": "Bearer mine"}).status_code == 403
    statuses = [requests.get(root + path).status_code for path in ("/version", "/static/page.js", "/versions", "/")]
    assert statuses == [200, 200, 403, 403]


def test_other_host_names_origins_and_large_uploads_are_refused(serve, home, monkeypatch):
    address = serve(home)
    root = address.partition("/?")[0]
    with requests.Session() as user:
        user.get(address)
        form = dict(re.findall(r'name="(key|who)" value="([^"]*)"', user.get(f"{root}/individuals/1/forget").text))

        def forget(**headers):
            return user.post(f"{root}/actions/forget", form, headers=headers).status_code

        assert "that name" in user.get(address, headers={"Host": "other.example"}).text
        foreign = [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
        assert [forget(**headers) for headers in foreign] == [403] * 3
        with monkeypatch.context() as patch:
            patch.setattr(guard, "MOST_UPLOAD_BYTES", 10)
            assert forget() == 413
        assert list(listed(home)) == [1]
        assert forget(Origin=root) == 200
        assert not listed(home)


def test_a_wrong_target_or_a_busy_port_is_explained(home):
    Path("empty").mkdir()
    assert "day9" in refusal("review", "day9", "--no-browser")
    assert "reidplus track" in refusal("review", "empty", "--no-browser")
    assert not Path("day9").exists()
    Path("door.mp4").write_bytes(bytes(range(256)) * 20)
    assert "it is not a gallery" in refusal("review", "door.mp4", "--no-browser")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port 0" in refusal("review", home, "--no-browser", "--port", taken.getsockname()[1])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_address_and_ends_cleanly(home, stop):
    command = [sys.executable, "-c", "from ultralytics_reid_plus.cli import main; main()", "review", home]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--no-browser"], **pipes) as server:
        try:
            address = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            assert "Overview" in requests.get(address).text
        finally:
            server.send_signal(stop)
        out, err = server.communicate(timeout=30)
    assert (server.returncode, out) == (0, "")
    assert "Traceback" not in err and address[-32:] not in err


def test_no_view_shows_a_databases_password(serve, postgres):
    enroll(postgres, Ada=0)
    address = serve(postgres.replace("@", ":secret@"))
    with requests.Session() as user:
        user.get(address)
        for path in ("", "questions", "individuals", "individuals/1", "visits", "history", "version"):
            answer = user.get(address.partition("?")[0] + path)
            assert answer.ok and "secret" not in answer.text
