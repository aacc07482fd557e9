import math
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from scenes import (
    RATE,
    RETURN,
    Figure,
    background,
    clothes,
    config,
    draw,
    empty,
    ids_of,
    in_order,
    scripted_model,
    together,
    track,
    tracker,
    walk,
    write_video,
)

from ultralytics_reid_plus.core.engine import Engine

SAME_IDS = {0: [1], 1: [2]}


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.usefixtures("reading")
def test_a_video(batch):
    results = scripted_model(RETURN).track(write_video(RETURN), tracker=config(), batch=batch)
    assert ids_of(results, RETURN) == SAME_IDS
    assert all(len(result.reid.embeddings) == len(result.boxes) for result in results)


def test_a_per_frame_loop():
    assert track(RETURN) == SAME_IDS


@pytest.mark.parametrize(("task", "part"), [("seg", "masks"), ("pose", "keypoints")])
def test_masks_and_poses_stay_with_their_boxes(task, part):
    results = scripted_model(RETURN, f"yolo11n-{task}.yaml").track(write_video(RETURN), tracker=config())
    assert ids_of(results, RETURN) == SAME_IDS
    lefts = getattr(results[-1], part).data[:, 0, 0]
    assert lefts.tolist() == pytest.approx(results[-1].boxes.xyxy[:, 0].tolist(), abs=5)


def test_oriented_boxes_return_at_another_angle():
    def paint(rows):
        image = background().copy()
        for x, y, width, _, angle, _, _ in rows:
            turn = cv2.getRotationMatrix2D((20, 50), -math.degrees(angle + (math.pi / 2 if width > 40 else 0)), 1)
            turn[:, 2] += (x - 20, y - 50)
            cv2.warpAffine(clothes(int(y > 120)), turn, image.shape[1::-1], image, borderMode=cv2.BORDER_TRANSPARENT)
        return image

    first = [[[x, 100, 40, 100, 0.2, 0.9, 2]] for x in np.linspace(80, 160, 20)]
    again = [
        [[x, 100, 100, 40, -1.1 - math.pi / 2, 0.9, 2], [x - 200, 140, 40, 100, 0.2, 0.9, 2]] for x in range(300, 320)
    ]
    script = first + empty(5) + again
    results = scripted_model(script, "yolo11n-obb.yaml").track(write_video(script, paint=paint), tracker=config())
    assert results[0].obb.id.tolist() == [1]
    assert results[-1].obb.id.tolist() == [1, 2]
    assert results[-1].obb.xywhr[0].tolist() == pytest.approx(again[-1][0][:5], abs=1e-4)
    assert len(results[-1].reid.embeddings) == 2


@pytest.mark.parametrize(("max_age", "ids"), [(9, [1]), (7, [1, 2])])
def test_time_follows_the_files_rate_and_vid_stride(max_age, ids):
    script = walk(0, 100, 200, 2) + empty(8) + walk(0, 300, 400, 2)
    fed = script[1::2]
    results = scripted_model(fed).track(write_video(script), tracker=config(max_age=max_age), vid_stride=2)
    assert ids_of(results, fed) == {0: ids}


def test_a_loop_says_once_that_it_assumes_30_fps(said):
    track(RETURN[:5], frame_rate="auto")
    assert len(said) == 1
    assert "30 fps is assumed" in said[0]


def test_a_stream_that_drops_frames_runs_on_the_monotonic_clock(monkeypatch):
    class Time:
        perf_counter = iter(range(0, 100_000, 100)).__next__
        time = float

    monkeypatch.setattr("ultralytics_reid_plus.core.clock.time", Time)
    Path("one.streams").write_text(write_video(walk(0, 100, 100, 200)))
    model = scripted_model([])
    stream = model.track("one.streams", tracker=config(), stream=True)
    next(stream), next(stream)
    stream.close()
    assert model.predictor.trackers[0].pipeline._clock.last.step == 100


def test_each_stream_has_its_own_tracker():
    scripts = [RETURN, walk(2, 400, 100, 9)]
    Path("two.streams").write_text("\n".join(write_video(s, f"{n}.avi") for n, s in enumerate(scripts)))
    model = scripted_model([frame for pair in zip(*scripts, strict=True) for frame in pair])
    results = model.track("two.streams", tracker=config(), stream_buffer=True)
    assert ids_of(results[0::2], scripts[0]) == SAME_IDS
    assert ids_of(results[1::2], scripts[1]) == {2: [1]}
    assert model.predictor.trackers[1].pipeline._clock.last.step == pytest.approx(1 / RATE)


def test_a_batch_of_streams_is_tracked_in_one_pass_and_each_frame_once(monkeypatch):
    passes, step = [], Engine.step
    Path("two.streams").write_text("\n".join(write_video(walk(n, 60, 160, 2), f"{n}.avi") for n in range(2)))
    model = scripted_model(
        [frame for pair in zip(walk(0, 60, 160, 2), walk(1, 60, 160, 2), strict=True) for frame in pair]
    )
    tracker()  # which rehearses
    monkeypatch.setattr(
        Engine, "step", lambda own, streams, *more: passes.append(len(streams)) or step(own, streams, *more)
    )
    results = model.track("two.streams", tracker=config(), stream_buffer=True)
    assert passes == [2] * (len(results) // 2)
    assert [event.kind for result in results for event in result.reid.events] == ["arrived"] * 2


def test_the_same_file_gives_the_same_rows_on_a_second_call():
    model, video = scripted_model(RETURN * 2), write_video(RETURN)
    first, second = ([r.boxes.data.tolist() for r in model.track(video, tracker=config())] for _ in range(2))
    assert first == second


def test_embeddings_are_unit_vectors_that_follow_their_rows():
    result = scripted_model(RETURN).track(write_video(RETURN), tracker=config())[-1]
    one, two = result.reid.embeddings
    assert np.linalg.norm([one, two], axis=1) == pytest.approx([1, 1], abs=1e-5)
    assert one @ two < 0.7
    assert result.reid.names == [None, None]
    assert np.isnan(result.reid.similarity).all()
    for index in (1, -1, [1], slice(1, None), torch.tensor([False, True]), np.array([1])):
        np.testing.assert_array_equal(result[index].reid.embeddings, [two])
    for moved in (result.cpu(), result.numpy(), result.to("cpu"), pickle.loads(pickle.dumps(result))):
        np.testing.assert_array_equal(moved.reid.embeddings, [one, two])
    assert len(list(result)) == 2


def test_a_held_box_is_hidden_and_weak_boxes_pass_through_as_with_stock():
    script = [[], [Figure(0, 100, score=0.15)], *walk(0, 100, 120, 1), *empty(5), *walk(1, 300, 320, 1, score=0.35)]
    results = scripted_model(script).track(write_video(script), tracker=config())
    assert not results[1].boxes.is_track
    assert results[1].reid.embeddings == [None]
    assert len(results[-10].boxes) == 0
    assert results[-8].boxes.id.tolist() == [2]


def test_a_sure_box_that_resembles_nobody_known_is_shown_at_once():
    script = walk(0, 100, 120, 1) + empty(5) + walk(1, 300, 320, 1)
    assert scripted_model(script).track(write_video(script), tracker=config())[-10].boxes.id.tolist() == [2]


def test_a_late_correction_is_reported_in_merged():
    def paint(figures):  # the figure returns at the frame's edge, behind a wall that hides all but its top
        image = draw(figures)
        if figures and figures[0].x < 18:
            image[95:] = background()[95:]
        return image

    script = walk(0, 100, 200, 2) + empty(5) + walk(0, 10, 110, 5)
    results = scripted_model(script).track(write_video(script, paint=paint), tracker=config())
    assert ids_of(results, script) == {0: [1, 2, 1]}
    (corrected,) = (result for result in results if result.reid.merged)
    assert corrected.reid.merged == {2: 1}
    assert corrected.boxes.id.tolist() == [1]


def test_callbacks_do_not_stack_and_are_silent_for_others():
    script = walk(0, 100, 200, 2)
    model, image = scripted_model(script), draw(script[0])
    model.track(image, tracker=config())
    counts = {event: len(callbacks) for event, callbacks in model.callbacks.items()}
    assert not hasattr(model.track(image, tracker="botsort.yaml")[0], "reid")
    assert hasattr(model.track(image, tracker=config())[0], "reid")
    assert not hasattr(model.predict(image)[0], "reid")
    assert counts == {event: len(callbacks) for event, callbacks in model.callbacks.items()}


def test_class_names_are_the_detectors():
    script = together(walk(0, 100, 120, 1, cls=0), walk(1, 300, 320, 1, cls=1))
    model = scripted_model(script)
    model.model.names = {0: "feeder", 1: "squirrel"}
    result = model.track(write_video(script), tracker=config(reid_classes=["squirrel"]))[-1]
    assert in_order([vector is None for vector in result.reid.embeddings]) == [True, False]


def test_reid_follows_the_boxes_however_they_are_changed():
    figures = [Figure(0, 100), Figure(1, 200), Figure(2, 300)]
    (result,) = scripted_model([figures]).track(draw(figures), tracker=config())
    vectors = np.array(result.reid.embeddings)
    np.testing.assert_array_equal(result[::-1].reid.embeddings, vectors[::-1])
    result.update(boxes=result.boxes.data[[2, 0]] + torch.tensor([5, 5, 5, 5, 0, 0, 0]))
    np.testing.assert_array_equal(result.reid.embeddings, vectors[[2, 0]])
    result.boxes = result.boxes[1:]
    np.testing.assert_array_equal(result.reid.embeddings, vectors[:1])
