from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ultralytics_reid_plus.gallery.live import index
from ultralytics_reid_plus.gallery.live.index import Index


def units(count, width):
    vectors = np.random.default_rng(0).normal(0.5, 1, (count, width)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(("width", "pool"), [(64, None), (33, ThreadPoolExecutor(3))])
def test_packed_search_agrees_with_exact_search(width, pool):
    vectors = units(6200, width)
    made = Index(list(range(100, 6100)), vectors[:6000], pool)
    assert made._packed is not None
    best = np.array([made.nearest(query, 1)[0] - 100 for query in vectors[6000:]])
    assert np.mean(best == (vectors[6000:] @ vectors[:6000].T).argmax(axis=1)) >= 0.99


@given(st.lists(st.tuples(st.sampled_from(["put", "put", "remove", "begin", "end"]), st.integers(0, 59)), max_size=40))
def test_changes_during_a_rebuild_are_kept(steps):
    vectors = units(120, 16)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "MOST_RECENT", 40)
        made, model, tidy = Index(list(range(50)), vectors[:50]), dict(enumerate(vectors[:50])), None
        for action, id in steps:
            if action == "put":
                model[id] = vectors[60 + id]
                made.put(id, model[id])
            elif action == "remove":
                model.pop(id, None)
                made.remove(id)
            elif action == "begin":
                ids, rows = made.contents()
                tidy = Index(ids, np.array(rows))
            elif tidy is not None:
                made.hand_over(tidy)
                made, tidy = tidy, None
    assert len(made) == len(model)
    assert all(made.nearest(vector, 1) == [id] for id, vector in model.items())
