"""Which files are taken, in which order, and when they were filmed."""

import os
import shutil
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import av
import pytest
from commands import call, refusal
from labelled import footage
from runs import START, arguments, table, track
from scenes import RATE, config, draw, walk

from ultralytics_reid_plus import track_recordings

SHORT = walk(0, 60, 200, 2)
DOOR = {"model": "colour", "camera": "door"}


def film(name, created, script=SHORT):
    """A video with a creation time. Returns its detections."""
    with av.open(name, "w") as file:
        file.metadata["creation_time"] = created
        stream = file.add_stream("mpeg4", RATE, width=480, height=240, bit_rate=10**7)
        for figures in script:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(draw(figures), "bgr24")))
        file.mux(stream.encode())
    return footage("boxes", script)[1]


def seconds_in(summary):
    return {Path(v.file).stem: (v.start - datetime.fromisoformat(START)).total_seconds() for v in summary.visits}


@pytest.mark.parametrize("given", ["folder", "sorted by a shell", "in order"])
def test_numbered_files_follow_each_other_by_their_numbers_with_their_own_detections(given):
    Path("card").mkdir()
    numbers = ["1", "2", "10"]
    for who, number in enumerate(numbers):
        footage(f"card/{number}", walk(who, 60 + 180 * who, 80 + 180 * who, 2))
    order = sorted(numbers) if given == "sorted by a shell" else numbers
    videos = [f"card/{number}.avi" for number in order] if given != "folder" else "card"
    labels = [f"card/{number}.det" for number in order]
    summary = track_recordings(videos, "out", detections=labels, tracker=DOOR, start=START)
    assert seconds_in(summary) == pytest.approx({"1": 0, "2": 2, "10": 4})
    lefts = [float(Path(f"out/{number}.txt").read_text().split(",")[2]) for number in numbers]
    assert lefts == pytest.approx([40, 220, 400], abs=0.1)


def test_an_order_of_the_users_own_is_kept():
    summary = track(b=SHORT, a=walk(1, 400, 300, 2), tracker=DOOR)
    assert seconds_in(summary) == pytest.approx({"b": 0, "a": 2})


def test_a_skipped_file_keeps_its_time_or_else_the_shift_is_said(said):
    scripts = {"a": SHORT, "b": SHORT, "c": walk(1, 400, 300, 2)}
    arguments(**scripts)
    Path("b.det").write_text("1,-1,ten,10,10,10,0.9\n")
    assert seconds_in(track(**scripts, tracker=DOOR)) == pytest.approx({"a": 0, "c": 4})
    assert not any("too early" in message for message in said)
    Path("b.avi").write_text("no video")
    track(**scripts, tracker=DOOR, overwrite=True)
    assert any("b.avi has no known length, so c.avi" in message for message in said)
    assert "timed too early" in Path("out/report.html").read_text()


def test_chapters_of_one_camera_follow_each_other_and_two_cameras_do_not(said):
    videos = ["GH010001.mp4", "GH020001.mp4"]
    labels = [film(name, START) for name in videos]
    (visit,) = track_recordings(videos, "one", detections=labels, tracker=DOOR).visits
    assert visit.seconds == pytest.approx(3.9)
    assert any("GH020001.mp4 starts at" in message and "by the end of GH010001.mp4" in message for message in said)
    summary = track_recordings(videos, "two", detections=labels, tracker={"model": "colour"})
    assert seconds_in(summary) == {"GH010001": 0, "GH020001": 0}
    assert any("give them one --camera" in message for message in said)


def test_a_timezone_reads_a_creation_time_as_local_and_each_start_is_printed():
    words = ["track", "a.mp4", "--detections", film("a.mp4", "2026-07-01T09:00:00Z"), "--tracker", config()]
    code, _, err = call(*words, "--output", "out", "--timezone", "Europe/Paris")
    assert not code
    assert "a.mp4 starts at 2026-07-01T09:00:00+02:00, by its creation time" in err
    assert table()[0]["start"] == "2026-07-01T09:00:00.000+02:00"
    assert "2026-07-01 09:00:00" in Path("out/report.html").read_text()
    assert "Did you mean 'Europe/Paris'" in refusal(*words, "--timezone", "Europe/Pariss")


def test_a_visit_across_the_change_to_summer_time_keeps_its_length():
    options = {"tracker": DOOR, "start": "2026-03-29T01:59:59", "timezone": "Europe/Paris"}
    (visit,) = track(a=SHORT, b=walk(0, 200, 300, 2), **options).visits
    assert visit.start == datetime(2026, 3, 29, 0, 59, 59, tzinfo=timezone.utc)
    assert visit.end.utcoffset() == timedelta(hours=2)
    assert visit.seconds == pytest.approx(3.9)


def test_a_folder_gives_its_subfolders_and_says_what_it_left(said):
    video, labels = footage("door", SHORT)
    Path("card/2026-03-01").mkdir(parents=True)
    shutil.copy(video, "card/2026-03-01/00001.MTS")
    Path("card/notes.pdf").touch()
    assert track_recordings("card", "out", detections=labels, tracker=DOOR).count == 1
    assert any(message.endswith("card: notes.pdf.") for message in said)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8():
    video, labels = footage("door", SHORT)
    name = Path(video).rename(os.fsdecode(b"caf\xe9.avi"))
    tracker = {"model": "colour", "gallery": "home.db"}
    assert track_recordings(name, "out", detections=labels, tracker=tracker, video=True).count == 1
    assert Path("out/caf_.mp4").exists()


def test_a_stride_that_leaves_seconds_between_frames_gets_a_warning(said):
    track(door=SHORT, stride=5)
    assert not any("between frames" in message for message in said)
    track(door=SHORT, stride=30, overwrite=True)
    assert any("3.0 s between frames" in message and "--stride 5 or less" in message for message in said)
