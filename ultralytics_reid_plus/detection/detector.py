"""The one way in which the commands and the gallery run a detector."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from ..common.arrays import Pixels

DEFAULT = "yolo11n.pt"
LOWEST_SCORE = 0.1  # the `conf` of `model.track`


@cache
def coco_names() -> dict[int, str]:
    from ultralytics.utils import ROOT, YAML

    return dict(YAML.load(str(ROOT / "cfg" / "datasets" / "coco.yaml"))["names"])


def names_with(cls: str) -> dict[int, str]:
    """Class names for detections from a file: COCO's, and `cls` if it is none of those."""
    names = coco_names()
    return names if cls.lower() in names.values() else names | {len(names): cls}


def load_yolo(name: str) -> Any:
    """Ultralytics' own model, which it downloads if need be."""
    from ultralytics.models import YOLO

    try:
        return YOLO(name)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"The detector '{name}' can't be loaded or downloaded ({reason}). Give its path.") from error


class Detector:
    """`model` is a name, a path or a loaded YOLO model. Without `imgsz` and `device`, Ultralytics chooses them."""

    def __init__(self, model: Any, imgsz: int | None = None, device: Any = None) -> None:
        self._yolo = load_yolo(os.fspath(model)) if isinstance(model, (str, os.PathLike)) else model
        self._options = {key: value for key, value in {"imgsz": imgsz, "device": device}.items() if value is not None}
        self.batch_size = 1  # how many images `detect_batch` is best given at once

    @property
    def names(self) -> dict[int, str]:
        """Of its classes, by number."""
        names: dict[int, str] = self._yolo.names
        return names

    def detect(self, image: Pixels, classes: Sequence[int] | None = None, **options: Any) -> Any:
        """One BGR image's `Boxes` or `OBB`, in NumPy. The arguments are those of `detect_batch`."""
        return self.detect_batch([image], classes, **options)[0]

    def detect_batch(
        self,
        images: Sequence[Pixels],
        classes: Sequence[int] | None = None,
        *,
        conf: float = LOWEST_SCORE,
        agnostic_nms: bool = False,
    ) -> list[Any]:
        """Each image's `Boxes` or `OBB`, in NumPy. Without `classes`, all are detected."""
        options = self._options | {"classes": classes, "conf": conf}
        if agnostic_nms:  # otherwise the model's own default holds
            options["agnostic_nms"] = True
        results = self._yolo.predict(list(images), save=False, verbose=False, **options)
        found = [result.boxes if result.obb is None else result.obb for result in results]
        if found[0] is None:
            raise ValueError(f"The model's task is '{self._yolo.task}', which gives no boxes. Give a detector.")
        return [boxes.cpu().numpy() for boxes in found]
