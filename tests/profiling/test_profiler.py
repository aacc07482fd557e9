import csv
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ultralytics_reid_plus import PipelineProfiler
from ultralytics_reid_plus.profiling import profiler as module
from ultralytics_reid_plus.profiling.csv_log import file_name
from ultralytics_reid_plus.profiling.statistics import Series


class Stopwatch:
    def __init__(self, **options):
        self.now = 0.0
        self.profiler = PipelineProfiler(clock=lambda: self.now, **options)

    def frame(self, outer=1, inner=2, loose=4, frames=1):
        with self.profiler.profile("outer"):
            self.now += outer / 1000
            with self.profiler.profile("inner"):
                self.now += inner / 1000
        self.now += loose / 1000
        self.profiler.count("things", 6)
        self.profiler.commit_frame(frames)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_summary_counts_nested_stages_once_and_warm_up_apart(capsys):
    watch = Stopwatch()
    for outer in (100, 1, 1, 1, 5):
        watch.frame(outer)
    watch.profiler.print_summary()
    output = capsys.readouterr().out
    table = {line.split()[0]: line.split()[1:] for line in output.splitlines()}
    assert [float(cell.rstrip("%")) for cell in table["outer"]] == pytest.approx([2, 1.73, 1, 5, 25, 100], rel=0.01)
    assert [table[stage][0] for stage in ("outer", "inner", "other", "total")] == ["2.00", "2.00", "4.00", "8.00"]
    assert table["things"] == ["6.00", "30"]
    assert "125.0 fps is other, with 50%" in output
    assert output.isascii()


def test_an_exception_leaves_its_stage_and_an_empty_summary_prints(capsys):
    watch = Stopwatch()
    watch.profiler.print_summary()
    assert "No frame was timed" in capsys.readouterr().out
    with pytest.raises(KeyError), watch.profiler.profile("failing"):
        raise KeyError
    watch.frame()
    assert rows(watch.profiler.save_csv("x"))[0]["failing_ms"] == "0.0000"


def test_a_batch_is_divided_evenly():
    watch = Stopwatch()
    watch.frame(frames=2)
    saved = rows(watch.profiler.save_csv("x"))
    assert [(row["frame"], row["total_ms"], row["things"]) for row in saved] == [
        ("1", "3.5000", "3"),
        ("2", "3.5000", "3"),
    ]


@given(st.lists(st.floats(0.001, 1e5), min_size=1, max_size=100))
def test_statistics_against_numpy(values):
    series = Series()
    for value in values:
        series.add(value)
    assert (series.mean, series.deviation) == pytest.approx((np.mean(values), np.std(values)), abs=1e-6)
    for percent in (50, 95):
        assert series.percentile(percent) == pytest.approx(
            np.percentile(values, percent, method="inverted_cdf"), rel=0.005
        )


def test_rows_are_flushed_as_they_come_and_runs_never_overwrite():
    watches = [Stopwatch() for _ in range(3)]
    paths = [watch.profiler.save_csv("shop") for watch in watches]
    watches[0].frame()
    assert len(set(paths)) == 3
    assert re.fullmatch(r"results/shop/\d{8}_\d{6}\.csv", paths[0].as_posix())
    assert len(rows(paths[0])) == 1


def test_only_recent_rows_are_kept_and_saving_says_so(monkeypatch, said):
    monkeypatch.setattr(module, "KEPT_ROWS", 3)
    watch = Stopwatch()
    for _ in range(5):
        watch.frame()
    assert [row["frame"] for row in rows(watch.profiler.save_csv("x"))] == ["3", "4", "5"]
    assert "only the last 3" in said[0]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_warns_once(monkeypatch, said):
    monkeypatch.setattr("ultralytics_reid_plus.profiling.csv_log.new_file", lambda *_: Path("/dev/full"))
    watch = Stopwatch()
    watch.profiler.save_csv("x")
    watch.frame(), watch.frame()
    assert len(said) == 1
    assert "No space left" in said[0]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("../../up", "_.._up"),
        ("..", "_"),
        ("CON", "CON_"),
        ("Küche 東", "Küche 東"),
        ("rtsp://admin:p@ss@cam.local/live?token=secret", "cam.local_live"),
        ("é" * 500, "é" * 60),
    ],
)
def test_a_name_stays_one_folder(source, name):
    assert file_name(source) == name


def test_on_cuda_a_stage_gets_the_devices_work(monkeypatch):
    watch, queue = Stopwatch(), SimpleNamespace(seconds=0.0)

    def synchronize(device):
        watch.now, queue.seconds = watch.now + queue.seconds, 0.0

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    with watch.profiler.profile("launch"):
        queue.seconds = 0.05
    watch.frame()
    assert rows(watch.profiler.save_csv("x"))[0]["launch_ms"] == "50.0000"
