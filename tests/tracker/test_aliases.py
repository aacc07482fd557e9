"""`class_aliases`: boxes of one class count as another."""

from pathlib import Path

import numpy as np
import pytest
from galleries import listed
from scenes import (
    CAT,
    COUCH,
    DOG,
    PERSON,
    RATE,
    TINY,
    Figure,
    clothes,
    config,
    draw,
    scripted_model,
    step,
    walk,
    write_video,
)
from ultralytics.engine.results import Boxes

from ultralytics_reid_plus import Gallery, Tracker, track_recordings
from ultralytics_reid_plus.detection.detector import Detector, coco_names
from ultralytics_reid_plus.watching.detecting import LiveDetector

ALIASES = {"dog": "cat", "person": "cat"}
SETTINGS = {"model": "colour", "frame_rate": RATE, "class_aliases": ALIASES}
WAVERING = walk(0, 60, 120, 1, cls=PERSON) + walk(0, 126, 240, 2, cls=DOG) + walk(0, 246, 300, 1, cls=CAT)


@pytest.fixture
def detected(monkeypatch):
    """Any detector has COCO's classes, and finds the frames of this list, as far as it is asked for their classes."""
    frames = []

    def detect(self, images, classes=None, **_):
        rows = [one.row for one in (frames.pop(0) if frames else []) if classes is None or one.cls in classes]
        return [Boxes(np.array(rows, np.float32).reshape(-1, 6), images[0].shape[:2])]

    monkeypatch.setattr(Detector, "_load", lambda *_: None)
    monkeypatch.setattr(Detector, "names", coco_names())
    monkeypatch.setattr(Detector, "detect_batch", detect)
    return frames


@pytest.mark.parametrize("aliases", [ALIASES, {"Person": "dog", DOG: "CAT", "cat": "cat"}])
def test_a_wavering_class_is_one_cat(aliases):
    with Tracker(SETTINGS | {"class_aliases": aliases, "gallery": "home.db"}) as ours:
        results = [step(ours, figures) for figures in WAVERING]
    assert {int(result.ids[0]) for result in results} == {1}
    assert {event.cls for result in results for event in result.events} == {"cat"}
    assert [one.cls for one in listed("home.db").values()] == ["cat"]


def test_an_animal_with_a_box_for_each_class_is_one_object():
    ours = Tracker(SETTINGS)
    doubled = [Figure(0, 100, cls=DOG, score=0.8), Figure(0, 101, cls=CAT), Figure(0, 99, cls=PERSON)]
    for _ in range(10):
        result = step(ours, [*doubled, Figure(1, 125, cls=DOG), Figure(0, 100, cls=COUCH)])
    assert (result.ids > 0).tolist() == [False, True, False, True, True]


@pytest.mark.parametrize(
    ("aliases", "message"),
    [
        ({"dgo": "cat"}, "'class_aliases' has 'dgo'.*Did you mean 'dog'"),
        ({"dog": 80}, "'class_aliases' has '80', which is not a class"),
        ({"person": "dog", "dog": "cat", "cat": "dog"}, "circle, from person to dog to cat to dog"),
        (["dog", "cat"], "must be a mapping from classes"),
    ],
)
def test_bad_aliases_are_refused(aliases, message):
    with pytest.raises(ValueError, match=message):
        Tracker(SETTINGS | {"class_aliases": aliases})


def test_model_track_asks_for_the_aliases_and_shows_their_class():
    script = [[Figure(0, 60, cls=DOG, score=0.05)], *WAVERING]
    model, asked = scripted_model(script), []
    model.add_callback("on_predict_batch_start", lambda predictor: asked.append(predictor.args.classes))
    results = model.track(write_video(script), tracker=config(class_aliases=ALIASES), classes=CAT)
    assert sorted(asked[0]) == [PERSON, CAT, DOG]
    assert model.predictor.args.classes == CAT
    assert {row["name"] for result in results for row in result.summary()} == {"cat"}
    assert {row["track_id"] for result in results[1:] for row in result.summary()} == {1}


def test_track_asks_for_the_aliases(detected):
    detected += [[*figures, Figure(1, 420, cls=COUCH)] for figures in WAVERING]
    Path("any.pt").touch()
    done = track_recordings(write_video(WAVERING), "out", model="any.pt", stride=1, classes=["cat"], tracker=SETTINGS)
    assert [(visit.cls, visit.first_frame, visit.last_frame) for visit in done.visits] == [("cat", 1, 40)]


def test_watch_asks_for_the_aliases(detected):
    detector = LiveDetector(TINY, ["cat"], None, "cpu", ALIASES)
    detected.append([Figure(0, 100, cls=DOG), Figure(1, 300, cls=COUCH)])
    assert detector.detect([draw([])])[0][2].tolist() == [DOG]


def test_a_photo_of_an_alias_is_enrolled_and_found(detected):
    cat, owner = Figure(0, 100, cls=PERSON), Figure(1, 300, width=80, height=200)
    detected += [[cat], [Figure(0, 100, cls=DOG), owner]]
    with Gallery("home.db", "colour", detector=TINY, class_aliases=ALIASES) as gallery:
        gallery.enroll("Miso", draw([cat]), cls="dog")
        assert gallery.search(draw([cat, owner]), "cat")[0].similarity > 0.99
    with Gallery("home.db", "colour", class_aliases=ALIASES) as gallery:
        assert gallery.identify(clothes(0), "person")[0][0] == "Miso"
    assert [one.cls for one in listed("home.db").values()] == ["cat"]
