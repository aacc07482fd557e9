"""Replay, the page of mistakes, the log of decisions, and tuning."""

import re
from pathlib import Path

import footage
import numpy as np
import pytest
import yaml
from commands import refusal, reidplus
from labelled import sequence
from scenes import RETURN, config, empty, scripted_model, together, walk, write_video

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.detection.detector import coco_names
from ultralytics_reid_plus.evaluation import mistakes, pairing, replay

OURS = "botsort_reidplus.yaml,model=colour"


def test_a_replay_gives_the_rows_of_the_real_tracker_and_the_scores_of_trackeval(data, osnet):
    clip, settings = footage.Clip(data("sequences/KITTI-cars")), read_settings({"model": osnet})
    replay.save(replay.record(clip, clip.rate, settings, coco_names(), clip.cls), Path("clip.npz"))
    replayed = replay.load(Path("clip.npz"), clip.rate, coco_names()).track(settings)
    ((real, _),) = footage.play([footage.build(f"botsort_reidplus.yaml,model={osnet}", clip.rate)], clip)
    np.testing.assert_allclose(replayed[:, :6], real, atol=0.01)
    official = clip.score(real)
    assert pairing.quick_scores(clip.truth, replayed, "MOT15") | {"IDSW": official["IDSW"]} == pytest.approx(official)


def test_quick_scores_follow_the_rules_for_distractors(data):
    clip = footage.Clip(data("sequences/MOT17-09"), "lowfps")
    random, rows = np.random.default_rng(0), clip.truth[:, :6].copy()
    rows[:, 1] += 1000 * (rows[:, 0] // 100)
    rows[:, 2:4] += random.normal(0, 12, (len(rows), 2))
    official = clip.score(rows)
    assert pairing.quick_scores(clip.truth, rows, "MOT17") | {"IDSW": official["IDSW"]} == pytest.approx(official)


def test_each_kind_of_switch_is_told_apart():
    shown = {1: {1: 1, 2: 2}, 2: {1: 2, 2: 1}, 3: {1: 3}, 90: {3: 1}, 91: {1: 3, 3: 1}, 92: {1: 2}}
    rows = [(frame, label, id) for frame, own in shown.items() for label, id in own.items()]
    truth = np.array([[frame, label, 100 * label, 0, 40, 100, 1, 1] for frame, label, _ in rows], float)
    tracks = np.array([[frame, id, 100 * label, 0, 40, 100] for frame, label, id in rows], float)
    found = [(int(one.after[0]), one.kind) for one in mistakes.find_switches(truth, tracks, "MOT15", 10)]
    assert found == [(2, "swap"), (2, "swap"), (3, "split"), (90, "wrong return"), (92, "correction")]


def test_the_page_of_mistakes_has_crops_and_scores_for_a_class_that_coco_lacks():
    strict = f"{OURS},reid_thresh=1"
    reidplus("eval", "mot", sequence("<b>tank"), "--tracker", strict, "--class", "fish", "--mistakes")
    (page,) = (path.read_text() for path in Path("runs").rglob("*.html"))
    assert "split (1)" in page
    assert page.count("data:image/jpeg") == 2
    (card,) = re.findall(r"(?s)<article>.*?</article>", page)
    assert re.search(r"split, for \d+ frames", card)
    assert re.search(r"It looked like id 1, but not enough.*\s*<p>Try a higher wrong_id_rate", card)
    assert "<b>" not in page


def test_dev_logs_why_an_id_was_given():
    list(scripted_model(RETURN).track(write_video(RETURN), tracker=config(dev=True), stream=True))
    (log,) = (path.read_text() for path in Path("results/clip").glob("*.log"))
    assert log.startswith("frame 1: id 1 is new\n")
    assert re.search(r"frame 7\d: id 1 returned; its appearance gave log odds of [\d.]+ for id 1, where", log)


def test_tuning_finds_a_gain_on_held_out_clips_and_writes_settings_that_load():
    for name in "abc":
        sequence(f"clips/{name}", script=empty(0.2) + together(walk(0, 60, 200, 2, score=0.5), walk(1, 400, 300, 2)))
    start = ("tune", "clips", "--tracker", f"{OURS},new_track_thresh=0.7", "--trials", 6)
    report = reidplus(*start, "--output", "mine.yaml")
    before, after = map(float, re.search(r"Held out: c\.\nOn .* HOTA ([\d.]+) to ([\d.]+)", report).groups())
    assert after > before + 10
    assert read_settings("mine.yaml").new_track_thresh < 0.5
    reidplus(*start, "--output", "again.yaml")
    assert Path("again.yaml").read_text() == Path("mine.yaml").read_text()
    assert "exists" in refusal(*start, "--output", "mine.yaml")


def test_tuning_that_gains_nothing_changes_nothing():
    report = reidplus("tune", sequence("one"), "--tracker", f"{OURS},hold=0", "--trials", 3)
    assert "no gain" in report
    assert yaml.safe_load(Path("tuned.yaml").read_text()).keys() == {"tracker_type", "model", "hold"}
