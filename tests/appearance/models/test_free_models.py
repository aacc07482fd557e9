"""The models that a company may use, what a model costs, and the threads that it takes."""

import json
import os
import re
from pathlib import Path

import numpy as np
import openvino
import pytest
import torch
import yaml
from models import random_network, write_onnx
from processes import python
from scenes import RETURN, play, tracker
from torch.utils.flop_counter import FlopCounterMode

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.preprocessing import Preprocessing
from ultralytics_reid_plus.appearance.runtimes import onnx_flops, onnx_graph
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.detection import threads

DOCS = Path(__file__).parents[3].joinpath("docs/models.md").read_text(encoding="utf-8")
PERSON = "person-reidentification-retail-0287.xml"
VEHICLE = "vehicle-reid-0001.xml"
VEHICLE_ONNX = "osnet_ain_x1_0_vehicle_reid.onnx"
AZURE = [np.full((40, 20, 3), (250, 100, 10), np.uint8)]  # BGR


def write_ir(name, size, version=11):
    """One image in, and each channel's mean in four bands out."""
    model = openvino.convert_model(write_onnx("source.onnx", batch=1, size=size))
    model.input().get_tensor().set_names({"data"})
    model.output().get_tensor().set_names({"reid_embedding"})
    openvino.save_model(model, name)
    xml = Path(name).read_text()
    Path(name).write_text(re.sub(r'(<net name="[^"]*") version="\d+"', rf'\1 version="{version}"', xml))
    return name


@pytest.mark.parametrize(("name", "size", "version"), [(PERSON, (256, 128), 10), (VEHICLE, (208, 208), 11)])
def test_intels_models_get_bgr_from_0_to_255(name, size, version, said):
    encoder = ReIDPlus(write_ir(name, size, version), device="cpu")
    assert encoder.imgsz == size
    np.testing.assert_allclose(encoder.preprocess_batch(AZURE)[0, :, 0, 0], [250, 100, 10], rtol=1e-5)
    bands = np.repeat([250, 100, 10], 4)
    np.testing.assert_allclose(encoder.predict_batch(AZURE * 3), [bands / np.linalg.norm(bands)] * 3, atol=1e-4)
    assert not any("doesn't say" in message for message in said)


def test_another_bare_xml_warns_until_its_input_is_given_and_tracks(said):
    name = write_ir("mine.xml", (32, 16))
    assert play(RETURN, tracker(model=name, mean=0.5, std=0.5)) == {0: [1], 1: [2]}
    assert not any("from 0 to 1" in message for message in said)
    ReIDPlus(name, device="cpu")
    assert any("gets pixels from 0 to 1" in message for message in said)


def test_an_xml_without_its_weights_names_them():
    Path(write_ir("mine.xml", (32, 16))).with_suffix(".bin").unlink()
    with pytest.raises(ValueError, match=r"Put the model's mine\.bin into the same folder"):
        ReIDPlus("mine.xml")


def test_the_documented_yaml_gives_each_model_what_its_publisher_asks_for():
    section = DOCS.partition("## For commercial use")[2]
    models = read_settings(yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])).models
    assert models["person"].model == "intel-0287"
    assert models["cat"].model == "facebook/dinov2-base"
    write_onnx(VEHICLE_ONNX, size=(208, 208))
    encoder = ReIDPlus(models["car"].model, **models["car"].overrides)
    np.testing.assert_allclose(encoder.preprocess_batch(AZURE)[0, :, 0, 0], [10, 100, 250], rtol=1e-4)


@pytest.mark.skipif(not os.environ.get("REIDPLUS_TEST_HUB"), reason="downloads from the hub: set REIDPLUS_TEST_HUB")
def test_dinov2_base_tells_cats_apart(data):
    code = f"""
import json, pathlib, cv2, torch
from ultralytics_reid_plus.appearance.models import download, sources
cats = sorted(pathlib.Path({str(data("photos/cats-home"))!r}).iterdir())
photos = [cv2.imread(str(photo)) for cat in cats for photo in sorted(cat.iterdir())[:6]]
module, preprocessing = sources.resolve("facebook/dinov2-base").build()
vectors = torch.nn.functional.normalize(module(torch.from_numpy(preprocessing.apply(photos))))
folder = download.cached_file("facebook/dinov2-base", "model.safetensors").parent
names = ("facebook/dinov2-base", "hf://facebook/dinov2-base", str(folder))
assert len({{sources.resolve(name).digest for name in names}}) == 1
print(json.dumps(vectors.tolist()))
"""
    vectors = np.array(json.loads(python(code, HF_HUB_OFFLINE="0").splitlines()[-1]))
    assert vectors.shape == (12, 768)
    nearest = (vectors @ vectors.T - np.eye(12)).argmax(axis=1)
    assert np.sum(nearest // 6 == np.arange(12) // 6) >= 11


class Mixed(torch.nn.Module):
    """Each kind of layer that is counted."""

    def __init__(self):
        super().__init__()
        self.maps = torch.nn.Sequential(torch.nn.Conv2d(3, 96, 5, 2), torch.nn.Conv2d(96, 96, 5, groups=2))
        self.tokens = torch.nn.Linear(96, 200)
        self.head = torch.nn.Linear(200, 64)

    def forward(self, images):
        return self.head(self.tokens(self.maps(images).flatten(2).transpose(1, 2)).mean(1))


@pytest.mark.parametrize("batch", [None, 4])
def test_a_file_costs_what_pytorch_counts(batch):
    network = Mixed().eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 256, 128))
    graph = onnx_graph.convert(network, Preprocessing(), batch)
    assert onnx_flops.count(graph, (256, 128)) == counter.get_total_flops()
    Path("mixed.onnx").write_bytes(graph.SerializeToString())
    openvino.save_model(openvino.convert_model("mixed.onnx"), "mixed.xml")
    for name in ("mixed.onnx", "mixed.xml"):
        assert ReIDPlus(name, device="cpu")._loaded.cost == pytest.approx((counter.get_total_flops() / 2e8) ** 0.5)


def test_the_default_network_as_an_onnx_file_gets_the_whole_budget():
    graph = onnx_graph.convert(random_network("osnet_x0_25"), Preprocessing(), None)
    Path("osnet.onnx").write_bytes(graph.SerializeToString())
    assert ReIDPlus("osnet.onnx", device="cpu")._loaded.cost == 1


@pytest.mark.parametrize(("share", "taken"), [(1, 1), (16, 4)])
def test_an_encoder_takes_no_more_threads_than_its_share(share, taken, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 16)
    monkeypatch.setattr(threads, "_share", threads.MOST)
    threads.limit(share)
    session = ReIDPlus(write_onnx("mine.onnx"), device="cpu").model._session
    assert session.get_session_options().intra_op_num_threads == taken
    compiled = ReIDPlus(write_ir("mine.xml", (32, 16)), device="cpu").model._compiled
    assert compiled.get_property("INFERENCE_NUM_THREADS") <= taken


def test_a_size_that_the_network_cannot_take_is_refused_before_any_conversion(random_osnet, said):
    with pytest.raises(ValueError, match=r"'input_size' is \[8, 8\].*Remove the key to get its own, \[256, 128\]"):
        ReIDPlus(random_osnet, device="cpu", input_size=8)
    assert not any("convert" in message for message in said)
