import html
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from commands import call, refusal, reidplus
from galleries import enroll, listed
from labelled import footage, sequence
from runs import DOOR, TABLES, YARD, arguments, outputs, table, track
from scenes import RATE, Figure, config, draw, empty, together, walk

from ultralytics_reid_plus import Gallery, track_recordings
from ultralytics_reid_plus.recordings.tracking import first_pass


def test_two_cameras_give_ids_in_order_of_appearance_and_a_row_for_each_stay():
    assert "Counted 3, in 5 visits" in reidplus(*arguments(door=DOOR, yard=YARD))
    rows = [(r["id"], r["camera"], int(r["first_frame"]), int(r["last_frame"]), r["seconds"]) for r in table()]
    assert rows == [
        ("1", "door", 1, 20, "1.900"),
        ("2", "yard", 11, 40, "2.900"),
        ("3", "yard", 51, 70, "1.900"),
        ("1", "door", 141, 160, "1.900"),
        ("3", "door", 146, 175, "2.900"),
    ]
    assert datetime.fromisoformat(table()[3]["start"]) == datetime(2026, 3, 1, 9, 0, 14, tzinfo=timezone.utc)
    assert {row["class"] for row in table()} == {"person"}
    boxes = np.loadtxt("out/yard.txt", delimiter=",")
    assert boxes[0, :6] == pytest.approx([11, 2, 380, 70, 40, 100], abs=0.5)
    assert boxes.shape == (50, 10)


def test_the_gap_that_ends_a_visit_is_an_option():
    assert "Counted 2, in 2 visits" in reidplus(*arguments(door=DOOR), "--gap", 15)


def test_a_short_gap_is_filled_and_a_flicker_is_no_visitor():
    script = walk(0, 60, 300, 4)
    script[15:23] = empty(0.8)
    script[30:32] = [[*figures, Figure(3, 420)] for figures in script[30:32]]
    assert track(door=script).count == 1
    boxes = np.loadtxt("out/door.txt", delimiter=",")
    assert boxes[:, 0].tolist() == list(range(1, 41))
    assert boxes[:, 2] == pytest.approx(np.linspace(40, 280, 40), abs=1)


def test_twins_that_one_camera_shows_at_once_are_two():
    door = together(walk(0, 40, 100, 3), walk(0, 440, 380, 3), walk(1, 200, 280, 3))
    assert track(door=door, yard=walk(0, 60, 160, 3)).count == 3


def test_a_visit_goes_on_into_its_cameras_next_file():
    summary = track(first=walk(0, 60, 200, 2), second=walk(0, 200, 400, 3), tracker={"camera": "door"})
    (visit,) = summary.visits
    assert (visit.camera, visit.first_frame, visit.last_frame) == ("door", 1, 30)
    assert (Path(visit.file).stem, Path(visit.last_file).stem) == ("first", "second")
    assert visit.seconds == pytest.approx(4.9)


def test_a_stride_keeps_frames_and_times():
    (visit,) = track(door=walk(0, 60, 200, 4.1), stride=4).visits
    assert (visit.first_frame, visit.last_frame, visit.seconds) == (1, 41, pytest.approx(4))
    assert len(np.loadtxt("out/door.txt", delimiter=",")) == 41


def test_times_come_from_the_files_creation_time_and_its_frames_own_stamps():
    video, labels = footage("door", script := walk(0, 60, 200, 3))
    with av.open(video := "phone.mp4", "w") as file:
        file.metadata["creation_time"] = "2025-07-04T18:30:00Z"
        stream = file.add_stream("mpeg4", RATE, width=480, height=240, bit_rate=10**7)
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, figures in enumerate(script):
            frame = av.VideoFrame.from_ndarray(draw(figures), "bgr24")
            frame.pts, frame.time_base = 100 * number + 100 * max(number - 10, 0), Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    (visit,) = track_recordings(video, "out", detections=labels, tracker={"model": "colour"}).visits
    assert visit.start == datetime(2025, 7, 4, 18, 30, tzinfo=timezone.utc)
    assert visit.seconds == pytest.approx(4.8)


def test_detections_need_not_be_in_order():
    track("sorted", door=DOOR)
    Path("door.det").write_text("".join(sorted(Path("door.det").read_text().splitlines(True), key=lambda s: s[:1])))
    track("shuffled", door=DOOR)
    assert outputs("shuffled") == outputs("sorted")


def test_videos_of_one_name_are_told_apart_by_their_folders():
    for name in "ab":
        sequence(name)
    labels = ["a/det/det.txt", "b/det/det.txt"]
    Path("a/._any.avi").write_text("what a Mac leaves")
    assert track_recordings(["a", "b"], "out", detections=labels, tracker={"model": "colour"}).count == 2
    assert sorted(outputs("out")) == ["a_any.txt", "b_any.txt", *TABLES]


def test_damaged_files_are_reported_and_skipped():
    words = arguments(door=DOOR, broken=YARD, typo=YARD, short=YARD)
    Path("broken.avi").write_text("no video")
    Path("typo.det").write_text("1,-1,ten,10,10,10,0.9\n")
    Path("short.avi").write_bytes((whole := Path("short.avi").read_bytes())[: len(whole) // 2])
    for rerun in (False, True):
        code, out, err = call(*words, "--overwrite")
        assert code == 3
        assert ("were tracked before" in err) == rerun
        report = Path("out/report.html").read_text()
        for text in (out.splitlines()[-1], html.unescape(report)):
            assert re.search(r"Files skipped: 2\. [34]\.\d s of the footage can't be read\.", text)
        assert {row["camera"] for row in table()} == {"door", "short"}
        for said in ("broken.avi has no frame", "typo.det, line 1", "short.avi: it is damaged"):
            assert said in err
            assert said in report
    assert "Files skipped: 2" in reidplus("correct", "out", "drop", 1).splitlines()[-1]


def test_a_damaged_file_alone_is_told_by_the_exit_status_and_the_summary():
    words = arguments(short=YARD)
    Path("short.avi").write_bytes((whole := Path("short.avi").read_bytes())[: len(whole) // 2])
    assert call(*words)[0] == 3
    summary = track(short=YARD, overwrite=True)
    assert not summary.skipped
    assert list(summary.unread.values()) == [pytest.approx(3.5, abs=1)]


def test_a_file_of_a_reel_that_could_not_be_opened_is_tracked_once_it_can(monkeypatch):
    def held_open(path, *rest, real=first_pass.DetectionFile):
        if path.stem == "b":
            raise PermissionError(f"{path} is in use")
        return real(path, *rest)

    options = {"a": walk(0, 60, 300, 2), "b": walk(1, 400, 200, 2), "tracker": {"camera": "door"}, "overwrite": True}
    with monkeypatch.context() as patch:
        patch.setattr(first_pass, "DetectionFile", held_open)
        assert len(track(**options).skipped) == 1
    summary = track(**options)
    assert (summary.count, summary.skipped) == (2, {})


def test_bad_arguments_name_the_fix():
    words = arguments(door=DOOR)
    assert "Give one for each" in refusal(*words, "--detections", "door.det")
    assert "such as 2026-03-01T09:00" in refusal(*words[:-1], "noon")
    assert "nowhere.mp4 is not a file" in refusal("track", "nowhere.mp4")
    assert "stock tracker" in refusal(*words, "--tracker", "botsort.yaml")
    Path("door.avi").write_text("no video")
    assert "No file could be tracked" in refusal(*words)


def test_nothing_is_overwritten_unasked_and_nothing_is_detected_twice(monkeypatch):
    reidplus(*(words := arguments(door=DOOR)))
    Path("out/visits.csv").write_text("my notes")
    assert "--overwrite" in refusal(*words)
    assert Path("out/visits.csv").read_text() == "my notes"
    monkeypatch.setattr(first_pass, "run", None)
    assert "in 2 visits" in reidplus(*words, "--overwrite", "--gap", 20)
    shutil.copy("door.det", "door.txt")
    assert "is also an input" in refusal(
        "track", "door.avi", "--detections", "door.txt", "--output", ".", "--overwrite"
    )


def test_any_executor_gives_the_same_result():
    from dask.distributed import Client

    track("alone", door=DOOR, yard=YARD)
    with ThreadPoolExecutor(2) as threads:
        track("threads", door=DOOR, yard=YARD, executor=threads)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        track("dask", door=DOOR, yard=YARD, executor=client.get_executor())
    assert outputs("dask") == outputs("threads") == outputs("alone")


def test_the_footage_is_drawn_with_its_names():
    enroll("home.db", Zoe=1)
    track(door=YARD, video=True, tracker={"gallery": "home.db"})
    capture = cv2.VideoCapture("out/door.mp4")
    changed = [(cv2.absdiff(capture.read()[1], draw(figures)) > 80).sum() > 300 for figures in YARD]
    assert changed == [bool(figures) for figures in YARD]


def test_a_gallery_gives_its_ids_and_names_and_a_rerun_doubles_nothing(address):
    enroll(address, Ada=1, Bo=5)
    keys = {"gallery": address}
    first = track(door=DOOR, yard=YARD, tracker=keys)
    assert [(visit.id, visit.name) for visit in first.visits] == [
        (3, None),
        (4, None),
        (1, "Ada"),
        (3, None),
        (1, "Ada"),
    ]
    assert track(door=DOOR, yard=YARD, tracker=keys, overwrite=True).visits == first.visits
    assert [one.sightings for one in listed(address).values()] == [2, 0, 2, 1]
    later = track("later", gate=walk(2, 60, 300, 3) + empty(2) + walk(3, 60, 300, 3), tracker=keys)
    assert [visit.id for visit in later.visits] == [4, 5]
    with Gallery(address) as gallery:
        seen = gallery.search(draw([Figure(0, 100)])[70:170, 80:120])[0]
        assert (seen.id, Path(seen.sighting.file).name) == (3, "door.avi")
        assert {(one.first_frame, one.first_second) for one in gallery.sightings() if one.id == 3} == {
            (1, 0),
            (141, 14),
        }
        gallery.reject(f"v{next(one.number for one in gallery.sightings() if one.id == 1 and one.camera == 'door')}")
        gallery.name(4, "Cy")
    again = track(door=DOOR, yard=YARD, tracker=keys, overwrite=True)
    assert again.visits[1].name == "Cy"
    assert sum(one.sightings for one in listed(address).values()) == 7
    assert listed(address)[1].sightings == 1


def test_always_name_gives_a_recordings_objects_the_nearest_free_name():
    enroll("home.db", Ada=0, Bo=1)
    script = together(walk(7, 60, 160, 3), walk(14, 400, 300, 3))
    assert {visit.name for visit in track(door=script, tracker={"gallery": "home.db"}).visits} == {None}
    named = track(door=script, tracker={"gallery": "home.db", "always_name": True}, overwrite=True)
    assert {visit.name for visit in named.visits} == {"Ada", "Bo"}
    assert [one.sightings for one in listed("home.db").values()] == [1, 1]


def test_eval_shows_live_and_final_ids():
    script = walk(0, 60, 300, 4)
    folder = sequence("clip", script=script)
    lines = Path(folder, "det/det.txt").read_text().splitlines(True)
    Path(folder, "det/det.txt").write_text("".join(lines[:15] + lines[23:]))
    live, final = reidplus("eval", "mot", folder, "--tracker", config(), "--final").splitlines()[2:]
    assert "(final)" in final
    assert [line.split()[-5] for line in (live, final)] == ["88.9", "100.0"]
