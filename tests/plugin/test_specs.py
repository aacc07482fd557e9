"""Keys after commas, wherever Ultralytics takes a tracker."""

from pathlib import Path

import pytest
from scenes import TINY, config, draw, scripted_model, walk, write_video
from ultralytics import YOLO
from ultralytics.cfg import entrypoint
from ultralytics.solutions import ObjectCounter

from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.plugin.specs import read_tracker_spec

SPEC = "botsort_reidplus.yaml,model=colour,frame_rate=5"


def tracker_of(spec):
    model = scripted_model([])
    model.track(draw([]), tracker=spec)
    return model.predictor.trackers[0]


def test_a_loop_runs_at_the_rate_that_it_is_given(said):
    script = walk(0, 100, 120, 1.1)
    model = scripted_model(script)
    for figures in script:
        model.track(draw(figures), tracker=SPEC, persist=True)
    assert model.predictor.trackers[0].close()[-1].seconds == pytest.approx(2)
    assert not said


def test_a_solution_takes_them():
    counter = ObjectCounter(model=TINY, tracker=SPEC, imgsz=32, verbose=False)
    counter(draw([]))
    assert counter.model.predictor.trackers[0].pipeline.settings.frame_rate == 5


def test_yolo_track_takes_them(monkeypatch):
    models = []
    monkeypatch.setattr("ultralytics.YOLO", lambda *args, **more: models.append(YOLO(*args, **more)) or models[0])
    Path("tiny.yaml").write_text(Path(TINY).read_text())
    source = write_video([[]] * 2)
    entrypoint(f"yolo track model=tiny.yaml source={source} imgsz=32 tracker={SPEC},reid_classes=[0, 1],camera=010")
    settings = models[0].predictor.trackers[0].pipeline.settings
    assert (settings.frame_rate, settings.reid_classes, settings.camera) == (5, (0, 1), "010")


@pytest.mark.parametrize("changes", [",hold=0,camera=a,b", ", hold = 0, camera=a,b,", ",hold=0,camera=a,b,mean=None"])
def test_a_users_own_file_is_read_as_by_our_commands(changes):
    Path("lr=1,bs=2").mkdir()
    spec = config("lr=1,bs=2/mine.yaml", hold=1, max_age=7) + changes
    for settings in (tracker_of(spec).pipeline.settings, read_settings(read_tracker_spec(spec))):
        assert (settings.hold, settings.max_age, settings.camera) == (0, 7, "a,b")


def test_a_stock_tracker_takes_them_too():
    assert tracker_of("bytetrack.yaml,track_buffer=7").args.track_buffer == 7


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("botsort_reidplus.yaml,framerate=5", "Did you mean 'frame_rate'"),
        ("botsort_reidplus.yaml,frame_rate:5", "must be key=value"),
        ("botsort_reidplus.yaml,frame_rate=[5", "not a YAML value"),
        ("bytetrack.yaml,frame_rate=5", "has no key 'frame_rate'"),
    ],
)
def test_a_mistake_is_named(spec, message):
    with pytest.raises(ValueError, match=message):
        tracker_of(spec)
