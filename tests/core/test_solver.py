import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from ultralytics_reid_plus.core import solver


@pytest.mark.parametrize("count", [20, 600])
def test_sparse_pairs_get_the_best_assignment_and_no_large_matrix(count, monkeypatch):
    lapjv, sides = solver.lap.lapjv, []
    monkeypatch.setattr(solver.lap, "lapjv", lambda costs, **more: sides.append(len(costs)) or lapjv(costs, **more))
    random = np.random.default_rng(0)
    rows = np.repeat(np.arange(count), 6)
    cols = np.concatenate([random.choice(count, 6, replace=False) for _ in range(count)])
    gains = random.uniform(0, 10, len(rows))
    matrix = np.zeros((count, count))
    matrix[rows, cols] = gains
    chosen = solver.choose(rows, cols, gains)
    assert len(set(rows[chosen])) == len(set(cols[chosen])) == len(chosen)
    assert gains[chosen].sum() == pytest.approx(matrix[linear_sum_assignment(matrix, maximize=True)].sum(), rel=1e-5)
    assert max(sides, default=0) <= solver._MOST_DENSE
