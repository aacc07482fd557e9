"""The fitting code, on made-up data and for a few steps."""

import episodes
import learning
import numpy as np
import teacher
from simulation import made_scene

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.motion import perceptron


def test_a_fitted_network_finds_the_right_pairs_and_has_the_shape_of_the_shipped_one():
    random = np.random.default_rng(0)
    scenes = [made_scene(random) for _ in range(4)]
    lessons = [teacher.lessons(episodes.drawn(scenes, random), None, read_settings({}), random) for _ in range(6)]
    fitted = perceptron.Networks._make(learning.fit(name, lessons, 60, 0) for name in perceptron.Networks._fields)
    for ours, shipped in zip(fitted, perceptron.shipped(), strict=True):
        assert [layer.shape for layer in ours.layers] == [layer.shape for layer in shipped.layers]
    frames = [frame for own in lessons for frame in own.pairs]
    odds = fitted.pair(np.concatenate([frame.inputs for frame in frames]).astype(np.float32))[:, 0]
    same = np.concatenate([frame.same for frame in frames]) > 0
    assert np.median(odds[same]) > 0 > np.median(odds[~same])


def test_the_fitted_file_is_small():
    assert perceptron.FILE.stat().st_size < 200_000
