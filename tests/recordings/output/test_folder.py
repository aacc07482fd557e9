"""Nothing of a user's is destroyed, and no result is stale or half written."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import av
import cv2
import pytest
from commands import call, refusal, reidplus
from galleries import eventually
from runs import DOOR, TABLES, YARD, arguments, outputs, table, track
from scenes import RATE, draw, walk, write_video

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.corrections.commands import parse
from ultralytics_reid_plus.recordings import correct as correcting
from ultralytics_reid_plus.recordings import manifest
from ultralytics_reid_plus.recordings.output.folder import Outputs, locked

SHORT = walk(0, 60, 300, 2)


@pytest.mark.parametrize("earlier", ["none", "listed", "drawn"])
def test_overwrite_never_replaces_the_users_own_video(earlier):
    words = arguments(door=SHORT)
    Path("out").mkdir()
    if earlier != "none":
        track(door=SHORT, video=earlier == "drawn")
    Path(write_video(SHORT, "mine.avi")).replace("out/door.mp4")
    before = outputs("out")
    assert "not a result of an earlier run" in refusal(*words, "--video", "--overwrite")
    assert outputs("out") == before
    reidplus(*words, "--overwrite")
    assert outputs("out")["door.mp4"] == before["door.mp4"]


def test_an_input_under_another_name_is_no_output():
    """A hard link is to this disk what another case is to one that ignores case."""
    words = arguments(door=SHORT)
    Path("out").mkdir()
    os.link("door.avi", "out/door.mp4")
    assert "is also an input" in refusal(*words, "--video", "--overwrite")


def test_results_with_no_list_are_left_as_they_are():
    track(door=SHORT)
    Path("out", manifest.LIST).unlink()
    before = outputs("out")
    assert "not a result of an earlier run" in refusal(*arguments(door=SHORT), "--overwrite")
    assert outputs("out") == before


def test_overwrite_removes_all_earlier_results_and_nothing_else():
    track(door=SHORT, yard=YARD, video=True)
    shutil.rmtree("out/.first_pass")
    shutil.copy("out/yard.txt", "out/my copy.txt")
    shutil.copy("out/yard.mp4", "out/my copy.mp4")
    assert "--overwrite" in refusal(*arguments(door=SHORT))
    track(door=SHORT, overwrite=True)
    assert sorted(outputs("out")) == sorted(["door.txt", "my copy.mp4", "my copy.txt", *TABLES])


def test_a_table_that_was_edited_is_kept():
    track(door=SHORT)
    Path("out/visits.csv").write_text("my notes")
    track(door=SHORT, overwrite=True)
    assert len(table()) == 1
    assert Path("out/visits.edited1.csv").read_text() == "my notes"


def test_a_drawn_video_within_the_input_folder_is_no_footage(said):
    arguments(door=SHORT)
    options = {"detections": "door.det", "tracker": {"model": "colour"}, "video": True, "overwrite": True}
    for _ in range(2):
        assert len(track_recordings(".", "out", **options).visits) == 1
    assert not any("visits.csv" in message for message in said)


def test_the_drawn_video_is_h264_and_keeps_the_times():
    track(door=SHORT, video=True)
    with av.open("out/door.mp4") as file:
        assert file.streams.video[0].codec_context.name == "h264"
        frames = list(file.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([n / RATE for n in range(len(SHORT))])
    assert (cv2.absdiff(frames[5].to_ndarray(format="bgr24"), draw(SHORT[5])) > 80).sum() > 300


def test_a_disk_that_fills_during_the_video_is_an_error_and_leaves_no_broken_file():
    resource = pytest.importorskip("resource")
    words = [*arguments(door=DOOR), "--video", "--overwrite"]
    reidplus(*words)
    whole = outputs("out")
    room = len(whole["door.mp4"]) - 1000
    assert room > len(whole["report.html"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        message = refusal(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "door.mp4 can't be written" in message
    assert sorted(outputs("out")) == ["door.txt", *TABLES]
    reidplus(*words[:-1])
    assert outputs("out").keys() == whole.keys()


@pytest.mark.parametrize("pattern", [".first_pass/*.done", ".first_pass/*.rows", manifest.LIST])
def test_an_emptied_file_of_ours_changes_nothing(pattern):
    words = [*arguments(door=SHORT), "--video"]
    reidplus(*words)
    whole = outputs("out")
    (file,) = Path("out").glob(pattern)
    file.write_bytes(b"")
    code, _, err = call(*words, "--overwrite")
    assert not code
    assert ("is tracked again" in err) == (pattern != manifest.LIST)
    assert outputs("out") == whole


@pytest.mark.parametrize("second", ["track", "correct"])
def test_a_second_command_waits_and_then_reads_what_the_first_has_left(second, said, monkeypatch):
    track(door=DOOR)

    def name(*words):
        correcting.Corrector(Path("out")).correct(parse("name", words))

    with ThreadPoolExecutor(1) as pool:
        with locked(Path("out").absolute()):
            waiting = pool.submit(lambda: name("2", "Bo") if second == "correct" else track(door=DOOR, overwrite=True))
            eventually(lambda: any("this one waits" in message for message in said))
            monkeypatch.setattr(correcting, "locked", nullcontext)  # the first command is the one that has the lock
            name("1", "Ann")
            assert not waiting.done()
        waiting.result()
    assert {row["name"] for row in table()} == {"Ann", "Bo" if second == "correct" else ""}


@pytest.mark.parametrize("opened", ["before", "at the last moment"])
@pytest.mark.parametrize("name", ["door.txt", "visits.csv", "edited tracks.csv"])
def test_a_table_that_is_held_open_leaves_the_earlier_run_whole(name, opened, monkeypatch):
    """As Windows does, the patch refuses to rename, replace or delete that file."""

    def refusing(real):
        def call(*paths, **options):
            if Path("out", name).absolute() in (Path(path).absolute() for path in paths):
                raise PermissionError(13, "The file is being used by another process")
            return real(*paths, **options)

        return call

    words = arguments(door=DOOR)
    reidplus(*words)
    if name.startswith("edited"):
        name = name.split()[1]
        Path("out", name).write_text("my notes")
    before = outputs("out")
    with monkeypatch.context() as patch:
        for method in ("replace", "rename", "unlink"):
            patch.setattr(Path, method, refusing(getattr(Path, method)))
        if opened != "before":
            patch.setattr(Outputs, "check_replaceable", lambda self: None)
        for command in ([*words, "--overwrite", "--stride", 2], ["correct", "out", "drop", 1]):
            message = refusal(*command)
            assert f"{name} can't be replaced" in message
            assert "Close it" in message
            assert outputs("out") == before
    assert "Id 1 is gone" in reidplus("correct", "out", "drop", 1)


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
def test_first_passes_are_private_and_rewritten_files_keep_their_modes():
    def mode(path):
        return Path(path).stat().st_mode & 0o777

    track(door=DOOR, video=True)
    reidplus("correct", "out", "name", 1, "Ann")
    assert mode("out/.first_pass") == 0o700
    assert {mode(path) for path in Path("out/.first_pass").iterdir()} == {0o600}
    assert mode("out/visits.csv") == mode("out/corrections.json") == mode("door.det")
    files = [Path("out", name) for name in (*outputs("out"), manifest.LIST, ".first_pass/run.json")]
    for path in files:
        path.chmod(0o640)
    reidplus("correct", "out", "name", 2, "Bo")
    track(door=DOOR, video=True, overwrite=True)
    assert {mode(path) for path in files} == {0o640}
