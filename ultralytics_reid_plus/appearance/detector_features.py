"""Vectors from the feature maps that a YOLO detector has computed anyway."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ..common.arrays import Floats

STRANGER_COSINE = 0.6  # a first guess at the cosine of two different objects, which calibration corrects


def pool(maps: Sequence[torch.Tensor], stride: float, xyxy: torch.Tensor, shape: tuple[int, int]) -> Floats:
    """Return a vector for each box `[box, dimension]`, from the means of its upper and lower half in each map.

    `maps` are one image's feature maps `[channel, height, width]`, and `stride` is that of the first. `xyxy` is `[box,
    4]`, in the pixels of a frame whose height and width are `shape`.
    """
    from torchvision.ops import roi_align

    height, width = (side * stride for side in maps[0].shape[1:])
    gain = min(height / shape[0], width / shape[1])  # the frame was letterboxed about its centre
    padding = xyxy.new_tensor([width - gain * shape[1], height - gain * shape[0]]).repeat(2) / 2
    boxes = (xyxy * gain + padding).float().nan_to_num().clamp(0, max(height, width))
    parts = [roi_align(m[None].float(), [boxes], (2, 1), m.shape[1] / height, aligned=True).flatten(1) for m in maps]
    vectors: Floats = torch.cat([torch.nn.functional.normalize(part) for part in parts], dim=1).cpu().numpy()
    return vectors
