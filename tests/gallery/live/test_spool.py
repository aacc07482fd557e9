"""What waits on disk for a gallery."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from galleries import listed, sql
from runs import DOOR, YARD, track
from scenes import RETURN, config, play, scripted_model, tracker

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.gallery.live import spool, sync
from ultralytics_reid_plus.gallery.store.identities import Store
from ultralytics_reid_plus.gallery.store.records import Merge

KEYS = {"gallery": "home.db"}


@pytest.fixture(autouse=True)
def _own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("REIDPLUS_CACHE", str(tmp_path / "state"))


def leave_waiting(records):
    """As a process does that ends in an outage."""
    store = Store("home.db")
    with closing(store.database):
        waiting = spool.Spool(store)
        assert waiting.keep(records)
        waiting._release()


@pytest.mark.parametrize("opening", [lambda: Gallery("home.db").close(), lambda: track(yard=YARD, tracker=KEYS)])
def test_merges_alone_are_delivered(opening):
    play(RETURN, ours := tracker(gallery="home.db"))
    ours.close()
    leave_waiting([Merge(2, 1)])
    opening()
    assert 2 not in listed("home.db")
    assert listed("home.db")[1].sightings == 2
    assert not [*Path("state/waiting").glob("*/*")]


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
def test_it_is_for_its_owner_alone():
    leave_waiting([Merge(2, 1)])
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in Path("state").rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_files_new_visits_wait_too(monkeypatch):
    track(door=DOOR, tracker=KEYS)
    sent = []
    monkeypatch.setattr(sync.Sync, "send", lambda _, record: sent.append(record))
    model = scripted_model(DOOR)
    model.track("door.avi", tracker=config(**KEYS))
    model.predictor.trackers[0].close()
    leave_waiting(sent)
    Gallery("home.db").close()
    assert sql("home.db", "SELECT number FROM reidplus_sightings ORDER BY 1") == [(4,), (5,), (6,)]


def leave_from_an_earlier_release(**fields):
    """A visit of id 1 in the form of release 0.3.0. Returns its file."""
    vector = {"array": {"bytes": "mpkZP83MTD8="}, "type": "<f4", "shape": [2]}
    signature = vector | {"shape": [1, 2]}
    report = {
        "id": 1,
        "cls": "cat",
        "encoder": {"key": "k", "label": "old", "signature": signature, "model": None, "family": "animal"},
        "camera": "door",
        "first_seen": 1e9,
        "last_seen": 1e9 + 4,
        "token": "t",
        "first_id": 1,
        "span": [[["door.avi", "f", 1e9, "r"], 1, 0.0], [["door.avi", "f", 1e9, "r"], 31, 3.0]],
        "views": [[vector, 2.0, True, 0.0, 3.0, "door", 0]],
        "pictures": [{"bytes": "/9j/"}],
        "thumbnail": {"bytes": "/9j/"},
        "moved": False,
        "learned": [[1.0, 1.0, signature], [1, 0.1, 0, 0.0, 0.0]],
        "trace": None,
    }
    store = Store("home.db")
    store.database.close()
    file = Path(f"state/waiting/{store.serial}/earlier/1.visit")
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(report | fields))
    return file


def test_what_the_last_release_left_waiting_is_delivered():
    file = leave_from_an_earlier_release()
    Gallery("home.db").close()
    stored = "SELECT id, seconds, weight, picture FROM reidplus_sightings JOIN reidplus_pictures USING (number)"
    assert sql("home.db", stored) == [(1, 3.0, 2.0, b"\xff\xd8\xff")]
    assert not file.exists()


def test_what_cannot_be_read_stays_with_a_warning(said):
    file = leave_from_an_earlier_release(views={"vectors": [], "weights": [], "clean": True})  # as 0.2.0 wrote them
    Gallery("home.db").close()
    assert ["go on waiting" in message for message in said] == [True]
    assert file.exists()
