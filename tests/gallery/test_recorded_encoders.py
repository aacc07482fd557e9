"""`auto` goes on with the encoder that made a gallery's vectors, whatever the default is now."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.appearance import samples
from ultralytics_reid_plus.appearance.models import download, loading
from ultralytics_reid_plus.appearance.pool import Encoders


@pytest.fixture(autouse=True)
def _osnet_is_at_hand(osnet, intel, monkeypatch):
    monkeypatch.setattr(download, "hub_file", lambda *file: {download.OSNET: osnet}[file])


def width_of_a_tracker(**keys):
    person = samples.people()[0]
    height, width = person.shape[:2]
    with Tracker({"gallery": "home.db", "device": "cpu", "frame_rate": 10, **keys}) as tracker:
        for _ in range(3):
            result = tracker.step([[2, 2, width - 2, height - 2]], [0.9], image=person)
    return len(result.embeddings[0])


def enrol(**options):
    with Gallery("home.db", device="cpu", **options) as gallery:
        gallery.enroll("Ann", samples.people()[0], "person")


def test_a_new_gallery_records_the_default_by_its_name(said):
    enrol()
    with closing(sqlite3.connect("home.db")) as database:
        assert any('{"model":"intel-0288"}' in line for line in database.iterdump())
    assert width_of_a_tracker() == width_of_a_tracker(model="intel-0288") == 256
    assert not any("OSNet" in message for message in said)


@pytest.mark.parametrize("keys", [{}, {"resize": "letterbox"}])
def test_what_a_release_recorded_as_auto_is_osnet(keys, monkeypatch, said):
    with monkeypatch.context() as release:
        release.setattr(Encoders, "recipe", lambda *_: ("auto", json.dumps({"model": "auto", **keys})))
        enrol(model={"default": {"model": "osnet", **keys}})
    loading._load.cache_clear()
    assert width_of_a_tracker(**keys) == 512
    assert sum("research only" in message for message in said) == 1


@pytest.mark.parametrize("release", ["6c0fcb1", "368e388", "957f19e"])
def test_a_released_gallery_goes_on_with_osnet(release, data, osnet):
    shutil.copyfile(data(f"released/{release}/gallery.db"), "home.db")
    with closing(sqlite3.connect("home.db")) as database, database:  # as if it had been made with `auto`
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                if column in ("label", "model"):
                    database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, 'auto')", [osnet.name])
        assert not any(osnet.name in line for line in database.iterdump())
    assert width_of_a_tracker() == 512


def test_a_file_that_is_gone_is_replaced_by_the_built_in_model_of_its_vectors(osnet, tmp_path):
    enrol(model=shutil.copyfile(osnet, tmp_path / "mine.pt"))
    (tmp_path / "mine.pt").unlink()
    assert width_of_a_tracker() == 512
