import numpy as np
import pytest

from ultralytics_reid_plus.core.calibration import Calibration
from ultralytics_reid_plus.core.parameters import Parameters


def view(who, turn):
    """Of an object that differs less from others than it does from itself when it turns."""
    vector = np.zeros(256, np.float32)
    vector[[who, 254, 255]] = 0.4, 0.7, turn
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("seen_turning", [False, True])
def test_an_object_that_has_turned_beats_a_stranger_once_the_scene_has_shown_turns(seen_turning):
    calibration, random = Calibration(0.5, Parameters()), np.random.default_rng(0)
    for _ in range(200):
        views = np.array([view(who, random.normal(0, 0.3)) for who in range(2, 32)])
        calibration.learn(views[0], views[1:], 29)
        if seen_turning:
            calibration.scatter.learn(views[0] - view(2, 0))
    own, stranger = calibration.scores(view(0, 0.4)[None], np.array([view(0, -0.4), view(1, 0.4)]))[0]
    assert (own > stranger) == seen_turning


@pytest.mark.parametrize(
    ("rivals", "contrast", "reliability"),
    [([0, 0, 0, 0], 1, 1), ([0.7, 0.7, -0.7, -0.7], 1, 0), ([0.7, 0.7, 0.7, 0.7], 0, 0)],
    ids=["all different", "two kits", "all alike"],
)
def test_contrast_needs_some_rivals_to_differ_and_reliability_all(rivals, contrast, reliability):
    calibration = Calibration(0.5, Parameters())
    for _ in range(500):
        calibration.learn_repeat(0.7, np.array(rivals))
    assert (calibration.contrast, calibration.reliability) == pytest.approx((contrast, reliability), abs=0.01)
