import errno
import os
import sys
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from videos import (
    browser_seconds,
    browser_webm,
    cut_short,
    damage,
    film,
    number_of,
    numbered,
    packet_places,
    rotate,
    zero,
)

from ultralytics_reid_plus.formats.recording import APPLE_TAG, CREATION_TAG, LAST_CHANGE, Recording, start_of
from ultralytics_reid_plus.formats.video import Converter, Video, find_videos
from ultralytics_reid_plus.formats.writer import VideoWriter

IN_ORDER = {"bf": "0"}
TOKYO = timezone(timedelta(hours=9))


def read(path):
    video = Video(Path(path))
    return video, list(video.frames())


def assert_whole(path, count, rate=10, first=1):
    video, frames = read(path)
    seconds = pytest.approx(np.arange(count) / rate, abs=1e-3)
    assert [frame.number for frame in frames] == list(range(1, count + 1))
    assert [number_of(frame.image) for frame in frames] == list(range(first, first + count))
    assert [frame.second for frame in frames] == seconds
    assert video.seconds == pytest.approx(count / rate, abs=2e-3)
    assert video.lost == 0
    assert video.rate == pytest.approx(rate)
    assert list(video.times()) == seconds
    return video


@pytest.mark.parametrize(
    ("name", "codec"),
    [(f"a.{suffix}", "libx264") for suffix in ("mp4", "mov", "mkv", "MTS", "flv", "avi", "3gp", "h264")]
    + [("a.avi", "mjpeg"), ("a.avi", "mpeg4"), ("a.webm", "libvpx"), ("a.wmv", "wmv2")],
)
def test_each_format_gives_its_frames_and_their_times(name, codec):
    video = assert_whole(film(name, 40, codec=codec), 40)
    assert video.duration() == pytest.approx(4)


def test_a_rate_that_is_no_whole_number_is_exact_in_a_file_of_milliseconds():
    assert assert_whole(film("a.mkv", 60, Fraction(30000, 1001)), 60, 30000 / 1001).length == 60


def test_one_frame():
    assert assert_whole(film("a.mp4", 1), 1).length == 1


def test_a_browsers_webm():
    seconds = browser_seconds(8)
    video, frames = read(browser_webm("a.webm", len(seconds), seconds))
    assert [frame.second for frame in frames] == pytest.approx(seconds)
    assert video.rate == pytest.approx(15, abs=0.5)
    assert video.seconds == pytest.approx(8, abs=0.07)
    assert video.lost == 0
    assert video.length == 0


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_pauses_in_a_variable_rate_are_no_loss(name):
    seconds = [n / 10 + 20 * (n // 15) for n in range(40)]
    video, frames = read(film(name, 40, seconds=seconds))
    assert [frame.number for frame in frames] == list(range(1, 41))
    assert [frame.second for frame in frames] == pytest.approx(seconds)
    assert video.rate == pytest.approx(10)
    assert video.lost == 0


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.flv"])
def test_longer_audio_is_no_loss(name):
    path = film(name, 20, audio=5)
    assert Video(path).duration() == pytest.approx(2, abs=0.01)
    assert_whole(path, 20)


def test_a_cut_between_keyframes_is_no_loss():
    """What `ffmpeg -ss 1.5 -c copy` does: the frames from the keyframe on are kept, and an edit list hides them."""
    with av.open(str(film("whole.mp4", 40, encoder=IN_ORDER))) as whole, av.open("cut.mp4", "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in list(whole.demux())[10:-1]:
            packet.pts = packet.dts = packet.pts - round(1.5 / packet.time_base)
            packet.stream = stream
            cut.mux(packet)
    assert_whole("cut.mp4", 25, first=16)


def test_a_stream_that_starts_between_keyframes_is_no_loss():
    path = film("a.ts", 40, encoder=IN_ORDER)
    path.write_bytes(path.read_bytes()[packet_places(path)[4][0] :])
    assert_whole(path, 30, first=11)


def test_the_frames_that_lean_on_a_part_that_was_cut_are_no_loss():
    path = film("a.ts", 40, codec="mpeg2video", rate=25, encoder={"bf": "2", "sc_threshold": "1000000000"})
    with av.open(str(path)) as container:
        start = [packet.pos for packet in container.demux() if packet.is_keyframe][1]
    path.write_bytes(path.read_bytes()[start:])
    assert_whole(path, 28, rate=25, first=13)


def test_a_pause_beside_a_bad_packet_is_no_loss():
    seconds = [n / 10 + 20 * (n // 15) for n in range(60)]
    video, frames = read(damage(film("a.mp4", 60, seconds=seconds, encoder=IN_ORDER), 14))
    assert frames[-1].number == number_of(frames[-1].image) == 60
    assert video.lost == pytest.approx(0.1)


def test_only_the_images_that_are_asked_for_are_converted(monkeypatch):
    converted, convert = [], Converter.__call__
    monkeypatch.setattr(Converter, "__call__", lambda own, frame: converted.append(frame) or convert(own, frame))
    _, frames = read(film("a.mp4", 5))
    assert [number_of(frames[3].image) for _ in range(2)] == [4, 4]
    assert len(converted) == 1


def test_a_bad_packet_costs_its_frame_alone():
    video, frames = read(damage(film("a.mp4", 600, 30, encoder=IN_ORDER), 55))
    numbers = [number for number in range(1, 601) if number != 55]
    assert [frame.number for frame in frames] == numbers
    assert [frame.second for frame in frames] == pytest.approx([(number - 1) / 30 for number in numbers])
    assert [number_of(frame.image) for frame in frames[59:]] == numbers[59:]
    assert video.lost == pytest.approx(1 / 30)
    assert video.seconds == pytest.approx(20)


@pytest.mark.parametrize("frame", [1, 11, 14, 15, 40])
@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mov", "mjpeg"), ("a.mp4", "mpeg4")])
def test_numbers_stay_aligned_wherever_the_damage_is(name, codec, frame):
    path = film(name, 40, codec=codec)
    video, frames = read(zero(path, *packet_places(path)[frame - 1]))
    assert frame not in [f.number for f in frames]
    assert len(frames) >= 30
    assert all(number_of(f.image) == f.number for f in frames if (f.number - 1) // 10 > (frame - 1) // 10 + 1)
    assert [f.second for f in frames] == pytest.approx([(f.number - 1) / 10 for f in frames])
    assert video.lost == pytest.approx((40 - len(frames)) / 10)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_packets_that_the_demuxer_passes_over_are_counted(name):
    path = film(name, 120, encoder=IN_ORDER)
    places = packet_places(path)
    video, frames = read(zero(path, places[24][0] - 20, places[27][0] - places[24][0]))
    assert 60 < len(frames) < 120
    assert frames[-1].number == number_of(frames[-1].image) == 120
    assert video.lost == pytest.approx((120 - len(frames)) / 10)


def test_an_avi_keeps_its_numbers_after_a_lost_chunk():
    path = film("a.avi", 40, codec="mjpeg")
    position, size = packet_places(path)[14]
    video, frames = read(zero(path, position - 8, size + 8))
    assert [frame.number for frame in frames] == [number_of(frame.image) for frame in frames]
    assert len(frames) == 39
    assert video.lost == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {}), ("a.avi", {}), ("a.flv", {})]
)
def test_a_file_that_is_cut_short_says_what_is_missing(name, muxer):
    video, frames = read(cut_short(film(name, 60, codec="flv" if "flv" in name else "mpeg4", muxer=muxer), 26))
    assert len(frames) == 25
    assert video.seconds == pytest.approx(2.5)
    assert video.lost == pytest.approx(3.5, abs=0.11)


@pytest.mark.parametrize("starts", [(100, 0), (0, 3600), (2**33 / 90000 - 1, 2**33 / 90000 + 1)], ids=str)
def test_stamps_that_jump_or_wrap_go_on_evenly(starts):
    content = b""
    for part, start in enumerate(starts):
        images = [numbered(20 * part + n + 1) for n in range(20)]
        content += film("part.ts", images, muxer={"output_ts_offset": str(start + 1)}).read_bytes()
    Path("a.MTS").write_bytes(content)
    assert_whole("a.MTS", 40)


def test_a_change_of_resolution():
    parts = [film("part.h264", [numbered(n + 1, width) for n in range(10)]).read_bytes() for width in (96, 128)]
    Path("a.h264").write_bytes(b"".join(parts))
    _, frames = read("a.h264")
    assert [frame.image.shape for frame in frames] == [(64, 96, 3)] * 10 + [(64, 128, 3)] * 10
    assert frames[-1].second == pytest.approx(1.9)


def test_a_raw_stream_with_no_rate_says_that_one_is_assumed(said):
    assert Video(film("a.mjpeg", 5, codec="mjpeg")).rate == 25
    assert "a.mjpeg states no frame rate, so 25 fps is assumed" in said[0]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_frames_are_upright_as_in_opencv(degrees):
    path = rotate(film("a.mp4", 3), degrees)
    image = next(iter(Video(path)))
    assert Video(path).size == image.shape[1::-1]
    assert image.flags.c_contiguous
    assert number_of(np.rot90(image, -degrees // 90)) == 1
    assert np.abs(image.astype(int) - cv2.VideoCapture(str(path)).read()[1]).mean() < 2


@pytest.mark.parametrize("name", ["12:30.mp4", "concat:a.mp4", "100%d.mp4", os.fsdecode(b"caf\xe9.mp4")], ids=ascii)
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_odd_names(name):
    with VideoWriter(Path(name)) as writer:
        for index in range(5):
            writer.write(numbered(index + 1), index / 10)
    assert_whole(name, 5)
    assert start_of(Path(name)).origin == LAST_CHANGE


@pytest.mark.parametrize(("space", "expected"), [("bt709", (50, 71, 210)), ("bt470bg", (53, 60, 198))])
def test_colours_follow_the_files_colour_space(space, expected):
    path = film("a.mp4", [np.full((64, 64, 3), (53, 60, 198), np.uint8)], encoder={"colorspace": space})
    assert next(iter(Video(path)))[32, 32].tolist() == pytest.approx(expected, abs=4)


def test_what_is_no_video_is_refused():
    with pytest.raises(FileNotFoundError, match=r"nowhere\.mp4 is not a file"):
        Video(Path("nowhere.mp4"))
    for content in (b"", b"text" * 100, film("a.mp4").read_bytes()[:5000]):
        Path("a.mp4").write_bytes(content)
        with pytest.raises(ValueError, match=r"a\.mp4 has no frame"):
            Video(Path("a.mp4"))


def test_what_is_written_plays_in_a_browser_with_the_given_times():
    seconds = [0, 0.05, 0.133, 2, 2.1]
    with VideoWriter(Path("a.part")) as writer:
        for index, second in enumerate(seconds):
            writer.write(np.full((33 + index, 51, 3), (200, 60, 20), np.uint8), second)
    content = Path("a.part").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open("a.part") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 52, 34)
    video, frames = read("a.part")
    assert [frame.second for frame in frames] == pytest.approx(seconds)
    assert video.seconds == pytest.approx(2.2)
    assert video.lost == 0
    assert np.abs(frames[-1].image.astype(int) - (200, 60, 20)).max() < 6


def write(path, count):
    with VideoWriter(Path(path)) as writer:
        for index in range(count):
            writer.write(numbered(index), index / 10)


@pytest.mark.parametrize("count", [3, 200])
@pytest.mark.parametrize("short_by", [1, 500, 5000])
def test_a_disk_that_fills_is_an_error_however_late(count, short_by):
    resource = pytest.importorskip("resource")
    write("whole.mp4", count)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("whole.mp4").stat().st_size - short_by, limits[1]))
    try:
        with pytest.raises(OSError, match=rf"a\.mp4 can't be written \({os.strerror(errno.EFBIG)}\).*free space"):
            write("a.mp4", count)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(("name", "count", "cause"), [("no/a.mp4", 1, "folder exists"), ("a.mp4", 0, "no frame")])
def test_a_video_that_is_not_written_is_an_error(name, count, cause):
    with pytest.raises(OSError, match=rf"a\.mp4 .*{cause}"):
        write(name, count)


def test_a_folder_gives_its_videos_in_order_and_lists_the_rest():
    taken = ["1.avi", "2.MTS", "10.m2ts", "a.3gp", "B.flv", "day 2/x.dav", "day 10/x.h264"]
    left = ["day 2/x.THM", "notes.txt"]
    for name in [*taken, *left, "._1.avi", ".Trashes/1.avi"]:
        Path("card", name).parent.mkdir(parents=True, exist_ok=True)
        Path("card", name).touch()
    Path("card/day 2/up").symlink_to("..")
    assert find_videos(Path("card")) == ([Path("card", n) for n in taken], [Path("card", n) for n in left])


def tagged(**tags):
    return film("a.mov", tags=tags, muxer={"movflags": "use_metadata_tags"})


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize("zone", [None, TOKYO])
def test_apples_date_wins_and_keeps_its_offset(zone):
    tags = {"creation_time": "2026-03-05T12:00:00Z", "com.apple.quicktime.creationdate": "2026-03-01T09:00:00+0100"}
    assert start_of(tagged(**tags), zone=zone) == (utc("2026-03-01T08:00"), APPLE_TAG)


@pytest.mark.parametrize(("zone", "expected"), [(None, "2026-03-01T09:00"), (TOKYO, "2026-03-01T00:00")])
def test_a_creation_time_is_utc_unless_a_zone_is_given(zone, expected):
    path = film("a.mp4", tags={"creation_time": "2026-03-01T09:00:00Z"})
    assert start_of(path, zone=zone) == (utc(expected), CREATION_TAG)


@pytest.mark.parametrize("zone", [None, TOKYO])
def test_androids_creation_time_is_the_end_in_utc(zone):
    path = tagged(**{"creation_time": "2026-03-01T09:00:02Z", "com.android.version": "14"})
    assert start_of(path, zone=zone).time == utc("2026-03-01T09:00")


def test_a_latin_1_tag_hides_nothing():
    path = film("a.mp4", tags={"creation_time": "2026-03-01T09:00:00Z", "title": "cafe au lait"})
    path.write_bytes(path.read_bytes().replace(b"cafe au", b"caf\xe9 au"))
    assert start_of(path) == (utc("2026-03-01T09:00"), CREATION_TAG)
    assert_whole(path, 20)


@pytest.mark.parametrize("time", ["1970-01-01T00:00:07Z", "1904-01-01T00:00:00Z", "2001-01-01T00:00:00Z"])
def test_an_epoch_is_not_believed(time):
    path = film("a.mkv", tags={"creation_time": time})
    os.utime(path, (1e9, 1e9))
    assert start_of(path) == (1e9 - 2, LAST_CHANGE)
    assert start_of(path, seconds=5) == (1e9 - 5, LAST_CHANGE)


def test_a_webm_with_no_length_ends_when_it_was_last_changed():
    seconds = browser_seconds(8)
    path = browser_webm("a.webm", len(seconds), seconds)
    os.utime(path, (1e9, 1e9))
    assert start_of(path).time == pytest.approx(1e9 - 8, abs=0.07)


def test_a_fingerprint_follows_the_content_and_not_the_name():
    size = 5 * 2**20
    content = np.random.default_rng(0).bytes(size)

    def fingerprint(name, zeroed=None):
        Path(name).write_bytes(content)
        return Recording.of(Path(name) if zeroed is None else zero(Path(name), zeroed, 8), 0).fingerprint

    assert fingerprint("a.mp4") == fingerprint("b.mp4")
    assert len({fingerprint("a.mp4", offset) for offset in (None, 0, size // 2, size - 8)}) == 4
