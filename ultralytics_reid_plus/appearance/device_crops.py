"""Crops resized and normalised on a PyTorch device, from one upload for the whole batch.

It samples the same points as `cut` and `Preprocessing.apply` do. `grid_sample` is used rather than `roi_align` because
it also follows an angle and offers every interpolation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ..common.arrays import Pixels
from ..formats.images import as_bgr
from .crops import Window
from .preprocessing import LETTERBOX_GREY, Preprocessing

_BORDER = 2  # pixels that bicubic sampling reads beyond a patch


class Patch(NamedTuple):
    """An image that is uploaded to the device, and the windows that are sampled from it."""

    pixels: Pixels  # BGR
    windows: Sequence[Window]


def patches(image: Pixels, windows: Sequence[Window], crops: Sequence[Pixels]) -> list[Patch]:
    """Return what to upload of a frame: the whole image or only its crops, whichever has fewer pixels."""
    if sum(len(crop) * crop.shape[1] for crop in crops) > len(image) * image.shape[1]:
        return [Patch(as_bgr(image), windows)]
    return [Patch(crop, [(crop.shape[1] / 2, len(crop) / 2, crop.shape[1], len(crop), 0.0)]) for crop in crops]


def sample(given: Sequence[Patch], wanted: Preprocessing, device: torch.device) -> torch.Tensor:
    """The model's input for all windows, float32 `[N, 3, height, width]`. Nothing here waits for the device."""
    sheet, corners = _packed([patch.pixels for patch in given], pinned=device.type == "cuda")
    table = [
        [*window, *wanted.filled(window[3], window[2]), *corner, *patch.pixels.shape[:2]]
        for patch, corner in zip(given, corners, strict=True)
        for window in patch.windows
    ]
    pixels = sheet.to(device, non_blocking=True).permute(2, 0, 1)[None].float()
    columns = torch.tensor(table).to(device, non_blocking=True).T[..., None, None]
    x, y, width, height, angle, filled_rows, filled_cols, top, left, patch_height, patch_width = columns
    rows = torch.arange(wanted.input_size[0], device=device)[:, None] + 0.5
    cols = torch.arange(wanted.input_size[1], device=device) + 0.5
    across = ((cols / filled_cols - 0.5) * width).clamp(0.5 - width / 2, width / 2 - 0.5)
    down = ((rows / filled_rows - 0.5) * height).clamp(0.5 - height / 2, height / 2 - 0.5)
    xs = left + (x + across * angle.cos() - down * angle.sin()).clamp(min=0).minimum(patch_width)
    ys = top + (y + across * angle.sin() + down * angle.cos()).clamp(min=0).minimum(patch_height)
    grid = torch.stack([xs * (2 / sheet.shape[1]) - 1, ys * (2 / len(sheet)) - 1], dim=-1)
    tall = grid.flatten(0, 1)[None]  # all crops as one
    sampled = torch.nn.functional.grid_sample(pixels, tall, wanted.interpolation, "border", align_corners=False)
    batch = sampled[0].unflatten(1, (len(table), -1)).transpose(0, 1).clamp(0, 255)
    if wanted.resize == "letterbox":
        batch = batch.masked_fill(((rows > filled_rows) | (cols > filled_cols))[:, None], LETTERBOX_GREY)
    mean, std = 255 * torch.tensor([wanted.mean, wanted.std]).to(device, non_blocking=True)[..., None, None]
    return torch.div((batch.flip(1) if wanted.channel_order == "rgb" else batch) - mean, std)


def _packed(images: Sequence[Pixels], pinned: bool) -> tuple[torch.Tensor, list[tuple[int, int]]]:
    """Pack the images into one sheet `[height, width, 3]`, and return it with the top and left of each.

    They are laid in rows, the tallest first.
    """
    sizes = np.array([image.shape[:2] for image in images]) + 2 * _BORDER
    width = int(max(sizes[:, 1].max(), np.sqrt(sizes.prod(axis=1).sum())))
    corners = [(0, 0)] * len(images)
    top = bottom = 0
    left = width
    for place in np.argsort(-sizes[:, 0]).tolist():
        own_height, own_width = sizes[place].tolist()
        if left + own_width > width:  # a new shelf
            top = bottom
            bottom += own_height
            left = 0
        corners[place] = top + _BORDER, left + _BORDER
        left += own_width
    sheet = torch.zeros((bottom, width, 3), dtype=torch.uint8, pin_memory=pinned)
    for image, (top, left) in zip(images, corners, strict=True):
        framed = cv2.copyMakeBorder(image, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_REPLICATE)
        sheet.numpy()[top - _BORDER :, left - _BORDER :][: len(framed), : framed.shape[1]] = framed
    return sheet, corners
