"""Final boxes, a camera's files as one stream, `count`, and the tables."""

import os
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import refusal, reidplus
from labelled import footage
from runs import DOOR, START, arguments, table, track
from scenes import Figure, draw, empty, together, walk
from videos import film

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.recordings.tracking import first_pass, reels

LOOKALIKES = together(*(empty(wait) + walk(0, 40, 440, 6, y=60 + 120 * (wait % 2)) for wait in range(4)))
PLACES = """door:
  no: {line: [[200, 0], [200, 240]]}
  short: {line: [[100, 0], [100, 20]]}
  007: {zone: [[250, 0], [350, 0], [350, 240], [250, 240]]}
"""


def boxes(name="door"):
    return np.loadtxt(f"out/{name}.txt", delimiter=",", ndmin=2)


def test_a_walkers_jitter_is_smoothed_and_a_darting_fish_is_left_as_it_is():
    random = np.random.default_rng(0)
    true = np.linspace(60, 400, 60)
    noise = random.normal(0, 1.5, 60)
    darts = 240 + 25 * np.sin(0.7 * np.arange(60))
    script = [
        [Figure(0, x), Figure(1, dart, 210, width=30, height=20)] for x, dart in zip(true + noise, darts, strict=True)
    ]
    script[30:36] = empty(0.6)
    track(door=script)
    walker, fish = (boxes()[(boxes()[:, 5] > 50) == tall] for tall in (True, False))
    assert walker[:, 0].tolist() == list(range(1, 61))
    assert np.abs(walker[:, 2] + 20 - true).mean() < 0.7 * np.abs(noise).mean()
    assert not np.isin(fish[:, 0], range(31, 37)).any()
    assert np.abs(fish[:, 2] + fish[:, 4] / 2 - darts[fish[:, 0].astype(int) - 1]).mean() < 2


@pytest.mark.parametrize("start", [START, None])
def test_a_cameras_files_give_the_boxes_and_ids_of_the_uncut_footage(start):
    track(door=LOOKALIKES)
    whole = boxes()
    parts = {f"part{n}": LOOKALIKES[25 * n : 25 * n + 25] for n in range(4)}
    videos, labels = zip(*(footage(name, script) for name, script in parts.items()), strict=True)
    for video in videos:
        os.utime(video, (1.8e9, 1.8e9))
    keys = {"model": "colour", "camera": "door"}
    summary = track_recordings(videos, "out", detections=labels, tracker=keys, start=start, overwrite=True)
    cut = np.concatenate([boxes(name) + 25 * n * np.eye(10)[0] for n, name in enumerate(parts)])
    np.testing.assert_allclose(cut, whole, atol=0.02)
    assert [visit.seconds for visit in summary.visits] == pytest.approx([5.9] * 4)


def test_lookalikes_are_followed_from_one_reel_into_the_next(monkeypatch):
    monkeypatch.setattr(reels, "REEL_SECONDS", 1)
    summary = track(a=LOOKALIKES[:45], b=LOOKALIKES[45:], tracker={"camera": "door"})
    assert len(list(Path("out/.first_pass").glob("*.done"))) == 2
    assert [visit.seconds for visit in summary.visits] == pytest.approx([5.9] * 4)


def test_count_gives_each_piece_to_one_of_so_many_ids():
    def pair(first, second):
        return together(walk(first, 60, 150, 3), walk(second, 400, 300, 3)) + empty(12)

    script = pair(0, 1) + pair(7, 8) + pair(14, 15)  # each is only somewhat like the one before
    assert track(door=script).count > 2
    summary = track(door=script, count=2, overwrite=True)
    assert [visit.id for visit in summary.visits] == [1, 2] * 3
    assert track(door=script, count=1, overwrite=True).count == 1
    with pytest.raises(ValueError, match="'count' is 0"):
        track(door=script, count=0)


@pytest.mark.parametrize("keys", [{"max_age": 5}, {"reid_thresh": 1}, {"wrong_id_rate": 0}])
def test_the_limits_on_returns_hold_for_final_ids(keys):
    assert track(door=DOOR, tracker=keys).count == 3


def test_tracks_csv_has_a_row_for_each_box():
    script = walk(0, 60, 300, 4)
    script[15:20] = empty(0.5)
    track(door=script)
    rows = table(name="tracks")
    assert [int(row["frame"]) for row in rows if row["filled"] == "1"] == list(range(16, 21))
    assert datetime.fromisoformat(rows[10].pop("time")).timestamp() == datetime.fromisoformat(START).timestamp() + 1
    texts = {"file": "door", "camera": "door", "frame": "11", "id": "1", "name": "", "class": "person", "filled": "0"}
    assert {key: rows[10].pop(key) for key in texts} == texts
    numbers = {"second": 1, "left": 101.5, "top": 70, "width": 40, "height": 100, "x": 121.5, "y": 120, "score": 0.9}
    assert {key: float(value) for key, value in rows[10].items()} == pytest.approx(numbers, abs=0.3)
    assert len(rows) == len(boxes())


def test_places_are_added_to_a_finished_run_and_one_who_stands_on_a_line_crosses_it_once(monkeypatch):
    dithering = [[Figure(0, 200 + 4 * np.sin(n / 3))] for n in range(40)]
    words = arguments(door=walk(0, 60, 200, 2) + dithering + walk(0, 200, 400, 2) + walk(0, 400, 150, 2.6))
    reidplus(*words)
    monkeypatch.setattr(first_pass, "run", None)
    Path("places.yaml").write_text(PLACES)
    reidplus(*words, "--overwrite", "--places", "places.yaml")
    rows = table(name="places")
    assert [(row["id"], row["place"], row["kind"], row["direction"]) for row in rows] == [
        ("1", "no", "crossing", "right"),
        ("1", "007", "stay", ""),
        ("1", "007", "stay", ""),
        ("1", "no", "crossing", "left"),
    ]
    assert [float(row["seconds"]) for row in rows] == pytest.approx([0, 0.9, 0.9, 0], abs=0.11)
    reidplus("correct", "out", "name", 1, "Ann")
    assert {row["name"] for row in table(name="places")} == {"Ann"}


def test_places_hold_in_files_of_any_size_and_the_run_and_the_report_say_how_zones_count(said):
    Path("places.yaml").write_text("door: {mat: {zone: [[0.4, 0.6], [0.6, 0.6], [0.6, 0.8], [0.4, 0.8]]}}")
    small, labels = footage("a", walk(0, 60, 420, 3) + empty(11))
    large = film("b.mp4", [cv2.resize(draw(figures), (960, 480)) for figures in walk(1, 60, 420, 3)])
    doubled = np.loadtxt(footage("c", walk(1, 60, 420, 3))[1], delimiter=",")
    doubled[:, 2:6] *= 2
    np.savetxt("b.txt", doubled, delimiter=",")
    keys = {"model": "colour", "camera": "door"}
    track_recordings(
        [small, large], "out", detections=[labels, "b.txt"], tracker=keys, start=START, places="places.yaml"
    )
    assert [float(row["seconds"]) for row in table(name="places")] == pytest.approx([0.7, 0.7], abs=0.11)
    assert any("'mat' of camera 'door' goes by the feet of people" in message for message in said)
    assert "the feet of people and vehicles" in Path("out/report.html").read_text()


def test_wrong_places_name_the_fix():
    words = [*arguments(door=DOOR[:5]), "--places", "places.yaml"]
    for text, reason in {
        "dor: {a: {line: [[0, 0], [1, 1]]}}": "Did you mean 'door'",
        "door: {a: {line: [[0, 0], [0, 0]]}}": "two different points",
        "door: {a: {line: [[0, 0], [x, 0]]}}": "list of points",
        "door: {a: {zone: [[0, 0], [9, 9], [9, 0], [0, 9]]}}": "no edges that cross",
        "door: {a: {circle: 3}}": "'line' or a 'zone'",
        "door: {a: {line: [[960, 0], [960, 1080]]}}": "misses the picture, which is 480x240",
        "door: {a: {zone: [[0, 0], [9, 0], [9, 9]], anchor: head}}": "must be feet or centre",
        "door:": "must have from 1",
        "door: [": "not valid YAML",
        "": "must have a camera's name",
    }.items():
        Path("places.yaml").write_text(text)
        assert reason in refusal(*words)
    assert not Path("out").exists()
