"""The fitting code, on made-up data and for a few steps."""

import episodes
import fit_scorer
import learning
import numpy as np
import teacher
import visitors
from individuals import Individuals
from simulation import made_scene

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.identity import scores
from ultralytics_reid_plus.core.motion import perceptron
from ultralytics_reid_plus.core.parameters import Parameters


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


def test_a_fitted_scorer_tells_individuals_apart_and_has_the_shape_of_the_shipped_one():
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(40), 8)
    vectors = (1 + random.normal(size=(40, 32))[owners] + 0.6 * random.normal(size=(320, 32))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    made = Individuals("made", "made", "person", "made", 0.4, owners, vectors, np.ones(320))
    days = list(filter(None, (visitors.drawn([made], random, Parameters()) for _ in range(60))))
    scorer = fit_scorer.fitted(days, 0, steps=100)
    assert [layer.shape for layer in scorer.network.layers] == [one.shape for one in scores.shipped().network.layers]
    odds = scorer.network(np.concatenate([day.features for day in days]).astype(np.float32))[:, 0]
    same = np.concatenate([day.same for day in days])
    assert np.median(odds[same]) > 0 > np.median(odds[~same])


def test_the_fitted_files_are_small():
    assert perceptron.FILE.stat().st_size + scores.FILE.stat().st_size < 200_000
