"""`reidplus learn`, on figures that differ only in what the colour descriptor can't see."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
import torch
from commands import call, refusal, reidplus
from labelled import footage
from scenes import RATE, Figure, background, config, empty, play, together, tracker, walk, write_video

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.models.checkpoints import EncoderNetwork
from ultralytics_reid_plus.appearance.preprocessing import Preprocessing
from ultralytics_reid_plus.learning import api, labelled, picks, rounds, tracked
from ultralytics_reid_plus.learning.lessons import Lessons
from ultralytics_reid_plus.learning.shape import shape_of
from ultralytics_reid_plus.learning.student import Student

LANES = together(*(walk(who, 40 + 110 * who, 100 + 110 * who, 24) for who in range(4)))
_NOISE = np.random.default_rng(0)


def coat(who, width=40, height=100):
    """Half dark and half light in every band, as stripes or checks, under a light that varies."""
    down, across = np.mgrid[:height, :width]
    light = [across // 10, down // 4, across // 4, across // 5 + down // 5][who] % 2
    grey = (60 + 120 * light) * _NOISE.uniform(0.8, 1.2) + _NOISE.normal(0, 8, light.shape)
    return grey.clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)


def paint(figures, coats=coat):
    image = background().copy()
    for figure in figures:
        left, top = round(figure.row[0]), round(figure.row[1])
        image[top : top + figure.height, left : left + figure.width] = coats(figure.who, figure.width, figure.height)
    return image


def film(script=LANES, coats=coat):
    """The words for a video and its detections."""
    video, detections = footage("tank", script)
    write_video(script, video, lambda figures: paint(figures, coats))
    return [video, "--detections", detections]


def crop_folders(count=30):
    for who, number in itertools.product(range(4), range(count)):
        Path(f"crops/{who}").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"crops/{who}/{number}.png", coat(who))
    return "crops"


@pytest.fixture
def quick(monkeypatch):
    """A small network, and a clock on which a step takes a second. The options for thirty steps."""

    def small(_):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            blocks = [
                (torch.nn.Conv2d(a, b, 3, 2), torch.nn.BatchNorm2d(b), torch.nn.ReLU()) for a, b in [(3, 8), (8, 16)]
            ]
        layers = [*itertools.chain(*blocks), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()]
        return EncoderNetwork(torch.nn.Sequential(*layers).eval(), Preprocessing())

    steps = []
    learn = Student.learn
    monkeypatch.setattr(api, "built", small)
    monkeypatch.setattr(Student, "learn", lambda *given: steps.append(learn(*given)))
    monkeypatch.setattr(rounds, "time", SimpleNamespace(monotonic=lambda: len(steps)))
    monkeypatch.setattr(rounds, "ROUND", 10)
    return ["--tracker", config(), "--minutes", 0.5, "--output", "own.onnx"]


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


def test_the_result_knows_those_who_return_in_another_order(quick):
    said = reidplus("learn", *film(), *quick, "--minutes", 1)
    assert "The default was wrong" in said and "research only" in said
    assert "OSNet" in metadata("own.onnx")["base"]
    assert ReIDPlus("own.onnx").imgsz == (128, 64)

    def party(order):
        return together(*(walk(who, 40 + 110 * lane, 70 + 110 * lane, 6) for lane, who in enumerate(order)))

    script = party([0, 1, 2, 3]) + empty(12) + party([2, 3, 0, 1])
    shown = play(script, tracker(model="own.onnx", wrong_id_rate=0.2), paint)
    assert [shown[who][-1] for who in range(4)] == [1, 2, 3, 4]


def test_a_seed_gives_the_same_encoder_from_folders_of_crops(quick):
    crops = crop_folders()
    Path(crops, "0/broken.jpg").write_text("no picture")
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        code, _, err = call("learn", crops, *quick, "--seed", seed, "--output", f"{name}.onnx")
        assert not code and "broken.jpg" in err
    a, b, c = (ReIDPlus(f"{name}.onnx").predict_batch([np.tile(np.uint8([0, 200]), (30, 10))]) for name in "abc")
    assert (a == b).all() and not np.allclose(a, c)


def test_ctrl_c_keeps_the_best_so_far(quick, monkeypatch):
    draws, draw = itertools.count(), Lessons.draw

    def interrupted(lessons):
        if next(draws) == 25:
            raise KeyboardInterrupt
        return draw(lessons)

    monkeypatch.setattr(Lessons, "draw", interrupted)
    assert "Wrote own.onnx" in reidplus("learn", crop_folders(), *quick, "--minutes", 60)
    assert 0 < int(metadata("own.onnx")["steps"]) <= 25


def tiny(script):
    return [[Figure(one.who, one.x, width=10, height=20) for one in figures] for figures in script]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (LANES, "too alike"),
        (tiny(LANES), "too small"),
        (walk(0, 60, 300, 4) + empty(5) + walk(1, 60, 300, 4), "too few objects"),
    ],
    ids=["alike", "small", "alone"],
)
def test_it_says_why_it_is_no_better_and_writes_nothing(script, reason, quick):
    assert reason in refusal("learn", *film(script, lambda _, *size: coat(0, *size)), *quick)
    assert not Path("own.onnx").exists()


def test_an_earlier_run_and_its_corrections_are_used(quick):
    script = together(walk(0, 60, 100, 4), walk(1, 300, 340, 4)) + empty(12) + walk(2, 200, 240, 4)
    video, _, detections = film(script)
    reidplus("track", video, "--detections", detections, "--tracker", config() + ",wrong_id_rate=0", "--output", "day")
    assert tracked.run_of([Path(video)]).name == "day"

    def objects():
        chosen, _ = tracked.of_run(Path("day"), [], np.random.default_rng(0))
        return len(set(chosen.owners)), chosen.apart.sum() // 2

    assert objects() == (3, 1)
    reidplus("correct", "day", "merge", 3, 1)
    assert objects() == (2, 1)
    reidplus("correct", "day", "drop", 2)
    assert objects() == (1, 0)
    assert "the tracks and corrections in" in call("learn", video, *quick)[2]
    write_video(script[:20], video)
    assert tracked.run_of([Path(video)]) is None
    assert "is gone, changed" in refusal("learn", "day", *quick)


def test_mot_labels_give_the_crops_of_each_id_and_no_more_than_the_bound(monkeypatch):
    Path("clip/gt").mkdir(parents=True)
    write_video(LANES, "clip/video.avi", lambda figures: paint(figures, lambda who, *_: 60 * who))
    rows = [[n, one.who, *one.row[:2], 40, 100, one.who < 3, 1, 1] for n, all in enumerate(LANES, 1) for one in all]
    np.savetxt("clip/gt/gt.txt", rows, delimiter=",", fmt="%g")
    monkeypatch.setattr(picks, "MOST_CROPS", 90)
    chosen = labelled.of_sequences([Path("clip")], np.random.default_rng(0))
    assert 60 < len(chosen.owners) < 120
    assert [round(np.median(crop) / 60) for _, crop in chosen.read()] == chosen.owners.tolist()
    assert set(chosen.owners) == {0, 1, 2}  # the fourth is marked to be ignored
    assert chosen.seconds[chosen.held_back].min() > chosen.seconds[~chosen.held_back].max() > len(LANES) / RATE / 2


def test_sure_joins_become_positives_but_never_of_two_that_were_together():
    appearances = np.eye(3)[[0, 1, 0, 1, 2, 2]]  # of six pieces. The last two are twins
    apart = np.zeros((6, 6), bool)
    apart[[0, 2, 4, 4], [1, 3, 5, 0]] = True
    owners = np.arange(6).repeat(8)
    random = np.random.default_rng(0)
    vectors = appearances[owners] + random.normal(0, 0.05, (48, 3)) + np.tile(np.linspace(-0.1, 0.1, 8), 6)[:, None]

    def positives(lessons):
        batches = [lessons.draw() for _ in range(10)]
        return {tuple(owners[places[pair]]) for places, same, _ in batches for pair in np.argwhere(same)}

    apart[4, 5] = False
    lessons = Lessons(owners[:32], np.ones(32, bool), (apart | apart.T)[:4, :4], random)
    assert all(a == b for a, b in positives(lessons))
    lessons.join(vectors.__getitem__)
    assert {pair for pair in positives(lessons) if pair[0] < pair[1]} == {(0, 2), (1, 3)}

    apart[4, 5] = True
    lessons = Lessons(owners, np.ones(48, bool), apart | apart.T, random)
    lessons.join(vectors.__getitem__)
    assert (4, 5) not in positives(lessons)


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [
        ([(60, 150)] * 9 + [(90, 60)], (128, 64, False)),
        ([(120, 70)], (80, 128, False)),
        ([(200, 80), (80, 200), (150, 150)], (96, 96, True)),
        ([(12, 5), (5, 12)], (48, 48, True)),
    ],
)
def test_the_boxes_decide_the_input_and_whether_crops_are_turned(sizes, shape):
    assert shape_of(np.array(sizes, float)) == shape


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--minutes 0", "over 0"),
        ("--output own.pt", "must end in .onnx"),
        ("--output taken.onnx", "exists already"),
        ("--output taken.onnx/own.onnx", "can't be written"),
        ("--base colour", "no network"),
        ("--base taken.onnx", "is an export"),
    ],
)
def test_bad_options_are_refused_before_any_work(words, message):
    Path("taken.onnx").touch()
    assert message in refusal("learn", "missing.mp4", *words.split())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_real_checkpoint_learns(device, random_osnet):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    student = Student(api.built(str(random_osnet)), shape_of(np.array([[16.0, 32.0]])), torch.device(device))
    owners = np.arange(12) % 4
    crops = np.array([coat(who, 32, 64) for who in owners])
    same = (owners[:, None] == owners) & ~np.eye(12, dtype=bool)
    different = owners[:, None] != owners
    for _ in range(15):
        student.learn(crops, same, different)
    cosines = student.embed(crops) @ student.embed(crops).T
    assert cosines[same].mean() > cosines[different].mean() + 0.2
