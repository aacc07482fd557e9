"""A user's word on a visit changes its class."""

from pathlib import Path

import numpy as np
import pytest
from commands import reidplus
from galleries import eventually, listed, sql
from models import write_onnx
from runs import START, table
from scenes import CAT, DOG, PERSON, RATE, clothes, config, empty, step, walk, write_video
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import Gallery, Tracker, track_recordings
from ultralytics_reid_plus.detection.detector import Detector, coco_names
from ultralytics_reid_plus.gallery.store.identities import Store

BANDS = [{"model": "bands.onnx"}, {"model": "bands.onnx", "channel_order": "bgr", "mean": 0.1}]
MODELS = {
    "one encoder": (DOG, {"default": "colour"}),
    "two widths": (PERSON, {"cat": BANDS[0], "default": "colour"}),
    "one width": (PERSON, {"cat": BANDS[0], "default": BANDS[1]}),
}


class Home:
    """A cat comes, and then one that is taken for another class stays longer, and comes again."""

    def __init__(self, cls, model):
        self.cls, self.other, self.model = cls, coco_names()[cls], model
        self.script = walk(0, 60, 200, 2, cls=CAT) + empty(11) + walk(1, 400, 200, 3, cls=cls)
        self.script += empty(11) + walk(1, 400, 200, 3, cls=cls)
        self.settings = {"model": model, "frame_rate": RATE}

    def watch(self, address):
        with Tracker(self.settings | {"gallery": address}) as ours:
            for figures in self.script:
                step(ours, figures)
        assert classes(address) == {1: "cat", 2: self.other}


@pytest.fixture(params=MODELS)
def home(request):
    write_onnx("bands.onnx")
    return Home(*MODELS[request.param])


def classes(address):
    return {id: one.cls for id, one in listed(address).items()}


def learned(address):
    return dict(sql(address, "SELECT id, learned FROM reidplus_views"))


@pytest.mark.parametrize("words", ["name 2 Miso", "merge 2 Miso", "merge Miso 2"])
def test_a_gallery_takes_the_word_and_gives_it_back(home, address, words):
    home.watch(address)
    with Gallery(address, home.model) as gallery:
        gallery.name(1, "Miso")
        before = learned(address)
        verb, *whom = words.split()
        getattr(gallery, verb)(*whom)
        assert classes(address) == {1: "cat"}
        assert [visit.id for visit in gallery.sightings()] == [1, 1, 1]
        teaches = home.cls == DOG
        assert (learned(address)[1] != before[1]) == teaches
        assert len(sql(address, "SELECT 1 FROM reidplus_corrections WHERE views > 0")) == 1 + teaches
        assert gallery.search(clothes(0), "cat")[0].name == "Miso"
        gallery.undo()
    assert classes(address) == {1: "cat", 2: home.other}
    assert learned(address) == before


def test_one_visit_changes_its_class_and_outlasts_its_first_id(home, address):
    home.watch(address)
    with Gallery(address, home.model) as gallery:
        gallery.name(1, "Miso")
        gallery.name("v3", "Miso")
        assert [visit.id for visit in gallery.sightings()] == [1, 2, 1]
        gallery.forget(2)
    vectors = sql(address, "SELECT vector FROM reidplus_sightings ORDER BY number")
    assert [bool(vector) for (vector,) in vectors] == [True, home.cls == DOG]


def test_a_merged_name_brings_no_vector_of_another_encoder(home, address):
    home.watch(address)
    with Gallery(address, home.model) as gallery:
        gallery.name(1, "Miso")
        gallery.name(2, "Rex")
        gallery.enroll("Rex", clothes(1), home.other)
        gallery.merge("Rex", "Miso")
    store = Store(address)
    with store.database.transaction():
        (entry,) = store.names()
    store.database.close()
    assert (len(entry.known.appearances) > 1) == (home.cls == DOG)


def test_reencoding_keeps_each_visit_with_its_own_encoder(home):
    home.watch("home.db")
    reidplus("gallery", "merge", "home.db", 2, 1)
    reidplus("gallery", "reencode", "home.db", "new.db", "--model", config(model=home.model))
    reidplus("gallery", "undo", "new.db")
    assert classes("new.db") == {1: "cat", 2: home.other}
    assert len(learned("new.db")[2]) == len(learned("home.db")[2])


@pytest.mark.parametrize("name", [None, "Miso"])
def test_a_track_on_screen_may_be_given_to_another_class(home, name):
    (figures,) = walk(1, 200, 200, 0.1, cls=home.cls)
    with Tracker(home.settings | {"gallery": "home.db"}) as ours:
        for frame in home.script[:160]:
            step(ours, frame)
        eventually(lambda: step(ours, figures) and len(listed("home.db")) == 2)
        with Gallery("home.db") as gallery:
            if name:
                gallery.name(1, name)
            gallery.merge(2, 1)
        eventually(lambda: step(ours, figures).resolve(2) == 1)
        for frame in [figures] * 60 + empty(11) + home.script[:20]:
            result = step(ours, frame)
    assert result.names == [name]
    assert classes("home.db")[1] == "cat"
    assert 2 not in classes("home.db")


@pytest.mark.parametrize("gallery", [None, "home.db"])
def test_a_folder_takes_the_word_and_gives_it_back(home, gallery, monkeypatch):
    frames = iter(home.script)

    def detect(self, images, *_, **__):
        return [Boxes(np.array([one.row for one in next(frames)], np.float32).reshape(-1, 6), images[0].shape[:2])]

    def visits():
        return [(row["id"], row["class"]) for row in table()]

    monkeypatch.setattr(Detector, "_load", lambda *_: None)
    monkeypatch.setattr(Detector, "names", coco_names())
    monkeypatch.setattr(Detector, "detect_batch", detect)
    Path("any.pt").touch()
    settings = home.settings | {"gallery": gallery}
    track_recordings(write_video(home.script), "out", model="any.pt", stride=1, tracker=settings, start=START)
    before = visits()
    assert before == [("1", "cat"), ("2", home.other), ("2", home.other)]
    reidplus("correct", "out", "merge", 2, 1)
    assert visits() == [("1", "cat")] * 3
    reidplus("correct", "out", "undo")
    reidplus("correct", "out", "name", 1, "Miso")
    reidplus("correct", "out", "name", 2, "Miso")
    assert visits() == [("1", "cat")] * 3
    reidplus("correct", "out", "split", 1, "--frame", 250)
    assert visits()[:2] == [("1", "cat")] * 2
    reidplus("correct", "out", "undo")
    reidplus("correct", "out", "undo")
    assert visits() == before
