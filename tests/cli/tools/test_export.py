from pathlib import Path

import onnx
import pytest
from commands import refusal, reidplus
from models import write_onnx

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.runtimes import onnx_graph
from ultralytics_reid_plus.appearance.samples import people


def cosine(a, b):
    return (a.predict_batch(people()) * b.predict_batch(people())).sum(axis=1).min()


@pytest.mark.parametrize(("options", "shape"), [([], [None, 3, 256, 128]), (["--batch", 4], [4, 3, 256, 128])])
def test_an_export_gives_its_sources_vectors(options, shape, random_osnet, said):
    assert "Wrote random.onnx" in reidplus("export", random_osnet, *options)
    assert onnx_graph.input_shape(onnx.load("random.onnx")) == shape
    assert cosine(ReIDPlus("random.onnx"), ReIDPlus(random_osnet)) > 0.999
    assert any("its metadata says so" in message for message in said)


def test_a_half_precision_export_runs_on_the_cpu(osnet):
    reidplus("export", osnet, "--fp16", "--output", "new/half.onnx", "--input-size", 192, 96)
    half = ReIDPlus("new/half.onnx", device="cpu")
    assert half.fp16
    assert cosine(half, ReIDPlus(osnet, input_size=(192, 96))) >= 0.999


def test_a_wrong_graph_is_not_written(random_osnet, monkeypatch):
    monkeypatch.setattr(onnx_graph, "SMALLEST_WEIGHT", 0.05)
    assert "differs from its source" in refusal("export", random_osnet)
    assert not Path("random.onnx").exists()


def test_refusals(random_osnet):
    assert "an export already" in refusal("export", write_onnx("random.onnx"), "--output", "other.onnx")
    assert "exists already" in refusal("export", random_osnet)
    assert "nowhere.pt" in refusal("export", "nowhere.pt")
