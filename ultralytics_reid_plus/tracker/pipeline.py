"""One stream's way from boxes and pixels to rows: the core, wired to encoders, a gallery and a profile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from ultralytics.utils.metrics import probiou

from ..appearance.camera import CameraMotion
from ..appearance.encoders import Encoders, Request
from ..common import limits, log
from ..common.arrays import Floats, Pixels
from ..common.classes import Classes
from ..common.detector import coco_names
from ..common.images import checked
from ..common.recording import Position
from ..common.settings import Settings
from ..core import metric
from ..core.clock import Clock, Rate, Timestamp
from ..core.detections import read_detections
from ..core.engine import Engine, Frame, Step, finish
from ..core.events import Event, Visits
from ..core.judge import Judge
from ..core.network import Networks, shipped
from ..core.parameters import Parameters
from ..core.quality import judge_boxes
from ..core.rehearsal import rehearse
from ..core.result import Result
from ..gallery import recorded
from ..gallery.records import Encoder
from ..gallery.session import Session
from ..profiling.meter import OFF, OTHER, Meter
from ..profiling.profiler import Run
from .report import Report, fields_of


@dataclass(frozen=True, eq=False)
class FrameContext:
    """What a predictor knows of a frame beyond its boxes."""

    names: Mapping[int, str]
    rate: Rate
    run: Run | None
    camera: str
    position: Position | None = None  # in a recording
    step: float | None = None  # seconds since the last frame, by the recording's own timestamps
    features: Floats | None = None


class _Begun(NamedTuple):
    """A frame that waits for its crops."""

    context: FrameContext | None
    step: Step
    request: Request


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        params: Parameters | None = None,
        encoders: Encoders | None = None,
        camera: CameraMotion | None = None,
        networks: Networks | None = None,
        scorer: metric.Scorer | None = None,
    ) -> None:
        rehearse()
        self.settings = settings
        self._params = params or Parameters()
        self._judge = Judge(networks or shipped(), settings, self._params)
        self.scorer = scorer or metric.shipped()
        self.encoders = encoders or Encoders(settings)
        self.session = Session(settings, self.encoders) if settings.gallery else None
        self._clock = Clock(settings.frame_rate)
        self._camera = camera or CameraMotion(settings.gmc_method)
        self.recorded: Mapping[str, Encoder] = {}  # by a gallery that this pipeline has no session with
        self._classes: Classes | None = None
        self._run: Run | None = None
        self.driven = False  # by a predictor, which should give every frame a context
        self.outputs: dict[FrameContext, tuple[Result, Report]] = {}  # for the predictor to take
        self._begun: _Begun | None = None
        self._visits = Visits(settings.visit_gap)
        self._owed: list[Event] = []
        self._time = 0.0
        self.camera = settings.first_camera
        self.last: Result | None = None  # of the latest frame
        self.reset()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_run": None, "driven": False, "outputs": {}, "_begun": None}

    def use_names(self, names: Mapping[int, str] | None) -> Classes:
        """Check the settings and the gallery against the detector's class names; None keeps them, or takes COCO's."""
        classes = self._classes
        if classes is not None and (names is None or names == classes.names):
            if self.session is None or self.session.is_open:
                return classes
            names = classes.names
        classes = Classes(coco_names() if names is None else names, self.settings.kinds)
        for cls in self.settings.kinds:
            classes.number(cls, "class_kinds")
        if self.session is None:
            classes = recorded.follow(self.encoders, classes.names, self.recorded, self.settings)
        else:
            classes = self.session.open(classes.names)
        self._classes = classes
        return classes

    def step(
        self,
        table: Floats,
        image: Pixels | None,
        timestamp: Timestamp,
        context: FrameContext | None = None,
        features: Floats | None = None,
    ) -> tuple[Result, list[Event]]:
        """Track rows of `[xywh or xywhr, score, class]`."""
        run = self._run_of(context)
        if context is None or self._begun is None or self._begun.context is not context:
            self.encoders.encode([self.begin(table, image, timestamp, context, run or OFF, features)], run or OFF)
        result, events = self.finish(run)
        if context is not None:
            self.outputs[context] = result, Report(*fields_of(result.shown, result.changes.merged, events))
        elif run is not None:
            run.end_frames([self.camera])
        return result, events

    def finish(self, run: Run | None) -> tuple[Result, list[Event]]:
        """Take the frame that was begun to its end, now that it has its crops."""
        assert self._begun is not None
        _, step, request = self._begun
        self._begun = None
        meter = run or OFF
        with meter.profile("association"):
            result = self.last = finish(step, request.embedded)
        if self.session is not None:
            with meter.profile("matcher"):
                self.session.report(result)
        if run is not None:
            _count(run, result, request)
            run.note(self.camera, result.changes.decisions)
        events = self._owed + self._visits.update(result, self._time, self.camera)
        self._owed = []
        return result, events

    def end_visits(self) -> list[Event]:
        """The events that the end of a source brings."""
        events, self._owed = self._owed + self._visits.close(), []
        return events

    def begin(
        self,
        table: Floats,
        image: Pixels | None,
        timestamp: Timestamp,
        context: FrameContext | None,
        meter: Meter,
        features: Floats | None = None,
    ) -> Request:
        """Take a frame as far as the encoder. `step` goes on from there, if it is given the same context."""
        settings = self.settings
        image = _usable(image) if len(table) or image is not None else None
        shape = None if image is None else image.shape
        classes = self.use_names(context.names if context else None)
        if context is not None:
            self.camera = context.camera
            self._clock.source_rate = context.rate
            features = context.features
            if self.session is not None:
                self.session.camera_name = context.camera
                self.session.position = context.position
        tick = self._clock.tick(timestamp, context.step if context else None)
        if context is not None and context.position is not None:
            self._time = context.position.recording.began + context.position.second
        else:
            self._time = self._clock.real_time(timestamp)
        with meter.profile("association"):
            found = read_detections(table, shape, classes, settings, self._params, _rotated_iou)
            with meter.profile("camera_motion"):
                movement = self._camera.measure(image, found["xyxy"])
            quality = None
            if shape is not None and settings.with_reid:
                if self.encoders.prepare(set(found["cls"].tolist()), wait=not self._clock.live):
                    self.engine.follow_spaces()
                with meter.profile("quality_filter"):
                    quality = judge_boxes(found, shape, settings, self._params)
            step = self.engine.step(Frame(found, tick, movement, quality), meter)
            self._begun = _Begun(context, step, Request(image, found.regions, found["index"], next(step), features))
        return self._begun.request

    def reset(self) -> None:
        if self._begun is not None and not self.engine.frames:
            return  # Ultralytics resets a new tracker between the two halves of its first frame
        self._begun = None
        self.last = None
        self._owed = self.end_visits()
        self._clock.restart()
        self._camera.reset()
        if self.session is not None:
            self.session.restart()
        self.engine: Engine = Engine(self.settings, self._params, self._judge, self.scorer, self.encoders, self.session)

    def close(self) -> list[Event]:
        if self.session is not None:
            self.session.close()
        if self._run is not None:
            self._run.finish()
        self.reset()
        return self.end_visits()

    def new_run(self) -> Run | None:
        """A run to profile, if the settings ask for one."""
        if not self.settings.profiled:
            return None
        return Run(Path(self.settings.results_dir).expanduser() if self.settings.dev else None, self.settings.device)

    def _run_of(self, context: FrameContext | None) -> Run | None:
        """Without a predictor, the tracker keeps a run of its own."""
        if context is None and self.driven:
            log.warn_once(
                "this Ultralytics doesn't pass on compute_frame_extras, so class names, the source's rate and "
                "result.reid are missing. Upgrade ultralytics-reid-plus, or go back to an earlier Ultralytics."
            )
        if context is None:
            return self.own_run()
        self._run = context.run
        if self._run is not None:
            self._run.switch(OTHER)
        return self._run

    def own_run(self) -> Run | None:
        if self._run is None or self._run.finished:
            self._run = self.new_run()
        if self._run is not None:
            self._run.switch(OTHER)
        return self._run


def _count(meter: Meter, result: Result, request: Request) -> None:
    boxes = len(result.xyxy)
    encoded = len(request.wanted)
    meter.count("boxes", boxes)
    meter.count("crops_encoded", encoded)
    meter.count("crops_skipped", boxes - encoded)
    meter.count("crops_rejected", encoded - sum(track.view.look.clean for track in result.tracks if track.view))
    meter.count("ids_restored", result.changes.restored)
    meter.count("evictions", result.changes.evictions)
    meter.count("registry_size", result.remembered)


def encode_together(frames: Sequence[tuple[Pipeline, Floats, Pixels, FrameContext]]) -> None:
    """Take a frame of each stream as far as the encoder, so that all their crops share one forward pass."""
    meter = frames[0][3].run or OFF
    requests = [pipeline.begin(table, image, None, context, meter) for pipeline, table, image, context in frames]
    frames[0][0].encoders.encode(requests, meter)


def step_together(
    frames: Sequence[tuple[Pipeline, Floats, Pixels | None, Timestamp]], run: Run | None
) -> list[tuple[Result, list[Event]]]:
    """The same without a predictor, and on to each frame's end."""
    meter = run or OFF
    pipelines = [pipeline for pipeline, *_ in frames]
    requests = [pipeline.begin(table, image, time, None, meter) for pipeline, table, image, time in frames]
    if pipelines:
        pipelines[0].encoders.encode(requests, meter)
    outputs = [pipeline.finish(run) for pipeline in pipelines]
    if run is not None and pipelines:
        run.end_frames([pipeline.camera for pipeline in pipelines], more_open=True)
    return outputs


def _rotated_iou(a: Floats, b: Floats) -> Floats:
    return probiou(torch.from_numpy(a), torch.from_numpy(b)).numpy().ravel()


def _usable(image: Pixels | None) -> Pixels | None:
    if image is None:
        log.warn_once("the tracker was given no image, so motion alone decides such frames.")
    elif max(getattr(image, "shape", ()), default=0) > limits.FRAME_SIDE:
        log.warn_once(f"motion alone decides frames with a side over {limits.FRAME_SIDE} pixels. Shrink them.")
    else:
        try:
            return checked(image)
        except ValueError as error:
            log.warn_once(f"motion alone decides frames that can't be read. {error}", topic="unreadable frame")
    return None
