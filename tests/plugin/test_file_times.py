"""`model.track` on files whose rate and length OpenCV can only guess."""

import os
from pathlib import Path

import pytest
from scenes import Figure, config, draw, scripted_model
from videos import browser_seconds, browser_webm, film

from ultralytics_reid_plus.formats.video import Video

SECONDS = browser_seconds(8)


def stay(seconds, first, last):
    return [[Figure(0, 200 + second)] if first <= second <= last else [] for second in seconds]


def events(source, script, stride=1, batch=1, **settings):
    model = scripted_model(script[stride - 1 :: stride])
    results = model.track(str(source), tracker=config(**settings), vid_stride=stride, batch=batch)
    return [event for result in results for event in result.reid.events]


def webm(script, name="a.webm"):
    return browser_webm(name, [draw(figures) for figures in script], SECONDS)


@pytest.mark.parametrize(("stride", "batch"), [(1, 1), (1, 4), (1, 7), (2, 1), (3, 2), (7, 1)])
@pytest.mark.usefixtures("reading")
def test_a_browsers_webm_gives_one_visit_of_its_true_length(stride, batch):
    script = stay(SECONDS, 0, 6)
    path = webm(script)
    os.utime(path, (1e9, 1e9))
    arrived, left = events(path, script, stride, batch)
    seen = [second for second in SECONDS[stride - 1 :: stride] if second <= 6]
    assert (arrived.kind, left.kind) == ("arrived", "left")
    assert left.seconds == pytest.approx(seen[-1] - seen[0])
    assert left.time == pytest.approx(1e9 - 8 + seen[-1], abs=0.07)


@pytest.mark.usefixtures("reading")
def test_the_end_of_each_file_of_a_folder_is_seen():
    script = stay(SECONDS, 1, 7)
    for name in "ab":
        webm(script, f"card/{name}.webm")
    found = events("card", script * 2)
    assert [(event.kind, event.camera) for event in found] == [(k, c) for c in "ab" for k in ("arrived", "left")]
    assert [event.seconds for event in found[1::2]] == pytest.approx([6, 6], abs=0.2)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_rate_that_changes_is_followed(name):
    seconds = [n / 20 for n in range(40)] + [2 + n / 5 for n in range(21)]
    script = stay(seconds, 0, 4)
    path = film(name, [draw(figures) for figures in script], 20, seconds=seconds)
    assert events(path, script)[-1].seconds == pytest.approx(4)


def test_a_configured_rate_wins_for_a_time_lapse():
    script = stay(SECONDS, 0, 6)
    assert events(webm(script), script, frame_rate=2)[-1].seconds == pytest.approx((sum(map(len, script)) - 1) / 2)


@pytest.mark.usefixtures("reading")
def test_timestamps_that_cant_be_read_give_a_warning_and_the_stated_rate(monkeypatch, said):
    def refuse(self, packets):
        raise ValueError("it has no video stream of a known codec")

    script = stay([n / 10 for n in range(31)], 0, 3)
    path = film(Path("a.mp4"), [draw(figures) for figures in script])
    monkeypatch.setattr(Video, "_probe", refuse)
    assert events(path, script)[-1].seconds == pytest.approx(3)
    assert sum("can't read the timestamps of a.mp4, so its frames count as 10" in line for line in said) == 1
