"""A converted detector gives PyTorch's boxes, and is converted once."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from processes import python
from scenes import TINY
from ultralytics import YOLO
from ultralytics.utils import ASSETS
from ultralytics.utils.metrics import box_iou

from ultralytics_reid_plus.detection import conversion, detector, engines, graph, graph_cache
from ultralytics_reid_plus.detection.detector import Detector

STREET = cv2.imread(str(ASSETS / "bus.jpg"))
COACHES = cv2.imread(str(ASSETS / "zidane.jpg"))  # which the conversion's own check doesn't use


@pytest.fixture
def onnx_runtime(monkeypatch):
    monkeypatch.setattr(engines, "installed", engines.OnnxEngine)


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("REIDPLUS_CACHE", str(tmp_path / "cache"))


def tiny(head="Detect, [nc]", seed=0, end_to_end=False):
    """A checkpoint with random weights, whose scores are spread widely enough to give some boxes."""
    text = Path(TINY).read_text().replace("Detect, [nc]", head).replace("nc: 80", f"nc: 3\nend2end: {end_to_end}")
    Path("tiny.yaml").write_text(text)
    torch.manual_seed(seed)
    model = YOLO("tiny.yaml").model.train()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model(torch.from_numpy(cv2.resize(STREET, (96, 128))).permute(2, 0, 1)[None] / 255)
        for scores in (getattr(model.model[-1], name, None) for name in ("cv3", "one2one_cv3")):
            if scores:
                scores[0][-1].bias.fill_(-2.0)
                scores[0][-1].weight.mul_(8)
    if end_to_end:
        model.model[-1].end2end = True
        model.fuse(verbose=False)  # which leaves the one-to-one head alone
    Path("weights").mkdir(exist_ok=True)
    torch.save({"model": model.eval(), "train_args": {"imgsz": 128}}, "weights/tiny.pt")
    return "weights/tiny.pt"


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert len(expected) > 0
    assert found.orig_shape == expected.orig_shape
    assert len(found) == len(expected)
    differences = np.abs(found.data[:, None] - expected.data[None])
    differences[..., 4:] *= 50  # angles, scores and classes
    assert differences.max(axis=2).min(axis=0).max() < 0.1


@pytest.mark.parametrize("name", ["yolo11n", "yolo11n-seg", "yolo11n-pose", "yolo26n"])
def test_real_models_give_pytorchs_boxes(name, data, onnx_runtime):
    path = data(f"models/{name}.pt")
    fast, plain = Detector(path, 256, "cpu"), Detector(path, 256, "cpu", optimize=False)
    assert (fast.where, plain.where) == ("ONNX Runtime in FP32", "Ultralytics")
    assert fast.names == plain.names
    assert_same(fast.detect(COACHES), plain.detect(COACHES))
    assert_same(fast.detect(STREET, [0]), plain.detect(STREET, [0]))
    assert fast.detect(np.zeros((90, 160, 3), np.uint8)).xywh.shape == (0, 4)


@pytest.mark.parametrize("end_to_end", [False, True])
@pytest.mark.parametrize("head", ["Detect, [nc]", "OBB, [nc, 1]"])
def test_each_kind_of_head_gives_pytorchs_boxes(head, end_to_end, onnx_runtime):
    path = tiny(head, end_to_end=end_to_end)
    fast, plain = Detector(path, device="cpu"), Detector(path, device="cpu", optimize=False)
    assert fast.where == "ONNX Runtime in FP32"
    assert fast._graph.description.end_to_end == end_to_end
    for options in ({}, {"classes": [0, 2]}, {"agnostic_nms": True}):
        assert_same(fast.detect(COACHES, conf=0.2, **options), plain.detect(COACHES, conf=0.2, **options))


def test_openvino_finds_the_same_objects_in_whichever_precision_it_chose(data):
    path = data("models/yolo11n.pt")
    fast = Detector(path, device="cpu")
    assert fast.where.startswith("OpenVINO")
    found, expected = fast.detect(COACHES), Detector(path, device="cpu", optimize=False).detect(COACHES, conf=0.25)
    overlaps, nearest = box_iou(torch.tensor(expected.xyxy), torch.tensor(found.xyxy)).max(dim=1)
    assert overlaps.min() > 0.95
    assert np.abs(found.conf[nearest] - expected.conf).max() < 0.05


@pytest.mark.parametrize(("error", "bias", "taken"), [(0.0, 0.0, True), (0.1, 0.0, False), (0.0, -50.0, False)])
def test_bfloat16_needs_objects_that_it_gets_right(error, bias, taken):
    class Rounding(engines.OnnxEngine):
        has_bfloat16 = True

        def compile(self, graph, shape, bfloat16):
            network = super().compile(graph, shape, bfloat16)
            return lambda images: network(images) + error * bfloat16

    model = YOLO(tiny())
    model.model.model[-1].cv3[0][-1].bias.data.fill_(bias)
    assert conversion.convert(model, None, Rounding())[1].bfloat16 == taken


def test_a_checkpoint_is_converted_once_by_its_content_and_for_all_sizes(onnx_runtime, own_cache, monkeypatch):
    first = Detector(tiny(), device="cpu").detect(COACHES)
    assert [file.name for file in Path("weights").iterdir()] == ["tiny.pt"]
    plain = Detector("weights/tiny.pt", device="cpu", optimize=False)
    with monkeypatch.context() as patch:
        patch.setattr(detector, "load_yolo", lambda name: pytest.fail("it loaded the checkpoint"))
        patch.setattr(graph, "MOST_SHAPES", 2)
        patch.setattr(graph_cache, "_latest", {})  # as in a new process
        again = Detector(detector.locate(shutil.copy("weights/tiny.pt", "copy.pt")), device="cpu")
        assert np.array_equal(again.detect(COACHES).data, first.data)
        for width in (300, 500, 700, 1000):
            assert_same(again.detect(COACHES[:, :width], conf=0.2), plain.detect(COACHES[:, :width], conf=0.2))
        assert len(again._graph._networks) == 3
    assert not np.array_equal(Detector(tiny(seed=1), device="cpu").detect(COACHES).data, first.data)


def test_a_graph_that_differs_is_not_used_even_if_nothing_is_detected(onnx_runtime, own_cache, monkeypatch, said):
    model = YOLO(tiny())
    model.model.model[-1].cv3[0][-1].bias.data.fill_(-50)
    torch.save({"model": model.model, "train_args": {"imgsz": 128}}, "blind.pt")
    outputs = graph.GraphDetector.outputs
    monkeypatch.setattr(graph.GraphDetector, "outputs", lambda *given: outputs(*given) * 1.05)
    blind = Detector("blind.pt", device="cpu")
    assert blind.where == "Ultralytics"
    assert len(blind.detect(STREET)) == 0
    assert "blind.pt runs in PyTorch" in said[-1]
    assert "differ from PyTorch's" in said[-1]


def test_without_a_runtime_it_says_which_to_install(monkeypatch, said):
    monkeypatch.setattr(engines, "installed", lambda: None)
    assert len(Detector(tiny(), device="cpu").detect(STREET)) > 0
    assert ".[cpu]" in said[-1]


def test_a_loaded_model_runs_as_it_is():
    assert Detector(YOLO(tiny()), device="cpu").where == "Ultralytics"


def test_openvino_is_imported_with_its_telemetry_off():
    code = """
import os
from openvino_telemetry import Telemetry
from openvino_telemetry.utils.opt_in_checker import OptInChecker
from ultralytics_reid_plus.detection.engines import import_openvino
asked = []
Telemetry.send_event = lambda *_, **__: asked.append(OptInChecker._run_in_ci())
del os.environ["CI"]
import_openvino()
assert asked and all(asked) and "CI" not in os.environ, asked
"""
    python(code)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_runs_batches_in_fp16(data):
    path = data("models/yolo11n.pt")
    fast = Detector(path, device=0)
    assert fast.batch_size > 1
    expected = Detector(path, device="cpu", optimize=False).detect(COACHES, conf=0.25)
    for found in fast.detect_batch([COACHES] * fast.batch_size):
        assert box_iou(torch.tensor(expected.xyxy), torch.tensor(found.xyxy)).max(dim=1).values.min() > 0.95
    assert fast._yolo.predictor.model.fp16
