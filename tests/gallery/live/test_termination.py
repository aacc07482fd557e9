"""SIGTERM, whatever the program is doing when it comes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from galleries import listed
from processes import HELPERS

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs signals")

TRACKING = f"""
import asyncio, multiprocessing, os, signal, socket, sys, threading
sys.path.insert(0, {str(HELPERS)!r})
import cv2
from scenes import RETURN, play, tracker
from ultralytics_reid_plus.gallery.live import sync
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
sync.PERIOD = 60  # so that nothing is stored unasked
ours = tracker(gallery="home.db")
play(RETURN, ours)
"""
# The camera sends nothing. FFmpeg goes on reading after a signal, so Python never gets to run a handler.
STALLED = """
os.mkfifo("camera")
camera = os.open("camera", os.O_RDWR)
print("ready")
cv2.VideoCapture("camera", cv2.CAP_FFMPEG)
"""
ELSEWHERE = "closing = threading.Thread(target=ours.close); closing.start(); closing.join()"


@contextmanager
def program(code):
    with subprocess.Popen([sys.executable, "-uc", TRACKING + code], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("before", ["", "ours.close()", ELSEWHERE], ids=["open", "closed", "closed by a thread"])
def test_a_process_that_waits_inside_opencv_stores_and_ends(before):
    with program(before + STALLED) as process:
        time.sleep(0.5)
        process.terminate()
        process.terminate()  # `timeout` sends it to the process and then to its group
        assert process.wait(15) == -signal.SIGTERM
    assert [one.sightings for one in listed("home.db").values()] == [1, 1]


def test_a_closed_terminal_stores_too():
    with program(STALLED) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(15) == -signal.SIGHUP
    assert [one.sightings for one in listed("home.db").values()] == [1, 1]


def test_the_last_close_gives_the_signal_back_and_an_event_loop_keeps_its_own():
    code = """
def is_default():
    return signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

other = tracker(gallery="other.db")
ours.close()
assert not is_default()
other.close()
assert is_default()
assert signal.set_wakeup_fd(-1) == -1

async def main():
    heard = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)
    again = tracker(gallery="home.db")
    assert not is_default()
    for _ in ("open", "closed"):
        os.kill(os.getpid(), signal.SIGUSR1)
        await asyncio.wait_for(heard.wait(), 10)
        heard.clear()
        again.close()

asyncio.run(main())
print("ready")
"""
    with program(code) as process:
        assert process.wait(30) == 0


def test_neither_a_childs_signal_nor_one_for_a_later_handler_ends_the_process():
    code = """
import time
for _ in range(10):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
    child.start()
    child.terminate()
    child.join()
    assert child.exitcode == -signal.SIGTERM
signal.signal(signal.SIGTERM, lambda *_: None)
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(2)
print("ready")
"""
    with program(code) as process:
        assert process.wait(30) == 0
