"""`ReIDPlus`, the public encoder, which turns crops into embeddings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from ultralytics.trackers.utils.reid import ReID

from ..common import log
from ..common.arrays import Floats, Pixels
from ..common.measurements import same_vectors
from ..common.settings import defaults, read_choice
from ..formats.images import as_bgr, checked
from . import device_crops
from .crops import DETAIL, cut, window
from .models import loading
from .runtimes.base import Model, ModelError, Runtime, padded_size, run_padded, unit_rows
from .runtimes.torch_runtime import TorchRuntime


class Encoded(NamedTuple):
    vector: Floats
    crop: Pixels


class ReIDPlus(ReID):
    """Turns crops into unit vectors, many at a time.

    Args:
        model: Anything that the `model` key of the tracker's YAML takes.
        device: Where to run. The default is CUDA if there is one, else the CPU.
        fp16: Use half precision on CUDA. A CPU always runs in single precision.
        batch: Crops per forward pass. A model with a fixed batch size uses its own.
        preprocessing: Any of the YAML keys `input_size`, `resize`, `channel_order`, `mean`, `std` and `interpolation`,
            in place of the model's own.
    """

    model: Runtime  # type: ignore[assignment]
    batch_size: int

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str | int | torch.device | None = None,
        fp16: bool = True,
        batch: int | None = None,
        **preprocessing: Any,
    ) -> None:
        if batch is not None and (not isinstance(batch, int) or batch < 1):
            raise ValueError(f"'batch' is {batch!r}, but must be a whole number, 1 or more.")
        self.device = loading.choose_device(device)
        self._loaded = loading.load(read_choice(os.fspath(model), preprocessing), self.device, fp16)
        if reason := self._loaded.stands_in:
            log.warn_once(f"{reason} Until then a colour descriptor is used, which confuses more objects.", "auto")
        self._arguments = {"model": model, "device": device, "fp16": fp16, "batch": batch, **preprocessing}
        self.model = self._loaded.runtime
        self.imgsz = self._loaded.preprocessing.input_size
        self.fp16 = self._loaded.runtime.half
        self.batch_size = self._loaded.runtime.fixed_batch or batch or defaults()["batch"]

    def __getstate__(self) -> tuple[dict[str, Any], Floats]:
        return self._arguments, self._loaded.signature

    def __setstate__(self, state: tuple[dict[str, Any], Floats]) -> None:
        ReIDPlus.__init__(self, **state[0])
        if not same_vectors(self._loaded.signature, state[1]):
            raise ModelError(f"'{state[0]['model']}' is not the model that it was when this was saved. Restore it.")

    def __call__(self, img: Pixels, dets: Floats) -> list[Floats | None]:
        """A vector for each xywh box, or None where the box has no pixels. As in `ReID`, a fifth column is ignored.

        Rows of six, `[x, y, w, h, angle, index]`, are how Ultralytics passes oriented boxes: crops follow the angle.
        """
        table = np.asarray(dets.cpu() if isinstance(dets, torch.Tensor) else dets, dtype=np.float64)
        if not table.size:
            return []
        if table.ndim != 2 or table.shape[1] < 4:
            raise ValueError(f"The boxes have shape {table.shape}, but must be rows of x, y, width and height.")
        regions = table[:, : 5 if table.shape[1] == 6 else 4].tolist()
        return [found and found.vector for found in self._embed_regions([(checked(img), regions)])]

    def predict_batch(self, crops: Sequence[Pixels | Image.Image]) -> Floats:
        """BGR arrays or PIL images to float32 unit vectors `[N, D]`. A crop that the model fails on gets zeros."""
        size = self.batch_size
        chunks = [self._forward(self.preprocess_batch(crops[i : i + size])) for i in range(0, len(crops), size)]
        return np.concatenate(chunks) if chunks else np.empty((0, self._loaded.width), np.float32)

    def preprocess_batch(self, crops: Sequence[Pixels | Image.Image]) -> Floats:
        """Crops to the model's input, float32 `[N, 3, height, width]`."""
        return self._loaded.preprocessing.apply([as_bgr(crop) for crop in crops])

    def postprocess_batch(self, outputs: Floats) -> Floats:
        """The model's outputs to float32 unit vectors `[N, D]`. A row that is zero or not finite becomes zeros."""
        return unit_rows(outputs)

    def _embed_regions(self, requests: Sequence[tuple[Pixels, list[list[float]]]]) -> list[Encoded | None]:
        """Encode the xywh or xywhr regions of several frames as one batch.

        The list has an entry for each region in order, which is None if the region has no pixels.
        """
        detail = max(*self.imgsz, DETAIL)
        cuts = [[cut(image, region, detail) for region in regions] for image, regions in requests]
        crops = [crop for own in cuts for crop in own if crop is not None]
        can_sample = self._loaded.preprocessing.interpolation != "area"  # a device's sampler doesn't offer that one
        if crops and can_sample and isinstance(self.model, TorchRuntime) and self.model.fixed_sizes:
            patches = []
            for (image, regions), own in zip(requests, cuts, strict=True):
                windows = [found for region in regions if (found := window(region, image.shape))]
                patches += device_crops.patches(image, windows, [crop for crop in own if crop is not None])
            outputs = self.model.run_patches(patches, self._loaded.preprocessing, self.batch_size)
            vectors = self.postprocess_batch(outputs)
        else:
            vectors = self.predict_batch(crops)
        rows = iter(vectors)
        return [None if crop is None else Encoded(next(rows), crop) for own in cuts for crop in own]

    def _forward(self, batch: Floats) -> Floats:
        return self.postprocess_batch(run_padded(self.model, batch))


class RegionEncoder(ReIDPlus):
    """An encoder with the methods that the tracker needs beyond the public interface."""

    def embed_regions(self, requests: Sequence[tuple[Pixels, list[list[float]]]]) -> list[Encoded | None]:
        return self._embed_regions(requests)

    @property
    def loaded(self) -> Model:
        return self._loaded

    def padding(self, count: int) -> int:
        """Return how many dummy crops are added to fill the forward passes for `count` crops."""
        last = count % self.batch_size
        if last and isinstance(self.model, TorchRuntime) and self.model.fixed_sizes:
            return padded_size(last) - last
        return self.batch_size - last if last and self.model.fixed_batch else 0
