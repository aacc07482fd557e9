import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ultralytics_reid_plus.core.calibration import Calibration
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.vectors import smooth, unit

vectors = arrays(np.float32, 6, elements=st.floats(-(2.0**100), 2.0**100, width=32)).filter(
    lambda v: abs(v).max() > 1e-6
)
weights = st.floats(0, 1)


@given(vectors, vectors, weights)
def test_smoothing_has_unit_length_and_stays_between_its_inputs(old, new, weight):
    old, mixed = unit(old), smooth(unit(old), new, weight)
    assert np.linalg.norm(mixed) == pytest.approx(1, abs=1e-5)
    assert min(mixed @ old, mixed @ unit(new)) >= old @ unit(new) - 1e-4


@given(vectors, st.sampled_from([0.0, np.nan, np.inf, -np.inf]), weights)
def test_a_bad_vector_changes_nothing(old, value, weight):
    bad = np.array([value, 0, 0, 0, 0, 0], np.float32)
    np.testing.assert_array_equal(smooth(unit(old), bad, weight), unit(old))
    assert smooth(None, bad, weight) is None


def test_opposite_vectors_do_not_cancel():
    old = unit(np.ones(6))
    np.testing.assert_array_equal(smooth(old, -old, 0.5), old)


@pytest.mark.parametrize("shared", [0, 1, 3, 8])
def test_calibration_gives_the_same_scores_however_much_all_vectors_share(shared):
    random = np.random.default_rng(0)
    common, people = random.normal(size=256) * shared, random.normal(size=(10, 256))

    def views():
        return np.array([unit(common + person + 0.5 * random.normal(size=256)) for person in people])

    calibration = Calibration(0.5, Parameters())
    for step in range(2500):
        seen = np.roll(views(), step, axis=0)
        calibration.learn(seen[0], seen[1:], 9)
    scores = calibration.scores(views(), views())
    assert scores.diagonal().min() > 0.6
    assert scores[~np.eye(10, dtype=bool)].max() < 0.25
