"""A real Mosquitto on loopback, with its files in the current folder, and a client that hears all that it passes on."""

import base64
import getpass
import hashlib
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

from paho.mqtt.client import CallbackAPIVersion, Client
from rtsp import free_port

PROGRAM = os.environ.get("REIDPLUS_TEST_MOSQUITTO") or shutil.which("mosquitto")
CONFIG = """
user {user}
persistence true
persistence_location {folder}/
max_queued_messages 0
log_dest file {folder}/mosquitto.log
listener {port} 127.0.0.1
"""


class Mosquitto:
    """With a `password`, it takes only the user `me`. Its sessions outlast a `close`."""

    def __init__(self, settings="", password=None):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        login = "allow_anonymous true"
        if password:
            salt = os.urandom(12)
            digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, 101)
            Path("logins").write_bytes(b"me:$7$101$%s$%s\n" % (base64.b64encode(salt), base64.b64encode(digest)))
            login = f"password_file {Path('logins').absolute()}"
        common = CONFIG.format(user=getpass.getuser(), folder=Path.cwd(), port=self.port)
        Path("mosquitto.conf").write_text(f"{common}{login}\n{settings}\n")
        self.start()

    def start(self):
        self._process = subprocess.Popen([PROGRAM, "-c", "mosquitto.conf"])

    def close(self):
        self._process.terminate()
        self._process.wait()


class Subscriber:
    """The broker keeps its events while it is not connected. It returns once the broker is up."""

    def __init__(self, port, password=None, authority=None):
        self.latest = {}  # payloads by topic, without those that were deleted
        self._messages = []
        self.client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        if password:
            self.client.username_pw_set("me", password)
        if authority:
            self.client.tls_set(str(authority))
        subscribed = threading.Event()
        self.client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._on_message
        self.client.reconnect_delay_set(0.05, 0.05)
        self.client.connect_async("localhost" if authority else "127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(30), "the broker did not start"

    def payloads(self, ending):
        return [message.payload for message in self._messages if message.topic.endswith(ending)]

    def events(self):
        """Each once, since MQTT repeats one whose answer was lost."""
        return [json.loads(payload) for payload in dict.fromkeys(self.payloads("/events"))]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def _on_message(self, _client, _data, message):
        self._messages.append(message)
        if message.payload:
            self.latest[message.topic] = message.payload
        else:
            self.latest.pop(message.topic, None)
