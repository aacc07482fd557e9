import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from ultralytics_reid_plus.common.classes import Classes
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core import geometry, solver
from ultralytics_reid_plus.core.motion import association
from ultralytics_reid_plus.core.motion.detections import read_detections
from ultralytics_reid_plus.core.parameters import Parameters


@pytest.mark.parametrize("count", [0, 7, 400])
def test_overlaps_are_those_that_comparing_all_pairs_finds(count):
    random = np.random.default_rng(count)
    xywh = np.hstack([random.uniform(-50, 900, (count, 2)), random.lognormal(3, 1, (count, 2))])
    table = np.column_stack([xywh, np.ones(count), np.zeros(count)])
    own, other, shares = (
        read_detections(table, None, Classes({}), read_settings({}), Parameters()).overlaps[field]
        for field in ("own", "other", "shares")
    )
    expected = geometry.paired_iou(geometry.corners(xywh)[:, None], geometry.corners(xywh)) * (1 - np.eye(count))
    assert sorted(zip(own, other, strict=True)) == list(zip(*expected.nonzero(), strict=True))
    assert shares[:, 0] == pytest.approx(expected[own, other])


@given(st.lists(st.integers(-3, 9), min_size=20, max_size=20))
def test_the_pairs_that_are_settled_without_the_solver_are_in_the_best_assignment(odds):
    pairs = np.zeros(20, association.PAIR)
    pairs["place"] = range(20)
    pairs["row"], pairs["col"] = np.divmod(range(20), 5)
    pairs["odds"] = odds
    matches = association.assign(pairs, 4, 5)
    gains = np.maximum(odds, 0).reshape(4, 5)
    assert len(set(matches["row"])) == len(set(matches["col"])) == len(matches)
    assert matches["odds"].sum() == gains[linear_sum_assignment(gains, maximize=True)].sum()


@pytest.mark.parametrize(("size", "density"), [(5, 0.5), (300, 0.004), (300, 0.02)])
def test_solving_by_groups_gains_as_much_as_solving_at_once(size, density):
    random = np.random.default_rng(size)
    gains = random.random((size, size + 3)) * (random.random((size, size + 3)) < density)
    rows, cols = gains.nonzero()
    chosen = solver.choose(rows, cols, gains[rows, cols])
    assert len(set(rows[chosen])) == len(set(cols[chosen])) == len(chosen)
    assert gains[rows, cols][chosen].sum() == pytest.approx(gains[linear_sum_assignment(gains, maximize=True)].sum())
