"""DINOv2-small (Oquab et al., Apache-2.0) as an encoder: its class token for a crop of 126 pixels."""

from __future__ import annotations

import re
from pathlib import Path

import torch

from .checkpoints import Network, read_weights
from .preprocessing import Preprocessing

SIDE = 126  # nine patches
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


def is_checkpoint(path: Path) -> bool:
    return "embeddings.mask_token" in read_weights(path)


def load_network(path: Path) -> Network:
    import timm
    from timm.layers.pos_embed import resample_abs_pos_embed

    stored, weights = read_weights(path), {}
    for name, tensor in stored.items():
        if ".query." in name:
            tensor = torch.cat([stored[name.replace("query", part)] for part in ("query", "key", "value")])
        if not re.search(r"\.key\.|\.value\.|mask_token", name):
            for theirs, ours in _TIMM_NAMES.items():
                name = re.sub(theirs, ours, name)
            weights[name] = tensor
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], [SIDE // 14] * 2)
    module = timm.create_model("vit_small_patch14_dinov2", img_size=SIDE, num_classes=0, weight_init="skip")
    module.load_state_dict(weights)
    return Network(module, Preprocessing(input_size=(SIDE, SIDE), interpolation="area"))
