"""The topics of one `watch` process, and the entities that Home Assistant is to make of them.

The format is that of https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

DISCOVERY = "homeassistant"
BIRTH = f"{DISCOVERY}/status"
ONLINE, OFFLINE = b"online", b"offline"
LONGEST_SLUG = 48  # characters, without the hash

Retained = dict[str, bytes]  # payloads, by topic


def slug(text: str) -> str:
    """A level of a topic that Home Assistant accepts. Text that had to change gets a hash, so that no two are alike."""
    plain = re.sub(r"\W+", "_", text, flags=re.ASCII)[:LONGEST_SLUG]
    if plain and plain == text:
        return text
    return f"{plain}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:10]}"


class Topics:
    def __init__(self, instance: str) -> None:
        self.instance = instance
        self.root = f"reidplus/{slug(instance)}"
        self.events = f"{self.root}/events"
        self.status = f"{self.root}/status"
        self._node = f"reidplus_{slug(instance)}"
        self.filters = [f"{self.root}/#", f"{DISCOVERY}/+/{self._node}/+/config"]  # which match all that it publishes

    def camera(self, camera: str, what: str) -> str:
        return f"{self.root}/cameras/{slug(camera)}/{what}"

    def zone(self, camera: str, zone: str) -> str:
        return self.camera(camera, f"zones/{slug(zone)}")

    def name(self, name: str) -> str:
        return f"{self.root}/names/{slug(name)}"

    def camera_entities(self, camera: str, zones: Iterable[str]) -> Retained:
        state = self.camera(camera, "state")
        device = self._device("Camera", camera)
        connection = {"device_class": "connectivity", "payload_on": ONLINE.decode(), "payload_off": OFFLINE.decode()}
        count = {  # a camera that is down has no count, rather than one of 0
            "state_class": "measurement",
            "availability": [{"topic": self.status}, {"topic": state}],
            "availability_mode": "all",
        }
        picture = {"image_topic": self.camera(camera, "picture"), "content_type": "image/jpeg"}
        entities = self._entity("binary_sensor", device, "State", connection | {"state_topic": state})
        entities |= self._entity("sensor", device, "Count", count | {"state_topic": self.camera(camera, "count")})
        entities |= self._entity("image", device, "Picture", picture)
        for zone in zones:
            entities |= self._entity(
                "sensor", device, f"{zone} count", count | {"state_topic": self.zone(camera, zone)}
            )
        return entities

    def name_entities(self, name: str) -> Retained:
        device = self._device("Name", name)
        state = {"state_topic": self.name(name)}
        present = {"device_class": "occupancy", "value_template": "{{ 'ON' if value_json.present else 'OFF' }}"}
        where = {"value_template": "{{ value_json.camera }}", "json_attributes_topic": self.name(name)}
        when = {"device_class": "timestamp", "value_template": "{{ value_json.last_seen }}"}
        entities = self._entity("binary_sensor", device, "Present", state | present)
        entities |= self._entity("sensor", device, "Last camera", state | where)
        return entities | self._entity("sensor", device, "Last seen", state | when)

    def _device(self, model: str, name: str) -> dict[str, Any]:
        return {"identifiers": [f"{self.root}/{model}/{slug(name)}"], "name": name, "model": model}

    def _entity(self, component: str, device: dict[str, Any], name: str, own: dict[str, Any]) -> Retained:
        object_id = slug(f"{device['model']}/{slug(device['name'])}/{name}")
        common = {
            "name": name,
            "unique_id": f"{self._node}_{object_id}",
            "device": device,
            "origin": {"name": "ultralytics-reid-plus"},
            "availability": [{"topic": self.status}],
        }
        return {f"{DISCOVERY}/{component}/{self._node}/{object_id}/config": json.dumps(common | own).encode()}
