"""Model files from the Hugging Face hub, and from an address with a checksum."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from ...common import log, paths
from ..runtimes.base import ModelError

OSNET = (
    "kaiyangzhou/osnet",
    "osnet_x0_25_msmt17_combineall_256x128_amsgrad_ep150_stp60_lr0.0015_b64_fb10_softmax_labelsmooth_flip_jitter.pth",
    "a5c5cc037c24235cda3b21085b93ad77c9616224",
)
DINOV2 = "facebook/dinov2-small", "model.safetensors", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
ANSWER_SECONDS = 15.0


class MissingWeightsError(ModelError):
    """The file is neither in a cache nor within reach."""


def cached_file(repository: str, name: str, revision: str | None = None) -> Path | None:
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(repository, name, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """The file from the hub's cache, downloaded with a progress bar if it isn't there yet."""
    import huggingface_hub as hub

    if cached := cached_file(repository, name, revision):
        return cached
    try:
        # The download itself retries for minutes, so first ask once whether the file can be had at all.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, name, revision=revision), timeout=ANSWER_SECONDS)
        log.info(f"downloading {name} from {repository}.")
        return Path(hub.hf_hub_download(repository, name, revision=revision))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise MissingWeightsError(
            f"{name} could not be downloaded ({reason}). Get it from https://huggingface.co/{repository} and set "
            "'model:' in the tracker's YAML to its path."
        ) from error


def kept_file(name: str, sha384: str) -> Path | None:
    """The file in the cache's `models` folder, if it is there and has this checksum."""
    path = _models_folder() / name
    return path if os.access(path, os.R_OK) and hashlib.sha384(path.read_bytes()).hexdigest() == sha384 else None


def checked_files(checksums: Mapping[str, str]) -> list[Path]:
    """Return small files from the cache's `models` folder, downloading those that it lacks.

    `checksums` has the SHA-384 of each, by its URL.
    """
    import requests

    names = {url: url.rpartition("/")[2] for url in checksums}
    try:
        return [kept_file(name, checksums[url]) or _download(url, name, checksums[url]) for url, name in names.items()]
    except OSError as error:  # which those of `requests` are too
        reason = "its server doesn't answer" if isinstance(error, requests.ConnectionError) else error
        raise MissingWeightsError(
            f"The ReID model could not be downloaded ({reason}). Get {' and '.join(checksums)}, and put the files "
            f"into {_models_folder()}."
        ) from error


def _download(url: str, name: str, sha384: str) -> Path:
    import requests
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:  # one switch keeps all encoders off the network
        raise OSError("HF_HUB_OFFLINE is set")
    log.info(f"downloading {url}.")
    answer = requests.get(url, timeout=ANSWER_SECONDS)
    answer.raise_for_status()
    if hashlib.sha384(answer.content).hexdigest() != sha384:
        raise OSError(f"what came as {name} has the wrong checksum")
    path = _models_folder() / name
    with paths.written_whole(path) as partial:
        partial.write_bytes(answer.content)
    return path


def _models_folder() -> Path:
    return paths.cache_folder() / "models"
