"""Fits each network to its lessons."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from teacher import BoxCases, GoneCases, Lessons, PairCases
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ultralytics_reid_plus.core.motion.association import SUREST, SWEEPS
from ultralytics_reid_plus.core.motion.features import SCENE_FEATURES
from ultralytics_reid_plus.core.motion.perceptron import Perceptron

WIDTHS = {"pair": (64, 32, 1), "box": (48, 32, 10), "gone": (32, 1)}
BATCH = 2048  # cases
LEARNING_RATE, DECAY = 6e-3, 0.05
SCENE_NOISE = 0.4  # deviations. A scene's features would otherwise tell which clip it is
PLACE_WEIGHT = 6.0  # of a box's IoU with its label, against the answers' cross-entropy
Batch = tuple[Tensor, ...]  # the inputs, and then what the loss needs


def fit(name: str, lessons: Sequence[Lessons], steps: int, seed: int) -> Perceptron:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    make, loss = {
        "pair": (_pair_batches, _pair_loss),
        "box": (_box_batches, _box_loss),
        "gone": (_gone_batches, _gone_loss),
    }[name]
    return descend(make(lessons, random), loss, WIDTHS[name], steps, random, SCENE_FEATURES)


def descend(
    batches: list[Batch],
    loss: Callable[..., Tensor],
    widths: Sequence[int],
    steps: int,
    random: np.random.Generator,
    noisy: int = 0,
) -> Perceptron:
    """The last `noisy` features get `SCENE_NOISE`."""
    sample = torch.cat([batch[0] for batch in batches[:50]]).float()
    mean = sample.mean(dim=0)
    deviation = sample.std(dim=0) + 0.05
    layers = [torch.nn.Linear(*sides) for sides in itertools.pairwise([len(mean), *widths])]
    model = torch.nn.Sequential(*[part for layer in layers for part in (layer, torch.nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    order = np.concatenate([random.permutation(len(batches)) for _ in range(steps // len(batches) + 1)])
    for place in order[:steps]:
        inputs, *answers = batches[place]
        inputs = inputs.float().sub_(mean).div_(deviation)
        inputs[:, len(mean) - noisy :] += SCENE_NOISE * torch.randn(len(inputs), noisy)
        optimiser.zero_grad()
        loss(model(inputs), *answers).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():  # the standardisation becomes part of the first layer
        layers[0].weight /= deviation
        layers[0].bias -= layers[0].weight @ mean
        return Perceptron(tuple(torch.vstack([layer.weight.T, layer.bias]).numpy() for layer in layers))


def _pair_batches(lessons: Sequence[Lessons], random: np.random.Generator) -> list[Batch]:
    """A batch has whole frames, with their tracks and boxes numbered through."""
    frames = [frame for own in lessons for frame in own.pairs]
    frames = [frames[place] for place in random.permutation(len(frames))]
    lots = np.cumsum([len(frame.same) for frame in frames]) // BATCH
    batches = []
    for _, places in itertools.groupby(range(len(frames)), lots.__getitem__):
        own = [frames[place] for place in places]
        joined = _joined(PairCases, own)
        frame = np.repeat(np.arange(len(own)), [len(one.same) for one in own])
        rows, cols = (np.unique(frame * 10_000 + side, return_inverse=True)[1] for side in (joined.rows, joined.cols))
        batches.append(tuple(map(torch.from_numpy, (joined.inputs, rows, cols, joined.same))))
    return batches


def _pair_loss(outputs: Tensor, rows: Tensor, cols: Tensor, same: Tensor) -> Tensor:
    """On the marginals that `association.beliefs` gives, so that the outputs are log odds that may be added."""

    def others(values: Tensor, groups: Tensor) -> Tensor:
        return torch.zeros_like(values).index_add(0, groups, values)[groups] - values

    weights = (SUREST * torch.tanh(outputs[:, 0] / SUREST)).double().exp()
    to_track = torch.ones_like(weights)
    for _ in range(SWEEPS):
        to_box = weights / (1 + others(weights * to_track, rows))
        to_track = 1 / (1 + others(to_box, cols))
    return cross_entropy((to_box * to_track).log().float(), same)


def _box_batches(lessons: Sequence[Lessons], random: np.random.Generator) -> list[Batch]:
    return _shuffled(_joined(BoxCases, [frame for own in lessons for frame in own.boxes]), random)


def _box_loss(outputs: Tensor, real: Tensor, second: Tensor, weight: Tensor, boxes: Tensor) -> Tensor:
    answers = cross_entropy(outputs[:, 0], real, weight) + cross_entropy(outputs[:, 1], second, weight) / 3
    known = boxes[:, 3, 0].isfinite()
    given, predicted, filtered, labelled = boxes[known].unbind(1)
    to_prediction, to_filter = outputs[known, 2:].sigmoid().reshape(-1, 2, 4).unbind(1)
    errors = given.lerp(filtered, to_filter).lerp(predicted, to_prediction) - labelled  # as in `Judge.estimate`
    edges = torch.cat([errors[:, :2] - errors[:, 2:] / 2, errors[:, :2] + errors[:, 2:] / 2], dim=1)
    return answers + PLACE_WEIGHT * edges.abs().sum(dim=1).log1p().mean()  # about 1 - IoU


def _gone_batches(lessons: Sequence[Lessons], random: np.random.Generator) -> list[Batch]:
    return _shuffled(_joined(GoneCases, [frame for own in lessons for frame in own.gone]), random)


def _gone_loss(outputs: Tensor, gone: Tensor) -> Tensor:
    return cross_entropy(outputs[:, 0], gone)


def _joined(kind: Any, frames: Sequence[tuple[np.ndarray, ...]]) -> Any:
    return kind._make(map(np.concatenate, zip(*frames, strict=True)))


def _shuffled(cases: tuple[np.ndarray, ...], random: np.random.Generator) -> list[Batch]:
    lots = np.array_split(random.permutation(len(cases[0])), max(2 * len(cases[0]) // BATCH, 1))
    return [tuple(torch.from_numpy(column[lot]) for column in cases) for lot in lots]
