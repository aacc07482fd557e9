"""The connection to a broker. It takes an outbox's events, and keeps the retained topics as they are wanted."""

from __future__ import annotations

import math
import ssl
import sys
import threading
import time
import uuid
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from ...common import log
from .address import BrokerAddress
from .topics import BIRTH, OFFLINE, ONLINE, Retained, Topics

ANSWER_SECONDS = 10.0
CLOSING_SECONDS = 1.0
KEEPALIVE_SECONDS = 20  # after one and a half times this silence, the broker publishes the last will
RECONNECT_SECONDS = (1, 15)  # the first and the longest wait
WARNING_SECONDS = 600.0  # between two warnings of one cause


class Broker:
    """It speaks MQTT 5, since earlier versions also acknowledge what the user may not publish."""

    label = "the MQTT broker"

    def __init__(self, address: BrokerAddress, topics: Topics) -> None:
        self.address = f"mqtt://{address.user}@{address.host}:{address.port}/{topics.root}"
        self._topics = topics
        self._changed = threading.Condition()  # guards all below. paho's own locks are never taken within it
        self._is_connected = False
        self._is_closing = False
        self._failure: str | None = None  # why it is not connected
        self._warned: dict[str, float] = {}  # when, by cause
        self._has_twin = False  # another process uses the same topics
        self._held: dict[str, bytes | None] = {}  # what the broker retains, by topic. None: it is not known
        self._unanswered: tuple[str, int] | None = None  # the key and the packet id of the event that is under way
        self._answers: dict[int, ReasonCode] | None = None  # by packet id, while an event is under way

        client = Client(
            CallbackAPIVersion.VERSION2, f"reidplus{uuid.uuid4().hex[:15]}", protocol=MQTTProtocolVersion.MQTTv5
        )
        self._client = client
        client.username_pw_set(address.user, address.password)  # type: ignore[arg-type]  # it does take bytes
        if address.tls:
            client.tls_set_context(address.tls)
        client.will_set(topics.status, OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(*RECONNECT_SECONDS)
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_message = self._on_message
        client.connect_async(address.host, address.port, KEEPALIVE_SECONDS)
        client.loop_start()

    def send(self, body: str, key: str) -> None:
        """paho repeats an unanswered event by itself once it has reconnected, so a further try only waits."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_connected or self._failure, ANSWER_SECONDS)
            if not self._is_connected:
                raise ConnectionError(self._failure or "no answer")
            if self._unanswered is None or self._unanswered[0] != key:
                self._unanswered, self._answers = None, {}
            answers = self._answers
        assert answers is not None
        if self._unanswered is None:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.UserProperty = ("Idempotency-Key", key)
            self._unanswered = key, self._client.publish(self._topics.events, body, qos=1, properties=properties).mid
        packet = self._unanswered[1]
        with self._changed:
            self._changed.wait_for(lambda: packet in answers or not self._is_connected, ANSWER_SECONDS)
            if packet not in answers:
                raise ConnectionError(self._failure or "no answer")
            self._unanswered = self._answers = None
        if answers[packet].is_failure:
            raise ConnectionError(str(answers[packet]))

    def retain(self, wanted: Retained) -> None:
        """Publish what differs from `wanted`, and delete all else of ours, also what an earlier run has left.

        Nothing is queued while the broker is away, since all is published again once it is back.
        """
        wanted = wanted | {self._topics.status: ONLINE}  # last, so that no old state is taken for a present one
        with self._changed:
            if not self._is_connected:
                return
            unwanted = sorted(self._held.keys() - wanted.keys())  # an entity's announcement goes before its state
            changed = {topic: payload for topic, payload in wanted.items() if self._held.get(topic) != payload}
            self._held = dict(wanted)
        for topic, payload in (dict.fromkeys(unwanted, b"") | changed).items():
            self._client.publish(topic, payload, retain=True)

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
        self._client.publish(self._topics.status, OFFLINE, retain=True)
        self._client.disconnect()  # which ends paho's thread. That is not joined, since it may be stuck in connecting
        with self._changed:
            self._changed.wait_for(lambda: not self._is_connected, CLOSING_SECONDS)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._fail(f"it refused the login: {reason}")
            return
        from_others = SubscribeOptions(noLocal=True)
        client.subscribe([(topic, from_others) for topic in (BIRTH, *self._topics.filters)])
        with self._changed:
            self._is_connected, self._failure = True, None
            self._held = dict.fromkeys(self._held)
            self._changed.notify_all()

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = error.verify_message.partition(",")[0].rstrip(".")  # the rest may name the host
            self._fail(f"its TLS certificate is not trusted: {cause}. --mqtt-ca names the one to trust")
        else:
            self._fail(getattr(error, "strerror", None) or type(error).__name__)

    def _on_disconnect(self, *_: Any) -> None:
        advice = "it closed the connection. Its port may need mqtts://, or it may lack MQTT 5"
        lost = "the connection was lost. If that goes on, check which topics the user may write"
        self._fail(lost if self._is_connected else self._failure or advice)

    def _fail(self, cause: str) -> None:
        with self._changed:
            is_news = not self._is_closing and time.monotonic() > self._warned.get(cause, -math.inf) + WARNING_SECONDS
            if is_news:
                self._warned[cause] = time.monotonic()
            self._is_connected, self._failure = False, cause
            self._changed.notify_all()
        if is_news:
            log.warn(f"{self.label} can't be used ({cause}). It is tried again.")

    def _on_publish(self, _client: Client, _data: Any, packet: int, reason: ReasonCode, _properties: Any) -> None:
        with self._changed:
            if self._answers is not None:
                self._answers[packet] = reason
                self._changed.notify_all()

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        with self._changed:
            if message.topic == BIRTH:
                if message.payload == ONLINE:
                    self._held = dict.fromkeys(self._held)
            elif message.retain:
                self._held.setdefault(message.topic, None)
            elif message.topic == self._topics.status:
                self._answer_status(bytes(message.payload))

    def _answer_status(self, status: bytes) -> None:
        """Our status came from elsewhere: as the late will of a crashed run, or from a process of the same name."""
        if status == ONLINE:
            if self._has_twin:
                return
            self._has_twin = True
            log.warn(
                f"another process publishes as '{self._topics.instance}', so their states overwrite each other. "
                "Give each its own --mqtt-name."
            )
        self._held = dict.fromkeys(self._held)
