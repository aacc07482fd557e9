"""The CUDA path. All of it but the graph capture also runs on CPU tensors."""

import threading

import numpy as np
import pytest
import torch
from models import write_onnx
from scenes import Figure, draw

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance import device_crops, samples
from ultralytics_reid_plus.appearance.crops import cut, window
from ultralytics_reid_plus.appearance.models import sources
from ultralytics_reid_plus.appearance.models.loading import choose_device
from ultralytics_reid_plus.appearance.preprocessing import Preprocessing
from ultralytics_reid_plus.appearance.runtimes import onnx_runtime, torch_runtime
from ultralytics_reid_plus.appearance.runtimes.base import Model
from ultralytics_reid_plus.appearance.runtimes.torch_runtime import TorchRuntime, _recorded

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
UPRIGHT = [[150, 650, 196, 504], [10, 700, 100, 320], [400.3, 300.6, 31, 17], [805, 1070, 60, 60]]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "wanted",
    [
        Preprocessing(),
        Preprocessing((96, 96), "letterbox", "bgr", (0.1, 0.2, 0.3), (1, 1, 1)),
        Preprocessing(interpolation="bicubic"),
        Preprocessing(interpolation="nearest"),
    ],
    ids=str,
)
@pytest.mark.parametrize("crowd", [0, 9])
def test_crops_on_the_device_are_those_on_the_host(wanted, crowd, device):
    image, regions = samples.photo("bus.jpg"), [*UPRIGHT, *UPRIGHT[:1] * crowd, [280, 630, 450, 120, 1.2]]
    image.flags.writeable = False
    crops = [cut(image, region) for region in regions]
    patches = device_crops.patches(image, [window(r, image.shape) for r in regions], crops)
    assert len(patches) == (1 if crowd else len(crops))  # whichever is less
    other = samples.people()[4]  # of another stream
    patches = [*device_crops.patches(image, [], [other]), *patches]
    host = wanted.apply([other, *crops])
    made = device_crops.sample(patches, wanted, torch.device(device))
    errors = np.abs(made.cpu().numpy() - host).mean(axis=(1, 2, 3)) * 255 * wanted.std[0]
    assert errors[:-1].max() < 1
    assert errors[-1] < 8  # the host resamples an oriented crop twice


@pytest.mark.parametrize("device", DEVICES)
def test_fixed_size_steps_give_the_same_vectors_for_any_count(device, random_osnet, monkeypatch):
    monkeypatch.setattr(torch_runtime, "_has_device_to_itself", lambda: True)  # the test runner has threads
    plain, encoder = ReIDPlus(random_osnet, device="cpu"), ReIDPlus(random_osnet, device=device, batch=4)
    encoder.model = TorchRuntime(sources.resolve(str(random_osnet)).build().module, torch.device(device), False)
    encoder.model.fixed_sizes = True
    image, table = samples.photo("bus.jpg"), np.array([[-50, 0, 9, 9], *UPRIGHT, *UPRIGHT[:3]])
    for count in (8, 2, 4, 1):
        got, expected = encoder(image, table[:count]), plain(image, table[:count])
        assert got[0] is None
        assert all(a @ b > 0.999 for a, b in zip(got[1:], expected[1:], strict=True))
    assert sorted(shape[0] for shape in encoder.model._steps) == ([1, 4] if device == "cpu" else [1, 2, 4, 8, 16, 32])


@pytest.mark.parametrize("device", DEVICES)
def test_half_precision_keeps_the_vectors_of_real_crops(device, osnet):
    module, preprocessing = sources.resolve(str(osnet)).build()
    half = Model(TorchRuntime(module, torch.device(device), half=True), preprocessing).sample_vectors
    assert next(module.parameters()).dtype == torch.float16
    assert half.dtype == np.float32
    assert (half * ReIDPlus(osnet, device="cpu").predict_batch(samples.people())).sum(axis=1).min() >= 0.999


def test_a_cpu_runs_single_precision(random_osnet):
    assert not ReIDPlus(random_osnet, device="cpu", fp16=True).fp16


@needs_gpu
def test_cuda_runs_half_precision_with_a_graph(random_osnet, said):
    encoder = ReIDPlus(random_osnet, device="cuda")
    assert encoder.fp16
    assert encoder(draw([Figure(0, 100)]), np.array([[100, 120, 40, 100]]))[0].dtype == np.float32
    assert not any("without a CUDA graph" in message for message in said)


def test_falling_to_the_cpu_is_a_warning(monkeypatch, said, tmp_path):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    assert onnx_runtime.OnnxRuntime(write_onnx(tmp_path / "model.onnx").read_bytes(), torch.device("cuda:0")).on_cpu
    assert "can't use cuda:0" in said[0]


def test_graphs_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("REIDPLUS_CUDA_GRAPHS", "0")
    assert _recorded(step := lambda: None, torch.device("cuda:0")) is step


def test_onnx_runtime_on_a_gpu_meets_few_batch_sizes(tmp_path):
    runtime = onnx_runtime.OnnxRuntime(write_onnx(tmp_path / "model.onnx").read_bytes(), torch.device("cpu"))
    batch, run, sizes = (
        ReIDPlus(tmp_path / "model.onnx").preprocess_batch(samples.people()),
        runtime._session.run,
        set(),
    )
    expected, runtime.on_cpu = runtime(batch), False
    runtime._session.run = lambda names, feed: sizes.add(len(*feed.values())) or run(names, feed)
    for count in range(1, 7):
        assert runtime(batch[:count]) == pytest.approx(expected[:count], abs=1e-4)
    assert sizes == {1, 2, 4, 8}


def test_of_several_devices_the_first_is_taken(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert {choose_device(several) for several in ([1, 0], (1, 0), "1,0")} == {torch.device("cuda:1")}


@pytest.mark.parametrize("device", [-1, "-1", "intel:cpu", "intel:gpu", "CPU"])
def test_every_device_that_ultralytics_takes_is_taken(device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("ultralytics.utils.autodevice.GPUInfo.select_idle_gpu", lambda *_, **__: [])
    assert choose_device(device) == torch.device("cpu")


@pytest.mark.parametrize(
    ("others", "captures"),
    [
        ([], True),
        (["reidplus-gallery", "reidplus-camera-door", "Thread-3 (update)"], True),
        (["MainThread"], False),
        (["reidplus-model"], False),
        (["Thread-1 (run_tracker_in_thread)"], False),
    ],
)
def test_a_graph_is_captured_only_while_no_other_thread_may_use_the_gpu(others, captures, monkeypatch):
    threads = [threading.current_thread(), *(threading.Thread(name=name) for name in others)]
    monkeypatch.setattr(threading, "enumerate", lambda: threads)
    assert torch_runtime._has_device_to_itself() == captures


@needs_gpu
def test_a_failed_capture_leaves_the_stream_as_it_was(said):
    before = torch.cuda.current_stream()
    step = torch.ones(1, device="cuda").cpu  # a copy to the host can't be captured
    assert _recorded(step, torch.device("cuda:0")) is step
    assert torch.cuda.current_stream() == before
    assert "without a CUDA graph" in said[0]
