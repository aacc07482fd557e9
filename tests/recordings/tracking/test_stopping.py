"""After a signal, what was tracked is written, and the same command goes on."""

import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from commands import call, refusal
from galleries import eventually, sql
from runs import DOOR, YARD, arguments, table, track
from scenes import RETURN

from ultralytics_reid_plus.recordings.tracking import first_pass, scheduler

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends signals")
LONG = YARD * 40


@contextmanager
def halfway(words):
    """The command, once its first file is done and its second has begun."""
    # A shell's background jobs, such as this test run may be, hand down that Ctrl-C is ignored.
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    program = Path(sys.executable).with_name("reidplus")
    with Path("said").open("w") as said, subprocess.Popen([program, *words], stderr=said, **options) as command:
        try:
            work = Path("out/.first_pass")
            eventually(lambda: any(work.glob("*.done")) and len([*work.glob("*.progress")]) == 2, seconds=120)
            yield command
            command.wait(60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)


def workers(command):
    return [child for child in psutil.Process(command.pid).children() if "spawn_main" in " ".join(child.cmdline())]


@pytest.mark.parametrize(("jobs", "number"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_signal_to_the_group_writes_what_there_is_and_a_rerun_goes_on(jobs, number):
    words = arguments(door=RETURN, yard=LONG)
    with halfway([*words, "--jobs", str(jobs)]) as command:
        os.killpg(command.pid, number)
    assert command.returncode == 130
    assert sum(row["camera"] == "door" for row in table()) == 2
    assert "only part of the footage" in Path("out/report.html").read_text()
    if jobs > 1:  # the rerun is the same for all, and slow
        return
    code, _, err = call(*words)
    assert not code
    assert "1 of 2 files were tracked before" in err
    assert max(int(row["last_frame"]) for row in table()) == len(LONG)
    assert "--overwrite" in refusal(*words)


def test_a_killed_worker_is_one_line_and_loses_no_finished_file():
    with halfway([*arguments(door=RETURN, yard=LONG), "--jobs", "2"]) as command:
        workers(command)[0].kill()
    assert command.returncode == 1
    assert "A worker was killed" in Path("said").read_text()
    assert "Traceback" not in Path("said").read_text()
    assert sum(row["camera"] == "door" for row in table()) == 2


def test_workers_end_with_their_parent():
    code = """
import time
from ultralytics_reid_plus.recordings.tracking.workers import processes
with processes(1) as pool:
    print(pool.submit(time.sleep, 600), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        eventually(lambda: workers(command))
        (worker,) = workers(command)
        command.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_workers_that_never_answer_do_not_hang_ctrl_c(monkeypatch):
    class Dying(Executor):
        """Does one job, as a cluster would whose workers Ctrl-C then ends."""

        submitted = 0

        def submit(self, function, job):
            self.submitted += 1
            if self.submitted == 1:
                function(job)
            if self.submitted == 3:
                raise KeyboardInterrupt
            return Future()

    monkeypatch.setattr(scheduler, "STOP_SECONDS", 0.1)
    with pytest.raises(KeyboardInterrupt):
        track(door=DOOR, yard=YARD, gate=YARD, executor=Dying())
    assert {row["camera"] for row in table()} == {"door"}


def test_an_interrupted_rerun_leaves_the_stored_visits(address, monkeypatch):
    keys = {"tracker": {"gallery": address}, "door": DOOR, "overwrite": True}
    track(**keys)
    stored = sql(address, "SELECT * FROM reidplus_sightings ORDER BY number")
    assert len(stored) == 3

    def interrupt_early(futures):
        (job,) = futures.values()
        eventually(job.file("progress").exists)
        raise KeyboardInterrupt

    def table_once_stopped(self, frame, table=first_pass.DetectionFile.table):
        if frame > 15:
            eventually(Path("out/.first_pass/stop").exists)
        return table(self, frame)

    monkeypatch.setattr(first_pass, "CHECK_SECONDS", 0)
    monkeypatch.setattr(first_pass.DetectionFile, "table", table_once_stopped)
    monkeypatch.setattr(scheduler, "_watch", interrupt_early)
    with pytest.raises(KeyboardInterrupt):
        track(stride=3, **keys)
    assert "only part of the footage" in Path("out/report.html").read_text()
    assert sql(address, "SELECT * FROM reidplus_sightings ORDER BY number") == stored
