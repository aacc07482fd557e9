"""Detects and tracks one file. It needs nothing of the others, and talks through files, so it can run anywhere."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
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
from ..common.settings import Settings
from ..common.video import Video
from ..gallery import recorded
from ..gallery.records import Encoder, check_encoder
from ..tracker.pipeline import Pipeline
from . import passes
from .detections import DetectionFile
from .files import Source
from .pieces import Cutter

CHECK_SECONDS = 0.25  # between telling the progress, and looking whether to stop
LONG_STEP = 0.5  # seconds between tracked frames, beyond which a stride gets a warning
_SECOND_PASS_KEYS = {
    "camera",
    "visit_gap",
    "name_thresh",
    "always_name",
    "gallery_hours",
    "gallery_size",
    "retention_days",
}
_VERSION = version("ultralytics-reid-plus")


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
        keys = self.settings.model_dump(exclude={*_SECOND_PASS_KEYS, "device"}) | {
            "gallery": bool(self.settings.gallery)
        }
        options = self.source.name, self.model, self.classes, self.imgsz, self.stride
        return hashlib.sha256(ascii((_VERSION, stamps, keys, options)).encode()).hexdigest()[:24]

    def file(self, kind: str) -> Path:
        """`rows`, `progress`, or `done`, which is the pass."""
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

        done = _track(job, video, names, boxes)
    if done.whole:
        done.notes += _faults(job, video, done, labels)
    json_files.write(done, job.file("done"))
    return None


def _faults(job: Job, video: Video, done: passes.Pass, labels: DetectionFile | None) -> Iterator[str]:
    if video.lost:
        yield f"it is damaged, and {video.lost:.1f} s of it can't be read. The rest is used."
    elif labels and labels.last_frame > done.frames:
        yield f"it has {done.frames} frames, but its detections go on to frame {labels.last_frame}."
    if labels and not labels.last_frame:
        yield f"its detections, {job.source.detections}, are empty."
    rate = _own_rate(job) or video.rate
    if job.stride > 1 and job.stride / rate > LONG_STEP:
        yield (
            f"a stride of {job.stride} leaves {job.stride / rate:.1f} s between frames, so objects that move or pass "
            f"quickly are not counted. Use --stride {max(int(LONG_STEP * rate), 1)} or less."
        )


def _own_rate(job: Job) -> float | None:
    """That of a time-lapse, which the user has given."""
    return job.settings.frame_rate if isinstance(job.settings.frame_rate, float) else None


def _detected(detector: Any, image: Pixels, classes: list[int], job: Job) -> Floats:
    options = {"classes": classes or None, "device": job.settings.device, "imgsz": job.imgsz}
    found = detect(detector, image, **{key: value for key, value in options.items() if value is not None})
    return np.column_stack([found.xywhr if hasattr(found, "xywhr") else found.xywh, found.conf, found.cls])


def _track(job: Job, video: Video, names: Mapping[int, str], boxes: Callable[[int, Pixels], Floats]) -> passes.Pass:
    own_rate = _own_rate(job)
    rate = own_rate or video.rate
    encoders = Encoders(job.settings)
    encoders.with_pictures = job.settings.thumbnails
    settings = job.settings.model_copy(update={"gallery": None, "frame_rate": rate / job.stride})
    pipeline = Pipeline(settings, encoders=encoders)
    pipeline.recorded = job.recorded
    pipeline.use_names(names).chosen(settings.always_name, "always_name")  # an error is better now than at the end
    for space, cls in map(encoders.kind_of, names):
        if cls in job.recorded and space.encoder:
            check_encoder(cls, job.recorded[cls], recorded.describe(encoders, space))
    frame = 0
    second = checked = 0.0
    whole = True
    with job.file("rows").open("wb") as rows:
        cutter = Cutter(rows, job.stride)
        for frame, stamp, image in video.frames():
            second = (frame - 1) / own_rate if own_rate else stamp
            if (frame - 1) % job.stride == 0:
                result, _ = pipeline.step(boxes(frame, image), image, second)
                cutter.observe(result, frame, second)
            if time.monotonic() - checked > CHECK_SECONDS:
                job.file("progress").write_text(str(min(frame / max(video.length, 1), 1)))
                checked = time.monotonic()
                if job.stop_file.exists():
                    whole = False
                    break
    pieces = cutter.finish()
    classes = {piece.space: piece.cls for piece in pieces if piece.summed is not None}
    described = [(s, recorded.describe(encoders, s), recorded.prior_of(encoders, s, c)) for s, c in classes.items()]
    pipeline.close()
    seconds = second + 1 / rate
    if whole and not own_rate:
        seconds = max(video.seconds, video.duration()) if video.lost else video.seconds  # its end may be missing
    size = job.file("rows").stat().st_size
    return passes.Pass(pieces, cutter.stretches, size, whole, frame, seconds, described, [*names.items()], [])
