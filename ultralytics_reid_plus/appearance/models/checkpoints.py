"""Building networks from checkpoints, timm names and Roboflow's catalog.

This is the only module that uses the `reid` package, which is slow to import.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..preprocessing import Preprocessing
from ..runtimes.base import ModelError

TIMM = "timm:"
_FASTREID = "fastreid_sbs_resnest50"
_OSNET_BY_FIRST_WIDTH = {16: "osnet_x0_25", 32: "osnet_x0_5", 48: "osnet_x0_75", 64: "osnet_x1_0"}
_WRAPPERS = re.compile(r"^((module|model|encoder)\.)+")


class EncoderNetwork(NamedTuple):
    module: torch.nn.Module
    preprocessing: Preprocessing


class Card(NamedTuple):
    """Where a named model's weights are, and what is known about them."""

    weights: str
    architecture: str
    preprocessing: Preprocessing


def catalog() -> list[str]:
    from reid import list_aliases

    return list(list_aliases())


def read_card(source: str) -> Card:
    """Return the card of a name in the catalog, or of a folder or `hf://` repository that `reid` has saved."""
    from reid.architectures import default_preprocessing_for_architecture
    from reid.catalog import resolve_model_card

    card, saved = resolve_model_card(source) or (None, None)
    if card is None or card.weights is None:
        raise ModelError(f"{source} names no weights. Give a checkpoint file.")
    wanted = saved or default_preprocessing_for_architecture(card.architecture)
    return Card(card.weights, card.architecture, _preprocessing_from(wanted))


def fetch(url: str) -> Path:
    from reid.loaders import resolve_weights

    return Path(resolve_weights(url))


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """The tensors of a checkpoint, by their names in the bare network. No code in the file is ever run."""
    # Training scripts store their scores beside the weights, as NumPy numbers.
    scalar: Any = np.float64(0).__reduce__()[0]
    numbers = [np.dtype, (scalar, "numpy.core.multiarray.scalar"), scalar, *(type(np.dtype(kind)) for kind in "fdlq")]
    try:
        if path.suffix.lower() == ".safetensors":
            from safetensors.torch import load_file

            stored: object = load_file(path)
        else:
            with torch.serialization.safe_globals(numbers):
                stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise ModelError(
            f"{path} is damaged, or holds Python objects, which are never unpickled because they can run code. "
            "Download it again, or save the weights alone with torch.save(model.state_dict(), ...)."
        ) from error
    for key in ("state_dict", "model", "encoder"):
        if isinstance(stored, Mapping) and isinstance(stored.get(key), Mapping):
            stored = stored[key]
    items = stored.items() if isinstance(stored, Mapping) else ()
    return {_WRAPPERS.sub("", str(name)): value for name, value in items if isinstance(value, torch.Tensor)}


def load_network(path: Path, card: Card | None = None) -> EncoderNetwork:
    """Build a checkpoint's network with its weights. Without a card, the architecture is recognised from them."""
    weights = read_weights(path)
    architecture = card.architecture if card else _recognise(weights, path)
    from reid import architectures

    module: Any = architectures.build_architecture(architecture)
    if remap := architectures.checkpoint_remap_for_architecture(architecture):
        weights = remap(weights)
    _load_weights(module, weights, f"{path} fits {architecture}")
    if architecture == _FASTREID:
        module.pool = _WidePooling(float(module.pool.p.detach()))
    usual = _preprocessing_from(architectures.default_preprocessing_for_architecture(architecture))
    return EncoderNetwork(module, card.preprocessing if card else usual)


def load_timm(name: str) -> EncoderNetwork:
    import timm

    name = name.removeprefix(TIMM)
    try:
        module = timm.create_model(
            name if ":" in name or "/" not in name else f"hf-hub:{name}", pretrained=True, num_classes=0
        )
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"timm can't load '{name}' ({reason}). Check the name, and the way to huggingface.co."
        ) from error
    own = timm.data.resolve_model_data_config(module)  # type: ignore[attr-defined, no-untyped-call]
    interpolation = own["interpolation"] if own["interpolation"] in ("nearest", "bilinear") else "bicubic"
    # timm's centre crop is left out: a box is already tight, and would lose its head and feet.
    values = {
        "input_size": own["input_size"][1:],
        "mean": own["mean"],
        "std": own["std"],
        "interpolation": interpolation,
    }
    return EncoderNetwork(module, Preprocessing().updated(values))


def _recognise(weights: Mapping[str, torch.Tensor], path: Path) -> str:
    if len(weights.get("conv1.conv.weight", ())) in _OSNET_BY_FIRST_WIDTH:
        return _OSNET_BY_FIRST_WIDTH[len(weights["conv1.conv.weight"])]
    if "backbone.layer1.0.conv2.fc1.weight" in weights:
        return _FASTREID
    raise ModelError(
        f"{path} is not a checkpoint of OSNet, FastReID SBS ResNeSt-50 or YOLO. Export the model to ONNX and use that."
    )


def _preprocessing_from(theirs: Any) -> Preprocessing:
    values = theirs.to_dict()
    order = "rgb" if values["to_rgb"] else "bgr"
    return Preprocessing().updated(values | {"resize": values["resize_mode"], "channel_order": order})


def _load_weights(module: torch.nn.Module, weights: Mapping[str, torch.Tensor], subject: str) -> None:
    """Load all weights but the classifier's, or raise an error that begins with `subject` if any doesn't fit."""

    def shapes(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Size]:
        names = (name for name in tensors if not name.startswith("classifier") and "num_batches_tracked" not in name)
        return {name: tensors[name].shape for name in names}

    wanted = shapes(module.state_dict())
    given = shapes(weights)
    if wrong := sorted(name for name in wanted | given if wanted.get(name) != given.get(name)):
        raise ModelError(
            f"{subject} only in part: {len(wrong)} tensors are missing, extra or of another shape, such as "
            f"'{wrong[0]}'. Use a whole checkpoint, or export the model to ONNX and use that file."
        )
    module.load_state_dict({name: weights[name] for name in wanted}, strict=False)


class _WidePooling(torch.nn.Module):
    """Generalised-mean pooling in single precision, since the cube of 41 or more overflows half precision."""

    def __init__(self, power: float) -> None:
        super().__init__()
        self._power = power

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        powers = maps.float().clamp(min=1e-6).pow(self._power)
        return powers.mean(dim=(2, 3), keepdim=True).pow(1 / self._power).to(maps.dtype)
