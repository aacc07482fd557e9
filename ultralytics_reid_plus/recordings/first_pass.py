"""Detects and tracks one file. It needs nothing of the others, and talks through files, so it can run anywhere."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..appearance.encoders import Encoders
from ..common import json_files
from ..common.arrays import Floats, Pixels
from ..common.classes import Classes
from ..common.detector import detect, load_detector, names_with
from ..common.recording import clock_text
from ..common.settings import Settings
from ..common.video import Video
from ..core.clock import ASSUMED_RATE
from ..gallery import recorded
from ..gallery.records import Encoder, check_encoder
from ..tracker.pipeline import Pipeline
from . import passes
from .detections import DetectionFile
from .files import Source
from .pieces import Cutter

CHECK_SECONDS = 0.25  # between telling the progress, and looking whether to stop
_SECOND_PASS_KEYS = {"camera", "visit_gap", "name_thresh", "always_name", "gallery_hours", "gallery_size", "device"}


@dataclass(frozen=True, eq=False)
class Job:
    source: Source
    settings: Settings
    model: str | None
    classes: tuple[str, ...]
    imgsz: int | None
    stride: int
    recorded: Mapping[str, Encoder]  # by the gallery
    folder: Path

    @cached_property
    def key(self) -> str:
        """Differs for whatever changes the result."""
        models = [Path(choice.model) for choice in self.settings.models.values()]
        files = [self.source.video, self.source.detections, self.model and Path(self.model), *models]
        stamps = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files if p and p.is_file()]
        keys = self.settings.model_dump(exclude=_SECOND_PASS_KEYS) | {"gallery": bool(self.settings.gallery)}
        options = self.source.name, self.model, self.classes, self.imgsz, self.stride
        return hashlib.sha256(ascii((version("ultralytics-reid-plus"), stamps, keys, options)).encode()).hexdigest()[
            :24
        ]

    def file(self, kind: str) -> Path:
        """`rows`, `progress`, and the pass: `done`, or `stopped` if it was interrupted."""
        return self.folder / f"{self.key}.{kind}"

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"


def run(job: Job) -> str | None:
    """Returns why the file can't be used, if so. An error that would stop every file is raised."""
    if job.stop_file.exists():
        return None
    detector = load_detector(job.model) if job.model else None
    names = detector.names if detector else names_with(job.classes[0])
    numbers = [Classes(names).number(int(cls) if cls.isdecimal() else cls, "class") for cls in job.classes]
    with ExitStack() as stack:
        try:
            video = Video(job.source.video)
            labels = job.source.detections and DetectionFile(job.source.detections, numbers[0], job.folder)
        except (OSError, ValueError) as error:
            return str(error)
        if labels:
            stack.callback(labels.close)

        def boxes(frame: int, image: Pixels) -> Floats:
            return labels.table(frame) if labels else _detected(detector, image, numbers, job)

        done, whole = _track(job, video, names, boxes)
    if whole and done.frames < 0.98 * video.length - 2:
        done.notes.append(
            f"it can be read only up to frame {done.frames} of {video.length}, {clock_text(done.seconds)}."
        )
    elif whole and labels and labels.last_frame > done.frames:
        done.notes.append(f"it has {done.frames} frames, but its detections go on to frame {labels.last_frame}.")
    elif labels and not labels.last_frame:
        done.notes.append(f"its detections, {job.source.detections}, are empty.")
    json_files.write(done, job.file("done" if whole else "stopped"))
    return None


def _detected(detector: Any, image: Pixels, classes: list[int], job: Job) -> Floats:
    options = {"classes": classes or None, "device": job.settings.device, "imgsz": job.imgsz}
    found = detect(detector, image, **{key: value for key, value in options.items() if value is not None})
    return np.column_stack([found.xywhr if hasattr(found, "xywhr") else found.xywh, found.conf, found.cls])


def _track(
    job: Job, video: Video, names: Mapping[int, str], boxes: Callable[[int, Pixels], Floats]
) -> tuple[passes.Pass, bool]:
    """The pass, and whether it reached the end."""
    own_rate = job.settings.frame_rate if isinstance(job.settings.frame_rate, float) else None  # of a time-lapse
    rate = own_rate or video.rate or ASSUMED_RATE
    encoders = Encoders(job.settings)
    encoders.with_pictures = job.settings.thumbnails
    settings = job.settings.model_copy(update={"gallery": None, "frame_rate": rate / job.stride})
    pipeline = Pipeline(settings, encoders=encoders)
    pipeline.recorded = job.recorded
    pipeline.use_names(names).chosen(settings.always_name, "always_name")  # an error is better now than at the end
    for space, cls in map(encoders.kind_of, names):
        if cls in job.recorded and space.encoder:
            check_encoder(cls, job.recorded[cls], recorded.describe(encoders, space))
    frame, second, checked, whole = 0, 0.0, 0.0, True
    with job.file("rows").open("wb") as rows:
        cutter = Cutter(rows, job.stride)
        for frame, (second, image) in enumerate(video.timed(), 1):
            second = (frame - 1) / own_rate if own_rate else second
            if (frame - 1) % job.stride == 0:
                pipeline.step(boxes(frame, image), image, second)
                cutter.observe(pipeline.engine, frame, second)
            if time.monotonic() - checked > CHECK_SECONDS:
                job.file("progress").write_text(str(min(frame / max(video.length, 1), 1)))
                checked = time.monotonic()
                if not (whole := not job.stop_file.exists()):
                    break
    pieces = cutter.finish(pipeline.engine)
    classes = {piece.space: piece.cls for piece in pieces if piece.summed is not None}
    described = [(s, recorded.describe(encoders, s), recorded.prior_of(encoders, s, c)) for s, c in classes.items()]
    pipeline.close()
    return passes.Pass(pieces, cutter.stretches, frame, second + 1 / rate, described, [*names.items()], []), whole
