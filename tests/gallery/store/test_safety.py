import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from commands import reidplus
from galleries import enroll, eventually, listed, outage, sql
from models import write_onnx
from processes import HELPERS, python
from scenes import RETURN, clothes, empty, play, tracker, walk

from ultralytics_reid_plus import Gallery, ReIDPlus
from ultralytics_reid_plus.appearance import samples
from ultralytics_reid_plus.appearance.models import loading
from ultralytics_reid_plus.common.limits import STORED_IDS
from ultralytics_reid_plus.gallery.live import sync
from ultralytics_reid_plus.gallery.store import schema, sqlite
from ultralytics_reid_plus.gallery.store.records import Encoder

SCENES = f"import sys; sys.path.insert(0, {str(HELPERS)!r}); from scenes import *\n"


def describe(encoder):
    return Encoder.of(encoder._loaded.signature, "")


def visitors(*who):
    return [frame for one in who for frame in walk(one, 100, 200, 1) + empty(4)]


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0.3)


def test_tracking_goes_on_through_an_outage_and_the_store_catches_up(address, said):
    ours = tracker(gallery=address)
    with outage(address):
        assert play(visitors(0, 1, 0), ours) == {0: [1], 1: [2]}
        eventually(lambda: said)
    ours.close()
    assert [listing.sightings for listing in listed(address).values()] == [1, 1]
    assert ["catches up" in said[0], "has caught up" in said[1], len(said)] == [True, True, 2]


def test_a_full_file_warns_and_catches_up(said):
    ours = tracker(gallery="home.db")
    database = ours.pipeline.session.sync._store.database
    with database.lock:
        database.run("PRAGMA max_page_count = 1")  # no more pages than it has
    assert play(visitors(0, 1, 2), ours) == {0: [1], 1: [2], 2: [3]}
    eventually(lambda: any("disk is full" in message for message in said))
    ours.close()  # the limit went with the connection
    assert list(listed("home.db")) == [1, 2, 3]


def test_beyond_the_reserve_ids_are_temporary_until_the_store_is_back(address, monkeypatch, said):
    monkeypatch.setattr(sync, "RESERVE", 1)
    ours, stay = tracker(gallery=address), walk(1, 300, 300, 1)
    with outage(address):
        assert play(visitors(0) + stay, ours) == {0: [1], 1: [STORED_IDS + 1]}
    eventually(lambda: play(stay, ours)[1][-1] == 2)
    play(stay, ours)
    ours.close()
    assert list(listed(address)) == [1, 2]


def test_what_the_queue_cannot_hold_waits_on_disk(address, monkeypatch, said):
    monkeypatch.setattr(sync, "QUEUE", 2)
    monkeypatch.setattr(sync, "FLUSH_SECONDS", 0.5)
    ours = tracker(gallery=address)
    waiting = ours.pipeline.session.sync
    with outage(address):
        play(visitors(0, 1, 2), ours)
        eventually(lambda: waiting._overflow and waiting._queued() < 2)
        play(visitors(3, 4), ours)
        ours.close()
    eventually(lambda: not waiting._thread.is_alive())
    assert [listing.sightings for listing in listed(address).values()] == [1] * 5
    assert not [*waiting._spool.folder.parent.iterdir()]
    assert any("aren't in the gallery yet" in message for message in said)


def test_without_a_disk_the_queue_is_bounded_and_says_so(monkeypatch, said):
    monkeypatch.setattr(sync, "QUEUE", 2)
    monkeypatch.setenv("REIDPLUS_CACHE", "a file")
    Path("a file").touch()
    ours = tracker(gallery="home.db")
    with outage("home.db"):
        play(visitors(0), ours)
        eventually(lambda: ours.pipeline.session.sync._disk_fails)
        play(visitors(1, 2, 3, 4), ours)
    ours.close()
    assert len(listed("home.db")) == 2
    assert any("further ones are lost" in message for message in said)


def test_a_normal_exit_flushes_and_gives_back_its_ids(address):
    python(SCENES + f"ours = tracker(gallery={address!r}); play(RETURN, ours)")
    assert [listing.sightings for listing in listed(address).values()] == [1, 1]
    assert play(walk(2, 100, 200, 1), tracker(gallery=address)) == {2: [3]}


def test_processes_share_ids_and_a_kill_hands_none_out_again(address):
    code = SCENES + f"print(play(RETURN, ours := tracker(gallery={address!r})), flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:
        assert other.stdout.readline().strip() == "{0: [1], 1: [2]}"
        eventually(lambda: len(listed(address)) == 2)
        other.kill()
    ids = play(visitors(2, 1), tracker(gallery=address))
    assert ids[1] == [2]
    assert ids[2][0] > sync.RESERVE


@pytest.mark.parametrize("content", [b"x", b"my notes\n" * 200, "sqlite"], ids=["byte", "text", "database"])
def test_a_file_that_is_no_gallery_is_refused_and_untouched(content):
    if content == "sqlite":
        with closing(sqlite3.connect("mine.db")) as other:
            other.execute("CREATE TABLE notes (text)")
    else:
        Path("mine.db").write_bytes(content)
    before = Path("mine.db").read_bytes()
    for open_it in (lambda: tracker(gallery="mine.db"), lambda: Gallery("mine.db", "colour")):
        with pytest.raises(ValueError, match="not a gallery"):
            open_it()
    assert Path("mine.db").read_bytes() == before
    assert [path.name for path in Path().iterdir()] == ["mine.db"]


def test_another_encoder_and_a_newer_format_are_refused_and_untouched(address):
    def state():
        return Path(address).read_bytes() if "://" not in address else sql(address, "SELECT * FROM reidplus_counters")

    enroll(address, Ada=0)
    before, other = state(), write_onnx("other.onnx")
    with pytest.raises(ValueError, match="class 'person' were made by another encoder, 'colour'"):
        tracker(gallery=address, model=other)
    with pytest.raises(ValueError, match="another encoder"):
        play(RETURN, tracker(gallery=address, model={"person": other, "default": "colour"}))
    with Gallery(address, other) as gallery:
        for call in (lambda: gallery.enroll("Bo", clothes(1)), lambda: gallery.identify([clothes(1)])):
            with pytest.raises(ValueError, match="another encoder"):
                call()
    assert state() == before
    sql(address, "UPDATE reidplus_counters SET value = 99 WHERE name = 'format'")
    with pytest.raises(ValueError, match=r"has format 99.*Upgrade"):
        tracker(gallery=address)


def test_each_class_may_have_its_own_encoder(address):
    enroll(address, Ada=0)
    with Gallery(address, {"cat": write_onnx("cats.onnx"), "default": "colour"}) as gallery:
        gallery.enroll("Miso", clothes(1), cls="cat")
        assert [gallery.identify(clothes(1), "cat")[0][0], gallery.identify(clothes(0))[0][0]] == ["Miso", "Ada"]
    assert play(RETURN, tracker(gallery=address, reid_classes=["person"])) == {0: [1], 1: [3]}


def test_the_same_weights_in_any_form_are_one_encoder(data, osnet):
    reidplus("export", osnet, "--fp16", "--output", "half.onnx")
    ours = describe(ReIDPlus(osnet))
    assert ours.same_as(describe(ReIDPlus("half.onnx")))
    assert ours.same_as(describe(ReIDPlus(data("models/osnet_x0_25_for_stock.onnx"))))
    assert not ours.same_as(describe(ReIDPlus(data("models/osnet_x0_25_msmt17.pt"))))
    assert not ours.same_as(describe(ReIDPlus(osnet, channel_order="bgr")))


def test_a_migration_keeps_everything_and_a_failed_one_changes_nothing(address, monkeypatch):
    enroll(address, Ada=0)
    before, step = listed(address), "ALTER TABLE reidplus_classes ADD COLUMN note TEXT"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, [step, "NONSENSE"]])
    with pytest.raises(ValueError, match="can't be used"):
        listed(address)
    schema.MIGRATIONS[-1] = [step]
    assert listed(address) == before
    assert sql(address, "SELECT note FROM reidplus_classes") == [(None,)]


def test_a_gallery_of_format_1_opens_whole():
    """The dump was made by the first release. If this fails, users' galleries no longer open."""
    with closing(sqlite3.connect("old.db")) as old:
        old.executescript((HELPERS / "format_1.sql").read_text())
    shutil.copy("old.db", "copy.db")
    assert [(one.id, one.name, one.sightings) for one in listed("old.db").values()] == [(1, "Ada", 0), (2, "Ada", 1)]
    with Gallery("old.db", "colour") as gallery:
        assert gallery.identify(clothes(0))[0][0] == "Ada"
    assert play(walk(0, 100, 200, 1), tracker(gallery="copy.db", gallery_hours=1e9)) == {0: [1]}
    assert abs(int(np.sum(samples.patterns(), dtype=np.int64)) - 52086237) < 100


def test_auto_never_falls_back_to_colour():
    loading._load.cache_clear()  # an earlier test may have loaded the real weights
    ours, gallery = tracker(gallery="home.db", model="auto"), Gallery("home.db")
    for open_it in (lambda: play(RETURN, ours), lambda: gallery.enroll("Miso", clothes(0), "cat")):
        with pytest.raises(ValueError, match="doesn't fall back to the colour descriptor"):
            open_it()
    assert not listed("home.db")


@pytest.mark.parametrize(
    "address",
    [
        ".",
        "mysql://me:hunter2@127.0.0.1/x",
        "postgresql://me:hunter2@127.0.0.1:1/x",
        "postgresql://me@127.0.0.1:1/x?password=hunter2",
        "postgresql://me:a%hunter2@127.0.0.1:1/x",
        "postgresql://me:a@hunter2@127.0.0.1:1/x",
        "postgresql://127.0.0.1:1/hunter2@127.0.0.1/x",
    ],
)
def test_a_store_that_cannot_be_opened_is_an_error_without_the_password(address, said):
    with pytest.raises(ValueError, match=r"gallery|not a valid URL") as error:
        tracker(gallery=address)
    assert "hunter2" not in str(error.value) + str(error.value.__cause__) + str(said)
