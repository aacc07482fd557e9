"""Files from the Hugging Face hub."""

from __future__ import annotations

from pathlib import Path

from ..common import log
from .runtime import ModelError

DEFAULT_REPOSITORY = "kaiyangzhou/osnet"
DEFAULT_FILE = (
    "osnet_x0_25_msmt17_combineall_256x128_amsgrad_ep150_stp60_lr0.0015_b64_fb10_softmax_labelsmooth_flip_jitter.pth"
)
ANSWER_SECONDS = 3.0


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """The file from the hub's cache, downloaded with a progress bar if it isn't there yet."""
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(repository, name, revision=revision), str):
        return Path(cached)
    try:
        # The download itself retries for minutes, so first ask once whether the file can be had at all.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, name, revision=revision), timeout=ANSWER_SECONDS)
        log.info(f"downloading {name} from {repository}.")
        return Path(hub.hf_hub_download(repository, name, revision=revision))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"{name} could not be downloaded ({reason}). Get it from https://huggingface.co/{repository} and set "
            "'model:' in the tracker's YAML to its path."
        ) from error
