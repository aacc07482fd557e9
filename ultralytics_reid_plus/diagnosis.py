"""The checks of `reidplus doctor`."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import platform
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

import torch

from . import activation
from .appearance.models import download, loading
from .appearance.runtimes import onnx_runtime
from .common import paths
from .common.settings import AUTO, DETECTOR, DINOV2, OTHER_CLASSES, TRACKER_TYPE, ModelChoice, read_settings
from .gallery.live.index import MOST_RECENT
from .plugin.specs import read_tracker_file
from .tracker.warm_up import rehearse

BOTH_OPENMPS = (
    "import torch, faiss; rows = (torch.rand(999, 99) @ torch.rand(99, 99)).numpy(); faiss.knn(rows, rows, 1)"
)


class Finding(NamedTuple):
    """The outcome of one check. It is a problem if it has a `fix`."""

    subject: str
    state: str
    fix: str = ""


def examine(tracker: str, model: str | None, device: str | None) -> Iterator[Finding]:
    """Check the installation, the tracker's YAML and its models, and yield each finding."""
    yield Finding("Python", platform.python_version())
    for package in ("ultralytics-reid-plus", "ultralytics", "torch"):
        yield Finding(
            package, _version(package) or "not installed", "" if _version(package) else "Install it with pip."
        )
    yield _plugin()
    yield _tracking()
    yield _onnx_runtime()
    if platform.system() == "Darwin":
        yield _openmp()
    yield _gpu(wanted=device != "cpu" and _version("onnxruntime-gpu") is not None)
    try:
        settings = read_settings(read_tracker_file(tracker) | ({"model": model} if model else {}))
        chosen = loading.choose_device(device)
    except (ValueError, OSError) as error:
        yield Finding("settings", f"{tracker} can't be used", str(error))
        return
    if settings.tracker_type != TRACKER_TYPE:
        yield Finding("settings", f"{tracker} is for {settings.tracker_type}", f"Set 'tracker_type: {TRACKER_TYPE}'.")
    elif not settings.with_reid:
        yield Finding("settings", f"{tracker} turns re-identification off", "Set 'with_reid: True'.")
    else:
        yield Finding("settings", tracker)
    for cls, choice in settings.models.items():
        yield _model("model" if len(settings.models) == 1 else f"model, {cls}", choice, chosen, settings.fp16)
    if settings.models[OTHER_CLASSES].model == AUTO:  # it is not downloaded for a check
        at_hand = download.cached_file(*download.DINOV2)
        yield Finding(
            "model, animals", f"{DINOV2}: {'at hand' if at_hand else 'downloaded when an animal is first seen'}"
        )


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _plugin() -> Finding:
    if activation.disabled():
        return Finding("plugin", "turned off", f"Unset the environment variable {activation.SWITCH}.")
    # Check in a new process, since this one has imported the package and so activated it.
    code = f"from {activation.TARGET} import TRACKER_MAP; TRACKER_MAP['{TRACKER_TYPE}']"
    if subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode:
        fix = "Reinstall the package into this environment, or add 'import ultralytics_reid_plus' to your program."
        return Finding("plugin", "not active at Python's start", fix)
    return Finding("plugin", "active")


def _tracking() -> Finding:
    """Track a made-up scene, which also compiles again any cached machine code that is damaged."""
    try:
        rehearse()
    except Exception as error:
        fix = f"Reinstall numba and numpy, and delete the folder {paths.cache_folder()}."
        return Finding("tracking", f"a step failed with {error!r:.200}", fix)
    return Finding("tracking", "a made-up scene was tracked")


def _onnx_runtime() -> Finding:
    if importlib.util.find_spec("onnxruntime") is None:
        return Finding("ONNX Runtime", "not installed", onnx_runtime.INSTALL)
    if _version("onnxruntime") and _version("onnxruntime-gpu"):
        fix = "They overwrite each other. Uninstall both, then install one."
        return Finding("ONNX Runtime", "onnxruntime and onnxruntime-gpu are both installed", fix)
    import onnxruntime

    built_for = _major(getattr(onnxruntime, "cuda_version", None))
    torch_has = _major(torch.version.cuda)
    if built_for and torch_has and built_for != torch_has:
        state = f"{onnxruntime.__version__} is for CUDA {built_for}, but PyTorch brings CUDA {torch_has}"
        fix = _reinstall_torch(f"CUDA {built_for}") + f" Or install an onnxruntime-gpu for CUDA {torch_has}"
        fix += ", which needs Python 3.11 or later." if torch_has == "13" else "."
        return Finding("ONNX Runtime", state, fix)
    return Finding("ONNX Runtime", f"{onnxruntime.__version__}: {', '.join(onnxruntime.get_available_providers())}")


def _major(version: str | None) -> str:
    return (version or "").partition(".")[0]


def _reinstall_torch(build: str) -> str:
    return (
        f"Run 'pip uninstall torch torchvision', then install their builds for {build} with the command from "
        "https://pytorch.org/get-started/locally."
    )


def _gpu(wanted: bool) -> Finding:
    if torch.cuda.is_available():
        return Finding("GPU", torch.cuda.get_device_name())
    if not wanted:
        return Finding("GPU", "none that PyTorch can use")
    if torch.version.cuda is None:
        state = "'.[gpu]' is installed, but PyTorch is built for the CPU, as pip's default is on Windows"
        return Finding("GPU", state, _reinstall_torch("CUDA"))
    fix = (
        f"Check that 'nvidia-smi' lists the GPU and CUDA {_major(torch.version.cuda)} or later; if not, update "
        "NVIDIA's driver. Without a GPU, uninstall onnxruntime-gpu and install '.[cpu]'."
    )
    return Finding("GPU", f"'.[gpu]' is installed, but PyTorch, for CUDA {torch.version.cuda}, sees no GPU", fix)


def _openmp() -> Finding:
    """Check that FAISS and PyTorch work together, in a new process, since a clash of their libomps aborts it."""
    if subprocess.run([sys.executable, "-c", BOTH_OPENMPS], capture_output=True, check=False).returncode:
        fix = f"Set 'gallery_size: {MOST_RECENT}', which needs no FAISS, or install both from conda-forge."
        return Finding("OpenMP", "FAISS and PyTorch each bring a libomp, and together they end the process", fix)
    return Finding("OpenMP", "FAISS and PyTorch work together, although each may bring its own libomp")


def _model(subject: str, choice: ModelChoice, device: torch.device, fp16: bool) -> Finding:
    if choice.model == DETECTOR:
        return Finding(subject, "the detector's own features")
    try:
        model = loading.load(choice, device, fp16)
    except ValueError as error:
        return Finding(subject, f"{choice.model} can't be loaded", str(error))
    if model.stands_in:
        return Finding(subject, f"auto falls back to the colour descriptor, on {model.runtime.where}", model.stands_in)
    runtime = model.runtime
    state = f"{choice.model}: {runtime.where}, {'FP16' if runtime.half else 'FP32'}, {model.preprocessing}"
    misplaced = device.type == "cuda" and runtime.on_cpu and runtime.where.startswith("ONNX")
    return Finding(subject, state, onnx_runtime.USE_GPU if misplaced else "")
