"""Follows the loop, and publishes its events and states. All that takes time is done in other threads."""

from __future__ import annotations

import json
import math
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import datetime

import cv2

from ...appearance.crops import jpeg
from ...common import log
from ...common.arrays import Pixels
from ...common.places import Place
from ...gallery.store.records import GalleryError
from ..observers import Message, Observer, TrackedFrame
from ..outbox import Outbox
from .address import BrokerAddress
from .broker import Broker
from .names import GalleryNames, LastSeen
from .topics import OFFLINE, ONLINE, Retained, Topics

STATE_SECONDS = 0.25  # between two looks at the states
NAMES_SECONDS = 2.0  # between two looks at the gallery
REFRESH_SECONDS = 60.0  # after which a picture, or the time of a name that stays, is published anew
PICTURE_SECONDS = 1.0  # at least, between two pictures of a camera
PICTURE_SIDE = 1280  # pixels, at most


class Publisher(Observer):
    """`places` has every camera. `instance` tells this process from others on the broker."""

    def __init__(
        self, address: BrokerAddress, instance: str, places: Mapping[str, Sequence[Place]], gallery: str | None
    ) -> None:
        self._topics = Topics(instance)
        self._zones = {camera: [one.name for one in own if one.kind == "zone"] for camera, own in places.items()}
        self._gallery = GalleryNames(gallery) if gallery else None
        self._lock = threading.Lock()  # guards the next two, which the loop's thread writes
        self._frames: dict[str, TrackedFrame] = {}  # the latest of each camera
        self._seen: dict[str, LastSeen] = {}  # by name
        self._names: dict[str, LastSeen | None] = {}  # those in the gallery, as they were last published
        self._entities: Retained | None = None  # until the gallery has been read
        self._pictures: Retained = {}
        self._pictured: dict[str, tuple[float, set[tuple[int, str | None]]]] = {}  # by camera: when, and with whom
        self._broker = Broker(address, self._topics)
        self.outbox = Outbox(self._broker)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_publishing, name="reidplus-mqtt", daemon=True)

    def on_message(self, message: Message) -> None:
        self.outbox.put(message)

    def on_frame(self, frame: TrackedFrame) -> None:
        with self._lock:
            self._frames[frame.camera] = frame
            for one in frame.shown:
                if one.name:
                    self._seen[one.name] = LastSeen(frame.time, frame.camera, one.zones)

    def on_turn(self) -> None:
        if self._thread.ident is None:  # by now the tracker has made its gallery
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self.outbox.close()
        if self._thread.is_alive():
            self._thread.join(NAMES_SECONDS)
        self._broker.close()

    def _keep_publishing(self) -> None:
        names_read = -math.inf
        is_last = False
        while not is_last:
            is_last = self._closing.wait(STATE_SECONDS)
            if time.monotonic() > names_read + NAMES_SECONDS:
                self._follow_gallery()
                names_read = time.monotonic()
            if self._entities is not None:  # or else the names of the last run would all be deleted
                self._broker.retain(self._states() | self._entities)
        if self._gallery is not None:
            self._gallery.close()

    def _follow_gallery(self) -> None:
        try:
            stored = self._gallery.read() if self._gallery else {}
        except GalleryError as error:
            log.warn_once(f"MQTT learns of no change of names for now. {error}", "the names for MQTT")
            return
        with self._lock:
            self._seen = {name: seen for name, seen in self._seen.items() if name in stored}
        if self._entities is not None and stored.keys() == self._names.keys():
            return
        self._names = {name: self._names.get(name) or seen for name, seen in stored.items()}
        self._entities = {}
        for camera, zones in self._zones.items():
            self._entities |= self._topics.camera_entities(camera, zones)
        for name in stored:
            self._entities |= self._topics.name_entities(name)

    def _states(self) -> Retained:
        with self._lock:
            frames, seen = dict(self._frames), dict(self._seen)
        states: Retained = {}
        for camera in self._zones:
            states |= self._camera_states(frames.get(camera) or TrackedFrame(camera, 0.0, None, [], []))
        present = {one.name for frame in frames.values() for one in frame.present}
        for name, published in self._names.items():
            latest = seen.get(name, published)
            if name not in present or not _still_holds(published, latest, frames, name):
                self._names[name] = latest
            states[self._topics.name(name)] = _name_state(name, name in present, self._names[name])
        return states | self._pictures

    def _camera_states(self, frame: TrackedFrame) -> Retained:
        camera = frame.camera
        if frame.image is not None:
            self._renew_picture(frame, frame.image)
        states = {
            self._topics.camera(camera, "state"): OFFLINE if frame.image is None else ONLINE,
            self._topics.camera(camera, "count"): b"%d" % len(frame.present),
        }
        for zone in self._zones[camera]:
            states[self._topics.zone(camera, zone)] = b"%d" % sum(zone in one.zones for one in frame.present)
        return states

    def _renew_picture(self, frame: TrackedFrame, image: Pixels) -> None:
        """When someone has arrived or been named, and otherwise once in a while."""
        taken, pictured = self._pictured.get(frame.camera, (-math.inf, set()))
        present = {(one.id, one.name) for one in frame.present}
        if time.monotonic() < taken + (PICTURE_SECONDS if present - pictured else REFRESH_SECONDS):
            self._pictured[frame.camera] = taken, pictured & present
            return
        self._pictured[frame.camera] = time.monotonic(), present
        scale = min(PICTURE_SIDE / max(image.shape), 1)
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._pictures[self._topics.camera(frame.camera, "picture")] = jpeg(small)


def _still_holds(
    published: LastSeen | None, latest: LastSeen | None, frames: Mapping[str, TrackedFrame], name: str
) -> bool:
    """Whether a name is still where it was published a short while ago. So two cameras that see it don't take turns."""
    if published is None or latest is None or latest.time > published.time + REFRESH_SECONDS:
        return False
    there = frames[published.camera].present if published.camera in frames else []
    return any(one.name == name and one.zones == published.zones for one in there)


def _name_state(name: str, is_present: bool, seen: LastSeen | None) -> bytes:
    state: Message = {"name": name, "present": is_present, "camera": None, "zones": (), "last_seen": None}
    if seen is not None:
        stamp = datetime.fromtimestamp(seen.time).astimezone().isoformat(timespec="seconds")
        state |= {"camera": seen.camera, "zones": seen.zones, "last_seen": stamp}
    return json.dumps(state).encode()
