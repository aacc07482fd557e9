"""Which frames are chosen, on seeded scenes at 25 fps."""

from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from ultralytics_reid_plus.detection.pace import Action, FrameChooser
from ultralytics_reid_plus.formats.video import thumbnail_of

RATE = 25
SIZE = 640, 360
GROUND = cv2.resize(np.random.default_rng(0).uniform(70, 150, (18, 32)), SIZE, interpolation=cv2.INTER_CUBIC)
GROUND[100:200, 300:420] += 50
NOTHING = SimpleNamespace(tracks=[], xyxy=np.empty((0, 4)), scores=np.empty(0))


def noise(image, second, random):
    image += 8 * random.standard_normal(image.shape, np.float32)


def rain(image, second, random):
    for x, y in random.integers(0, SIZE, (60, 2)).tolist():
        image[y : y + 14, x] += 40


def clock(image, second, random):
    digits = np.zeros((30, 200), np.uint8)
    cv2.putText(digits, f"09:41:{int(second):02}", (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
    image[:30, :200][digits > 0] = 255


def dusk(image, second, random):
    image *= 1 - second / 40


def lamp(image, second, random):
    image *= 1 + 0.25 * (int(second) % 2)


def cloud(image, second, random):
    image *= 1 - 0.3 * np.exp(-(((np.arange(SIZE[0]) - 40 * second) / 200) ** 2))


def detected(painters, seconds, result=lambda second: NOTHING):
    """The seconds of the frames that are detected."""

    def thumbnail(number):
        image = GROUND.copy()
        for paint in painters:
            paint(image, number / RATE, np.random.default_rng(number))
        return thumbnail_of(image.clip(0, 255).astype(np.uint8))

    chooser = FrameChooser()
    chosen = []
    for number in range(seconds * RATE):
        if chooser.choose(number / RATE, partial(thumbnail, number)) is Action.DETECT:
            chooser.observe(number / RATE, result(number / RATE), thumbnail(number), SIZE)
            chosen.append(number / RATE)
    return chosen


def thing(width, height, contrast, speed, since):
    def paint(image, second, random):
        if second >= since:
            left = 100 + round(speed * (second - since))
            image[260 : 260 + height, left : left + width] += contrast

    return paint


def test_a_still_scene_gets_only_a_rare_check():
    assert detected([], 25) == pytest.approx([0, 10, 20], abs=0.3)


@pytest.mark.parametrize("nuisance", [noise, rain, clock, dusk, lamp, cloud])
def test_a_nuisance_does_not_keep_the_detector_busy(nuisance):
    assert len([second for second in detected([nuisance], 15) if second > 5]) <= 3


@pytest.mark.parametrize("nuisances", [[], [noise, rain, clock]], ids=["clear", "foul"])
@pytest.mark.parametrize("looks", [(5, 10, -50, 10), (40, 80, -25, 2), (8, 8, 90, 300)], ids=["far", "faint", "ball"])
def test_an_object_wakes_it(looks, nuisances):
    assert any(5.3 <= second <= 5.6 for second in detected([*nuisances, thing(*looks, since=5.3)], 6))


def test_creeping_adds_up():
    assert len(detected([thing(30, 30, -40, 1, since=0)], 9)) >= 3


@pytest.mark.parametrize(("speed", "fps"), [(0.6, 5), (9, 25)])
def test_the_rate_follows_the_pace(speed, fps):
    def result(second):
        track = SimpleNamespace(key=1, id=1, box=0, where=(second, 20 * speed * second, 50, 20, 0))
        return SimpleNamespace(tracks=[track], xyxy=np.array([[0.0, 0, 20, 20]]), scores=np.ones(1))

    chosen = detected([thing(20, 20, 80, 20 * speed, since=0)], 3, result)
    assert len([second for second in chosen if second >= 2]) == fps


@pytest.mark.parametrize(("turn", "fps"), [(0, 5), (6, 25)])
def test_slow_objects_that_swerve_get_every_frame(turn, fps):
    def result(second):
        x, y = (2 * np.cos(turn * second), 2 * np.sin(turn * second)) if turn else (12 * second, 0)
        tracks = [SimpleNamespace(key=n, id=n + 1, box=n, where=(second, x + 50 * n, y, 20, 0)) for n in range(2)]
        return SimpleNamespace(tracks=tracks, xyxy=np.zeros((2, 4)), scores=np.ones(2))

    assert len([second for second in detected([thing(20, 20, 80, 12, since=0)], 3, result) if second >= 2]) == fps


def test_a_check_that_misses_a_still_object_is_made_again_at_once():
    def result(second):
        track = SimpleNamespace(
            key=1, id=1, box=-1 if 9 < second < 11 and not missed else 0, where=(second, 50, 50, 20)
        )
        missed.extend([second] if track.box < 0 else [])
        return SimpleNamespace(tracks=[track], xyxy=np.array([[40.0, 40, 60, 60]]), scores=np.ones(1))

    missed = []
    chosen = detected([], 12, result)
    assert chosen[chosen.index(missed[0]) + 1] - missed[0] < 0.3


def test_the_jitter_of_weak_boxes_is_no_swerving():
    def result(second):
        jitter = np.random.default_rng(round(second * RATE)).normal(0, 1.2, 5) * (scores < 0.5)
        places = [(second, 12 * second + 50 * n, y, 20, 0) for n, y in enumerate(jitter)]
        tracks = [SimpleNamespace(key=n, id=n + 1, box=n, where=where) for n, where in enumerate(places)]
        return SimpleNamespace(tracks=tracks, xyxy=np.zeros((5, 4)), scores=scores)

    scores = np.array([0.9, 0.8, 0.3, 0.3, 0.3])
    assert len([second for second in detected([thing(20, 20, 80, 12, since=0)], 3, result) if second >= 2]) == 5


@pytest.mark.parametrize(("distance", "fps"), [(5, 5), (30, 12)])
def test_a_box_with_no_id_gets_more_frames_unless_it_is_on_one_that_has(distance, fps):
    def result(second):
        places = [(second, 12 * second + x, 50, 20, 0) for x in (0, distance)]
        tracks = [SimpleNamespace(key=n, id=1 - n, box=n, where=where) for n, where in enumerate(places)]
        return SimpleNamespace(tracks=tracks, xyxy=np.zeros((2, 4)), scores=np.ones(2))

    chosen = detected([thing(20, 20, 80, 12, since=0)], 4, result)
    assert len([second for second in chosen if second >= 3]) == pytest.approx(fps, abs=fps // 3)
