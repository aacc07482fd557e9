import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from ultralytics_reid_plus.core import geometry, solver


@pytest.mark.parametrize("count", [0, 7, 400])
def test_neighbours_are_those_that_comparing_all_pairs_finds(count):
    random = np.random.default_rng(count)
    xywh = np.hstack([random.uniform(-50, 900, (count, 2)), random.lognormal(3, 1, (count, 2))]).astype(np.float32)
    xyxy, points = geometry.corners(xywh), xywh[:, :2]
    inside = ((xyxy[:, None, :2] <= points) & (points <= xyxy[:, None, 2:])).all(axis=2)
    assert sorted(zip(*geometry.within(xyxy, points), strict=True)) == list(zip(*inside.nonzero(), strict=True))
    overlap = ((xyxy[:, None, :2] < xyxy[:, 2:]) & (xyxy[:, :2] < xyxy[:, None, 2:])).all(axis=2)
    np.fill_diagonal(overlap, False)
    found = list(zip(*geometry.touching(xywh), strict=True))
    assert len(found) == len(set(found))
    assert set(zip(*overlap.nonzero(), strict=True)) <= set(found)


@pytest.mark.parametrize(("size", "density"), [(5, 0.5), (300, 0.004), (300, 0.02)])
def test_solving_by_groups_gains_as_much_as_solving_at_once(size, density):
    random = np.random.default_rng(size)
    gains = random.random((size, size + 3)) * (random.random((size, size + 3)) < density)
    rows, cols = gains.nonzero()
    chosen = solver.choose(rows, cols, gains[rows, cols])
    assert len(set(rows[chosen])) == len(set(cols[chosen])) == len(chosen)
    assert gains[rows, cols][chosen].sum() == pytest.approx(gains[linear_sum_assignment(gains, maximize=True)].sum())
