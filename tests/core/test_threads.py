"""Tracking leaves OpenBLAS's settings alone, and its threads asleep."""

import numpy as np
import pytest
import threadpoolctl
from scenes import RETURN, play

from ultralytics_reid_plus.common import blas
from ultralytics_reid_plus.core.identity.matcher import Matcher


def threads():
    return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["internal_api"] == "openblas"}


def test_other_threads_never_see_a_limit(monkeypatch):
    def watched(*arguments, compare=Matcher.compare):
        seen.update(threads())
        return compare(*arguments)

    if not threads():
        pytest.skip("this NumPy has no OpenBLAS")
    seen = set()
    monkeypatch.setattr(Matcher, "compare", watched)
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threads()
        play(RETURN)
    assert seen == before != {1}


@pytest.mark.parametrize("sides", [(0, 5, 3), (3, 512, 4), (61, 512, 97), (1, 9000, 70), (700, 90, 64), (5, 40000, 9)])
def test_a_product_in_parts_is_the_whole_one(sides):
    random = np.random.default_rng(0)
    a = random.normal(size=sides[:2]).astype(np.float32)
    b = random.normal(size=sides[:0:-1]).astype(np.float32).T
    assert blas.product(a, b).dtype == np.float32
    np.testing.assert_allclose(blas.product(a, b), a @ b, atol=1e-2)
