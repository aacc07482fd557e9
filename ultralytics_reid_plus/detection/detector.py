"""Loading a detector for the commands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..common.arrays import Pixels

DEFAULT = "yolo11n.pt"


@cache
def coco_names() -> dict[int, str]:
    from ultralytics.utils import ROOT, YAML

    return dict(YAML.load(str(ROOT / "cfg" / "datasets" / "coco.yaml"))["names"])


def names_with(cls: str) -> dict[int, str]:
    """Class names for detections from a file: COCO's, and `cls` if it is none of those."""
    names = coco_names()
    return names if cls.lower() in names.values() else names | {len(names): cls}


def load_detector(name: str) -> Any:
    from ultralytics.models import YOLO

    try:
        return YOLO(name)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"The detector '{name}' can't be loaded or downloaded ({reason}). Give its path.") from error


def detect(detector: Any, image: Pixels, conf: float = 0.1, **options: Any) -> Any:
    """One image's `Boxes` or `OBB`, in NumPy. The default `conf` is that of `model.track`."""
    return detect_all(detector, [image], conf, **options)[0]


def detect_all(detector: Any, images: Sequence[Pixels], conf: float = 0.1, **options: Any) -> list[Any]:
    """The same for a batch."""
    results = detector.predict(list(images), conf=conf, save=False, verbose=False, **options)
    found = [result.boxes if result.obb is None else result.obb for result in results]
    if found[0] is None:
        raise ValueError(f"The model's task is '{detector.task}', which gives no boxes. Give a detector.")
    return [boxes.cpu().numpy() for boxes in found]
