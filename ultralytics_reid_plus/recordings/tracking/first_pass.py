"""The first pass, which detects and tracks one reel: consecutive files of one camera.

It needs nothing of other reels, and reports through files, so it can run in any process.
"""

from __future__ import annotations

import hashlib
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...appearance.pool import Encoders
from ...common import paths
from ...common.arrays import Floats
from ...common.classes import Classes
from ...common.settings import Settings
from ...detection.detector import Detector, names_with
from ...detection.sampling import Sample, Sampler
from ...formats.video import DecodedFrame, Video
from ...gallery import recorded_encoders
from ...gallery.store.records import Encoder, check_encoder
from ...profiling.meter import OFF
from ...tracker.pipeline import Pipeline
from ...tracker.still import Repeater
from . import passes, times
from .detections import DetectionFile
from .passes import Part, Pass
from .pieces import Cutter
from .times import Source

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
    stride: int | None  # None to choose the frames by the footage
    recorded: Mapping[str, Encoder]  # by class: the encoder that the gallery's vectors were made by
    folder: Path
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:12])  # so that no pass overwrites one that is in use

    @cached_property
    def key(self) -> str:
        """A hash of all that changes the result, but for the encoders. Only a worker loads those, in `holds`."""
        models = [Path(choice.model) for choice in self.settings.models.values()]
        inputs = [path for source in self.sources for path in (source.video, source.detections)]
        files = [*inputs, self.model and Path(self.model), *models]
        stamps = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files if p and p.is_file()]
        keys = self.settings.model_dump(exclude={*_SECOND_PASS_KEYS, "device"}) | {
            "gallery": bool(self.settings.gallery)
        }
        options = [source.name for source in self.sources], self.model, self.classes, self.imgsz, self.stride
        return hashlib.sha256(ascii((_VERSION, stamps, keys, options)).encode()).hexdigest()[:24]

    @property
    def name(self) -> str:
        """The stem of the files that it writes."""
        return f"{self.key}-{self.token}"

    def file(self, kind: str) -> Path:
        """`kind` is `rows` for the boxes, `progress` for the share done, or `done` for the saved `Pass`."""
        return self.folder / f"{self.name}.{kind}"

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"


def holds(job: Job, names: Mapping[int, str], encoders: Mapping[str, Encoder], skipped: Sequence[Source]) -> bool:
    """Whether a pass is what `run` would make now, given its encoder for each class and the files that it skipped."""
    present = Encoders(job.settings)
    recorded_encoders.follow(present, names, job.recorded, job.settings)
    _check_gallery(job, present, names)
    used = {number: encoders[cls] for number, cls in names.items() if cls in encoders}
    present.prepare(used)
    for number, encoder in used.items():
        space, _ = present.kind_of(number)
        if not space.encoder or space.family != encoder.family:
            return False
        if not encoder.same_as(recorded_encoders.describe(present, space)):
            return False
    for source in skipped:
        with ExitStack() as stack, suppress(OSError, ValueError):
            _open(job, source, 0, stack)
            return False
    return True


def run(job: Job) -> dict[str, str]:
    """Track the reel and save its `Pass`. If none of its files can be used, returns the reason for each.

    An error that would stop every reel is raised.
    """
    if job.stop_file.exists():
        return {}
    detector = Detector(job.model, job.imgsz, job.settings.device) if job.model else None
    names = detector.names if detector else names_with(job.classes[0])
    numbers = Classes(names, aliases=job.settings.class_aliases).typed(job.classes)
    tracking = None
    parts: list[Part] = []
    notes: list[str] = []
    job.file("rows").touch(paths.PRIVATE_FILE)
    job.file("progress").touch(paths.PRIVATE_FILE)
    with job.file("rows").open("wb") as rows:
        for source in job.sources:
            with ExitStack() as stack:
                try:
                    video, labels = _open(job, source, numbers[0] if numbers else 0, stack)
                except (OSError, ValueError) as error:
                    parts.append(Part(0, times.length(source) or 0.0, skipped=str(error)))
                    continue
                tracking = tracking or _Tracking(job, detector, names, _own_rate(job) or video.rate, rows)
                parts.append(tracking.play(video, labels, parts))
            if not parts[-1].whole:
                break
            notes += [f"{source.video}: {fault}" for fault in _faults(job, source, video, parts[-1], labels)]
    if tracking is None:
        return {str(source.video): str(part.skipped) for source, part in zip(job.sources, parts, strict=True)}
    done = Pass.of(tracking.cutter, tracking.pipeline.encoders, job.file("rows"), parts, names, notes)
    tracking.pipeline.close()
    passes.save(done, job.folder, job.name)
    return {}


def _open(job: Job, source: Source, cls: int, stack: ExitStack) -> tuple[Video, DetectionFile | None]:
    video = Video(source.video)
    if source.detections is None:
        return video, None
    labels = DetectionFile(source.detections, cls, job.folder, video.size)
    stack.callback(labels.close)
    return video, labels


def _check_gallery(job: Job, encoders: Encoders, names: Mapping[int, str]) -> None:
    for space, cls in map(encoders.kind_of, names):
        if cls in job.recorded and space.encoder:
            check_encoder(cls, job.recorded[cls], recorded_encoders.describe(encoders, space))


def _faults(job: Job, source: Source, video: Video, part: Part, labels: DetectionFile | None) -> Iterator[str]:
    if video.lost:
        yield f"it is damaged, and {video.lost:.1f} s of it can't be read. The rest is used."
    elif labels and labels.last_frame > part.frames:
        yield f"it has {part.frames} frames, but its detections go on to frame {labels.last_frame}."
    if labels and not labels.last_frame:
        yield f"its detections, {source.detections}, are empty."
    rate = _own_rate(job) or video.rate
    if job.stride and job.stride > 1 and job.stride / rate > LONG_STEP:
        yield (
            f"a stride of {job.stride} leaves {job.stride / rate:.1f} s between frames, so objects that move or pass "
            f"quickly are not counted. Use --stride {max(int(LONG_STEP * rate), 1)} or less."
        )


def _own_rate(job: Job) -> float | None:
    """The frame rate that the user gave in place of the file's, as for a time-lapse."""
    return job.settings.frame_rate if isinstance(job.settings.frame_rate, float) else None


class _Tracking:
    """One tracker for all files of a reel."""

    def __init__(
        self, job: Job, detector: Detector | None, names: Mapping[int, str], rate: float, rows: BinaryIO
    ) -> None:
        self._job = job
        self._detector = detector
        self._labels: DetectionFile | None = None  # of the file that is being played
        self._classes = Classes(names, aliases=job.settings.class_aliases).typed(job.classes)
        stride = job.stride if detector else job.stride or 1  # boxes from a file cost nothing, so none is left out
        self._sampler = Sampler(self._detect, stride, detector.batch_size if detector else 1)
        self.cutter = Cutter(rows, job.stride or 1)
        encoders = Encoders(job.settings)
        encoders.with_pictures = job.settings.thumbnails
        settings = job.settings.model_copy(update={"gallery": None, "frame_rate": rate / (job.stride or 1)})
        self.pipeline = Pipeline(settings, encoders=encoders)
        self.pipeline.recorded = job.recorded
        self.pipeline.use_names(names).chosen(settings.always_name, "always_name")  # an error is better now than later
        _check_gallery(job, encoders, names)
        self._repeater = Repeater(self.pipeline)

    def play(self, video: Video, labels: DetectionFile | None, earlier: Sequence[Part]) -> Part:
        job = self._job
        self._labels = labels
        own_rate = _own_rate(job)
        frames_before = sum(part.frames for part in earlier)
        seconds_before = sum(part.seconds for part in earlier)
        detected_before = self._sampler.detected
        frame = 0
        second = 0.0
        whole = True

        def samples(frames: Iterator[DecodedFrame]) -> Iterator[Sample]:
            nonlocal frame, second
            for decoded in frames:
                frame = decoded.number
                second = (frame - 1) / own_rate if own_rate else decoded.second
                yield Sample(decoded, frames_before + frame, seconds_before + second)
                if not whole:
                    return

        stride = job.stride or 1
        tracked = frames_before
        checked = 0.0
        with closing(video.frames_ahead()) as frames:
            for sample in self._sampler.pick(samples(frames)):
                self._track(sample)
                if job.stride is None:
                    stride = max(stride, sample.number - tracked)
                tracked = sample.number
                if whole and time.monotonic() - checked > CHECK_SECONDS:
                    share = (len(earlier) + min(frame / max(video.length, 1), 1)) / len(job.sources)
                    job.file("progress").write_text(str(share))
                    checked = time.monotonic()
                    whole = not job.stop_file.exists()
        if not whole:
            seconds = second + 1 / (own_rate or video.rate)
        elif own_rate:
            seconds = frame / own_rate
        else:
            seconds = max(video.seconds, video.duration()) if video.lost else video.seconds  # its end may be gone
        detected = self._sampler.detected - detected_before
        return Part(frame, seconds, whole, None, video.lost if whole else 0.0, video.size, stride, detected)

    def _track(self, sample: Sample) -> None:
        if sample.repeats or sample.table is None:
            run = self.pipeline.own_run()
            result, _ = self._repeater.repeat(sample.second, run or OFF)
            if run:
                run.end_frames([self.pipeline.camera])
        else:
            result, _ = self.pipeline.step(sample.table, sample.frame.image, sample.second)
            self._repeater.keep(sample.table, sample.frame.image)
            self._sampler.observe(sample, result)
        self.cutter.observe(result, sample.number, sample.second)

    def _detect(self, frames: Sequence[DecodedFrame]) -> list[Floats]:
        """Each frame's rows of `[xywh or xywhr, score, class]`, from the video's `det.txt` if it has one."""
        with (self.pipeline.own_run() or OFF).profile("detection"):
            if self._labels:
                return [self._labels.table(frame.number) for frame in frames]
            assert self._detector is not None
            found = self._detector.detect_batch([frame.image for frame in frames], self._classes or None)
        return [np.column_stack([one.xywhr if hasattr(one, "xywhr") else one.xywh, one.conf, one.cls]) for one in found]
