"""DINOv2 (Oquab et al., Apache-2.0) as an encoder: its class token for a crop of 126 pixels."""

from __future__ import annotations

import re
from pathlib import Path

import torch

from ..preprocessing import Preprocessing
from ..runtimes.base import ModelError
from .checkpoints import EncoderNetwork, read_weights

SIDE = 126  # nine patches
SMALL = 384  # the length of the small model's embeddings
_SIZES = {SMALL: "small", 768: "base", 1024: "large"}
REPOSITORIES = [f"facebook/dinov2-{size}" for size in _SIZES.values()]
WEIGHTS = "model.safetensors"
_TIMM_NAMES = {
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.cls_token": "cls_token",
    r"^layer\.": "blocks.",
    r"attention\.output\.dense": "attn.proj",
    r"attention\.attention\.query": "attn.qkv",
    r"layer_scale(.)\.lambda1": r"ls\1.gamma",
    "layernorm": "norm",
}


def width(path: Path) -> int | None:
    """Return the length of a DINOv2 checkpoint's embeddings, or None if `transformers` did not save it as one."""
    token = read_weights(path).get("embeddings.mask_token")
    return None if token is None else token.shape[-1]


def load_network(path: Path) -> EncoderNetwork:
    import timm
    from timm.layers.pos_embed import resample_abs_pos_embed

    stored = read_weights(path)
    size = _SIZES.get(stored["embeddings.mask_token"].shape[-1])
    if size is None or "embeddings.register_tokens" in stored:
        raise ModelError(f"{path} is none of {', '.join(REPOSITORIES)}. Use one of those, or export it to ONNX.")
    weights = {}
    for name, tensor in stored.items():
        if ".query." in name:
            tensor = torch.cat([stored[name.replace("query", part)] for part in ("query", "key", "value")])
        if not re.search(r"\.key\.|\.value\.|mask_token", name):
            for theirs, ours in _TIMM_NAMES.items():
                name = re.sub(theirs, ours, name)
            weights[name] = tensor
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], [SIDE // 14] * 2)
    module = timm.create_model(f"vit_{size}_patch14_dinov2", img_size=SIDE, num_classes=0, weight_init="skip")
    module.load_state_dict(weights)
    return EncoderNetwork(module, Preprocessing(input_size=(SIDE, SIDE), interpolation="area"))
