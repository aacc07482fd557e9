"""`--stride auto` on filmed scenes, with a detector that finds bright shapes."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from runs import START, outputs
from videos import film

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.appearance.pool import Encoders
from ultralytics_reid_plus.detection import detector
from ultralytics_reid_plus.recordings.tracking import first_pass

RATE = 25


class Shapes:
    names = {0: "person"}  # noqa: RUF012
    batch_size = 1

    def __init__(self, *_, **__):
        pass

    def detect_batch(self, images, classes):
        return [self._boxes(image) for image in images]

    def _boxes(self, image):
        sides = cv2.connectedComponentsWithStats((image[..., 1] > 150).astype(np.uint8))[2][1:, :4].astype(np.float32)
        sides[:, :2] += sides[:, 2:] / 2
        return SimpleNamespace(xywh=sides, conf=np.full(len(sides), 0.9), cls=np.zeros(len(sides)))


@pytest.fixture(autouse=True)
def shapes(monkeypatch):
    monkeypatch.setattr(first_pass, "Detector", Shapes)
    monkeypatch.setattr(detector, "locate", str)


def filmed(lefts):
    """A video with an object at each of these places, or none for None."""
    images = np.full((len(lefts), 120, 320, 3), 60, np.uint8)
    for image, left in zip(images, lefts, strict=True):
        if left is not None:
            image[30:90, left : left + 30] = 40, 220, 200
    return film("yard.mp4", list(images), RATE, encoder={"preset": "ultrafast"})


def tracked(video, output="out", **options):
    summary = track_recordings(video, output, tracker={"model": "colour"}, start=START, **options)
    return summary, np.loadtxt(f"{output}/yard.txt", delimiter=",", ndmin=2)


@pytest.mark.parametrize("before", [50, 52, 53])
def test_half_a_second_in_view_is_counted_from_its_first_frame_to_its_last(before):
    summary, rows = tracked(filmed([None] * before + list(range(100, 156, 4)) + [None] * 50))
    assert summary.count == 1
    assert rows[:, 0].tolist() == list(range(before + 1, before + 15))
    assert summary.detected < summary.frames / 4


def test_a_parked_object_keeps_its_visit_and_costs_no_detections_or_crops(monkeypatch):
    encoded = []
    encode = Encoders.encode
    monkeypatch.setattr(
        Encoders, "encode", lambda own, asked, *more: (encoded.extend(asked), encode(own, asked, *more))
    )
    lefts = list(range(20, 100, 2)) + [100] * 40 * RATE + list(range(100, 180, 2))
    summary, rows = tracked(filmed(lefts))
    assert (summary.count, len(summary.visits)) == (1, 1)
    assert rows[:, 0].tolist() == list(range(1, len(lefts) + 1))
    assert np.abs(rows[:, 2] - lefts).max() < 7  # smoothing rounds the sudden stop off, by 5 at every frame
    assert summary.detected < 45
    assert len(encoded) < 25


def test_every_run_and_batch_size_gives_the_same_results(monkeypatch):
    video = filmed([None] * 20 + list(range(20, 200, 2)) + [None] * 20)
    tracked(video, "first")
    monkeypatch.setattr(Shapes, "batch_size", 4)
    tracked(video, "second")
    for name in ("yard.txt", "visits.csv"):
        assert outputs("first")[name] == outputs("second")[name]


@pytest.mark.parametrize("stride", [0, 1.5, "fast"])
def test_a_bad_stride_is_refused(stride):
    with pytest.raises(ValueError, match="1 or more, or 'auto'"):
        tracked("yard.mp4", stride=stride)
