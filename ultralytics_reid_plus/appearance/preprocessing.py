"""Resizing and normalising crops into a model's input."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
import yaml

from ..common.arrays import Floats, Pixels
from ..common.settings import read_choice

Triple = tuple[float, float, float]
LETTERBOX_GREY = 114
_INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST_EXACT,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}


@dataclass(frozen=True)
class Preprocessing:
    """The input that a model expects; the defaults are those of most ReID models.

    `mean` and `std` apply to pixels from 0 to 1, in the model's channel order.
    """

    input_size: tuple[int, int] = (256, 128)  # height, width
    resize: Literal["stretch", "letterbox"] = "stretch"
    channel_order: Literal["rgb", "bgr"] = "rgb"
    mean: Triple = (0.485, 0.456, 0.406)
    std: Triple = (0.229, 0.224, 0.225)
    interpolation: Literal["nearest", "bilinear", "bicubic", "area"] = "bilinear"

    def __str__(self) -> str:
        mean, std = (" ".join(f"{value:.3g}" for value in values) for values in (self.mean, self.std))
        size = "x".join(map(str, self.input_size))
        return f"{size} {self.resize}, {self.interpolation}, {self.channel_order}, mean {mean}, std {std}"

    def updated(self, values: Mapping[str, Any]) -> Preprocessing:
        """Return a copy with those of `values` that are preprocessing keys and not None, after validating them."""
        keys = asdict(self).keys()
        return replace(self, **read_choice("metadata", {k: v for k, v in values.items() if k in keys}).overrides)

    def with_metadata(self, metadata: Mapping[str, Any]) -> Preprocessing:
        """Return a copy with the preprocessing keys in a model file's metadata, each as JSON or as a bare word."""
        given = {key: metadata[key] for key in asdict(self) if key in metadata}
        return self.updated({k: yaml.safe_load(v) if isinstance(v, str) else v for k, v in given.items()})

    def as_metadata(self) -> dict[str, str]:
        return {key: value if isinstance(value, str) else json.dumps(value) for key, value in asdict(self).items()}

    def filled(self, height: int, width: int) -> tuple[int, int]:
        """The height and width that a crop takes up in the input, from its top left corner."""
        if self.resize == "stretch":
            return self.input_size
        scale = min(self.input_size[0] / height, self.input_size[1] / width)
        return max(1, round(height * scale)), max(1, round(width * scale))

    def apply(self, crops: Sequence[Pixels]) -> Floats:
        """BGR crops to a float32 batch `[N, 3, height, width]`."""
        batch = np.empty((len(crops), 3, *self.input_size), np.float32)
        if self.resize == "letterbox":
            batch.fill(LETTERBOX_GREY)
        for planes, crop in zip(batch, crops, strict=True):
            height, width = self.filled(*crop.shape[:2])
            resized = cv2.resize(crop, (width, height), interpolation=_INTERPOLATIONS[self.interpolation])
            channels = resized.transpose(2, 0, 1)
            planes[:, :height, :width] = channels[::-1] if self.channel_order == "rgb" else channels
        batch -= 255 * np.array(self.mean, np.float32)[:, None, None]
        batch *= 1 / (255 * np.array(self.std, np.float32)[:, None, None])
        return batch


PLAIN = Preprocessing(input_size=(224, 224), mean=(0, 0, 0), std=(1, 1, 1))  # what Ultralytics' own models take
