"""Naming a camera, and reading it."""

import base64
import itertools
import os
import ssl
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import quote

import av
import cv2
import numpy as np
import pytest
import rtsp
from processes import serving

from ultralytics_reid_plus.common import log
from ultralytics_reid_plus.formats import live, urls
from ultralytics_reid_plus.formats.live import Live, webcam_frames
from ultralytics_reid_plus.watching.cameras import read_cameras

PASSWORD = "1#d/?@x+%z"


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


def levels(frames, count):
    with closing(frames):
        return [round(frame.image().mean() / 10) * 10 for frame in itertools.islice(frames, count)]


def frames_of(word):
    ((url, certificate),) = read_cameras([word]).values()
    return Live(url, 10, certificate).frames()


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_a_source_keeps_its_own_equals_signs():
    Path("a=b.mp4").touch()
    words = ["door=http://host/a?b=c", "http://host/a?b=c", "a=b.mp4", "0"]
    addresses = {name: source.address for name, source in read_cameras(words).items()}
    assert addresses == {"door": words[1], "camera_2": words[1], "a=b": "a=b.mp4", "camera_4": "0"}


@pytest.mark.parametrize("password", ["a#b", "12/34", "a?b=c", "a@b", "p@ss/w#rd?", "100%", "a:b"])
@pytest.mark.parametrize("rest", ["192.168.1.20/s", "cam:554/s?a=b", "cam", "[::1]/s", "nvr/s?user=me@example.org"])
@pytest.mark.parametrize("user", ["admin", "me@example.org"])
def test_a_password_is_taken_as_typed_or_encoded_and_is_never_shown(user, password, rest):
    typed, encoded = f"rtsp://{user}:{password}@{rest}", f"rtsp://{quote(user)}:{quote(password, safe='')}@{rest}"
    assert urls.escaped(typed) == urls.escaped(encoded) == encoded
    assert log.redacted(typed) == f"rtsp://{user}:***@{typed.rpartition('@')[2]}"


@pytest.mark.parametrize("url", ["http://10.0.0.2:81/a@b", "http://nvr:81/a?user=me@example.org", "rtsp://me@cam/a"])
def test_a_url_with_no_password_stays(url):
    assert urls.escaped(url) == url


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("door: 0\nyard: 1\ndoor: 2", "lines 1 and 3 have the same name"),
        ("door: {url: 'rtsp://me:secret@cam'}", "'source' and 'certificate'"),
        ("door: {source: 'rtsps://me:secret@cam', certificate: cameras.yaml}", "must be a PEM file"),
        ("door: {source: 'rtsps://me:secret@cam', certificate: }", "must be a PEM file"),
        ("rtsp://me:secret@cam: door", "be no URL"),
    ],
)
def test_a_mistake_in_the_yaml_is_named(text, message):
    Path("cameras.yaml").write_text(text)
    with pytest.raises(ValueError, match=message) as error:
        read_cameras(["cameras.yaml"])
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("path", ["snapshot.jpg", "cgi-bin/snapshot.cgi?channel=1"])
def test_a_snapshot_is_fetched_again_and_again(path, monkeypatch):
    monkeypatch.setattr(live, "SNAPSHOT_SECONDS", 0)
    shown = itertools.count(10, 10)

    class Snapshots(Quiet):
        def do_GET(self):
            is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            body = cv2.imencode(".jpg", grey(next(shown)))[1].tobytes() if is_known else b""
            self.send_response(200 if is_known else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with serving(Snapshots) as host:
        assert levels(frames_of(f"{host.replace('://', f'://me:{PASSWORD}@')}/{path}"), 3) == [10, 20, 30]


@pytest.mark.parametrize(
    ("flags", "has_length", "is_live"),
    [
        ("frag_keyframe+empty_moov+default_base_moof", False, True),
        ("frag_keyframe", False, True),
        ("frag_keyframe+empty_moov", True, False),
        ("faststart", False, False),
    ],
)
def test_a_live_mp4_that_ends_is_a_lost_connection_and_a_file_is_not(flags, has_length, is_live):
    with av.open("clip.mp4", "w", container_options={"movflags": flags}) as container:
        stream = container.add_stream("h264", 10, {"g": "5", "preset": "ultrafast"}, width=64, height=48)
        for frame in [av.VideoFrame.from_ndarray(grey(10 * n), format="bgr24") for n in range(20)] + [None]:
            container.mux(stream.encode(frame))
    body = Path("clip.mp4").read_bytes()

    class Streaming(Quiet):
        def do_GET(self):
            self.send_response(200)
            self.send_header(*(("Content-Length", len(body)) if has_length else ("Transfer-Encoding", "chunked")))
            self.end_headers()
            self.wfile.write(body if has_length else b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    frames, has_ended = [], False
    with serving(Streaming) as host, suppress(ConnectionError):
        frames.extend(frames_of(f"{host}/stream.mp4"))
        has_ended = True
    assert (len(frames), has_ended) == (20, not is_live)
    assert np.median(np.diff([frame.time for frame in frames])) == pytest.approx(0.1, abs=0.01)  # not all at once


def test_a_thumbnail_of_a_stream_is_made_without_a_conversion_to_bgr(monkeypatch):
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("h264", 10, {"preset": "ultrafast"}, width=1280, height=720)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(grey(128), format="bgr24")), *stream.encode(None)])
    monkeypatch.setattr(live.Converter, "__call__", lambda *_: pytest.fail("a frame was converted"))
    with closing(Live("file://" + str(Path("clip.mp4").absolute()), 10).frames()) as frames:
        thumbnail = next(frames).thumbnail()
    assert thumbnail.shape == (180, 320) and thumbnail.mean() == pytest.approx(126, abs=2)


def test_a_webcam_is_opened_by_its_number_with_opencv(monkeypatch):
    writer = cv2.VideoWriter("1.avi", cv2.VideoWriter_fourcc(*"MJPG"), 10, (64, 48))
    for level in (10, 20):
        writer.write(grey(level))
    writer.release()
    capture = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture(f"{number:d}.avi"))
    assert levels(webcam_frames("1"), 2) == [10, 20]
    with pytest.raises(ConnectionError, match="gives no picture"):
        levels(webcam_frames("1"), 3)
    with pytest.raises(ConnectionError, match="no such webcam"):
        levels(webcam_frames("2"), 1)


@pytest.fixture
def tls_camera():
    if not os.environ.get("REIDPLUS_TEST_MEDIAMTX"):
        pytest.skip("needs an RTSP server: set REIDPLUS_TEST_MEDIAMTX to the path of MediaMTX")
    rtsp.self_signed("camera")
    rtsp.self_signed("other")
    camera = rtsp.Camera([grey(100)], 25, PASSWORD, tls=True)
    camera.start((64, 48))
    yield f"rtsps://viewer:{PASSWORD}@127.0.0.1:{camera.tls_port}/door"
    camera.kill()


def test_a_self_signed_camera_is_read_only_if_its_entry_trusts_it(tls_camera):
    def first_level(certificate):
        trust = f"  certificate: {certificate}" if certificate else ""
        Path("cameras.yaml").write_text(f"door:\n  source: {tls_camera}\n{trust}")
        return levels(frames_of("cameras.yaml"), 1)

    assert first_level("camera.pem") == first_level("any") == [100]
    for certificate in (None, "other.pem"):
        with pytest.raises(ConnectionError, match=r"certificate is not trusted \(self.signed.*'certificate:'"):
            first_level(certificate)


def test_the_connection_that_carries_the_password_is_checked_too(tls_camera, monkeypatch):
    if av.library_versions["libavformat"] < (62,):
        pytest.skip("FFmpeg checks an RTSP server only from version 8")
    monkeypatch.setattr(urls, "_shown_certificate", lambda *_: {"subject": [[("commonName", "camera.invalid")]]})
    assert levels(Live(urls.escaped(tls_camera), 10, "camera.pem").frames(), 1) == [100]
    for certificate in (None, "other.pem"):
        with pytest.raises(ConnectionError):
            levels(Live(urls.escaped(tls_camera), 10, certificate).frames(), 1)


def test_a_server_that_the_system_trusts_needs_no_entry_but_must_have_its_name(monkeypatch):
    rtsp.self_signed("site", "localhost")
    monkeypatch.setenv("SSL_CERT_FILE", "site.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem", "site.key")
    body = cv2.imencode(".jpg", grey(100))[1].tobytes()

    class Secure(Quiet):
        def handle(self):
            with suppress(OSError), context.wrap_socket(self.request, server_side=True) as secured:
                secured.recv(4096)
                secured.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    with serving(Secure) as host:
        port = host.rpartition(":")[2]
        assert levels(frames_of(f"https://localhost:{port}/a.jpg"), 1) == [100]
        with pytest.raises(ConnectionError, match="mismatch"):
            levels(frames_of(f"https://127.0.0.1:{port}/a.jpg"), 1)
