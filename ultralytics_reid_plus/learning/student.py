"""The network that is fine-tuned, by supervised contrastive learning (Khosla et al., 2020)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from pytorch_metric_learning.losses import SupConLoss
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torchvision.transforms import v2

from ..appearance.models import sources
from ..appearance.models.checkpoints import EncoderNetwork
from ..appearance.runtimes.base import ModelError, naming_failures, unit_rows
from ..appearance.runtimes.onnx_graph import SMALLEST_WEIGHT
from ..common.arrays import Bools, Floats, Pixels
from ..common.settings import AUTO, COLOUR, DETECTOR
from .shape import Shape

LEARNING_RATE = 1e-3
TRANSFORMERS_RATE = 2e-5  # for a network without batch normalisation, which diverges at `LEARNING_RATE`
TEMPERATURE = 0.1
AVERAGED_STEPS = 20  # the weights' moving average, which replaces a decaying rate, spans this many steps
AUGMENTED_TOGETHER = 6  # crops that get the same random augmentation


class Student:
    """A base network that is being fine-tuned, with a moving average of its weights."""

    def __init__(self, base: EncoderNetwork, shape: Shape, device: torch.device) -> None:
        body, usual = base
        self.preprocessing = replace(usual, input_size=shape[:2], resize="stretch", interpolation="bilinear")
        try:
            width = body(torch.zeros(2, 3, *shape[:2])).shape[1]
        except (AssertionError, RuntimeError, ValueError):  # a transformer takes its own size alone
            self.preprocessing = replace(self.preprocessing, input_size=usual.input_size)
            width = body(torch.zeros(2, 3, *usual.input_size)).shape[1]
        for tensor in body.state_dict().values():  # or a CPU takes its slow path for denormal numbers
            tensor.masked_fill_(tensor.abs() < SMALLEST_WEIGHT, 0)
        normalised = any(isinstance(module, nn.BatchNorm2d) for module in body.modules())
        self._network = nn.Sequential(body, nn.BatchNorm1d(width, eps=1e-3, affine=False)).requires_grad_()
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._averaged = AveragedModel(self._network, avg_fn=_moving_average, use_buffers=True).eval()
        for module in self._network.modules():  # all else stays as it is at inference, with no classifier or dropout
            module.training = isinstance(module, (nn.BatchNorm1d, nn.BatchNorm2d))

        self._device = device
        self._optimiser = torch.optim.AdamW(
            self._network.parameters(), LEARNING_RATE if normalised else TRANSFORMERS_RATE, fused=True
        )
        self._scaler = torch.amp.GradScaler(enabled=device.type == "cuda")
        self._loss = SupConLoss(TEMPERATURE)
        self._augment = _augmentations(shape.turns)
        self._normalise = v2.Normalize(self.preprocessing.mean, self.preprocessing.std)

    @property
    def result(self) -> nn.Module:
        """The network with the averaged weights, which is the one that is checked and written."""
        return self._averaged.module

    def learn(self, crops: Pixels, same: Bools, different: Bools) -> None:
        """Take one step on BGR crops `[crop, height, width, 3]`. `same` and `different` are `[crop, crop]`."""
        images = self._images(crops)
        for group in torch.randperm(len(images)).split(AUGMENTED_TOGETHER):
            images[group] = self._augment(images[group])
        pairs = [side.to(self._device) for mask in (same, different) for side in torch.from_numpy(mask).nonzero().T]
        with torch.autocast(self._device.type, enabled=self._scaler.is_enabled()):
            vectors = self._network(self._input(images))
        self._optimiser.zero_grad()
        self._scaler.scale(self._loss(vectors.float(), indices_tuple=tuple(pairs))).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._averaged.update_parameters(self._network)

    @torch.no_grad()
    def embed(self, crops: Pixels) -> Floats:
        """Return the averaged network's unit vectors `[crop, dimension]` for BGR crops `[crop, height, width, 3]`."""
        batches = (self._input(self._images(crops[start : start + 64])) for start in range(0, len(crops), 64))
        return unit_rows(np.concatenate([self.result(batch).cpu().numpy() for batch in batches]))

    def _images(self, crops: Pixels) -> Tensor:
        images = torch.from_numpy(crops).to(self._device).permute(0, 3, 1, 2)
        return (images.flip(1) if self.preprocessing.channel_order == "rgb" else images) / 255

    def _input(self, images: Tensor) -> Tensor:
        sized: Tensor = self._normalise(v2.functional.resize(images, list(self.preprocessing.input_size)))
        return sized.contiguous(memory_format=torch.channels_last)


def built(base: str) -> EncoderNetwork:
    """Build the network to begin from, or raise an error if `base` is not one that can be trained.

    `auto` is OSNet here, since Intel's models have no batch normalisation left, and take only their own input size.
    """
    if base in (COLOUR, DETECTOR):
        raise ModelError(f"'{base}' has no network that could learn. Give a checkpoint or timm:<name> as --base.")
    with naming_failures(base):
        source = sources.resolve(sources.OSNET if base == AUTO else base)
        if not isinstance(source, sources.Buildable):
            raise ModelError(f"{base} is an export, which can't learn. Give a checkpoint or timm:<name> as --base.")
        return source.build()


def _moving_average(average: Tensor, latest: Tensor, steps: Tensor | int) -> Tensor:
    return average + (latest - average) / min(int(steps) / 4 + 1, AVERAGED_STEPS)


def _augmentations(turns: bool) -> v2.Compose:
    """Return the random augmentations.

    Objects that turn are rotated and never mirrored, since a mirror would give an animal that is seen from above
    another's markings.
    """
    quarter_turns = v2.RandomChoice([v2.RandomRotation((angle, angle)) for angle in (0, 90, 180, 270)])
    return v2.Compose(
        [
            quarter_turns if turns else v2.RandomHorizontalFlip(),
            v2.RandomAffine(20 if turns else 3, (0.08, 0.08), (0.9, 1.2), fill=0.5),
            v2.ColorJitter(brightness=0.2, contrast=0.2),
            v2.RandomErasing(0.3, (0.02, 0.2), value=0.5),
        ]
    )
