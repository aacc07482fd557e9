"""PyTorch checkpoints to networks. The only module that uses Roboflow's `reid`, which is slow to import."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import torch

from .preprocessing import Preprocessing
from .runtime import ModelError

_OSNET_BY_FIRST_WIDTH = {16: "osnet_x0_25", 32: "osnet_x0_5", 48: "osnet_x0_75", 64: "osnet_x1_0"}
_WRAPPERS = re.compile(r"^((module|model|encoder)\.)+")


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """The tensors of a checkpoint, by their names in the bare network. No code in the file is ever run."""
    try:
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


def load_network(path: Path) -> tuple[torch.nn.Module, Preprocessing]:
    """The network that a checkpoint's weights belong to, in evaluation mode, and the input that it wants."""
    weights = read_weights(path)
    first = weights.get("conv1.conv.weight")
    if first is None or len(first) not in _OSNET_BY_FIRST_WIDTH:
        raise ModelError(f"{path} is not an OSNet checkpoint. Export the model to ONNX and use that file.")
    from reid.architectures import build_architecture

    architecture = _OSNET_BY_FIRST_WIDTH[len(first)]
    with torch.random.fork_rng(devices=[]):  # building draws random weights, which must not move the user's seed
        network: torch.nn.Module = build_architecture(architecture)
    _fill(network, weights, f"{path} fits {architecture}")
    return network.eval().requires_grad_(False), Preprocessing()


def _fill(network: torch.nn.Module, weights: Mapping[str, torch.Tensor], subject: str) -> None:
    def shapes(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Size]:
        names = (name for name in tensors if not name.startswith("classifier") and "num_batches_tracked" not in name)
        return {name: tensors[name].shape for name in names}

    wanted, given = shapes(network.state_dict()), shapes(weights)
    if wrong := sorted(name for name in wanted | given if wanted.get(name) != given.get(name)):
        raise ModelError(
            f"{subject} only in part: {len(wrong)} tensors are missing, extra or of another shape, such as "
            f"'{wrong[0]}'. Use a whole checkpoint, or export the model to ONNX and use that file."
        )
    network.load_state_dict({name: weights[name] for name in wanted}, strict=False)
