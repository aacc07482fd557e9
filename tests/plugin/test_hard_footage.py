"""What breaks trackers in the field, each through real `model.track`."""

import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest
import torch
from models import write_onnx
from processes import HELPERS, run
from scenes import (
    RATE,
    RETURN,
    Figure,
    background,
    boxes,
    config,
    draw,
    empty,
    ids_of,
    play,
    scripted_model,
    together,
    track,
    tracker,
    walk,
    write_video,
)
from ultralytics import RTDETR, YOLO
from ultralytics.engine.results import Boxes
from ultralytics.utils import ASSETS

from ultralytics_reid_plus.common import limits

PAIR = together(walk(0, 60, 420, 8), walk(1, 420, 60, 8, y=135))
BOTH = {0: [1], 1: [2]}


def by_frame(paint):
    """A painter that also gets the frame's number."""
    numbers = iter(range(10**6))
    return lambda figures: paint(figures, next(numbers))


def test_behind_a_wide_sign_for_four_seconds():
    script = [[f for f in figures if not 160 < f.x < 320] for figures in walk(0, 60, 420, 9)]
    assert track(together(script, walk(1, 440, 440, 9, y=170, height=60))) == BOTH


def test_away_for_five_minutes():
    script = walk(0, 100, 470, 1) + [[]] * 300 + together(walk(1, 300, 400, 1), walk(0, 60, 160, 1))
    assert ids_of(scripted_model(script).track(write_video(script, rate=1), tracker=config()), script) == BOTH


def test_the_camera_pans_away_and_back():
    world = cv2.GaussianBlur(background(1, 1400, 240), (0, 0), 1)
    lefts = [*[0] * 20, *range(0, 800, 20), *[800] * 20, *range(800, 0, -20), *[0] * 10]
    script = [[Figure(who, x - left) for who, x in enumerate((200, 300)) if x - left > 10] for left in lefts]
    assert track(script, by_frame(lambda figures, n: draw(figures, world[:, lefts[n] : lefts[n] + 480]))) == BOTH


def test_a_cut_to_a_shot_in_which_they_have_changed_places():
    script = together(walk(0, 150, 150, 2), walk(1, 330, 330, 2)) + together(walk(0, 330, 330, 2), walk(1, 150, 150, 2))
    assert track(script, by_frame(lambda figures, n: draw(figures, background(n // 20)))) == BOTH


@pytest.mark.parametrize(
    ("persist", "gallery", "ids"), [(True, None, [2, 1]), (False, "g.db", [2, 1]), (False, None, [1, 2])]
)
@pytest.mark.parametrize("one_call", [False, True])
@pytest.mark.usefixtures("reading")
def test_one_recording_in_several_files(persist, gallery, ids, one_call):
    parts = [together(walk(0, 60, 150, 2), walk(1, 420, 330, 2)), together(walk(1, 330, 300, 1), walk(0, 150, 180, 1))]
    Path("parts").mkdir()
    files = [write_video(part, f"parts/{number}.avi") for number, part in enumerate(parts)]
    model, file = scripted_model(parts[0] + parts[1]), config(gallery=gallery)
    for source in ["parts"] if one_call else files:
        results = model.track(source, tracker=file, persist=persist)
    assert ids_of(results[-10:], parts[1]) == {1: ids[:1], 0: ids[1:]}


def test_reset_under_persist_starts_again():
    script = [*PAIR[:10], *walk(1, 300, 300, 1)]
    model, file = scripted_model(script), config()
    for number, figures in enumerate(script):
        if number == 10:
            model.predictor.trackers[0].reset()
        (result,) = model.track(draw(figures), tracker=file, persist=True)
    assert result.boxes.id.tolist() == [1]
    assert model.predictor.trackers[0].lost_stracks == []


def test_black_frames_and_frames_without_detections(said):
    script = empty(2) + PAIR[:20] + [[]] + PAIR[21:]
    assert track(script, lambda figures: draw(figures) * bool(figures)) == BOTH
    assert said == []


def test_the_resolution_changes():
    def doubled(f):
        return Figure(f.who, 2 * f.x, 2 * f.y, width=80, height=200)

    fed = PAIR[:25] + [list(map(doubled, figures)) for figures in PAIR[25:]]
    model, file = scripted_model(fed), config(frame_rate=RATE, with_reid=False)
    images = (cv2.resize(draw(figures), None, fx=1 + (n >= 25), fy=1 + (n >= 25)) for n, figures in enumerate(PAIR))
    assert ids_of([model.track(image, tracker=file, persist=True)[0] for image in images], PAIR) == BOTH


def read_only(image):
    image.flags.writeable = False
    return image


@pytest.mark.parametrize("through", [track, lambda script, paint: play(script, paint=paint)], ids=["track", "update"])
@pytest.mark.parametrize(
    "form",
    [
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
        read_only,
    ],
    ids=["grey", "bgra", "read-only"],
)
def test_other_kinds_of_frame(form, through, said):
    assert through(RETURN, lambda figures: form(draw(figures))) == BOTH
    assert said == []


@pytest.mark.parametrize("when", [10, 33, 39])
def test_night_vision_comes_on_while_they_are_on_screen(when):
    def paint(figures, number):
        grey = cv2.cvtColor(cv2.cvtColor(draw(figures), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        return draw(figures) if not when <= number < 70 else grey // 2 + 30

    assert track(PAIR, by_frame(paint)) == BOTH


def test_a_live_stream_stalls_and_then_drops_frames_unevenly(monkeypatch):
    whole = together(walk(0, 40, 440, 20), walk(1, 440, 340, 20, y=170, height=60))
    kept = [*range(30), *np.cumsum([110, 1, 7, 2, 1, 12, 3, 1, 9, 1, 1, 5, 1]).tolist()]
    times = (number / RATE for number in kept)
    monkeypatch.setattr(
        "ultralytics_reid_plus.core.clock.time", SimpleNamespace(perf_counter=times.__next__, time=float)
    )
    assert track([whole[number] for number in kept], frame_rate="live") == BOTH


def test_bad_boxes_and_empty_masks():
    bad = [[0, 0, 0, 0, 0.9, 0], [900, 900, 990, 990, 0.9, 0], [np.nan, 0, 50, 50, 0.9, 0]]
    script = [[*bad, figure, figure] for (figure,) in walk(0, 20, 20, 1)]  # at the left edge, its mask is all zeros
    results = scripted_model(script, "yolo11n-seg.yaml").track(write_video(walk(0, 20, 20, 1)), tracker=config())
    assert [result.boxes.id.tolist() for result in results] == [[1]] * 10
    assert not results[-1].masks.data.any()
    assert results[-1].plot().shape == (240, 480, 3)


def test_an_onnx_detector(data, osnet):
    exported = YOLO(shutil.copyfile(data("models/yolo11n.pt"), "mine.pt")).export(format="onnx", simplify=False)
    model, file = YOLO(exported, task="detect"), config(model=str(osnet))
    first, _, last = (model.track(ASSETS / "bus.jpg", tracker=file, persist=True)[0] for _ in range(3))
    assert len(first.boxes) >= 3
    assert first.boxes.id.tolist() == last.boxes.id.tolist()


def test_rt_detr():
    script, model = walk(0, 100, 120, 0.3), RTDETR("rtdetr-l.yaml")
    rows = (torch.tensor([figure.row], dtype=torch.float32) for (figure,) in script)
    model.add_callback("on_predict_postprocess_end", lambda predictor: predictor.results[0].update(boxes=next(rows)))
    results = model.track(write_video(script), tracker=config(), imgsz=160, verbose=False)
    assert ids_of(results, script) == {0: [1]}
    assert results[-1].reid.embeddings[0] is not None


def test_the_encoder_is_the_users_own_classifier():
    torch.manual_seed(0)
    torch.save({"model": YOLO("yolo11n-cls.yaml").model.eval(), "train_args": {"imgsz": 32}}, "mine.pt")
    assert track(PAIR, model="mine.pt") == BOTH


def test_one_model_alternates_between_ours_a_stock_tracker_and_predict():
    model, video, ours = scripted_model(RETURN * 4), write_video(RETURN), config()
    assert ids_of(model.track(video, tracker=ours, persist=True), RETURN) == BOTH
    assert not any(result.boxes.is_track or hasattr(result, "reid") for result in model.predict(video))
    assert ids_of(model.track(video, tracker="botsort.yaml"), RETURN)[0] == [1, 2]
    assert ids_of(model.track(video, tracker=ours), RETURN) == BOTH


def test_in_forked_and_spawned_workers():
    Path("main.py").write_text(f"""
import multiprocessing, sys
sys.path.insert(0, {str(HELPERS)!r})
from scenes import *

def work(name):
    print(name, track(RETURN, model="model.onnx", gallery="home.db"), flush=True)

if __name__ == "__main__":
    print("parent", play(RETURN[:20], ours := tracker(model="model.onnx", gallery="home.db")), flush=True)
    ours.pipeline.session.flush()
    for method in {{"fork", "spawn"}} & set(multiprocessing.get_all_start_methods()):
        worker = multiprocessing.get_context(method).Process(target=work, args=(method,))
        worker.start()
        worker.join(120)
        assert worker.exitcode == 0
""")
    write_onnx("model.onnx")
    output = run("python", "main.py")
    assert "parent {0: [1]}" in output
    assert output.count(" {0: [1], 1: [2001]}") == 2


def test_threads_and_file_handles_do_not_pile_up():
    model, video = scripted_model([]), write_video(RETURN[:2])
    file = config(model=write_onnx("model.onnx"), gallery="home.db", dev=True)

    def after(calls):
        for _ in range(calls):
            model.track(video, tracker=file)
        return np.array([threading.active_count(), psutil.Process().num_threads(), len(psutil.Process().open_files())])

    before = after(3)
    assert (after(30) <= before).all()


def test_a_frame_past_a_limit_warns_and_the_stream_goes_on(monkeypatch, said):
    monkeypatch.setattr(limits, "BOXES", 5)
    monkeypatch.setattr(limits, "TRACKS", 8)
    ours, friend = tracker(hold=0), Figure(0, 100)
    for number in range(6):
        clutter = [[200 + 25 * n, 35 * number, 210 + 25 * n, 35 * number + 5, 0.6, n + 10 * number] for n in range(9)]
        rows = ours.update(Boxes(np.array([*clutter, friend.row]), (240, 480)), draw([friend]))
        assert len(rows) == 5
        assert len(ours.tracked_stracks + ours.lost_stracks) <= 8
    huge = np.broadcast_to(np.uint8(0), (20_000, 20_000, 3))
    assert ours.update(boxes([friend]), huge)[:, 4].tolist() == rows[rows[:, 7] == 9, 4].tolist()
    assert ["over 5 boxes" in said[0], "over 16384 pixels" in said[1]] == [True, True]


def test_settings_past_a_limit_are_refused_at_once():
    nested = ["person"] * 9
    for _ in range(12):
        nested = [nested] * 9  # as a few lines of YAML aliases make it
    for value, message in ((nested, "class names or numbers"), (["person"] * 5000, "may have 2000")):
        with pytest.raises(ValueError, match=message):
            tracker(reid_classes=value)
