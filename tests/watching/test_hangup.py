"""SIGHUP, from a real terminal that closes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ultralytics_reid_plus.cli.signals import sigterm_as_ctrl_c, stop_requests

pty = pytest.importorskip("pty")
PROGRAM = """
import fcntl, pathlib, signal, sys, termios, time
from ultralytics_reid_plus.cli.signals import Unfailing, sigterm_as_ctrl_c, stop_requests
fcntl.ioctl(0, termios.TIOCSCTTY)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
with {manager}() as stopped:
    events = Unfailing(sys.stdout)
    try:
        events.write("ready")
        while not (stopped and stopped()):
            time.sleep(0.01)
    except KeyboardInterrupt:
        pass
    events.write("left")
    print("a warning", file=sys.stderr)
    pathlib.Path("stored").touch()
"""


@pytest.mark.parametrize("manager", ["stop_requests", "sigterm_as_ctrl_c"])
def test_the_work_is_ended_in_order_though_nothing_can_be_printed(manager):
    window, terminal = pty.openpty()
    command = [sys.executable, "-c", PROGRAM.format(manager=manager)]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True)
    try:
        os.close(terminal)
        assert os.read(window, 1000) == b"ready"
        os.close(window)
        assert process.wait(30) == 0
    finally:
        process.kill()
    assert Path("stored").exists()


@pytest.mark.parametrize("manager", [stop_requests, sigterm_as_ctrl_c])
def test_under_nohup_it_stays_ignored(manager):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with manager():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)
