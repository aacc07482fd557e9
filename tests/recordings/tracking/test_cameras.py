"""Which files are one camera's, and which pass of a repeated hour they are of."""

import os
import time
from datetime import datetime, timezone
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from labelled import footage
from scenes import walk
from videos import film, numbered

from ultralytics_reid_plus import track_recordings
from ultralytics_reid_plus.recordings.tracking import times
from ultralytics_reid_plus.recordings.tracking.files import find_sources

NINE = datetime(2026, 3, 1, 9, tzinfo=timezone.utc)
PARIS = ZoneInfo("Europe/Paris")
APPLE = "com.apple.quicktime.creationdate"


def clip(name, tags=None, seconds=10, width=96):
    return film(
        f"{name}.mov",
        [numbered(1, width)] * 2,
        Fraction(2, seconds),
        tags=tags,
        muxer={"movflags": "use_metadata_tags"},
    )


def clips(starts, tagged=True, **options):
    """Files of 10 s, by name, that begin so many seconds after nine."""
    for name, start in starts.items():
        began = NINE.timestamp() + start
        tags = {"creation_time": datetime.fromtimestamp(began, timezone.utc).isoformat()}
        os.utime(clip(name, tags if tagged else None, **options), (began + 10, began + 10))
    return [f"{name}.mov" for name in starts]


def cameras(given, camera=(), starts=(), places=()):
    return [source.camera for source in find_sources(given, (), camera, starts, None, places)[0]]


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize(
    ("starts", "expected"),
    [
        ({"door/1": 0, "door/2": 10, "door/4": 30}, ["door"] * 3),
        ({"door/a": 0, "door/b": 11}, ["door"] * 2),
        ({"door/motion_0900": 0, "door/motion_0901": 8, "door/motion_1000": 3600}, ["door"] * 3),
        ({"all/door/1": 0, "all/door/2": 10, "all/yard/1": 0, "all/yard/2": 10}, ["door", "door", "yard", "yard"]),
        ({"all/a/may/1": 0, "all/a/may/2": 10, "all/b/may/1": 0, "all/b/may/2": 10}, ["a_may"] * 2 + ["b_may"] * 2),
        ({"all/ch1_00": 0, "all/ch1_10": 10, "all/ch2_00": 0, "all/ch2_10": 10}, ["ch1", "ch1", "ch2", "ch2"]),
        ({"all/1": 0, "all/2": 0.2, "all/3": 4}, ["1", "2", "3"]),
        ({"all/door": 0, "all/yard": 3600}, ["door", "yard"]),
        ({"all/cam1": 0, "all/cam2": 300}, ["cam1", "cam2"]),
    ],
)
def test_the_cameras_of_a_folder(starts, expected, tagged):
    files = clips(starts, tagged)
    folder = Path(files[0]).parts[0]
    assert cameras([folder]) == cameras(files) == cameras(files, starts=[NINE]) == expected


def test_another_size_a_given_camera_or_a_places_file_keeps_files_apart():
    files = clips({"door/1": 0, "door/2": 10})
    assert cameras(files, camera=["a", "b"]) == ["a", "b"]
    assert cameras(files, places=["2"]) == cameras(files, starts=[NINE, NINE]) == ["1", "2"]
    assert cameras(files[:1], places=["door"]) == ["door"]
    clips({"door/2": 10}, width=128)
    assert cameras(files) == ["1", "2"]


def test_one_start_moves_a_cameras_clips_and_keeps_their_gaps():
    files = clips({"door/1": 5000, "door/2": 5010, "door/3": 5100})
    Path("door/4.mov").write_text("no video")
    sources, _ = find_sources(["door"], (), (), [NINE])
    starts, _ = times.starts_of(sources[: len(files)], {}, None)
    assert [start.time - NINE.timestamp() for start in starts.values()] == [0, 10, 100]


def test_someone_who_walks_from_one_chunk_into_the_next_is_one_visit(said):
    Path("door").mkdir()
    script = walk(0, 60, 400, 4)
    videos, labels = zip(footage("door/1", script[:20]), footage("door/2", script[20:]), strict=True)
    for video, end in zip(videos, (2, 4), strict=True):
        os.utime(video, (1e9 + end, 1e9 + end))
    (visit,) = track_recordings("door", "out", detections=labels, tracker={"model": "colour"}).visits
    assert (visit.camera, visit.seconds) == ("door", pytest.approx(3.9))
    assert any("one camera, 'door'" in message for message in said)


def in_utc(walls, way="creation_time", names=None, camera=(), seconds=10):
    """The starts of files whose clocks showed these times in Paris, where 03:00 became 02:00 at 01:00 UTC."""
    texts = [f"2026-10-25T{wall}" for wall in walls]
    zone = None if way == "local" else PARIS
    starts = [times.read_start(text, zone) for text in texts] if way in ("start", "local") else []
    names = names or map(str, range(len(walls)))
    files = [clip(f"night/{n}", None if starts else {way: t}, seconds) for n, t in zip(names, texts, strict=True)]
    found, notes = times.starts_of(find_sources(files, (), camera, starts, zone)[0], {}, zone)
    return [f"{datetime.fromtimestamp(start.time, timezone.utc):%H:%M}" for start in found.values()], notes


@pytest.fixture
def machine_in_paris(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("this system's zone can't be set")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("way", ["creation_time", APPLE, "start", "local"])
@pytest.mark.parametrize(("names", "camera"), [(None, ()), (None, ["door"]), ("abcde", ())])
def test_the_order_tells_the_pass_of_the_repeated_hour(way, names, camera, request):
    if way == "local":
        request.getfixturevalue("machine_in_paris")
    starts, notes = in_utc(["02:20:00", "02:50:00", "02:10:00", "02:30:00", "03:10:00"], way, names, camera)
    assert (starts, notes) == (["00:20", "00:50", "01:10", "01:30", "02:10"], [])


def test_chunks_of_an_hour_and_footage_that_begins_in_the_second_pass():
    hours = ["01:00:00", "02:00:00", "02:00:00", "03:00:00"]
    assert in_utc(hours, seconds=3600) == (["23:00", "00:00", "01:00", "02:00"], [])
    assert in_utc(["02:40:00", "02:50:00", "03:00:00"], seconds=600) == (["01:40", "01:50", "02:00"], [])


def test_cameras_that_film_at_once_stay_in_one_pass_and_the_doubt_is_said():
    starts, (note,) = in_utc(["02:30:05", "02:30:00"], names=["door", "yard"])
    assert starts == ["00:30", "00:30"]
    assert "door.mov starts in the hour that repeats" in note
