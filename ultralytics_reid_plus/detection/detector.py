"""The one way in which the commands and the gallery run a detector."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..common.arrays import Pixels
from .graph import GraphDetector
from .graph_cache import converted

DEFAULT = "yolo11n.pt"
LOWEST_SCORE = 0.1  # the `conf` of `model.track`
GPU_BATCH = 8  # images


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


def locate(name: str) -> str:
    """The absolute path of a model, which is downloaded if need be."""
    found = name if _is_checkpoint(name) else getattr(load_yolo(name), "ckpt_path", None) or name
    return str(Path(found).absolute())


def device_type(device: Any) -> str:
    """Such as "cpu", "cuda" or "mps", for any `device` that Ultralytics takes."""
    import torch
    from ultralytics.utils.torch_utils import parse_device

    name = parse_device("" if device is None else device).partition(",")[0]
    if not name:
        return "cuda" if torch.cuda.is_available() else "cpu"
    return "cuda" if name.isdigit() else str(name.partition(":")[0])


def _is_checkpoint(name: str) -> bool:
    return name.lower().endswith(".pt") and os.access(name, os.R_OK) and Path(name).is_file()


class Detector:
    """`model` is a name, a path or a loaded YOLO model. Without `imgsz` and `device`, Ultralytics chooses them.

    A checkpoint is converted on a CPU, and runs in FP16 on CUDA. A loaded model, an export, and any model with
    `optimize=False`, which suits a few photos, run as they are.
    """

    def __init__(self, model: Any, imgsz: int | None = None, device: Any = None, *, optimize: bool = True) -> None:
        self._options = {key: value for key, value in {"imgsz": imgsz, "device": device}.items() if value is not None}
        self._graph: GraphDetector | None = None
        self._yolo = model
        self.batch_size = 1  # how many images `detect_batch` is best given at once
        if isinstance(model, (str, os.PathLike)):
            self._load(os.fspath(model), optimize)

    def _load(self, name: str, optimize: bool) -> None:
        self._yolo = None if _is_checkpoint(name) else load_yolo(name)  # which finds it, or downloads it
        path = str(getattr(self._yolo, "ckpt_path", None) or name)
        kind = device_type(self._options.get("device")) if optimize and _is_checkpoint(path) else None
        if kind == "cpu":
            self._graph = converted(Path(path), self._options.get("imgsz"), partial(load_yolo, path))
        elif kind == "cuda":
            self._options["quantize"] = 16
            self.batch_size = GPU_BATCH
        if self._graph:
            self._yolo = None
        elif self._yolo is None:
            self._yolo = load_yolo(name)

    @property
    def names(self) -> dict[int, str]:
        """Of its classes, by number."""
        names: dict[int, str] = dict(enumerate(self._graph.description.names)) if self._graph else self._yolo.names
        return names

    @property
    def where(self) -> str:
        """The library that runs it, for messages."""
        return self._graph.where if self._graph else "Ultralytics"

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
        if self._graph:
            return [self._graph.detect(image, classes, conf, agnostic_nms) for image in images]
        options = self._options | {"classes": classes, "conf": conf}
        if agnostic_nms:  # otherwise the model's own default holds
            options["agnostic_nms"] = True
        results = self._yolo.predict(list(images), save=False, verbose=False, **options)
        found = [result.boxes if result.obb is None else result.obb for result in results]
        if found[0] is None:
            raise ValueError(f"The model's task is '{self._yolo.task}', which gives no boxes. Give a detector.")
        return [boxes.cpu().numpy() for boxes in found]
