"""What a model's name stands for: a file to run as it is, or a network to build."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from ...common.settings import AUTO, COLOUR, DETECTOR, DINOV2, suggestion
from ..runtimes.base import ModelError
from . import checkpoints, dinov2, download, intel, yolo
from .checkpoints import Card, EncoderNetwork

OSNET = "osnet"
_CHECKPOINT = re.compile(r"\.(pt|pth|safetensors|tar(-\d+)?)")  # Torchreid adds the epoch
_HUB = "hf://"


@dataclass(frozen=True)
class Buildable:
    digest: bytes  # of all that the network depends on
    _build: Callable[[], EncoderNetwork]
    quantise: bool = False  # its scores hold with matrix products in 8 bits

    def build(self, input_size: tuple[int, int] | None = None) -> EncoderNetwork:
        """A user's `input_size` is tried here, since the exporters take many seconds to fail at a wrong one."""
        with torch.random.fork_rng(devices=[]):  # building draws random weights, which must not move the user's seed
            network = self._build()
        network.module.eval().requires_grad_(False)
        if input_size is not None:
            _try_size(network, input_size)
        return network


def _try_size(network: EncoderNetwork, input_size: tuple[int, int]) -> None:
    try:
        network.module(torch.zeros(1, 3, *input_size))
    except (AssertionError, RuntimeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"'input_size' is {list(input_size)}, at which the ReID model can't run ({reason}). Remove the key to "
            f"get its own, {list(network.preprocessing.input_size)}."
        ) from error


def resolve(name: str) -> Path | Buildable:
    """Find the model, downloading it if need be."""
    path = Path(name).expanduser()
    if name == AUTO:
        return _from_intel(intel.DEFAULT)
    if name in intel.FULL_NAMES:
        return _from_intel(name)
    if name == OSNET:
        return _from_file(download.hub_file(*download.OSNET))
    if name == DINOV2:
        weights = download.hub_file(*download.DINOV2)
        return Buildable(repr(download.DINOV2).encode(), lambda: dinov2.load_network(weights), quantise=True)
    if name.startswith(checkpoints.TIMM):
        with torch.random.fork_rng(devices=[]):
            network = checkpoints.load_timm(name)
        tensors = (tensor.numpy().tobytes() for tensor in network.module.state_dict().values())
        return Buildable(hashlib.sha256(b"".join([name.encode(), *tensors])).digest(), lambda: network)
    if (path / dinov2.WEIGHTS).is_file() and not (path / "reid_config.json").is_file():
        return _from_file(path / dinov2.WEIGHTS)
    repository = name.removeprefix(_HUB).rstrip("/")
    if repository.partition("@")[0] in dinov2.REPOSITORIES:
        return _from_file(_local(f"{_HUB}{repository}/{dinov2.WEIGHTS}"))
    if (name.startswith(_HUB) and name.rstrip("/").count("/") == 3) or (path / "reid_config.json").is_file():
        return _from_card(name if name.startswith(_HUB) else str(path))
    if name.startswith(_HUB) or path.exists():
        return _from_file(_local(name))
    if _is_ultralytics_asset(name):
        from ultralytics.utils.downloads import attempt_download_asset

        return _from_file(Path(attempt_download_asset(name)))
    known = [] if path.suffix else checkpoints.catalog()
    if name in known:
        return _from_card(name)
    names = [AUTO, DINOV2, OSNET, COLOUR, DETECTOR, *intel.FULL_NAMES, *dinov2.REPOSITORIES, *known]
    hint = suggestion(name, names) or " Give a file, 'auto', 'colour' or 'timm:<name>'."
    raise ModelError(f"The ReID model '{name}' is not a known name, and there is no {path.absolute()}.{hint}")


def _is_ultralytics_asset(name: str) -> bool:
    from ultralytics.trackers.utils.reid import REID_ASSETS
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES

    return name in REID_ASSETS or name in GITHUB_ASSETS_NAMES


def _local(source: str) -> Path:
    if not source.startswith(_HUB):
        return checkpoints.fetch(source) if "://" in source else Path(source).expanduser()
    parts = source.removeprefix(_HUB).split("/", 2)
    if len(parts) < 3:
        raise ModelError(f"'{source}' names no file. Write it as hf://<owner>/<repository>/<file>.")
    repository, _, revision = f"{parts[0]}/{parts[1]}".partition("@")
    return download.hub_file(repository, parts[2], revision or None)


def _from_intel(name: str) -> Buildable:
    xml, weights = intel.files(name)
    digest = hashlib.sha256(xml.read_bytes() + weights.read_bytes()).digest()
    return Buildable(digest, lambda: intel.load_network(xml, weights))


def _from_card(source: str) -> Path | Buildable:
    card = checkpoints.read_card(source)
    return _from_file(_local(card.weights), card)


def _from_file(path: Path, card: Card | None = None) -> Path | Buildable:
    if not _CHECKPOINT.fullmatch(path.suffix.lower()):
        return path
    width = dinov2.width(path) if path.suffix.lower() == ".safetensors" and path.is_file() else None
    if width is not None:
        digest = hashlib.sha256(path.read_bytes()).digest()
        return Buildable(digest, lambda: dinov2.load_network(path), quantise=width == dinov2.SMALL)
    digest = hashlib.sha256(path.read_bytes() + repr(card and card[1:]).encode()).digest()
    return Buildable(
        digest, lambda: yolo.load_network(path) if yolo.is_checkpoint(path) else checkpoints.load_network(path, card)
    )
