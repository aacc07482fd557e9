"""Settings and paths as people type them."""

from pathlib import Path

import pytest
from commands import refusal
from scenes import RETURN, draw, scripted_model

from ultralytics_reid_plus import Gallery, ReIDPlus, track_recordings
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.common.yaml_files import read_as_text
from ultralytics_reid_plus.plugin.specs import read_tracker_spec

LONG_PATHS = {"one name": "x" * 4090, "many names": "x/" * 2045, "a long name in a new folder": "new/" + "x" * 300}
long_paths = pytest.mark.parametrize("path", LONG_PATHS.values(), ids=LONG_PATHS)


def tracked_with(lines, encoding="utf-8"):
    Path("mine.yaml").write_text(f"tracker_type: botsort_reidplus\n{lines}\n", encoding)
    model = scripted_model(RETURN)
    model.track(draw(RETURN[0]), tracker="mine.yaml")
    return model.predictor.trackers[0].pipeline.settings


@pytest.mark.parametrize(("typed", "meant"), [("0600", 600), ("0900", 900), ("0600.5", 600.5), ("1_200", 1200)])
def test_a_leading_zero_changes_no_number(typed, meant):
    assert tracked_with(f"model: colour\nmax_age: {typed}").max_age == meant
    assert read_tracker_spec(f"botsort_reidplus.yaml,max_age={typed}")["max_age"] == meant


def test_nor_a_class():
    assert tracked_with("model: colour\nreid_classes: [00, 08, 015]").reid_classes == (0, 8, 15)


def test_a_time_of_day_is_a_name_but_no_number():
    assert tracked_with("model: colour\ncamera: 12:30").camera == "12:30"
    with pytest.raises(ValueError, match="'gallery_hours' is 1:30, but must be a plain number"):
        tracked_with("model: colour\ngallery_hours: 1:30")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize("camera", ["door", "Küche"])
def test_a_file_in_utf_16_says_to_save_it_as_utf_8(encoding, camera):
    with pytest.raises(ValueError, match="Save the file as UTF-8"):
        tracked_with(f"model: colour\r\ncamera: {camera}", encoding)
    with pytest.raises(ValueError, match="Save the file as UTF-8"):
        read_as_text(Path("mine.yaml"))


def test_a_file_from_windows_keeps_its_letters(said):
    assert tracked_with("model: colour\r\nframe_rate: 5\r\ncamera: Küche", "utf-8-sig").camera == "Küche"
    assert read_as_text(Path("mine.yaml"))["camera"] == "Küche"
    assert not said


def test_a_doubled_place_or_camera_is_refused_since_one_would_be_lost():
    Path("places.yaml").write_text("door:\n  till: a\n  till: b\n")
    with pytest.raises(ValueError, match="'till' on line 2 and again on line 3"):
        read_as_text(Path("places.yaml"))


def test_a_doubled_key_warns_with_both_lines(said):
    settings = tracked_with("max_age: 5\nmodel:\n  default: auto\n  default: colour\nmax_age: 7")
    assert settings.max_age == 7
    assert any("mine.yaml has 'max_age' on line 2 and again on line 6" in message for message in said)
    assert any("'default' on line 4 and again on line 5" in message for message in said)


def test_a_key_that_replaces_a_merged_one_is_not_doubled(said):
    tracked_with("model:\n  cat: &own {model: colour, mean: 0}\n  default: {<<: *own, mean: 1}")
    assert not any("again on line" in message for message in said)


@long_paths
@pytest.mark.parametrize("key", ["model", "gallery", "results_dir"])
def test_a_path_that_is_too_long_names_its_key(key, path):
    with pytest.raises(ValueError, match=f"'{key}' is too long for this system"):
        read_settings({key: path})


@long_paths
def test_so_does_a_models_or_a_trackers(path):
    with pytest.raises(ValueError, match="'model' is too long"):
        read_settings({"model": {"cat": path}})
    with pytest.raises(ValueError, match="'model' is too long"):
        ReIDPlus(path)
    with pytest.raises(ValueError, match="too long"):
        Gallery(path)
    with pytest.raises(ValueError, match="too long"):
        track_recordings("a.mp4", path)
    with pytest.raises(ValueError, match="The tracker's path is too long"):
        scripted_model(RETURN).track(draw(RETURN[0]), tracker=f"{path}.yaml")


@pytest.mark.parametrize(
    "command",
    [
        "track {}.mp4",
        "profile a.mp4 --tracker {}.yaml",
        "export colour --output {}.onnx",
        "eval mot {} --tracker botsort.yaml",
        "gallery list {}",
    ],
)
def test_a_command_refuses_it_in_a_short_line(command):
    line = refusal(*command.format("x" * 4096).split())
    assert "too long for this system" in line
    assert len(line) < 250


def test_an_unknown_home_is_named():
    with pytest.raises(ValueError, match=r"'gallery' is '~nobody-here/a\.db', whose '~' is nobody's home"):
        read_settings({"gallery": "~nobody-here/a.db"})
