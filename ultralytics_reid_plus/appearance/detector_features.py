"""Vectors from the feature maps that a YOLO detector has computed anyway."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ..common.arrays import Floats

STRANGER_COSINE = 0.6  # a first guess, since no sample can be encoded; calibration corrects it


def pool(maps: Sequence[torch.Tensor], stride: float, xyxy: torch.Tensor, shape: tuple[int, int]) -> Floats:
    """For each box, the mean of its upper and lower half in one image's `[C, H, W]` maps; `stride` is the first's."""
    from torchvision.ops import roi_align

    height, width = (side * stride for side in maps[0].shape[1:])
    gain = min(height / shape[0], width / shape[1])  # the frame was letterboxed about its centre
    padding = xyxy.new_tensor([width - gain * shape[1], height - gain * shape[0]]).repeat(2) / 2
    boxes = (xyxy * gain + padding).float().nan_to_num().clamp(0, max(height, width))
    parts = [roi_align(m[None].float(), [boxes], (2, 1), m.shape[1] / height, aligned=True).flatten(1) for m in maps]
    vectors: Floats = torch.cat([torch.nn.functional.normalize(part) for part in parts], dim=1).cpu().numpy()
    return vectors
