"""What tracking a file again does to a gallery."""

import hashlib
import shutil
from pathlib import Path

import pytest
from galleries import listed, sql
from runs import DOOR, YARD, track
from scenes import config, scripted_model, walk

from ultralytics_reid_plus.formats import recording


def sightings(address):
    return sql(address, "SELECT number, id, camera FROM reidplus_sightings ORDER BY number")


def fingerprint_of_0_2_0(path):
    return hashlib.sha256(path.read_bytes()[: 2**20] + ascii((path.name, path.stat().st_size)).encode()).hexdigest()[
        :32
    ]


def test_another_camera_replaces_the_old_one(address):
    track(door=DOOR, tracker={"gallery": address, "camera": "front"})
    before = sightings(address)
    track(door=DOOR, tracker={"gallery": address, "camera": "back"}, overwrite=True)
    assert sightings(address) == [(number, id, "back") for number, id, _ in before]
    assert sql(address, "SELECT camera FROM reidplus_cameras") == [("back",)]


@pytest.mark.parametrize("by_0_2_0", [False, True])
def test_a_renamed_video_is_stored_once(address, monkeypatch, by_0_2_0):
    with monkeypatch.context() as patch:
        if by_0_2_0:
            patch.setattr(recording, "_fingerprint", fingerprint_of_0_2_0)
        track(door=DOOR, tracker={"gallery": address})
    before = sightings(address)
    for suffix in (".avi", ".det"):
        Path(f"door{suffix}").rename(f"gate{suffix}")
    for _ in range(2):
        track(gate=DOOR, tracker={"gallery": address}, overwrite=True)
        assert sightings(address) == [(number, id, "gate") for number, id, _ in before]


def test_a_live_pass_replaces_what_0_2_0_stored_of_the_file(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recording, "_fingerprint", fingerprint_of_0_2_0)
        track(door=DOOR, tracker={"gallery": "home.db"})
    scripted_model(DOOR).track("door.avi", tracker=config(gallery="home.db"))
    assert len(sightings("home.db")) == 3


def test_two_copies_in_one_call_are_both_stored():
    track("first", door=DOOR)
    shutil.copy("door.avi", "copy.avi")
    shutil.copy("door.det", "copy.det")
    summary = track(door=DOOR, copy=DOOR, tracker={"gallery": "home.db"})
    assert len(sightings("home.db")) == len(summary.visits) == 6


def test_retention_days_deletes_what_is_older(address):
    track(door=DOOR, tracker={"gallery": address})
    for table in ("sightings", "identities"):
        sql(address, f"UPDATE reidplus_{table} SET last_seen = last_seen - 3 * 86400")
    summary = track("later", yard=YARD, tracker={"gallery": address, "retention_days": 2})
    assert {camera for _, _, camera in sightings(address)} == {"yard"}
    assert set(listed(address)) == {visit.id for visit in summary.visits} == {3, 4}


@pytest.mark.parametrize(("max_age", "count"), [(600, 2), (1800, 1), (3600, 1)])
def test_only_a_lowered_max_age_parts_visits_two_hours_apart(max_age, count):
    starts = ["2026-03-01T09:00+00:00", "2026-03-01T11:00+00:00"]
    scripts = {"early": walk(0, 60, 300, 2), "late": walk(0, 300, 60, 2)}
    assert track(**scripts, start=starts, tracker={"max_age": max_age, "camera": "door"}).count == count
