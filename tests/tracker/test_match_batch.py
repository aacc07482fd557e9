import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from ultralytics_reid_plus import match_batch

DEVICES = [None, "cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
box = st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(0, 25)] * 2).map(lambda b: [*b[:2], b[0] + b[2], b[1] + b[3]])
problems = st.lists(st.tuples(st.lists(box, max_size=7), st.lists(box, max_size=7)), max_size=4)


def cost(a, b, max_distance):
    if math.dist((a[0] + a[2], a[1] + a[3]), (b[0] + b[2], b[1] + b[3])) / 2 > max_distance:
        return math.inf
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return 1 - (shared / union if union else 0)


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=150)
@given(problems, st.sampled_from([0.517, 0.931, math.inf]), st.sampled_from([5.1, 14.9, math.inf]))
def test_against_scipy(device, problems, max_cost, max_distance):
    def array(boxes):
        table = np.array(boxes, np.float32).reshape(-1, 4)
        return table if device is None else torch.tensor(table, device=device)

    answers = match_batch(
        [array(a) for a, _ in problems], [array(b) for _, b in problems], max_cost=max_cost, max_distance=max_distance
    )
    for (rows, cols), (matches, free_rows, free_cols) in zip(problems, answers, strict=True):
        costs = np.array([[cost(a, b, max_distance) for b in cols] for a in rows]).reshape(len(rows), len(cols))
        gains = min(max_cost, 100) - costs
        best = np.maximum(gains, 0)[linear_sum_assignment(np.maximum(gains, 0), maximize=True)].sum()
        assert (gains[tuple(matches.T)] >= 0).all()
        assert gains[tuple(matches.T)].sum() == pytest.approx(best, abs=1e-4)
        assert sorted([*matches[:, 0], *free_rows]) == list(range(len(rows)))
        assert sorted([*matches[:, 1], *free_cols]) == list(range(len(cols)))


def test_added_costs_steer_and_forbid():
    twins = np.array([[0, 0, 10, 10]] * 2)
    steered, forbidden = match_batch([twins] * 2, [twins] * 2, added_costs=[np.eye(2) / 2, [[np.inf] * 2, [0, 0.1]]])
    assert steered.matches.tolist() == [[0, 1], [1, 0]]
    assert [part.tolist() for part in forbidden] == [[[1, 0]], [0], [1]]


def test_a_box_that_is_not_finite_stays_unmatched():
    rows = [[np.nan, 0, 10, 10], [0, 0, np.inf, np.nan], [0, 0, 10, 10]]
    assert match_batch([rows], [[[0, 0, 10, 10]]], max_cost=math.inf)[0].matches.tolist() == [[2, 0]]


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match=r"'cols'\[0\] has shape \(1, 6\)"):
        match_batch([np.ones((1, 4))], [np.ones((1, 6))])
    with pytest.raises(ValueError, match="one entry for every problem"):
        match_batch([np.ones((1, 4))], [])


@pytest.mark.parametrize("device", DEVICES[1:])
def test_torchmatch_agrees_with_lap(device, monkeypatch, said):
    solver, calls = pytest.importorskip("torchmatch.assignment", reason="needs torchmatch, and so Python 3.13"), []
    monkeypatch.setattr(solver, "solve", lambda c, own=solver.solve, **k: calls.append(c.shape) or own(c, **k))
    monkeypatch.setattr("ultralytics_reid_plus.tracker.match_batch.SOLVING_DEVICES", {device})
    random = np.random.default_rng(0)

    def boxes(count):
        corners = random.uniform(0, 100, (count, 2))
        return np.hstack([corners, corners + random.uniform(10, 60, (count, 2))]).astype(np.float32)

    for most in [*random.integers(1, 65, 40), 65]:
        shapes = [(most, random.integers(most + 1)), *random.integers(0, most + 1, (3, 2))]
        rows, cols = ([boxes(shape[side]) for shape in shapes] for side in (0, 1))
        added = [np.where(random.random(shape) < 0.2, np.inf, random.random(shape) / 9) for shape in shapes]
        options = {"max_cost": random.choice([0.6, 0.9, 1.5]), "max_distance": 40, "added_costs": added}
        tensors = ([torch.tensor(part, device=device) for part in side] for side in (rows, cols))
        for ours, theirs in zip(match_batch(*tensors, **options), match_batch(rows, cols, **options), strict=True):
            assert [part.tolist() for part in ours] == [part.tolist() for part in theirs]
    assert len(calls) == 40
    assert not said
