"""Ultralytics' own checkpoints and exports as encoders."""

from __future__ import annotations

import threading
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...common.arrays import Floats
from ..preprocessing import PLAIN, Preprocessing
from ..runtimes.openvino_runtime import compile_for_cpu
from .checkpoints import EncoderNetwork


def is_checkpoint(path: Path) -> bool:
    """Whether a file pickles one of Ultralytics' models, judged from the names in it without loading it."""
    if path.suffix != ".pt" or not zipfile.is_zipfile(path):
        return False
    # Not PyTorch's list of a file's unsafe names: that leaves out Ultralytics' once one checkpoint has been loaded.
    with zipfile.ZipFile(path) as file:
        return any(b"ultralytics.nn." in file.read(name) for name in file.namelist() if name.endswith("data.pkl"))


def load_network(path: Path) -> EncoderNetwork:
    from ultralytics.nn.tasks import torch_safe_load

    checkpoint, _ = torch_safe_load(str(path), safe_only=True)  # only Ultralytics' and PyTorch's own layers
    model = (checkpoint.get("ema") or checkpoint["model"]).float()
    if type(model).__name__ != "ClassificationModel":
        return EncoderNetwork(_Pooled(model), replace(PLAIN, resize="letterbox"))
    size = checkpoint.get("train_args", {}).get("imgsz", PLAIN.input_size)
    return EncoderNetwork(_Pooled(model), PLAIN.updated({"input_size": size}))


class _Pooled(torch.nn.Module):
    """The mean of the last feature map before the head, as `YOLO.embed` gives it."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.layers = model.model[:-1]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps: list[torch.Tensor] = []
        for layer in self.layers:
            known = maps or [images]
            maps.append(layer(known[layer.f] if isinstance(layer.f, int) else [known[source] for source in layer.f]))
        return maps[-1].mean(dim=(2, 3))


def _recompile_on_cpu(backend: Any, path: Path) -> None:
    """Compile an OpenVINO model that runs on the CPU again, with this package's precision and number of threads."""
    if backend.ov_compiled_model.get_property("EXECUTION_DEVICES") == ["CPU"]:
        file = path if path.is_file() else next(path.glob("*.xml"))
        backend.backend.ov_compiled_model = compile_for_cpu(file)


class BackendRuntime:
    """Runs any export that Ultralytics' `AutoBackend` can, which also reorders the channels where a format needs it."""

    def __init__(self, path: Path, device: torch.device, fp16: bool) -> None:
        from ultralytics.nn.autobackend import AutoBackend

        self._backend: Any = AutoBackend(str(path), device=device, fp16=fp16 and device.type == "cuda", verbose=False)
        if hasattr(self._backend, "ov_compiled_model"):
            _recompile_on_cpu(self._backend, path)
        self._lock = threading.Lock()  # engines write every answer to the same buffer
        self.half = bool(self._backend.fp16)
        self.on_cpu = torch.device(self._backend.device).type == "cpu"
        self.where = f"{self._backend.format} on {'the CPU' if self.on_cpu else self._backend.device}"
        self.metadata: dict[str, Any] = self._backend.metadata
        self.fixed_batch, self.largest_batch, self.input_size = self._read_shape()

    @torch.inference_mode()
    def __call__(self, batch: Floats) -> Floats:
        with self._lock:
            return np.concatenate(
                [self._run(part) for part in torch.as_tensor(batch).split(self.largest_batch or len(batch))]
            )

    def preprocessing(self) -> Preprocessing:
        """Ultralytics' usual input at this model's size, unless its metadata has keys of ours."""
        return PLAIN.updated({"input_size": self.input_size}).with_metadata(self.metadata)

    def _run(self, batch: torch.Tensor) -> Floats:
        output = self._backend(batch.to(self._backend.device))
        first: torch.Tensor = output[0] if isinstance(output, list) else output
        return np.array(first.float().cpu().numpy())

    def _read_shape(self) -> tuple[int | None, int | None, tuple[int, ...] | None]:
        """Return the batch size if it is fixed, the largest batch size, and the input's height and width.

        The backend is asked first, and the metadata only after it.
        """
        backend = self._backend
        size = self.metadata.get("imgsz")
        if hasattr(backend, "ov_compiled_model"):
            shape = backend.ov_compiled_model.input().get_partial_shape()
            batch, _, height, width = (side.get_length() if side.is_static else None for side in shape)
            return batch, batch, (height, width) if height and width else size
        if "images" in getattr(backend, "bindings", ()):  # TensorRT; a dynamic engine reports its largest shape
            batch, _, height, width = backend.bindings["images"].shape
            return (None, batch, size or (height, width)) if backend.dynamic else (batch, batch, (height, width))
        fixed = self.metadata.get("batch") if not self.metadata.get("dynamic") else None
        return fixed, fixed, size
