import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from models import random_network, write_onnx
from scenes import clothes, tracker

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.models import conversions
from ultralytics_reid_plus.appearance.runtimes import onnx_graph, onnx_runtime

CROPS = [clothes(who) for who in range(3)]
IMAGENET, UNIT, BYTES = (1 - 0.485) / 0.229, 1, 255


def on_pytorch(network, encoder):
    with torch.no_grad():
        return encoder.postprocess_batch(network(torch.from_numpy(encoder.preprocess_batch(CROPS))).numpy())


def test_a_checkpoints_width_is_read_and_its_wrapping_and_head_dropped():
    network = random_network("osnet_x0_5")
    weights = {f"module.{name}": value for name, value in network.state_dict().items()}
    torch.save({"state_dict": weights | {"module.classifier.weight": torch.ones(9, 512)}, "epoch": 3}, "any.pth")
    encoder = ReIDPlus("any.pth", device="cpu")
    assert encoder.model.where == "ONNX Runtime on the CPU"
    np.testing.assert_allclose(encoder.predict_batch(CROPS), on_pytorch(network, encoder), atol=1e-4)


def test_a_checkpoint_is_converted_once_and_a_damaged_conversion_again(random_osnet, monkeypatch, said):
    monkeypatch.setenv("REIDPLUS_CACHE", "cache")
    copies = [shutil.copy(random_osnet, f"{n}.pt") for n in range(3)]
    first = ReIDPlus(copies[0], device="cpu").predict_batch(CROPS)
    np.testing.assert_array_equal(ReIDPlus(copies[1], device="cpu").predict_batch(CROPS), first)
    assert sum("converting" in message for message in said) == 1
    (kept,) = Path("cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    np.testing.assert_array_equal(ReIDPlus(copies[2], device="cpu").predict_batch(CROPS), first)
    assert any("is damaged" in message for message in said)


def test_a_cache_that_cannot_be_written_only_warns(monkeypatch, said):
    Path("file").touch()
    monkeypatch.setenv("REIDPLUS_CACHE", "file/cache")
    assert conversions.cached(b"source", lambda: b"graph") == b"graph"
    assert "REIDPLUS_CACHE" in said[0]


def test_loading_leaves_the_random_seed_alone(random_osnet):
    state = torch.get_rng_state()
    ReIDPlus(random_osnet, input_size=(64, 32))
    assert torch.equal(torch.get_rng_state(), state)


def test_small_weights_are_zeroed():
    graph = onnx.load(write_onnx("model.onnx"))
    assert np.count_nonzero(onnx.numpy_helper.to_array(graph.graph.initializer[0])) == 9
    onnx_graph.zero_small_weights(graph)
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(graph.graph.initializer[0])[..., 0, 0], np.eye(3))


def test_without_onnx_runtime_pytorch_takes_over_with_a_warning(random_osnet, monkeypatch, said):
    expected = ReIDPlus(random_osnet, device="cpu").predict_batch(CROPS)
    monkeypatch.setattr(onnx_runtime, "available", lambda: False)
    encoder = ReIDPlus(shutil.copy(random_osnet, "copy.pt"), device="cpu")
    assert encoder.model.where == "PyTorch on the CPU"
    assert any("without ONNX Runtime" in message for message in said)
    np.testing.assert_allclose(encoder.predict_batch(CROPS), expected, atol=1e-4)
    with pytest.raises(ValueError, match="needs ONNX Runtime"):
        ReIDPlus(write_onnx("model.onnx"))


@pytest.mark.parametrize(
    ("options", "white"),
    [
        ({}, IMAGENET),
        ({"before": [("Sub", 0.45), ("Div", 0.22)]}, UNIT),
        ({"before": [("Mul", 255), ("Sub", 120)]}, UNIT),
        ({"before": [("Sub", 120), ("Div", 58)]}, BYTES),
        ({"before": [("Div", 255), ("Sub", 0.45)]}, BYTES),
        ({"metadata": {"author": "Ultralytics"}}, UNIT),
    ],
)
def test_the_normalisation_of_an_onnx_file_is_chosen_and_logged(options, white, said):
    encoder = ReIDPlus(write_onnx("model.onnx", **options))
    assert encoder.preprocess_batch([np.full((4, 4, 3), 255, np.uint8)])[0, 0, 0, 0] == pytest.approx(white)
    assert "model.onnx gets 32x16" in said[0]


@pytest.mark.parametrize("name", ["missing.pt", "junk.pt", "junk.onnx", "other.pt", "nan.onnx"])
def test_a_named_model_that_cannot_be_loaded_is_an_error(name):
    for junk in ("junk.pt", "junk.onnx"):
        Path(junk).write_bytes(b"<html>not found</html>")
    torch.save({"weight": torch.ones(3)}, "other.pt")
    write_onnx("nan.onnx", before=[("Mul", np.nan)])
    with pytest.raises(ValueError, match=name):
        tracker(model=name)


@pytest.mark.parametrize("change", ["missing", "extra", "reshaped"])
def test_a_checkpoint_that_fits_in_part_is_refused(random_osnet, change):
    weights = torch.load(random_osnet)
    if change == "missing":
        del weights["fc.0.bias"]
    else:
        weights["fc.0.bias" if change == "reshaped" else "fc.0.gain"] = torch.ones(3)
    torch.save(weights, "partial.pt")
    with pytest.raises(ValueError, match=r"only in part: 1 tensors .* 'fc\.0"):
        ReIDPlus("partial.pt")


def test_code_in_a_checkpoint_is_never_run():
    class Touches:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    torch.save({"state_dict": Touches()}, "code.pt")
    with pytest.raises(ValueError, match="never unpickled"):
        ReIDPlus("code.pt")
    assert not Path("ran").exists()
