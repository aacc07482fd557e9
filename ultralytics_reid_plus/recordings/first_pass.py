"""Detects and tracks one reel. It needs nothing of the others, and talks through files, so it can run anywhere."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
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
from . import times
from .detections import DetectionFile
from .files import Source
from .passes import Part, Pass
from .pieces import Cutter

CHECK_SECONDS = 0.25  # between telling the progress, and looking whether to stop
LONG_STEP = 0.5  # seconds between tracked frames, beyond which a stride gets a warning
_SECOND_PASS_KEYS = {
    "camera",
    "visit_gap",
    "name_thresh",
    "wrong_name_rate",
    "always_name",
    "gallery_hours",
    "gallery_size",
    "retention_days",
}
_VERSION = version("ultralytics-reid-plus")


@dataclass(frozen=True, eq=False)
class Job:
    sources: tuple[Source, ...]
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
        inputs = [path for source in self.sources for path in (source.video, source.detections)]
        files = [*inputs, self.model and Path(self.model), *models]
        stamps = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files if p and p.is_file()]
        keys = self.settings.model_dump(exclude={*_SECOND_PASS_KEYS, "device"}) | {
            "gallery": bool(self.settings.gallery)
        }
        options = [source.name for source in self.sources], self.model, self.classes, self.imgsz, self.stride
        return hashlib.sha256(ascii((_VERSION, stamps, keys, options)).encode()).hexdigest()[:24]

    def file(self, kind: str) -> Path:
        """`rows`, `progress`, or `done`, which is the pass."""
        return self.folder / f"{self.key}.{kind}"

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"


def run(job: Job) -> dict[str, str]:
    """Returns why each file can't be used, if none can. An error that would stop every reel is raised."""
    if job.stop_file.exists():
        return {}
    detector = load_detector(job.model) if job.model else None
    names = detector.names if detector else names_with(job.classes[0])
    numbers = Classes(names).typed(job.classes)
    tracking = None
    parts: list[Part] = []
    notes: list[str] = []
    with job.file("rows").open("wb") as rows:
        for source in job.sources:
            with ExitStack() as stack:
                try:
                    video = Video(source.video)
                    labels = DetectionFile(source.detections, numbers[0], job.folder) if source.detections else None
                except (OSError, ValueError) as error:
                    parts.append(Part(0, times.length(source) or 0.0, skipped=str(error)))
                    continue
                if labels:
                    stack.callback(labels.close)
                tracking = tracking or _Tracking(job, names, _own_rate(job) or video.rate, Cutter(rows, job.stride))
                parts.append(tracking.play(video, partial(_boxes, detector, labels, numbers, job), parts))
            if not parts[-1].whole:
                break
            notes += [f"{source.video}: {fault}" for fault in _faults(job, source, video, parts[-1], labels)]
    if tracking is None:
        return {str(source.video): str(part.skipped) for source, part in zip(job.sources, parts, strict=True)}
    done = Pass.of(tracking.cutter, tracking.pipeline.encoders, job.file("rows"), parts, names, notes)
    tracking.pipeline.close()
    json_files.write(done, job.file("done"))
    return {}


def _faults(job: Job, source: Source, video: Video, part: Part, labels: DetectionFile | None) -> Iterator[str]:
    if video.lost:
        yield f"it is damaged, and {video.lost:.1f} s of it can't be read. The rest is used."
    elif labels and labels.last_frame > part.frames:
        yield f"it has {part.frames} frames, but its detections go on to frame {labels.last_frame}."
    if labels and not labels.last_frame:
        yield f"its detections, {source.detections}, are empty."
    rate = _own_rate(job) or video.rate
    if job.stride > 1 and job.stride / rate > LONG_STEP:
        yield (
            f"a stride of {job.stride} leaves {job.stride / rate:.1f} s between frames, so objects that move or pass "
            f"quickly are not counted. Use --stride {max(int(LONG_STEP * rate), 1)} or less."
        )


def _own_rate(job: Job) -> float | None:
    """That of a time-lapse, which the user has given."""
    return job.settings.frame_rate if isinstance(job.settings.frame_rate, float) else None


def _boxes(
    detector: Any, labels: DetectionFile | None, classes: list[int], job: Job, frame: int, image: Pixels
) -> Floats:
    if labels:
        return labels.table(frame)
    options = {"classes": classes or None, "device": job.settings.device, "imgsz": job.imgsz}
    found = detect(detector, image, **{key: value for key, value in options.items() if value is not None})
    return np.column_stack([found.xywhr if hasattr(found, "xywhr") else found.xywh, found.conf, found.cls])


class _Tracking:
    """One tracker for all files of a reel."""

    def __init__(self, job: Job, names: Mapping[int, str], rate: float, cutter: Cutter) -> None:
        self._job = job
        self.cutter = cutter
        encoders = Encoders(job.settings)
        encoders.with_pictures = job.settings.thumbnails
        settings = job.settings.model_copy(update={"gallery": None, "frame_rate": rate / job.stride})
        self.pipeline = Pipeline(settings, encoders=encoders)
        self.pipeline.recorded = job.recorded
        self.pipeline.use_names(names).chosen(settings.always_name, "always_name")  # an error is better now than later
        for space, cls in map(encoders.kind_of, names):
            if cls in job.recorded and space.encoder:
                check_encoder(cls, job.recorded[cls], recorded.describe(encoders, space))

    def play(self, video: Video, boxes: Callable[[int, Pixels], Floats], earlier: Sequence[Part]) -> Part:
        job = self._job
        own_rate = _own_rate(job)
        frames_before = sum(part.frames for part in earlier)
        seconds_before = sum(part.seconds for part in earlier)
        frame = 0
        second = checked = 0.0
        for frame, stamp, image in video.frames():
            second = (frame - 1) / own_rate if own_rate else stamp
            if (frames_before + frame - 1) % job.stride == 0:
                result, _ = self.pipeline.step(boxes(frame, image), image, seconds_before + second)
                self.cutter.observe(result, frames_before + frame, seconds_before + second)
            if time.monotonic() - checked > CHECK_SECONDS:
                share = (len(earlier) + min(frame / max(video.length, 1), 1)) / len(job.sources)
                job.file("progress").write_text(str(share))
                checked = time.monotonic()
                if job.stop_file.exists():
                    return Part(frame, second + 1 / (own_rate or video.rate), whole=False)
        if own_rate:
            return Part(frame, frame / own_rate)
        return Part(frame, max(video.seconds, video.duration()) if video.lost else video.seconds)  # its end may be gone
