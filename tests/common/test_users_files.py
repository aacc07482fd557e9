from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from commands import reidplus
from galleries import enroll
from labelled import sequence
from packaging.requirements import Requirement
from PIL import Image
from scenes import RETURN, clothes, config, draw, scripted_model

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.formats.images import read_image
from ultralytics_reid_plus.formats.tables import as_text
from ultralytics_reid_plus.plugin.specs import read_tracker_spec


@pytest.mark.parametrize(("name", "kind"), [("a.png", "<u2"), ("a.tif", "<u2"), ("a.tif", ">u2"), ("a.tif", "<i4")])
def test_a_16_bit_grey_photo_keeps_its_shades(name, kind):
    grey = clothes(0)[..., 1]
    Image.fromarray((grey.astype(int) * 257).astype(kind)).save(name)
    assert (read_image(Path(name)) == grey[..., None]).all()


def test_an_iphones_photo_is_read():
    enroll("home.db", Ada=0, Bo=1)
    pillow_heif.from_pillow(Image.fromarray(clothes(1)[..., ::-1].copy())).save("IMG_1.HEIC", quality=95)
    with Gallery("home.db") as gallery:
        assert gallery.identify("IMG_1.HEIC")[0][0] == "Bo"


def camera_of(content):
    Path("mine.yaml").write_bytes(b"tracker_type: botsort_reidplus\nmodel: colour\n" + content)
    model = scripted_model(RETURN)
    model.track(draw(RETURN[0]), tracker="mine.yaml")
    return model.predictor.trackers[0].pipeline.settings.cameras(1)[0]


@pytest.mark.parametrize("typed", ["010", "12:30", "1_000", "1.10", "no", "2026-03-01", "0x1F", "Küche"])
def test_a_cameras_name_is_the_text_as_typed(typed):
    assert camera_of(f"camera: {typed}".encode()) == camera_of(f"camera: [{typed}]".encode()) == typed
    assert read_tracker_spec(f"botsort_reidplus.yaml,camera={typed}")["camera"] == typed


def test_windows_1252_is_an_error_in_a_value_and_harmless_in_a_comment():
    with pytest.raises(ValueError, match="line 3: this is not UTF-8"):
        camera_of("camera: Küche".encode("cp1252"))
    assert camera_of("camera: one # Küche".encode("cp1252")) == "one"


def test_a_folder_from_a_mac_is_scored():
    Path(sequence("clip"), "._any.avi").write_text("resource fork")
    assert "100.0" in reidplus("eval", "mot", "clip", "--tracker", config())


@pytest.mark.parametrize("name", ["=1+1", "a;=1+1", "a; @SUM(1)", "a\t-1"])
def test_no_part_of_a_name_becomes_a_formula(name):
    cells = as_text(name).replace("\t", ";").split(";")
    assert not any(cell.strip()[:1] in ("=", "@", "-", "+") for cell in cells)
    assert as_text(name).replace("'", "") == name


@pytest.mark.parametrize(("machine", "wanted"), [("aarch64", False), ("x86_64", True), ("AMD64", True)])
def test_the_gpu_extra_asks_only_for_a_build_that_exists(machine, wanted):
    from importlib.metadata import requires

    (gpu,) = (Requirement(line) for line in requires("ultralytics-reid-plus") if line.startswith("onnxruntime-gpu"))
    assert gpu.marker.evaluate({"platform_machine": machine, "sys_platform": "linux", "extra": "gpu"}) == wanted


@pytest.mark.parametrize(
    "form",
    [lambda f: f[..., ::-1].copy()[..., ::-1], lambda f: f.astype(np.uint16) * 257, lambda f: f / np.float32(255)],
    ids=["flipped", "uint16", "float"],
)
def test_only_the_crops_and_a_thumbnail_of_a_frame_are_converted(form):
    import tracemalloc

    from ultralytics_reid_plus import Tracker

    frame, vectors = np.tile(draw(RETURN[0]), (10, 8, 1)), []
    for image in (frame, form(frame)):
        tracker = Tracker({"model": "colour", "frame_rate": 10})
        tracemalloc.start()
        vectors += tracker.step([RETURN[0][0].row[:4]], [0.9], image=image).embeddings
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < frame.nbytes / 4
    assert vectors[1] == pytest.approx(vectors[0])
