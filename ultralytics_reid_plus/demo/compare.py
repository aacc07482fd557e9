"""Feeds the same detections to both trackers, and draws their ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ultralytics.engine.results import Boxes
from ultralytics.trackers.bot_sort import BOTSORT
from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace
from ultralytics.utils.files import increment_path
from ultralytics.utils.plotting import Annotator, colors

from ..common import log, paths
from ..common.arrays import Floats, Pixels
from ..common.progress import progress
from ..common.settings import DEFAULTS_FILE
from ..detection.detector import DEFAULT, Detector
from ..formats.video import DecodedFrame, Video
from ..formats.writer import VideoWriter
from ..tracker.api import Tracker
from . import clip

STOCK = "botsort.yaml"
OURS = DEFAULTS_FILE.name
WIDEST_PANEL = 960  # pixels


@dataclass
class SideBySide:
    video: Path
    people: int | None  # known only for the clip that the demo makes itself
    ids: dict[str, list[int]] = field(default_factory=dict)  # those that each tracker showed
    merged: dict[int, int] = field(default_factory=dict)  # our ids that turned out to be another, and that one


@dataclass
class _Footage:
    frames: Iterable[tuple[DecodedFrame, Any]]  # each with its `Boxes`
    names: Mapping[int, str]
    rate: float
    length: int


def compare(source: Path | None, model: str | None, reid: str, output: Path) -> SideBySide:
    footage = _made_footage(model) if source is None else _own_footage(Video(source), model)
    stock = BOTSORT(IterableSimpleNamespace(**YAML.load(str(ROOT / "cfg" / "trackers" / STOCK))))
    ours = Tracker({"model": reid, "frame_rate": footage.rate}, footage.names)
    output.parent.mkdir(parents=True, exist_ok=True)
    comparison = SideBySide(increment_path(output, sep="-"), len(clip.WALKS) if source is None else None)
    used: dict[str, set[int]] = {STOCK: set(), OURS: set()}
    with paths.written_whole(comparison.video) as partial, VideoWriter(partial) as writer:
        for frame, boxes in progress(footage.frames, "Tracking", footage.length or None):
            image = frame.image
            boxes = Boxes(np.column_stack([boxes.xyxy, boxes.conf, boxes.cls]), image.shape[:2])
            result = ours.step(boxes.xyxy, boxes.conf, boxes.cls, image=image, timestamp=frame.second)
            rows = {STOCK: stock.update(boxes, image), OURS: np.c_[result.boxes, result.ids][result.ids > 0]}
            comparison.merged |= result.merged
            for name in used:
                used[name].update(int(row[4]) for row in rows[name])
            both = np.hstack([_panel(image, rows[name], f"{name}: {len(used[name])} ids") for name in used])
            writer.write(both, frame.second)
    comparison.ids = {name: sorted(ids) for name, ids in used.items()}
    return comparison


def _made_frames() -> Iterator[tuple[DecodedFrame, Floats]]:
    for index, (image, boxes) in enumerate(clip.frames()):
        yield DecodedFrame(index + 1, index / clip.RATE, image.copy), boxes


def _made_footage(model: str | None) -> _Footage:
    length = clip.RATE * clip.SECONDS
    try:
        detector = Detector(model or DEFAULT)
    except ValueError:
        if model is not None:
            raise
        log.warn(f"{DEFAULT} could not be downloaded, so the demo uses the made clip's known boxes.")
        known = ((frame, Boxes(boxes, frame.image.shape[:2])) for frame, boxes in _made_frames())
        return _Footage(known, {0: "person"}, clip.RATE, length)
    people = [number for number, name in detector.names.items() if name == "person"] or None
    frames = ((frame, detector.detect(frame.image, people)) for frame, _ in _made_frames())
    return _Footage(frames, detector.names, clip.RATE, length)


def _own_footage(video: Video, model: str | None) -> _Footage:
    detector = Detector(model or DEFAULT)

    def frames() -> Iterator[tuple[DecodedFrame, Any]]:
        for frame in video.frames():
            yield frame, detector.detect(frame.image)
        if video.lost:
            log.warn(f"{video.lost:.1f} s of the video are damaged or missing, and are left out. Check its copy.")

    return _Footage(frames(), detector.names, video.rate, video.length)


def _panel(image: Pixels, rows: Floats, title: str) -> Pixels:
    """One tracker's half of the picture. `rows` begin with `[xyxy, id]`."""
    scale = min(1.0, WIDEST_PANEL / image.shape[1])
    annotator = Annotator(cv2.resize(image, None, fx=scale, fy=scale), line_width=2)
    for row in rows:
        annotator.box_label(row[:4] * scale, f"id {int(row[4])}", colors(int(row[4]), True))
    panel: Pixels = cv2.copyMakeBorder(annotator.result(), 32, 0, 2, 2, cv2.BORDER_CONSTANT, value=(30, 30, 30))
    cv2.putText(panel, title, (10, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (255, 255, 255), 1, cv2.LINE_AA)
    return panel
