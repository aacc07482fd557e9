"""A descriptor that needs no weights: colour histograms of horizontal bands."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..common.arrays import Floats
from .preprocessing import PLAIN
from .runtimes.base import Model

HEIGHT, WIDTH = 48, 16  # of the input
BANDS = 6
LEVELS = 5  # bins on each of the three colour axes
CHROMA_RANGE = 0.25  # clothes and paint are rarely more saturated, so the bins are spent within it


class ColourRuntime:
    where = "NumPy on the CPU"
    fixed_batch: int | None = None
    half = False
    on_cpu = True

    def __call__(self, batch: Floats) -> Floats:
        """Return the histograms `[crop, BANDS * LEVELS**3]` of RGB crops `[crop, 3, height, width]`."""
        count, _, height, width = batch.shape
        red, green, blue = batch.transpose(1, 0, 2, 3)
        light = (red + green + blue) / 3
        scale = 2 * CHROMA_RANGE * (light + 0.3)
        axes = (np.sqrt(np.abs(light)), 0.5 + (red - green) / 2 / scale, 0.5 + (red + green - 2 * blue) / 4 / scale)
        # Each pixel is shared between the nearest levels of each axis, so that a small change of light is a small step.
        levels = np.arange(LEVELS, dtype=np.float32)
        a, b, c = (np.maximum(1 - np.abs(np.clip(v, 0, 1)[..., None] * (LEVELS - 1) - levels), 0) for v in axes)
        a *= np.exp(-((np.linspace(-1, 1, width) / 0.5) ** 2))[:, None]  # the sides are mostly background
        rows = (a[..., None] * b[..., None, :]).reshape(count, height, width, -1).transpose(0, 1, 3, 2) @ c
        bands = np.add.reduceat(rows.reshape(count, height, -1), np.arange(BANDS) * height // BANDS, axis=1)
        histograms: Floats = np.sqrt(bands).reshape(count, -1)
        return histograms


def load() -> Model:
    return Model(ColourRuntime(), replace(PLAIN, input_size=(HEIGHT, WIDTH)))
