"""What waits on disk for a gallery."""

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
    assert listed("home.db")[1].sightings == 3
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
