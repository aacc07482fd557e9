import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from commands import refusal, reidplus
from galleries import enroll, listed, sql
from models import write_onnx
from processes import HELPERS
from scenes import CAT, RATE, clothes, step, together, walk

from ultralytics_reid_plus import Gallery, Tracker

MISO, TOFU, OTHER = 0, 1, 2


@pytest.fixture
def bands():
    return write_onnx("bands.onnx", metadata={"sample_cosine": "0"})


def visit(address, model, *who, **settings):
    with Tracker({"model": model, "gallery": address, "frame_rate": RATE} | settings) as ours:
        script = together(*(walk(one, 60 + 150 * n, 120 + 150 * n, 4, cls=CAT) for n, one in enumerate(who)))
        return [step(ours, figures) for figures in script][-1]


def test_names_visits_and_corrections_go_over_and_the_old_gallery_stays(address, bands):
    ids = visit(address, "colour", MISO, TOFU, OTHER).ids.tolist()
    with Gallery(address) as gallery:
        gallery.name(ids[0], "Miso")
        gallery.name(ids[1], "Tofu")
        gallery.reject(ids[2], "Tofu")
        before = gallery.identities(), gallery.sightings(), gallery.corrections()
    with pytest.raises(ValueError, match="gallery reencode"):
        visit(address, bands, MISO)

    assert reidplus("gallery", "reencode", address, "new.db", "--model", bands).count("\n") == 1
    for one in (address, "new.db"):
        with Gallery(one) as gallery:
            assert (gallery.identities(), gallery.sightings(), gallery.corrections()) == before
    serial = "SELECT value FROM reidplus_counters WHERE name = 'serial'"
    assert sql(address, serial) != sql("new.db", serial)
    again = visit("new.db", "auto", TOFU, OTHER, MISO)
    assert (again.names, again.ids.tolist()) == (["Tofu", None, "Miso"], [ids[1], ids[2], ids[0]])
    assert len(again.embeddings[0]) == 12
    assert visit(address, "colour", MISO).names == ["Miso"]
    with Gallery("new.db") as gallery:
        assert [gallery.undo().name for _ in range(2)] == [None, "Tofu"]


def test_what_had_no_picture_is_said_and_kept(bands):
    miso, other = visit("old.db", "colour", MISO, OTHER, thumbnails=False).ids
    with Gallery("old.db") as gallery:
        gallery.name(miso, "Miso")
    enroll("old.db", "cat", Tofu=TOFU)
    said = reidplus("gallery", "reencode", "old.db", "new.db", "--model", bands).splitlines()[1:]
    assert [line.rpartition(": ")[2] for line in said] == ["v1, v2.", f"{other}.", "Miso.", "Tofu."]
    assert listed("new.db").keys() == listed("old.db").keys()
    assert visit("new.db", bands, MISO, TOFU).names == [None, "Tofu"]


def test_only_the_class_that_is_asked_for_changes(bands):
    enroll("old.db", "cat", Tofu=TOFU)
    enroll("old.db", "person", Ann=OTHER)
    reidplus("gallery", "reencode", "old.db", "new.db", "--model", bands, "--class", "cat")
    assert dict(sql("new.db", "SELECT class, label FROM reidplus_classes")) == {"cat": bands, "person": "colour"}
    with Gallery("new.db") as gallery:
        assert gallery.identify(clothes(OTHER))[0][0] == "Ann"


def test_a_gallery_of_an_earlier_format_is_not_even_migrated(bands):
    with closing(sqlite3.connect("old.db")) as database:
        database.executescript((HELPERS / "format_1.sql").read_text())
    shutil.copy("old.db", "copy.db")
    reidplus("gallery", "reencode", "old.db", "new.db", "--model", bands)
    assert Path("old.db").read_bytes() == Path("copy.db").read_bytes()
    assert [one.name for one in listed("new.db").values()] == [one.name for one in listed("copy.db").values()]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("old.db old.db --model colour", "exists already"),
        ("none.db new.db --model colour", "no gallery at"),
        ("bands.onnx new.db --model colour", "can't be read"),
        ("old.db new.db --model gone.onnx", "gone.onnx"),
        ("old.db new.db --model colour --class dog", "no class 'dog'"),
    ],
)
def test_a_refusal_writes_nothing(words, message, bands):
    enroll("old.db", "cat", Tofu=TOFU)
    assert message in refusal("gallery", "reencode", *words.split())
    assert sorted(path.name for path in Path().iterdir()) == [bands, "old.db"]
