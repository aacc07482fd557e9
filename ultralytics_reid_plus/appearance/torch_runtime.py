"""Runs a network on PyTorch."""

from __future__ import annotations

import torch

from ..arrays import Floats


class TorchRuntime:
    fixed_batch: int | None = None

    def __init__(self, network: torch.nn.Module, device: torch.device, half: bool) -> None:
        self._device, self._dtype = device, torch.float16 if half else torch.float32
        self._network = network.to(device, self._dtype)
        self.half = half
        self.where = f"PyTorch on {'the CPU' if device.type == 'cpu' else device}"

    @torch.inference_mode()
    def __call__(self, batch: Floats) -> Floats:
        outputs: Floats = self._network(torch.as_tensor(batch).to(self._device, self._dtype)).float().cpu().numpy()
        return outputs
