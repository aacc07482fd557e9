"""Files from the Hugging Face hub."""

from __future__ import annotations

from pathlib import Path

from ...common import log
from ..runtimes.base import ModelError

DEFAULT_REPOSITORY = "kaiyangzhou/osnet"
DEFAULT_REVISION = "a5c5cc037c24235cda3b21085b93ad77c9616224"
DEFAULT_FILE = (
    "osnet_x0_25_msmt17_combineall_256x128_amsgrad_ep150_stp60_lr0.0015_b64_fb10_softmax_labelsmooth_flip_jitter.pth"
)
OSNET = DEFAULT_REPOSITORY, DEFAULT_FILE, DEFAULT_REVISION
DINOV2 = "facebook/dinov2-small", "model.safetensors", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
ANSWER_SECONDS = 15.0


class MissingWeightsError(ModelError):
    """The file is neither in the hub's cache nor within reach."""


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


def default_file() -> Path:
    """The weights of OSNet, which is the default for all but animals."""
    return hub_file(*OSNET)
