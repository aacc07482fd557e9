import onnxruntime
import pytest
import torch
from commands import call, reidplus
from scenes import config

from ultralytics_reid_plus import diagnosis


def test_a_healthy_installation(random_osnet):
    output = reidplus("doctor", "--model", random_osnet, "--device", "cpu")
    for expected in ("ultralytics ", "active", "CPUExecutionProvider", "ONNX Runtime on the CPU, FP32, 256x128"):
        assert expected in output
    assert "PROBLEM" not in output


def test_each_problem_comes_with_its_fix(monkeypatch):
    monkeypatch.setenv("REIDPLUS_DISABLE", "1")
    monkeypatch.setattr(diagnosis, "_version", lambda package: "1.0")
    code, output, _ = call("doctor", "--device", "cpu")
    assert code == 1
    assert output.count("PROBLEM") == 3
    for fix in ("Unset the environment variable REIDPLUS_DISABLE", "Uninstall both", "put the files into"):
        assert fix in output
    assert "Did you mean 'max_age'" in call("doctor", "--tracker", config(maxage=1))[1]
    assert "there is no" in call("doctor", "--model", "nowhere.pt")[1]


@pytest.mark.parametrize(
    ("torch_cuda", "sees_gpu", "fix"),
    [
        (None, False, "install their builds for CUDA with"),
        ("12.8", False, "lists the GPU and CUDA 12 or later"),
        ("13.0", True, "install their builds for CUDA 12 with"),
        ("12.8", True, None),
    ],
)
def test_each_way_in_which_the_gpu_extra_gives_no_gpu(torch_cuda, sees_gpu, fix, monkeypatch):
    monkeypatch.setattr(diagnosis, "_version", lambda package: None if package == "onnxruntime" else "1.0")
    monkeypatch.setattr(onnxruntime, "cuda_version", "12.2", raising=False)
    monkeypatch.setattr(torch.version, "cuda", torch_cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: sees_gpu)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(sees_gpu))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a GPU")
    monkeypatch.setattr(diagnosis, "_plugin", lambda: diagnosis.Finding("plugin", "active"))
    output = call("doctor", "--model", "colour")[1]
    assert output.count("PROBLEM") == (0 if fix is None else 1)
    assert fix is None or fix in output


def test_on_a_mac_a_clash_of_openmp_libraries_is_named(monkeypatch):
    monkeypatch.setattr(diagnosis.platform, "system", lambda: "Darwin")
    assert "work together" in reidplus("doctor", "--model", "colour")
    monkeypatch.setattr(diagnosis, "BOTH_OPENMPS", "raise SystemExit(134)")
    code, output, _ = call("doctor", "--model", "colour")
    assert code == 1
    assert "each bring a libomp" in output


def test_a_tracker_that_cannot_step_is_a_problem(monkeypatch):
    monkeypatch.setattr(diagnosis, "rehearse", lambda: 1 / 0)
    monkeypatch.setattr(diagnosis, "_plugin", lambda: diagnosis.Finding("plugin", "active"))
    code, output, _ = call("doctor", "--model", "colour")
    assert code == 1
    assert "a step failed with ZeroDivisionError" in output
