"""A tracker's YAML, with its text as it was typed."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from .tables import read_text

_TEXT_KEYS = ("camera", "gallery", "results_dir")


def parse(text: str) -> Any:
    """To YAML, 010 is the number 8 and 12:30 is 750. Where a name is wanted, they stay as they are."""
    keys, typed = yaml.safe_load(text), yaml.load(text, yaml.BaseLoader)
    if not isinstance(keys, dict):
        return keys
    names = (key for key in _TEXT_KEYS if keys.get(key) not in (None, "None") and key in typed)
    return keys | {key: typed[key] for key in names if not (key == "gallery" and isinstance(keys[key], bool))}


def read(path: Path) -> Any:
    """Bytes that are not UTF-8 are an error, unless they are in a comment."""
    try:
        keys = parse(path.read_text("utf-8-sig", errors="replace"))
    except yaml.YAMLError as error:
        read_text(path)
        raise ValueError(f"{path} is not valid YAML: {error}") from None
    if "\ufffd" in str(keys):
        read_text(path)
    return keys
