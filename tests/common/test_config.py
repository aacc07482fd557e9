import re

import pytest
import yaml
from scenes import CAT, COUCH, RETURN, Figure, boxes, config, draw, empty, play, scripted_model, tracker, walk
from ultralytics.utils import ROOT

from ultralytics_reid_plus import BOTSORTReIDPlus
from ultralytics_reid_plus.common.settings import DEFAULTS_FILE, Settings, defaults, read_settings

STOCK = yaml.safe_load((ROOT / "cfg/trackers/botsort.yaml").read_text())


def test_defaults_are_written_and_explained_in_the_yaml_alone():
    assert set(defaults()) == set(Settings.model_fields) - {"device"}
    assert all(field.is_required() or field.default is None for field in Settings.model_fields.values())
    assert all(field.description for key, field in Settings.model_fields.items() if key != "device")
    unexplained = re.findall(r"^(\w+):[^#\n]*$", DEFAULTS_FILE.read_text(), flags=re.MULTILINE)
    assert unexplained == ["tracker_type"]


def test_a_copy_of_botsort_yaml_runs_and_warns_of_what_it_turns_off(said):
    copy = BOTSORTReIDPlus(STOCK | {"tracker_type": "botsort_reidplus", "frame_rate": 10})
    assert play(RETURN, copy) == {0: [1, 2], 1: [3]}
    assert any("with_reid: False" in message and "turns off" in message for message in said)


def test_the_defaults_warn_of_nothing(said):
    play(RETURN)
    assert said == []


@pytest.mark.parametrize(
    ("wrong", "right"), [("max_track", "max_tracks"), ("Model", "model"), ("framerate", "frame_rate")]
)
def test_a_misspelt_key_gets_the_nearest(wrong, right):
    with pytest.raises(ValueError, match=f"no key '{wrong}'. Did you mean '{right}'"):
        read_settings({wrong: 1})


@pytest.mark.parametrize(
    ("key", "value", "allowed"),
    [
        ("reid_thresh", 1.5, "from 0 to 1"),
        ("reid_thresh", "0,5", "from 0 to 1"),
        ("max_tracks", 0, "from 1 to"),
        ("batch", 10**9, "from 1 to 1024"),
        ("max_tracks", True, "whole number"),
        ("max_age", float("nan"), "over 0"),
        ("frame_rate", "fast", "auto, live or a number over 0"),
        ("frame_rate", -5, "auto, live or a number over 0"),
        ("gmc_method", "flow", "sparseOptFlow, orb"),
        ("reid_classes", [-1], "class names or numbers"),
        ("model", "", "auto, colour"),
        ("input_size", [256], "height, width"),
        ("std", 0, "over 0"),
    ],
)
def test_a_wrong_value_names_key_value_and_range(key, value, allowed):
    with pytest.raises(ValueError, match=f"'{key}' is {re.escape(repr(value))}, but must be .*{allowed}"):
        read_settings({key: value})


@pytest.mark.parametrize("classes", [["cat"], [CAT], "Cat"])
def test_only_reid_classes_get_appearance(classes):
    def visits(cls):
        return walk(0, 100, 200, 2, cls=cls) + empty(5) + walk(0, 300, 400, 2, cls=cls)

    assert play(visits(CAT), tracker(reid_classes=classes)) == {0: [1]}
    assert play(visits(COUCH), tracker(reid_classes=classes)) == {0: [1, 2]}


def test_other_classes_do_not_use_up_the_crop_budget():
    script = [[Figure(n, 40 + 50 * n, cls=COUCH) for n in range(6)] + [Figure(6, 420, cls=CAT, score=0.7)]]
    file = config(reid_classes=["cat"], crop_budget=1)
    (result,) = scripted_model(script).track(draw(script[0]), tracker=file)
    assert [vector is not None for vector in result.reid.embeddings] == [False] * 6 + [True]


@pytest.mark.parametrize(("typed", "meant"), [("none", None), (False, None), ("Home.db", "Home.db")])
def test_a_word_for_no_file_makes_no_file(typed, meant):
    assert read_settings({"gallery": typed}).gallery == meant


def test_an_unknown_class_gets_the_nearest():
    with pytest.raises(ValueError, match=r"'reid_classes' has 'persons'.*Did you mean 'person'"):
        tracker(reid_classes=["persons"]).update(boxes([]), draw([]))
