import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from models import write_onnx
from scenes import (
    CAR,
    CAT,
    DOG,
    RATE,
    RETURN,
    TINY,
    Figure,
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
from ultralytics import YOLO

from ultralytics_reid_plus.appearance.runtimes.onnx_runtime import OnnxRuntime


@pytest.fixture
def passes(monkeypatch):
    """The size of each batch that reaches ONNX Runtime."""
    sizes, run = [], OnnxRuntime.__call__
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda self, batch: sizes.append(len(batch)) or run(self, batch))
    return sizes


def test_each_class_has_its_model_and_a_track_follows_its_majority():
    script = [
        [Figure(0, 100), Figure(1, 250, cls=DOG if n % 4 == 3 else CAT), Figure(2, 400, cls=CAR)] for n in range(30)
    ]
    models = {"cat": {"model": write_onnx("cats.onnx"), "mean": 0.5}, "default": "colour"}
    results = scripted_model(script).track(write_video(script), tracker=config(model=models))
    assert ids_of(results, script) == {0: [1], 1: [2], 2: [3]}
    assert {tuple(map(len, result.reid.embeddings)) for result in results} == {(750, 12, 750)}


def test_a_new_majority_keeps_the_id_and_changes_the_model():
    script = walk(0, 100, 110, 0.3, cls=DOG) + walk(0, 110, 200, 2, cls=CAT) + empty(5) + walk(0, 300, 350, 1, cls=CAT)
    models = {"cat": write_onnx("cats.onnx"), "dog": "colour"}
    results = scripted_model(script).track(write_video(script), tracker=config(model=models))
    assert ids_of(results, script) == {0: [1]}
    assert [len(results[n].reid.embeddings[0]) for n in (0, -1)] == [750, 12]


def test_auto_is_not_loaded_for_classes_that_never_come(said):
    assert play(RETURN, tracker(model={"person": "colour"})) == {0: [1], 1: [2]}
    assert said == []


def test_mistakes_in_the_mapping_are_named():
    with pytest.raises(ValueError, match=r"'model' has 'cats'.*Did you mean 'cat'"):
        tracker(model={"cats": "colour"}).update(boxes([]), draw([]))
    with pytest.raises(ValueError, match=r"no key 'means'\. Did you mean 'mean'"):
        tracker(model={"cat": {"model": "colour", "means": 0}})


def test_all_streams_share_one_model_and_one_forward_pass(passes):
    scripts = [together(walk(n, 100, 200, 3), walk(n + 3, 400, 300, 3)) for n in range(3)]
    Path("all.streams").write_text("\n".join(write_video(script, f"{n}.avi") for n, script in enumerate(scripts)))
    model = scripted_model([frame for frames in zip(*scripts, strict=True) for frame in frames])
    per_batch = []
    model.add_callback("on_predict_batch_start", lambda _: passes.clear())
    model.add_callback("on_predict_batch_end", lambda _: per_batch.append(list(passes)))
    results = model.track("all.streams", tracker=config(model=write_onnx("model.onnx")), stream_buffer=True)
    assert per_batch[0] == [6]
    assert max(map(len, per_batch)) == 1
    assert [ids_of(results[n::3], scripts[n]) for n in range(3)] == [{n: [1], n + 3: [2]} for n in range(3)]
    assert len({id(e.model) for t in model.predictor.trackers for e in t.pipeline.encoders.loaded.values()}) == 1


def test_a_second_call_loads_nothing(monkeypatch):
    model, file = scripted_model(RETURN), config(model=write_onnx("model.onnx"))
    model.track(draw(RETURN[0]), tracker=file)
    monkeypatch.setattr(OnnxRuntime, "__init__", None)
    assert len(model.track(draw(RETURN[1]), tracker=file)[0].reid.embeddings[0]) == 12


def test_models_in_two_threads_share_no_tracking_state():
    scripts, file = [RETURN, walk(1, 300, 100, 4) + empty(4) + walk(0, 100, 200, 1)], config(model=write_onnx("m.onnx"))
    jobs = [(scripted_model(script), write_video(script, f"{n}.avi")) for n, script in enumerate(scripts)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda job: job[0].track(job[1], tracker=file), jobs))
    assert list(map(ids_of, results, scripts)) == [{0: [1], 1: [2]}, {1: [1], 0: [2]}]


@pytest.mark.parametrize(("fixed", "count"), [(1, 2), (16, 14), (16, 17)])
def test_a_fixed_batch_takes_any_number_of_boxes(fixed, count, passes):
    crowd = [Figure(n, 30 + 50 * (n % 9), 60 + 115 * (n // 9)) for n in range(count)]
    model, file = scripted_model([crowd] * 30), config(model=write_onnx("m.onnx", fixed, rigid=True), frame_rate=RATE)
    model.track(draw(crowd), tracker=file, persist=True)
    passes.clear()
    *_, last = (model.track(draw(crowd), tracker=file, persist=True)[0] for _ in range(29))
    assert last.boxes.id.tolist() == list(range(1, count + 1))
    assert all(vector is not None for vector in last.reid.embeddings)
    assert set(passes) == {fixed}
    assert sum(passes) <= (20 + count) * 3 + 2 * fixed  # padding is paid for from the crop rate


@pytest.mark.parametrize("fault", ["raises", "nan"])
def test_an_encoder_that_fails_on_a_frame_ends_nothing(fault, monkeypatch, said):
    file, run, calls = write_onnx("model.onnx"), OnnxRuntime.__call__, iter(range(1000))
    tracker(model=file)

    def flaky(self, batch):
        if next(calls) not in (0, 3):
            return run(self, batch)
        return 1 / 0 if fault == "raises" else run(self, batch) * np.nan

    monkeypatch.setattr(OnnxRuntime, "__call__", flaky)
    said.clear()
    assert track(RETURN, model=file) == {0: [1], 1: [2]}
    assert len(said) == 1


@pytest.mark.parametrize("detector", ["yolo11n.pt", "yolo26n.pt"])
def test_the_detectors_own_features_tell_people_apart(detector, data):
    model, video = YOLO(data(f"models/{detector}")), data("sequences/PETS09-S2L1/video.mp4")
    stream = model.track(video, tracker=config(model="detector"), classes=[0], stream=True, verbose=False, batch=2)
    first, *_, last = islice(stream, 8)
    stream.close()
    before, after = (dict(zip(r.boxes.id.tolist(), r.reid.embeddings, strict=True)) for r in (first, last))
    similarity = np.array([[before[a] @ after[b] for b in (1, 2, 3)] for a in (1, 2, 3)])
    assert similarity.diagonal().max() < 0.9999
    assert similarity.argmax(axis=1).tolist() == [0, 1, 2]


def test_an_exported_detector_has_no_features_to_give():
    exported = YOLO(shutil.copy(TINY, ".")).export(format="torchscript", imgsz=32, verbose=False)
    with pytest.raises(ValueError, match="needs a YOLO detector in PyTorch form"):
        YOLO(exported, task="detect").track(draw([]), tracker=config(model="detector"))
