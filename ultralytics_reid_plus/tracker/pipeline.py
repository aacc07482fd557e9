"""Tracks one stream, by connecting the core to the encoders, a gallery, the visits and the profiler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from ultralytics.utils.metrics import probiou

from ..appearance.camera_motion import CameraMotion
from ..appearance.pool import Encoders, Request
from ..common import limits, log
from ..common.arrays import Floats, Pixels
from ..common.classes import Classes
from ..common.measurements import Embedded, Movement
from ..common.settings import Settings
from ..core.clock import Clock, Rate, Tick, Timestamp
from ..core.crops import judge_boxes
from ..core.engine import Engine, Wanted
from ..core.merges import Merges
from ..core.motion.detections import read_detections
from ..core.motion.networks import MotionNetworks
from ..core.motion.perceptron import Networks, shipped
from ..core.parameters import Parameters
from ..core.result import Result
from ..core.stream import Stream, StreamFrame
from ..core.visits import Announcer, Event, LiveVisits, Moment
from ..detection.detector import coco_names
from ..formats.images import checked
from ..formats.recording import Position
from ..gallery import recorded_encoders
from ..gallery.live.session import Session
from ..gallery.store.records import Encoder
from ..profiling.meter import OFF, OTHER, Meter
from ..profiling.profiler import Run
from .report import Report, fields_of
from .warm_up import rehearse


@dataclass(frozen=True, eq=False)
class FrameContext:
    """What Ultralytics' predictor knows of a frame beyond its boxes."""

    names: Mapping[int, str]  # of the detector's classes
    rate: Rate
    run: Run | None  # that is being profiled
    camera: str
    position: Position | None = None  # in a recording
    step: float | None = None  # seconds since the last frame, by the recording's own timestamps
    features: Floats | None = None  # (boxes, width): the detector's own vectors


class Given(NamedTuple):
    """One stream's frame, as the tracker is given it."""

    table: Floats  # (boxes, 6 or 7): xywh or xywhr, score, class
    image: Pixels | None
    timestamp: Timestamp = None
    context: FrameContext | None = None
    features: Floats | None = None  # (boxes, width): the detector's own vectors


Output = tuple[Result, list[Event]]


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        params: Parameters | None = None,
        encoders: Encoders | None = None,
        camera: CameraMotion | None = None,
        networks: Networks | None = None,
    ) -> None:
        rehearse()
        self.settings = settings
        self._params = params or Parameters()
        self.engine = Engine(settings, self._params, MotionNetworks(networks or shipped(), settings, self._params))
        self.encoders = encoders or Encoders(settings)
        self.session = Session(settings, self.encoders) if settings.gallery else None
        self._clock = Clock(settings.frame_rate)
        self._camera = camera or CameraMotion(settings.gmc_method)
        self.recorded: Mapping[str, Encoder] = {}  # by class: the encoders of a gallery that is written later
        self._classes: Classes | None = None
        self._run: Run | None = None
        self.driven = False  # whether a predictor calls it, which should give each frame a context
        self.outputs: dict[FrameContext, tuple[Result, Report]] = {}  # for the predictor to take
        self._ahead: tuple[FrameContext | None, Output] | None = None  # a frame that was tracked before its `step`
        self._visits = LiveVisits(settings.visit_gap)
        self._announcer = Announcer()
        self._owed: list[Event] = []  # from a reset, to be returned with the next frame
        self._time = 0.0  # of the latest frame, in seconds since the epoch
        self.camera = settings.first_camera
        self.last: Result | None = None  # of the latest frame
        self._merges = Merges()  # used if there is no gallery
        self.reset()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_run": None, "driven": False, "outputs": {}, "_ahead": None}

    @property
    def merges(self) -> Merges:
        """After a reset these are still the last source's, until the next one's first frame."""
        return self.session.merges if self.session else self._merges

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
            classes = recorded_encoders.follow(self.encoders, classes.names, self.recorded, self.settings)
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
        if self._ahead is not None and self._ahead[0] is context:
            result, events = self._ahead[1]
        else:
            ((result, events),) = step_together([self], [Given(table, image, timestamp, context, features)], run)
        self._ahead = None
        if context is not None:
            self.outputs[context] = result, Report(*fields_of(result.shown, result.changes.merged, events, self.merges))
        elif run is not None:
            run.end_frames([self.camera])
        return result, events

    def keep(self, context: FrameContext | None, output: Output) -> None:
        """Keep the output of a frame that was tracked with its batch, for `step` to return when given its context."""
        self._ahead = context, output

    def read(self, given: Given, meter: Meter) -> tuple[StreamFrame, Pixels | None]:
        """Measure what the engine needs of a frame. Its image is returned too, if that can be used."""
        table, image, timestamp, context, _ = given
        image = _usable(image) if len(table) or image is not None else None
        shape = None if image is None else image.shape
        classes = self.use_names(context.names if context else None)
        tick = self._tick(timestamp, context)
        found = read_detections(table, shape, classes, self.settings, self._params, _rotated_iou)
        if image is None:
            return StreamFrame(found, tick, Movement()), None
        with meter.profile("camera_motion"):
            movement = self._camera.measure(image, found["xyxy"])
        if not self.settings.with_reid:
            return StreamFrame(found, tick, movement), image
        if self.encoders.prepare(set(found["cls"].tolist()), wait=not self._clock.live):
            self.stream.follow_spaces()
        with meter.profile("quality_filter"):
            quality = judge_boxes(found, image.shape, self.settings, self._params)
        return StreamFrame(found, tick, movement, quality), image

    def conclude(self, result: Result, meter: Meter) -> Output:
        """Pass a tracked frame on to the visits and the gallery, and add its events."""
        self.last = result
        moment = Moment(result.now, self._time, self.session.stamp() if self.session else None)
        visits = self._visits.update(result, moment, self.camera, self._clock.guessed)
        if self.session is not None:
            with meter.profile("matcher"):
                self.session.report(result, visits)
        else:
            self._follow_merges(result)
        return result, self._take_owed() + self._announcer.events(visits)

    def end_visits(self) -> list[Event]:
        """End the open visits, as the end of a source does, and return their events."""
        if self.session is not None:
            self.session.end_visits()
        return self._take_owed() + self._announcer.events(self._visits.close())

    def end_file(self) -> list[Event]:
        """End the visits of a video file that was read to its end. They replace those that a gallery had of it."""
        if self.session is not None:
            self.session.end_file()
        return self.end_visits()

    def reset(self) -> None:
        if self._ahead is not None:
            if self.stream.frames == 1:
                return  # Ultralytics resets a new tracker after its first batch's extras, and before its first update
            _, (_, events) = self._ahead
            self._owed += events
        self._ahead = None
        self.last = None
        self._owed = self.end_visits()
        self._clock.restart()
        self._camera.reset()
        if self.session is not None:
            self.session.restart()
        self.stream: Stream = Stream(self.settings, self._params, self.encoders, self.session)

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

    def forget_merges(self) -> None:
        """Ids will count from 1 again. Earlier results keep the table of their own ids."""
        self._merges = Merges()

    def _follow_merges(self, result: Result) -> None:
        if self.stream.frames == 1:
            self.forget_merges()
        for decision in result.changes.decisions:
            if decision.kind == "new":  # once all ids are used up, old ones are given again
                self._merges.discard(decision.id)
        for gone, into in result.changes.merged.items():
            self._merges.add(gone, into)

    def _take_owed(self) -> list[Event]:
        owed = self._owed
        self._owed = []
        return owed

    def _tick(self, timestamp: Timestamp, context: FrameContext | None) -> Tick:
        if context is not None:
            self.camera = context.camera
            self._clock.source_rate = context.rate
        tick = self._clock.tick(timestamp, context.step if context else None)
        position = context.position if context else None
        self._time = position.recording.began + position.second if position else self._clock.real_time(timestamp)
        if self.session is not None:
            self.session.begin_frame(self.camera, position, self._clock.date(timestamp))
        return tick

    def _run_of(self, context: FrameContext | None) -> Run | None:
        """The run that is profiled: the predictor's, or without a predictor the tracker's own."""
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


def step_together(pipelines: Sequence[Pipeline], frames: Sequence[Given], run: Run | None) -> list[Output]:
    """Track a frame of each of some streams in one pass. They have the same settings and classes."""
    meter = run or OFF
    first = pipelines[0]
    requests: dict[int, Request] = {}  # by stream

    def encode(wanted: list[Wanted]) -> list[dict[int, Embedded]]:
        for place, (given, (frame, image)) in enumerate(zip(frames, read, strict=True)):
            if wanted[place]:
                features = given.context.features if given.context else given.features
                requests[place] = Request(image, frame.found.regions, frame.found["index"], wanted[place], features)
        first.encoders.encode(list(requests.values()), meter)
        return [requests[place].embedded if place in requests else {} for place in range(len(wanted))]

    with meter.profile("association"):
        read = [pipeline.read(given, meter) for pipeline, given in zip(pipelines, frames, strict=True)]
        streams = [pipeline.stream for pipeline in pipelines]
        results = first.engine.step(streams, [frame for frame, _ in read], encode, meter)
    if run is not None:
        for place, (pipeline, result) in enumerate(zip(pipelines, results, strict=True)):
            _count(run, result, len(requests[place].wanted) if place in requests else 0)
            run.note(pipeline.camera, result.changes.decisions)
    return [pipeline.conclude(result, meter) for pipeline, result in zip(pipelines, results, strict=True)]


def _count(meter: Meter, result: Result, encoded: int) -> None:
    boxes = len(result.xyxy)
    meter.count("boxes", boxes)
    meter.count("crops_encoded", encoded)
    meter.count("crops_skipped", boxes - encoded)
    meter.count("crops_rejected", encoded - sum(track.view.appearance.clean for track in result.tracks if track.view))
    meter.count("ids_restored", result.changes.restored)
    meter.count("evictions", result.changes.evictions)
    meter.count("registry_size", result.remembered)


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
