import numpy as np
import pytest
from videos import browser_seconds, film, number_of, numbered

from ultralytics_reid_plus.formats.video import Video
from ultralytics_reid_plus.web import clips
from ultralytics_reid_plus.web.clips import Clip, ClipCache
from ultralytics_reid_plus.web.collection import VisitFootage


def footage_of(path, first, last, boxed=()):
    seconds = np.array([np.nan, *Video(path).times()])
    frames = np.array(boxed, int)
    boxes = np.array([[frame, 30, 20, 15] for frame in boxed], float).reshape(-1, 4)
    return VisitFootage(path, "a", 1e9, first, last, seconds[first], seconds[last], frames, seconds[frames], boxes)


def numbers_in(path):
    return [number_of(image[::5, ::5]) for image in Video(path)]  # the footage is enlarged five times


@pytest.fixture
def cache():
    cache = ClipCache()
    yield cache
    cache.clear()


@pytest.mark.parametrize(
    ("name", "options"),
    [(f"a.{suffix}", {}) for suffix in ("mp4", "mkv", "MTS", "flv", "avi", "h264")]
    + [("a.avi", {"codec": "mjpeg"}), ("a.avi", {"codec": "mpeg4"}), ("a.wmv", {"codec": "wmv2"})]
    + [("variable.mp4", {"seconds": browser_seconds(9)[:70]})]
    + [(f"open.{suffix}", {"encoder": {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}}) for suffix in ("mp4", "ts")],
)
def test_a_clip_has_exactly_its_frames_and_is_not_decoded_from_the_start(name, options, cache, monkeypatch):
    footage = footage_of(film(name, 70, **options), 2, 70)
    assert numbers_in(cache.preview(Clip(footage, 2, 4, 1, None))) == [2, 3, 4]
    with monkeypatch.context() as patch:
        patch.delattr(Video, "frames")
        made = {first: cache.preview(Clip(footage, first, first + 2, 1, None)) for first in (40, 51, 68)}
    for first, path in made.items():
        assert numbers_in(path) == [first, first + 1, first + 2]


def test_a_stream_whose_clock_was_set_back_gives_the_right_frames(cache):
    later = film("b.ts", [numbered(number) for number in range(31, 61)])
    path = film("a.ts", 30)
    path.write_bytes(path.read_bytes() + later.read_bytes())
    assert numbers_in(cache.preview(Clip(footage_of(path, 1, 60), 45, 47, 1, None))) == [45, 46, 47]


def test_a_frame_rate_of_the_users_own_changes_the_time_and_not_the_frames(cache):
    footage = footage_of(film("a.mp4", 50), 31, 41)._replace(first_second=60.0, last_second=80.0)
    clip = Clip(footage, 35, 36, 1, None)
    assert numbers_in(cache.preview(clip)) == [35, 36]
    assert clip.time(35) == 1e9 + 68


def test_the_box_moves_between_detections_and_is_not_drawn_through_an_absence():
    footage = footage_of(film("a.mp4", [np.zeros((64, 96, 3), np.uint8)] * 60), 10, 60, boxed=[10, 20, 60])

    def yellow_columns(frame):
        image = clips.still(Clip(footage, frame, frame, 1, None))
        return np.flatnonzero((image == clips.YELLOW).all(2).any(0))

    assert yellow_columns(15)[[0, -1]] / 5 == pytest.approx([15, 35], abs=0.5)
    assert not len(yellow_columns(40))


def test_the_parts_of_a_long_visit_are_short_and_cover_it():
    footage = footage_of(film("a.mp4", 2), 1, 2)._replace(first_frame=7, last_frame=90_007, last_second=3600)
    parts = clips.parts(footage)
    assert [frame for first, last in parts for frame in range(first, last + 1)] == list(range(7, 90_008))
    assert max(last - first for first, last in parts) < 150


def test_the_cache_is_private_and_bounded_and_a_cancelled_download_leaves_nothing(cache, monkeypatch):
    footage = footage_of(film("a.mp4"), 1, 20)
    first = cache.preview(Clip(footage, 1, 2, 1, None))
    assert first.parent.stat().st_mode & 0o077 == 0
    monkeypatch.setattr(clips, "CACHE_BYTES", 1.5 * first.stat().st_size)
    second = cache.preview(Clip(footage, 3, 4, 1, None))
    download = cache.download([Clip(footage, 1, 20, 1, None)])
    next(download)
    download.close()
    assert list(first.parent.iterdir()) == [second]
    cache.clear()
    assert not first.parent.exists()


def test_clips_are_erased_once_none_has_been_played_for_a_while(cache, monkeypatch):
    clip = Clip(footage_of(film("a.mp4"), 1, 20), 1, 2, 1, None)
    path = cache.preview(clip)
    assert path.exists()
    monkeypatch.setattr(clips, "KEPT_SECONDS", 0.01)
    cache.preview(clip)
    cache._expiry.join(30)
    assert not path.exists()
