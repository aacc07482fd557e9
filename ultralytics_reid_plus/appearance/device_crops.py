"""Crops cut, resized and normalised on a PyTorch device, from a frame that is uploaded once.

It samples the same points as `cut` and `Preprocessing.apply` do. `grid_sample` is used rather than `roi_align` because
it also follows an angle and offers every interpolation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ..common.arrays import Pixels
from .crops import Window
from .preprocessing import LETTERBOX_GREY, Preprocessing


def sample(image: Pixels, windows: Sequence[Window], wanted: Preprocessing, device: torch.device) -> torch.Tensor:
    """The model's input for windows of a BGR frame, float32 `[N, 3, height, width]`."""
    frame = torch.from_numpy(np.require(image, requirements=["C", "W"])).to(device).permute(2, 0, 1)[None].float()
    table = [[*window, *wanted.filled(window[3], window[2])] for window in windows]
    x, y, width, height, angle, filled_rows, filled_cols = torch.tensor(table, device=device).T[..., None, None]
    rows = torch.arange(wanted.input_size[0], device=device)[:, None] + 0.5
    cols = torch.arange(wanted.input_size[1], device=device) + 0.5
    across = ((cols / filled_cols - 0.5) * width).clamp(0.5 - width / 2, width / 2 - 0.5)
    down = ((rows / filled_rows - 0.5) * height).clamp(0.5 - height / 2, height / 2 - 0.5)
    xs = (x + across * angle.cos() - down * angle.sin()) * (2 / image.shape[1]) - 1
    ys = (y + across * angle.sin() + down * angle.cos()) * (2 / image.shape[0]) - 1
    grid = torch.stack([xs, ys], dim=-1).flatten(0, 1)[None]  # all crops as one tall one
    tall = torch.nn.functional.grid_sample(frame, grid, wanted.interpolation, "border", align_corners=False)
    batch = tall[0].unflatten(1, (len(windows), -1)).transpose(0, 1).clamp(0, 255)
    if wanted.resize == "letterbox":
        batch = batch.masked_fill(((rows > filled_rows) | (cols > filled_cols))[:, None], LETTERBOX_GREY)
    mean, std = 255 * torch.tensor([wanted.mean, wanted.std], device=device)[..., None, None]
    return torch.div((batch.flip(1) if wanted.channel_order == "rgb" else batch) - mean, std)
