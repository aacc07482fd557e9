"""Loading a detector for the commands."""

from __future__ import annotations

from typing import Any

DEFAULT = "yolo11n.pt"


def load_detector(name: str) -> Any:
    from ultralytics.models import YOLO

    try:
        return YOLO(name)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"The detector '{name}' can't be loaded or downloaded ({reason}). Give its path.") from error
