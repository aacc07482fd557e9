"""Each kind of model gives what the library that it comes from gives."""

import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from models import random_network, write_onnx
from PIL import Image
from processes import python
from safetensors.torch import save_file
from scenes import clothes
from ultralytics import YOLO

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.models import checkpoints, download

CROPS = [clothes(who) for who in range(3)]


def assert_same(encoder, network):
    with torch.no_grad():
        expected = encoder.postprocess_batch(network(torch.from_numpy(encoder.preprocess_batch(CROPS))).numpy())
    np.testing.assert_allclose(encoder.predict_batch(CROPS), expected, atol=2e-4)
    assert expected[0] @ expected[1] < 0.9999


def trained_looking(model):
    for module in model.train().modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model(torch.rand(4, 3, 64, 64, generator=torch.Generator().manual_seed(0)) * torch.rand(4, 3, 1, 1))
    return model.eval()


@pytest.mark.parametrize("architecture", ["osnet_x0_75", "osnet_x1_0"])
def test_osnet_from_safetensors(architecture):
    network = random_network(architecture)
    save_file(network.state_dict(), "weights.safetensors")
    assert_same(ReIDPlus("weights.safetensors", device="cpu"), network)


def test_fastreid_as_its_training_script_saves_it():
    network = random_network("fastreid_sbs_resnest50")
    theirs = {"pool.p": "heads.pool_layer.p"}
    weights = {
        theirs.get(k, k.replace("bottleneck.", "heads.bottleneck.0.")): v for k, v in network.state_dict().items()
    }
    torch.save({"model": weights | {"heads.weight": torch.ones(5, 2048)}, "best": np.float64(0.9)}, "sbs.pth")
    encoder = ReIDPlus("sbs.pth", device="cpu")
    assert encoder.imgsz == (384, 128)
    assert_same(encoder, network)


def test_fastreids_pooling_does_not_overflow_half_precision():
    assert checkpoints._WidePooling(3.0)(torch.full((1, 1, 2, 2), 100.0).half()).item() == pytest.approx(100)


@pytest.mark.parametrize("architecture", ["osnet_x0_25", "timm:resnet10t"])
def test_a_saved_folder_keeps_its_preprocessing(architecture):
    from reid import ReIDModel, ReIDPreprocessing

    network, own = random_network(architecture), ReIDPreprocessing((96, 64), mean=(0.5,) * 3, resize_mode="letterbox")
    ReIDModel(network, torch.device("cpu"), own, architecture).save_pretrained("saved")
    encoder = ReIDPlus("saved", device="cpu")
    theirs = own.build_crop_transform()(Image.fromarray(CROPS[0][..., ::-1]))
    assert np.abs(encoder.preprocess_batch(CROPS[:1])[0] - theirs.numpy()).mean() < 0.02
    assert_same(encoder, network)


def test_hub_files_and_catalog_names(random_osnet, monkeypatch):
    torch.save(random_network("osnet_x1_0").state_dict(), "wide.pth")
    asked = []
    files = {"me/mine": random_osnet, "kaiyangzhou/osnet": Path("wide.pth")}
    monkeypatch.setattr(download, "hub_file", lambda *where: asked.append(where) or files[where[0]])
    expected = ReIDPlus(random_osnet).predict_batch(CROPS)
    np.testing.assert_array_equal(ReIDPlus("hf://me/mine@v2/a/b.pt").predict_batch(CROPS), expected)
    assert ReIDPlus("osnet_x1_0_msmt17_combineall").predict_batch(CROPS).shape == (3, 512)
    assert asked[0] == ("me/mine", "a/b.pt", "v2")
    assert asked[1][1].startswith("osnet_x1_0_msmt17_combineall")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("colur", "Did you mean 'colour'"),
        ("timm:no_such_net", "timm can't load 'no_such_net'"),
        ("timm:resnet18.a1_in1k", "the way to huggingface.co"),
        ("hf://only", "hf://<owner>/<repository>/<file>"),
        ("detector", "only while tracking"),
    ],
)
def test_names_that_cannot_be_loaded(name, message):
    with pytest.raises(ValueError, match=message):
        ReIDPlus(name)


@pytest.mark.skipif(not os.environ.get("REIDPLUS_TEST_HUB"), reason="downloads from the hub: set REIDPLUS_TEST_HUB")
def test_timm_models_come_with_their_pretrained_weights_and_preprocessing():
    code = """
import json, timm, torch
from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.samples import people
network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
cosines = []
for name in ("timm:resnet18.a1_in1k", "timm:hf-hub:timm/resnet18.a1_in1k"):
    encoder = ReIDPlus(name)
    theirs = encoder.postprocess_batch(network(torch.from_numpy(encoder.preprocess_batch(people()))).detach().numpy())
    cosines.append(float((theirs * encoder.predict_batch(people())).sum(1).min()))
print(json.dumps([min(cosines), str(encoder._loaded.preprocessing)]))
"""
    cosine, preprocessing = json.loads(python(code, HF_HUB_OFFLINE="0").splitlines()[-1])
    assert cosine > 0.999
    assert preprocessing.startswith("224x224 stretch, bicubic, rgb, mean 0.485")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    torch.manual_seed(0)
    model, path = YOLO("yolo11n-cls.yaml"), tmp_path_factory.mktemp("yolo") / "mine.pt"
    torch.save({"model": trained_looking(model.model), "train_args": {"imgsz": 64, "task": "classify"}}, path)
    return path


def test_a_yolo_checkpoint_gives_yolos_own_embedding(classifier):
    encoder, square = ReIDPlus(classifier, device="cpu"), cv2.resize(CROPS[0], (64, 64))
    (theirs,) = YOLO(classifier).embed(square, imgsz=64, verbose=False)
    assert encoder.imgsz == (64, 64)
    assert encoder.predict_batch([square])[0] @ (theirs / theirs.norm()).numpy() > 0.9999


def test_a_second_yolo_checkpoint_loads_after_the_first(classifier):
    first = ReIDPlus(classifier, device="cpu")
    torch.save(torch.load(classifier, weights_only=False) | {"train_args": {"imgsz": 32}}, "second.pt")
    assert (first.imgsz, ReIDPlus("second.pt", device="cpu").imgsz) == ((64, 64), (32, 32))


def test_code_in_a_yolo_checkpoint_is_never_run(classifier):
    class Touches:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save(torch.load(classifier, weights_only=False) | {"extra": Touches()}, "code.pt")
    with pytest.raises(ValueError, match=r"code\.pt"):
        ReIDPlus("code.pt")
    assert not Path("ran").exists()


@pytest.mark.parametrize(("format", "batch"), [("torchscript", 2), ("openvino", 1), ("openvino", 4)])
def test_ultralytics_exports_at_their_own_batch_and_size(classifier, format, batch):
    exported = YOLO(classifier).export(format=format, batch=batch, imgsz=32, verbose=False)
    encoder = ReIDPlus(shutil.move(Path(exported), Path.cwd()), device="cpu")
    assert (encoder.batch_size, encoder.imgsz) == (batch, (32, 32))
    with torch.no_grad():
        expected = YOLO(classifier).model.eval()(torch.from_numpy(encoder.preprocess_batch(CROPS)))[0]
    np.testing.assert_allclose(encoder.predict_batch(CROPS), encoder.postprocess_batch(expected.numpy()), atol=0.01)


def test_a_fixed_batch_is_freed_where_the_output_checks_out(said):
    assert ReIDPlus(write_onnx("loose.onnx", 16), device="cpu").model.fixed_batch is None
    assert ReIDPlus(write_onnx("rigid.onnx", 16, rigid=True), device="cpu").model.fixed_batch == 16
    assert sum("chunks are padded" in message for message in said) == 1


def test_keys_come_before_metadata_and_metadata_before_the_rule():
    file = write_onnx("model.onnx", metadata={"mean": "[0.5, 0.5, 0.5]", "std": "0.25", "channel_order": "bgr"})
    blue = [np.full((8, 8, 3), (255, 0, 0), np.uint8)]
    assert ReIDPlus(file).preprocess_batch(blue)[0, :, 0, 0].tolist() == pytest.approx([2, -2, -2])
    batch = ReIDPlus(file, mean=0, channel_order="rgb", resize="letterbox").preprocess_batch(blue)
    assert batch[0, :, 0, 0].tolist() == pytest.approx([0, 0, 4])
    assert batch[0, :, -1, 0].tolist() == pytest.approx([4 * 114 / 255] * 3)
    with pytest.raises(ValueError, match=r"'input_size' is \[64, 64\].* takes only \[32, 16\]"):
        ReIDPlus(file, input_size=64)


def test_a_checkpoint_runs_at_another_size(random_osnet):
    assert_same(ReIDPlus(random_osnet, device="cpu", input_size=(128, 64)), random_network("osnet_x0_25"))
