"""Where the files of a source end, and what is stored and told there."""

from pathlib import Path

import cv2
import pytest
from scenes import Figure, config, draw, empty, scripted_model, walk, write_video
from videos import damage, film

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.formats.video import Video
from ultralytics_reid_plus.tracker.pipeline import Pipeline

pytestmark = pytest.mark.usefixtures("reading")
STAY = walk(0, 100, 140, 2)
STILL = [[Figure(0, 100)]] * 54


@pytest.fixture
def ends(monkeypatch):
    """The camera and the number of frames tracked at each call of `end_file`."""
    found, end_file = [], Pipeline.end_file

    def noted(pipeline):
        found.append((pipeline.camera, pipeline.stream.frames))
        return end_file(pipeline)

    monkeypatch.setattr(Pipeline, "end_file", noted)
    return found


def damaged(name, frame=19):
    images = [draw([Figure(0, 100)])] * 40
    return str(damage(film(name, images, encoder={"bf": "0"}), frame))


def told(results):
    return [(event.kind, event.camera) for result in results for event in result.reid.events]


def visits(*cameras):
    return [(kind, camera) for camera in cameras for kind in ("arrived", "left")]


def test_a_file_is_opened_once_and_its_visits_are_stored_with_their_frames(monkeypatch):
    opened, times = [], Video.times
    monkeypatch.setattr(Video, "times", lambda video: opened.append(video) or times(video))
    script = STAY + empty(0.5) + walk(1, 400, 360, 2)
    scripted_model(script).track(write_video(script), tracker=config(gallery="g.db", hold=0))
    with Gallery("g.db") as gallery:
        assert [(s.first_frame, s.last_frame) for s in gallery.sightings()] == [(1, 20), (26, 45)]
    assert len(opened) == 1


@pytest.mark.parametrize(("stride", "batch", "persist"), [(1, 1, False), (3, 4, False), (1, 4, True)])
def test_each_file_of_a_list_ends_after_its_last_frame(stride, batch, persist, ends, said):
    Path("all.txt").write_text("\n".join([write_video(STAY, "a.avi"), write_video(STAY, "b.avi")]))
    fed = STAY[stride - 1 :: stride]
    results = scripted_model(fed * 2).track(
        "all.txt", tracker=config(), vid_stride=stride, batch=batch, persist=persist
    )
    assert ends == [("a", len(fed)), ("b", len(fed) * (1 + persist))]
    assert told(results[: len(fed)]) == visits("a")
    assert told(results[len(fed) :]) == visits("b")
    assert not said


@pytest.mark.parametrize("last_is_broken", [False, True])
def test_a_folder_of_images_ends_its_visits_and_no_file(last_is_broken, ends):
    Path("door").mkdir()
    for number, figures in enumerate(STAY):
        cv2.imwrite(f"door/{number:02}.jpg", draw(figures))
    if last_is_broken:
        Path("door/19.jpg").write_text("no picture")
    assert told(scripted_model(STAY).track("door", tracker=config(frame_rate=10), persist=True)) == visits("door")
    assert not ends


def test_a_loop_that_is_broken_off_ends_no_file(ends, said):
    model = scripted_model(STAY)
    results = model.track(write_video(STAY), tracker=config(), stream=True)
    for _ in STAY[:-1]:
        next(results)
    results.close()
    assert [event.kind for event in model.predictor.trackers[0].close()] == ["left"]
    assert not ends
    assert not said


@pytest.mark.parametrize("batch", [1, 4])
def test_a_bad_packet_is_told_and_is_no_end_of_its_file(batch, ends, said):
    damaged("card/a.mp4")
    write_video(STAY[:18], "card/b.avi")
    damaged("card/c.mp4")
    results = scripted_model(STILL).track("card", tracker=config(), batch=batch)
    assert ends == [("b", 18)]
    assert told(results) == visits("a", "b", "c")
    for name, warning in zip("ac", said, strict=True):
        assert f"only 18 of the 40 frames of {name}.mp4: it stopped at 1.7 s with 2.2 s left" in warning
        assert "'reidplus track' reads on" in warning


def test_a_loop_gets_the_events_after_a_bad_packet_from_close():
    model = scripted_model(STILL)
    assert told(model.track(damaged("a.mp4"), tracker=config(), stream=True)) == [("arrived", "a")]
    assert [event.kind for event in model.predictor.trackers[0].close()] == ["left"]


def test_a_file_that_gives_no_frame_is_named(ends, said):
    damaged("card/a.mp4", 1)
    write_video(STAY[:3], "card/b.avi")
    damaged("card/c.mp4", 1)
    scripted_model(STAY).track("card", tracker=config())
    assert ends == [("b", 3)]
    assert [f"read no frame of {name}.mp4" in line for name, line in zip("ac", said, strict=True)] == [True, True]
