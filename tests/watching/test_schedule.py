"""Which frames get the detector. The clock is made up, and the detector reads the script."""

from collections import defaultdict
from functools import partial

import numpy as np
import pytest
from scenes import Figure, draw

from ultralytics_reid_plus.detection.pace import CHECK_STEP, USUAL_STEP
from ultralytics_reid_plus.formats.live import LiveFrame
from ultralytics_reid_plus.formats.video import thumbnail_of
from ultralytics_reid_plus.watching.counters import FrameCounters
from ultralytics_reid_plus.watching.schedule import CHECK_PATIENCE, Schedule
from ultralytics_reid_plus.watching.tracking import LiveTracker

START, RATE, GAP = 1.8e9, 25, 3


def nobody(second):
    return []


def standing(second):
    return [Figure(0, 200)]


def pacing(second):
    return [Figure(0, 60 + abs(60 * second % 720 - 360))]


def running(second):
    return [Figure(0, 60 + abs(150 * second % 720 - 360), width=30, height=30)]


def between(first, last, scene, otherwise=nobody):
    return lambda second: (scene if first <= second < last else otherwise)(second)


class Site:
    """Cameras and a detector on one clock. A scene gives the figures at a second, or None while its camera is down."""

    def __init__(self, scenes, cost=0.0, batch_size=1, fps=None, fails=lambda second: False):
        self.scenes, self.cost, self.batch_size, self.fails = scenes, cost, batch_size, fails
        self.now = 0.0
        self.counters = {camera: FrameCounters() for camera in scenes}
        self.converted = defaultdict(list)  # by camera: the seconds of the frames that were made BGR
        self.events = defaultdict(list)  # by camera: each kind, with the second at which it was told
        self.batches = []
        self._figures = []  # of the images that the detector is about to get
        tracker = LiveTracker({"model": "colour", "frame_rate": "live", "visit_gap": GAP}, None)
        self._schedule = Schedule(self.counters, self, tracker, fps)

    def detect(self, images):
        self.now += self.cost
        self.batches.append(len(images))
        tables = [np.array([one.row for one in figures], np.float32).reshape(-1, 6) for figures in self._figures]
        self._figures = []
        return None if self.fails(self.now) else [(table[:, :4], table[:, 4], table[:, 5]) for table in tables]

    def run(self, seconds):
        while self.now < seconds:
            number = int(self.now * RATE + 1e-6)
            for camera in self.scenes:
                self._note(self._offer(camera, number))
            self._note(self._schedule.detect_next())
            if not self._schedule.waiting:
                self.now = max(self.now, (number + 1) / RATE)
        return self

    def kinds(self, camera):
        return [kind for kind, _ in self.events[camera]]

    def _offer(self, camera, number):
        second = number / RATE
        figures = self.scenes[camera](second)
        if figures is None:
            return self._schedule.miss(camera, START + self.now)
        if self.counters[camera].decoded > number:
            return []
        self.counters[camera].decoded = number + 1
        image = partial(self._image, camera, second, figures)
        frame = LiveFrame(START + second, image, lambda: thumbnail_of(draw(figures)[::2, ::2]))
        return self._schedule.offer(camera, frame, self.now)

    def _image(self, camera, second, figures):
        self.converted[camera].append(second)
        self._figures.append(figures)
        return draw(figures)

    def _note(self, steps):
        for step in steps:
            self.events[step.camera] += [(event.kind, self.now) for event in step.events]


def test_an_empty_camera_is_detected_and_converted_only_for_a_rare_check():
    site = Site({"yard": nobody}).run(2.5 * CHECK_STEP)
    assert site.converted["yard"] == pytest.approx([0, CHECK_STEP, 2 * CHECK_STEP], abs=0.2)
    counters = site.counters["yard"]
    assert (counters.detected, counters.skipped, counters.late) == (3, counters.decoded - 3, 0)


def test_what_stands_still_keeps_its_visit_and_leaves_on_time_with_next_to_no_detection():
    site = Site({"door": between(1, 24, standing)}).run(30)
    assert site.kinds("door") == ["arrived", "left"]
    assert site.events["door"][1][1] == pytest.approx(24 + GAP, abs=0.5)
    assert sum(4 < second < 23 for second in site.converted["door"]) <= 2
    assert not any(second > 25 for second in site.converted["door"])


@pytest.mark.parametrize(("scene", "fps"), [(pacing, 1), (pacing, 2.5), (running, 11)])
def test_fps_caps_each_camera(scene, fps):
    site = Site({"a": scene, "b": scene}, fps=fps).run(6)
    for camera, counters in site.counters.items():
        assert 5.5 * fps <= counters.detected <= 6 * fps + 1.5  # the first frame, and half a step of credit
        assert (site.kinds(camera), counters.late) == (["arrived"], 0)


def test_of_eight_cameras_the_two_busy_ones_tell_an_arrival_in_time_even_while_the_others_are_checked():
    came = CHECK_STEP - 0.3
    busy = dict.fromkeys("ab", between(came, 99, pacing))
    site = Site(dict.fromkeys("cdefgh", nobody) | busy, cost=0.075).run(came + 3)
    for camera in busy:
        ((kind, told),) = site.events[camera]
        assert kind == "arrived" and told - came <= 2.5
        assert not site.counters[camera].late
    assert [site.counters[camera].detected for camera in "cdefgh"] == [2] * 6


def test_under_overload_busy_cameras_share_the_detector_and_a_still_one_waits_but_is_not_starved():
    cost = 0.2
    site = Site({"still": nobody} | dict.fromkeys("abc", pacing), cost).run(CHECK_STEP + 4)
    _, checked = site.converted["still"]
    assert CHECK_PATIENCE <= checked - CHECK_STEP <= CHECK_PATIENCE + 5 * cost
    for camera in "abc":
        assert np.diff(site.converted[camera]).max() <= 4 * cost + 1 / RATE
        assert site.counters[camera].late > site.counters[camera].detected / 2


def test_cameras_are_batched_as_far_as_the_detector_wants():
    site = Site(dict.fromkeys("abcdef", pacing), cost=USUAL_STEP / 2, batch_size=4).run(3)
    assert max(site.batches) == 4
    assert all(site.kinds(camera) == ["arrived"] for camera in "abcdef")


def test_a_camera_that_is_down_ends_its_visit_and_the_same_picture_is_detected_when_it_is_back():
    site = Site({"door": between(3, 7, lambda second: None, standing)}).run(9.5)
    assert site.kinds("door") == ["arrived", "left", "arrived"]
    assert 7 in site.converted["door"]


def test_a_check_that_fails_is_made_again_so_that_what_stands_still_keeps_its_visit():
    failures = iter([True])
    site = Site({"door": standing}, fails=lambda second: second > 5 and next(failures, False))
    assert site.run(CHECK_STEP + GAP + 4).kinds("door") == ["arrived"]
    assert next(failures, None) is None
