"""A real RTSP server on loopback, with a camera that publishes a scripted scene to it."""

import base64
import contextlib
import hashlib
import itertools
import os
import socket
import subprocess
import threading
import time
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

import av
import cv2

PASSWORD = "s3cr3t-word"
CONFIG = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
{tls}
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: viewer, pass: {password}, permissions: [{{action: read}}, {{action: publish}}]}}
paths:
  all_others:
"""
TLS = """
rtspEncryption: optional
rtspsAddress: 127.0.0.1:{port}
rtspServerKey: camera.key
rtspServerCert: camera.pem
"""


def self_signed(name, host="camera.invalid"):
    """Writes `name`.pem and `name`.key."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    command += f" -subj /CN={host} -addext subjectAltName=DNS:{host} -keyout {name}.key -out {name}.pem"
    subprocess.run(command.split(), check=True, capture_output=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Camera:
    """`pictures` go round and round at `rate`, in the `size` that it has when it is started."""

    def __init__(self, pictures, rate, password=PASSWORD, tls=False):
        self._pictures, self._rate, self._port = itertools.cycle(pictures), rate, free_port()
        self._password, self.tls_port = password, tls and free_port()
        self.url = f"rtsp://viewer:{quote(password, safe='')}@127.0.0.1:{self._port}/door"
        self.server = None

    def start(self, size):
        file = Path(f"mediamtx-{self._port}.yml")
        tls = TLS.format(port=self.tls_port) if self.tls_port else ""
        digest = base64.b64encode(hashlib.sha256(self._password.encode()).digest()).decode()  # it bars plain / and ?
        file.write_text(CONFIG.format(port=self._port, password=f'"sha256:{digest}"', tls=tls))
        self.server = subprocess.Popen([os.environ["REIDPLUS_TEST_MEDIAMTX"], file], stdout=subprocess.DEVNULL)
        published = threading.Event()
        self._thread = threading.Thread(target=self._keep_publishing, args=(self.server, size, published), daemon=True)
        self._thread.start()
        assert published.wait(30), "the server did not start"

    def kill(self):
        self.server.kill()
        self.server.wait()
        self._thread.join()

    def _keep_publishing(self, server, size, published):
        while server.poll() is None:
            with contextlib.suppress(av.FFmpegError):
                self._publish(server, size, published)
            time.sleep(0.1)

    def _publish(self, server, size, published):
        with av.open(self.url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as container:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "5", "threads": "1"}
            stream = container.add_stream("h264", self._rate, options)
            stream.width, stream.height = size
            began = time.monotonic()
            while server.poll() is None:
                frame = av.VideoFrame.from_ndarray(cv2.resize(next(self._pictures), size), format="bgr24")
                frame.pts = int((time.monotonic() - began) * self._rate + 0.5)
                frame.time_base = Fraction(1, self._rate)
                container.mux(stream.encode(frame))
                if frame.pts:
                    published.set()
                time.sleep(max(began + (frame.pts + 1) / self._rate - time.monotonic(), 0))
