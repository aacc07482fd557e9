"""How many processes and threads a run takes."""

import os
from contextlib import nullcontext

import pytest

from ultralytics_reid_plus.detection import threads
from ultralytics_reid_plus.recordings.tracking import workers


@pytest.mark.parametrize(
    ("jobs", "cores", "gigabytes", "reels", "on_cpu", "expected"),
    [
        (None, 8, 64, 9, True, 4),
        (None, 8, 5, 9, True, 2),
        (None, 8, 64, 3, True, 3),
        (None, 8, 64, 1, True, 1),
        (None, 1, 1, 9, True, 1),
        (None, 8, 64, 9, False, 1),
        (6, 2, 1, 9, False, 6),
        (6, 8, 64, 1, True, 1),
    ],
)
def test_the_processes_fit_the_machine_and_the_reels(jobs, cores, gigabytes, reels, on_cpu, expected, monkeypatch):
    monkeypatch.setattr(workers, "MOST_BY_DEFAULT", 16)
    monkeypatch.setattr(threads, "cores", lambda: cores)
    monkeypatch.setattr(workers, "_free_memory", lambda: gigabytes * 10**9)
    monkeypatch.setattr(workers, "processes", nullcontext)  # which gives the count in place of a pool
    with workers.Workers(jobs) as waiting:
        started = waiting.start(reels, on_cpu)
        if expected == 1:
            assert started.submit(os.getpid).result() == os.getpid()
        else:
            assert started == expected


def test_models_take_no_more_threads_than_the_process_has_cores(monkeypatch):
    threads.limit(64)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {3}, raising=False)
    assert threads.count(threads.MOST_FOR_DETECTOR) == 1
