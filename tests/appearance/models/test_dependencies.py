import shutil

import numpy as np
import pytest
import torch
from models import write_onnx

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance import samples
from ultralytics_reid_plus.appearance.models import loading


def test_conversion_outlives_the_tracing_exporter(random_osnet, monkeypatch, said):
    def only_dynamo(*arguments, dynamo, export=torch.onnx.export, **options):
        if not dynamo:
            raise TypeError("it was removed")
        return export(*arguments, **options)

    expected = ReIDPlus(random_osnet, device="cpu").predict_batch(samples.people())
    monkeypatch.setattr(torch.onnx, "export", only_dynamo)
    monkeypatch.setenv("REIDPLUS_CACHE", "empty")
    encoder = ReIDPlus(shutil.copy(random_osnet, "model.pth.tar-150"), device="cpu")  # as Torchreid names it
    assert encoder.model.where == "ONNX Runtime on the CPU"
    assert np.abs(encoder.predict_batch(samples.people()) - expected).max() < 1e-3
    assert any("its slower one converts" in message for message in said)


def test_a_third_partys_openvino_model_warns_until_its_input_is_given(said):
    import openvino

    openvino.save_model(openvino.convert_model(write_onnx("theirs.onnx")), "theirs_openvino_model/model.xml")
    ReIDPlus("theirs_openvino_model", device="cpu", mean=0, std=1)
    assert not any("from 0 to 1" in message for message in said)
    ReIDPlus("theirs_openvino_model", device="cpu")
    assert any("gets pixels from 0 to 1" in message for message in said)


def test_auto_falls_back_only_for_weights_that_cannot_be_had(intel, monkeypatch):
    def broken(*_):
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr(loading, "_from_network", broken)
    with pytest.raises(ValueError, match="out of memory"):
        ReIDPlus("auto", device="cpu")
