import sys
from pathlib import Path

import pytest
from processes import HELPERS, python, run
from scenes import RETURN, config, scripted_model, write_video
from ultralytics.trackers import track

from ultralytics_reid_plus import BOTSORTReIDPlus
from ultralytics_reid_plus.appearance import samples
from ultralytics_reid_plus.common.settings import DEFAULTS_FILE

IS_ACTIVE = "from ultralytics.trackers.track import TRACKER_MAP; print('active:', 'botsort_reidplus' in TRACKER_MAP)"


def test_start_up_imports_only_two_small_modules():
    names = python("import sys; print(*sys.modules)").split()
    ours = {name for name in names if "reid_plus" in name}
    assert ours == {f"ultralytics_reid_plus{part}" for part in ("", ".activation")}
    assert not {"numpy", "torch", "ultralytics", "pydantic", "importlib.metadata"} & set(names)


def test_no_import_is_needed_and_nothing_heavy_comes_along():
    heavy = (
        "{'onnxruntime', 'onnx', 'reid', 'timm', 'faiss', 'huggingface_hub', 'typer', 'psycopg', 'trackeval', 'numba'}"
    )
    output = python(f"{IS_ACTIVE}; import sys; print('heavy:', {heavy} & set(sys.modules))")
    assert "active: True" in output
    assert "heavy: set()" in output


def test_the_environment_variable_turns_it_off():
    assert "active: False" in python(f"import ultralytics_reid_plus; {IS_ACTIVE}", REIDPLUS_DISABLE="1")


def test_an_import_activates_it_after_ultralytics_has_loaded():
    forget = "import sys; del sys.meta_path[0]; [sys.modules.pop(n) for n in list(sys.modules) if 'reid_plus' in n]"
    forget = forget.replace(
        "del sys.meta_path[0]", "sys.meta_path[:] = [f for f in sys.meta_path if 'Watcher' not in repr(f)]"
    )
    output = python(f"{forget}; {IS_ACTIVE}; import ultralytics_reid_plus; {IS_ACTIVE}")
    assert output.split("active: ")[1:] == ["False\n", "True\n"]


@pytest.mark.parametrize(
    "module", ["plugin.botsort", "tracker.api", "gallery.api", "core.engine", "appearance.encoder"]
)
def test_any_module_may_be_imported_first(module):
    output = python(f"import ultralytics_reid_plus.{module}; {IS_ACTIVE}")
    assert "active: True" in output
    assert "WARNING" not in output


def test_a_broken_plugin_warns_and_leaves_stock_trackers_working():
    output = python(f"import sys; sys.modules['pydantic'] = None; {IS_ACTIVE}; print('botsort' in TRACKER_MAP)")
    assert "the plugin could not start" in output
    assert output.endswith("active: False\nTrue\n")


def test_other_trackers_of_the_entry_point_group_load_and_a_broken_one_only_warns():
    Path("other-1.dist-info").mkdir()
    Path("other-1.dist-info/METADATA").write_text("Name: other\nVersion: 1\n")
    entries = "[ultralytics.trackers]\nbroken = missing:Class\nother = json:JSONDecoder\nbotsort = json:JSONDecoder\n"
    Path("other-1.dist-info/entry_points.txt").write_text(entries)
    output = python(f"{IS_ACTIVE}; print(TRACKER_MAP['other'].__name__, TRACKER_MAP['botsort'].__name__)")
    assert "'broken' (missing:Class) could not be loaded" in output
    assert "JSONDecoder BOTSORT" in output


def test_stock_trackers_give_the_same_rows():
    code = f"""
import sys; sys.path.insert(0, {str(HELPERS)!r})
from scenes import *
for name in ("botsort.yaml", "bytetrack.yaml", "tracktrack.yaml"):
    for result in scripted_model(RETURN).track({write_video(RETURN)!r}, tracker=name):
        print(result.boxes.data.tolist(), type(result).__name__)
"""
    with_plugin = python(code)
    assert with_plugin.count("[[") > 100
    assert with_plugin == python(code, REIDPLUS_DISABLE="1")


def test_a_file_in_the_users_folder_wins():
    assert track.TRACKER_MAP["botsort_reidplus"] is BOTSORTReIDPlus
    assert track.check_yaml("botsort_reidplus.yaml") == str(DEFAULTS_FILE)
    own = config("botsort_reidplus.yaml")
    assert Path(track.check_yaml("botsort_reidplus.yaml")).samefile(own)
    with pytest.raises(FileNotFoundError):
        track.check_yaml("elsewhere/botsort_reidplus.yaml")


def test_yolo_track_finds_the_tracker_by_name_and_warns_once_without_weights(data):
    video = write_video([samples.photo("bus.jpg")] * 3, paint=lambda image: image)
    output = run(
        "yolo",
        "track",
        f"model={data('models/yolo11n.pt')}",
        f"source={video}",
        "imgsz=320",
        "tracker=botsort_reidplus.yaml",
    )
    assert "frame 3/3" in output
    assert output.count("a colour descriptor is used") == 1


def test_the_users_file_without_a_tracker_type_says_what_to_add():
    Path("botsort_reidplus.yaml").write_text("max_age: 60\n")
    with pytest.raises(ValueError, match="Add the line 'tracker_type: botsort_reidplus'"):
        track.check_yaml("botsort_reidplus.yaml")


def test_an_ultralytics_that_drops_a_hook_warns_and_tracks(monkeypatch, said):
    monkeypatch.delattr(BOTSORTReIDPlus, "compute_frame_extras")
    assert scripted_model(RETURN).track(write_video(RETURN[:2]), tracker=config())[-1].boxes.id.tolist() == [1]
    assert "doesn't pass on compute_frame_extras" in said[0]


def test_one_import_cures_a_notebook_in_which_it_was_just_installed():
    """With -S, Python reads no .pth file, as a kernel that was already running has not."""
    code = f"""
import sys; sys.path[:] = {sys.path!r}
from ultralytics import YOLO
model = YOLO({str(HELPERS / "tiny.yaml")!r})
for _ in range(2):
    try:
        model.track(__import__("numpy").zeros((32, 32, 3), "uint8"), tracker="botsort_reidplus.yaml", imgsz=32)
        print("tracked by", type(model.predictor.trackers[0]).__name__)
    except FileNotFoundError:
        print("not found")
        import ultralytics_reid_plus
"""
    output = run("python", "-S", "-c", code)
    assert output.index("not found") < output.index("tracked by BOTSORTReIDPlus")
