import csv
from pathlib import Path
from types import SimpleNamespace

import pytest
from models import write_onnx
from processes import HELPERS, python
from scenes import RETURN, config, draw, play, scripted_model, tracker, walk, write_video
from ultralytics.data.loaders import LoadImagesAndVideos
from ultralytics.engine.predictor import BasePredictor
from ultralytics.engine.results import Results

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance import pool
from ultralytics_reid_plus.appearance.camera_motion import CameraMotion
from ultralytics_reid_plus.core.identity.stage import IdentityStage
from ultralytics_reid_plus.core.motion import features
from ultralytics_reid_plus.plugin.sources import source_names
from ultralytics_reid_plus.profiling.meter import STAGES

SHORT = walk(0, 100, 120, 0.4)


def saved(pattern="results/*/*.csv"):
    (path,) = Path().glob(pattern)
    return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(path.read_text().splitlines())]


def summaries(capsys):
    return capsys.readouterr().out.count("Bottleneck")


@pytest.mark.parametrize(
    ("stage", "owner", "name"),
    [
        ("between_frames", LoadImagesAndVideos, "__next__"),
        ("detection", BasePredictor, "inference"),
        ("camera_motion", CameraMotion, "measure"),
        ("quality_filter", pool, "sharpness"),
        ("extractor", ReIDPlus, "predict_batch"),
        ("association", features, "of_tracks"),
        ("matcher", IdentityStage, "identify"),
        ("rendering", Results, "plot"),
        ("other", Results, "__getitem__"),
    ],
)
def test_a_delay_shows_in_its_stage_and_in_no_other(stage, owner, name, monkeypatch):
    clock, original = SimpleNamespace(now=0.0), getattr(owner, name)

    def delayed(*args, **kwargs):
        clock.now += 0.25
        return original(*args, **kwargs)

    monkeypatch.setattr(
        "ultralytics_reid_plus.profiling.profiler.time", SimpleNamespace(perf_counter=lambda: clock.now)
    )
    monkeypatch.setattr(owner, name, delayed)
    scripted_model(SHORT).track(write_video(SHORT), tracker=config(dev=True), save=True, project=Path("out").absolute())
    sums = {own: sum(row[f"{own}_ms"] for row in saved()) for own in (*STAGES, "other", "total")}
    assert {own for own, milliseconds in sums.items() if milliseconds} == {stage, "total"}
    assert sums["total"] == sums[stage] == pytest.approx(1000 * clock.now, abs=250 * (stage == "between_frames"))


def test_counters():
    script = [*RETURN, *[[]] * 40]
    file = config(dev=True, results_dir="mine", max_tracks=1, model=write_onnx("m.onnx", 4, rigid=True))
    scripted_model(script).track(write_video(script, "My Shop.avi"), tracker=file, batch=2)
    rows = saved("mine/My Shop/*.csv")
    sums = {key: sum(row[key] for row in rows) for key in rows[0]}
    assert [row["frame"] for row in rows] == list(range(1, 131))
    assert sums["boxes"] == sums["crops_encoded"] + sums["crops_skipped"] == 60
    assert (sums["crops_encoded"] + sums["padding"]) % 4 == 0 < sums["padding"]
    assert (sums["ids_restored"], sums["evictions"], rows[-1]["registry_size"], sums["warmup"]) == (1, 1, 1, 2)
    assert all(
        sum(row[f"{s}_ms"] for s in (*STAGES, "other")) == pytest.approx(row["total_ms"], abs=0.01) for row in rows
    )


@pytest.mark.parametrize("persist", [False, True])
def test_each_run_prints_once_and_others_never(persist, capsys):
    model, video, file = scripted_model(SHORT * 9), write_video(SHORT), config(profile=True)
    for _ in range(2):
        model.track(video, tracker=file, persist=persist)
        assert summaries(capsys) == 1
    counts = {event: len(callbacks) for event, callbacks in model.callbacks.items()}
    model.predict(video)
    model.track(video, tracker="botsort.yaml")
    model.track(video, tracker=config("plain.yaml"))
    assert summaries(capsys) == 0
    model.track(video, tracker=file)
    assert summaries(capsys) == 1
    assert counts == {event: len(callbacks) for event, callbacks in model.callbacks.items()}
    assert not Path("results").exists()


@pytest.mark.parametrize("error", [None, RuntimeError, KeyboardInterrupt])
@pytest.mark.usefixtures("reading")
def test_it_prints_after_break_an_exception_or_ctrl_c(error, capsys):
    model, video = scripted_model(SHORT), write_video(SHORT)
    try:
        for number, _ in enumerate(model.track(video, tracker=config(profile=True), stream=True)):
            if number == 2:
                if error is None:
                    break
                raise error
    except (RuntimeError, KeyboardInterrupt):
        pass
    assert "3 frames" in capsys.readouterr().out
    model.predictor.trackers[0].close()
    assert summaries(capsys) == 0


def test_a_per_frame_loop_prints_at_close(capsys):
    model, file = scripted_model(SHORT), config(dev=True)
    for figures in SHORT:
        model.track(draw(figures), tracker=file, persist=True)
        model.predict(draw(figures))
    assert summaries(capsys) == 0
    model.predictor.trackers[0].close()
    assert summaries(capsys) == 1
    assert len(saved("results/frames/*.csv")) == 4


def test_a_per_frame_loop_prints_at_exit():
    code = f"""
import sys; sys.path.insert(0, {str(HELPERS)!r})
from scenes import *
model = scripted_model(RETURN)
for figures in RETURN[:3]:
    model.track(draw(figures), tracker=config(profile=True), persist=True)
raise KeyboardInterrupt
"""
    output = python(code, check=False)
    assert output.count("Bottleneck") == 1
    assert "3 frames" in output


def test_a_tracker_without_a_predictor_is_profiled(capsys):
    ours = tracker(dev=True, camera="door")
    play(SHORT, ours)
    ours.close()
    assert summaries(capsys) == 1
    assert len(saved("results/door/*.csv")) == 4


@pytest.mark.parametrize(("camera", "names"), [(None, ["stream_0", "stream_1"]), (["in", 7], ["7", "in"])])
def test_each_stream_gets_its_own_file(camera, names):
    Path("all.streams").write_text("\n".join(write_video(SHORT, f"secret{n}.avi") for n in range(2)))
    scripted_model([]).track("all.streams", tracker=config(dev=True, camera=camera), stream_buffer=True)
    assert sorted(path.name for path in Path("results").iterdir()) == names
    assert [len(saved(f"results/{name}/*.csv")) for name in names] == [4, 4]


def test_webcams_are_named_by_number_and_urls_never():
    batch = (["0", "rtsp_//me_secret_camera"],)
    predictor = SimpleNamespace(batch=batch, dataset=SimpleNamespace(mode="stream"), trackers=[tracker()])
    assert source_names(predictor) == ["webcam_0", "stream_1"]


def test_a_wrong_number_of_cameras_is_an_error():
    with pytest.raises(ValueError, match="must be 1 different names"):
        scripted_model([]).track(draw([]), tracker=config(camera=["a", "b"]))


def test_a_folder_that_cannot_be_written_warns_once(said):
    Path("results").touch()
    assert len(scripted_model(SHORT).track(write_video(SHORT), tracker=config(dev=True))) == 4
    assert len(said) == 1
    assert "tracking goes on" in said[0]
