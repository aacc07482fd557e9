"""Converted detectors, kept by their checkpoint's content, so that a later start doesn't load the checkpoint."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..common import cache_files, log, paths
from . import engines
from .graph import Description, GraphDetector

_RECIPE = 1  # raise it when the conversion or its check changes
_latest: dict[Path, GraphDetector] = {}  # so that a run over many files compiles the graph once


def converted(checkpoint: Path, imgsz: int | None, load: Callable[[], Any]) -> GraphDetector | None:
    """None, with a warning, if the model must run in PyTorch. `load` gives the YOLO model, if that is needed."""
    import ultralytics

    try:
        engine = engines.installed()
    except Exception as error:
        _warn(checkpoint, f"OpenVINO or ONNX Runtime is installed, but fails: {error}")
        return None
    if engine is None:
        _warn(checkpoint, "install the extra '.[cpu]' or '.[openvino]'")
        return None
    content = hashlib.sha256(checkpoint.read_bytes()).hexdigest()
    key = repr((_RECIPE, content, imgsz, ultralytics.__version__, engine.name, engine.version, engine.has_bfloat16))
    path = paths.cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.detector"
    if latest := _latest.get(path):
        return latest
    stored = cache_files.read(path)
    if stored is None:
        from .conversion import convert

        yolo = load()
        log.info(f"converting {checkpoint.name} for {engine.name}, which is done once.")
        try:
            graph, description = convert(yolo, imgsz, engine)
        except Exception as error:
            _warn(checkpoint, f"it can't be converted: {error}")
            return None
        stored = json.dumps(asdict(description)).encode() + b"\n" + graph
        cache_files.write(path, stored)
    header, _, graph = stored.partition(b"\n")
    detector = GraphDetector(graph, Description(**json.loads(header)), engine)
    _latest.clear()
    _latest[path] = detector
    return detector


def _warn(checkpoint: Path, reason: str) -> None:
    log.warn_once(f"{checkpoint.name} runs in PyTorch, which is slower ({' '.join(reason.split()):.300}).")
