import pytest
from scenes import RETURN, play

from ultralytics_reid_plus.common import blas
from ultralytics_reid_plus.core.metric import Metric


@pytest.fixture
def threads():
    pools = blas._pools()
    if not len(pools):
        pytest.skip("this NumPy has no OpenBLAS with threads of its own")
    with pools.limit(limits=2):
        yield lambda: {pool["num_threads"] for pool in pools.info()}


def test_scores_wake_no_blas_threads_and_the_users_setting_comes_back(threads, monkeypatch):
    def watched(*arguments, scores=Metric.llr):
        seen.update(threads())
        return scores(*arguments)

    seen = set()
    monkeypatch.setattr(Metric, "llr", watched)
    play(RETURN)
    assert (seen, threads()) == ({1}, {2})


def test_the_last_of_two_overlapping_trackers_lifts_the_limit(threads):
    first, second = blas.one_thread(), blas.one_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert threads() == {1}
    assert threads() == {2}
