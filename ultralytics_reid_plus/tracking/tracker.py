"""The tracker that Ultralytics builds and drives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ultralytics.trackers.bot_sort import BOTSORT

from .. import limits, log
from ..appearance.crops import as_bgr
from ..appearance.quality import judge_boxes
from ..arrays import Floats, Pixels
from ..classes import Classes
from ..config import read_settings
from ..identity.gallery.link import Link
from ..identity.stage import IdentityStage
from ..profiling.meter import OFF, OTHER, Meter
from ..profiling.run import Run
from .camera import CameraMotion
from .clock import Clock, Rate
from .detections import read_detections
from .encoders import Encoders, Frame
from .engine import Engine, Shown
from .report import Report


class TrackSummary(NamedTuple):
    """As much of Ultralytics' `STrack` as it reads from outside a tracker."""

    track_id: int
    is_activated: bool = True


@dataclass
class Ticket:
    """Goes with one frame from the predictor through `update`, and brings back what the rows can't carry."""

    names: Mapping[int, str]
    rate: Rate
    run: Run | None = None
    camera: str = ""
    features: Floats | None = None
    frame: Frame | None = None  # if it was prepared and encoded ahead, together with other streams' frames
    report: Report | None = None
    holding: bool = False  # a box was held back

    @property
    def meter(self) -> Meter:
        return OFF if self.run is None else self.run.profiler


class BOTSORTReIDPlus(BOTSORT):
    """A tracker whose ids survive occlusions and exits.

    Args:
        args: A namespace or mapping with any keys of `botsort_reidplus.yaml`. The others keep their defaults.
    """

    def __init__(self, args: Any) -> None:
        # BOTSORT's own set-up is skipped: its per-track objects, Kalman filter and encoder are all replaced.
        self.args = args
        self._settings = read_settings(args)
        self._encoders = Encoders(self._settings)
        self._clock = Clock(self._settings.frame_rate)
        self._camera = CameraMotion(self._settings.gmc_method)
        self._names: Mapping[int, str] | None = None
        self._classes = Classes()
        self._ahead: Frame | None = None
        self._run: Run | None = None
        self._link: Link | None = None
        self._checked: Classes | None = None
        self._expects_tickets = False
        self.frame_id = 0
        self.reset()
        if self._settings.gallery:
            self._connect()
            if isinstance(self._settings.model, str) and self._settings.reid_classes is None:
                self._use_classes()  # nothing depends on the detector's names, so a refusal needn't wait for a frame

    def update(  # type: ignore[override]
        self, boxes: Any, image: Pixels | None = None, timestamp: float | None = None, **extras: Any
    ) -> Floats:
        """Track one frame.

        Args:
            boxes: The frame's detections, as Ultralytics' `Boxes` or `OBB`.
            image: The BGR frame. Without it, motion alone decides.
            timestamp: When the frame was taken, in seconds from any origin.

        Returns:
            float32 rows of `[x1, y1, x2, y2, id, score, class, detection index]`; for `OBB` the box is xywhr.
        """
        ticket = extras.get("dets_del")
        meter = self._begin(ticket)
        frame, self._ahead = self._ahead, None
        if frame is None or ticket is None or ticket.frame is not frame:
            frame = self._prepare(boxes, image, timestamp, ticket, meter, extras.get("feats"))
            self._encoders.encode([frame], meter)
        with meter.profile("association"):
            matches = self._engine.associate(frame.plan, frame.views)
        with meter.profile("matcher"):
            shown = self._engine.identify(frame.plan, frame.views, matches)
        self._end(frame, shown, ticket, meter)
        return shown.rows

    def reset(self) -> None:
        """Forget every track and identity, and count ids from 1 again. What a gallery has stays, and its ids go on."""
        if self._ahead is not None and self.frame_id == 0:
            return  # Ultralytics resets a new tracker between the two halves of its first frame
        self.frame_id, self._ahead = 0, None
        self._clock.restart()
        self._camera.reset()
        if self._link is not None:
            self._link.restart()
        stage = IdentityStage(self._settings, self._encoders.prior, self._link)
        self._engine = Engine(self._settings, stage, self._encoders.kind_of, self._encoders.smallest_chunk())

    def close(self) -> None:
        """End the run: store what the gallery is owed, and print the profile. Used again, the tracker starts afresh."""
        link, self._link, self._checked = self._link, None, None
        if link is not None:
            link.report_all()
            link.hub.leave(link)
        if self._run is not None:
            self._run.finish()
        self.reset()

    @property
    def tracked_stracks(self) -> list[TrackSummary]:  # type: ignore[override]
        """Tracks with a box on the last frame. One that is held back has id 0 and is not activated."""
        return [TrackSummary(t.identity.id, t.identity.id > 0) for t in self._engine.tracks.tracklets if t.visible]

    @property
    def lost_stracks(self) -> list[TrackSummary]:  # type: ignore[override]
        return [TrackSummary(t.identity.id) for t in self._engine.tracks.tracklets if not t.visible]

    @property
    def removed_stracks_frame(self) -> list[TrackSummary]:
        """Ids whose trail ended on the last frame. `ultralytics.solutions` forgets where these were."""
        return [TrackSummary(id) for id in self._engine.stage.outcome.retired]

    # Ultralytics looks for its hooks on the tracker's class. They are the one place where an import points up.

    @classmethod
    def setup_predictor(cls, predictor: Any) -> None:
        from ..plugin import callbacks

        callbacks.install(predictor)

    @classmethod
    def compute_frame_extras(cls, predictor: Any) -> list[Ticket]:
        from ..plugin import callbacks

        return callbacks.issue_tickets(predictor)

    def _connect(self) -> Link:
        settings = self._settings
        self._link = self._engine.stage.link = link = Link(str(settings.gallery), settings, self._encoders.for_gallery)
        link.camera = settings.camera if isinstance(settings.camera, str) else (settings.camera or ["frames"])[0]
        return link

    def _use_classes(self) -> None:
        if self._checked is not self._classes:
            self._encoders.use(self._classes)
            if self._settings.gallery:
                hub = (self._link or self._connect()).hub
                try:
                    self._encoders.check_gallery(hub.mirror.encoders)
                    hub.start()
                except ValueError:
                    self.close()
                    raise
            self._checked = self._classes

    def _flush(self) -> None:
        if self._link is not None:
            self._link.report_all()
            self._link.hub.flush()

    def _begin(self, ticket: Ticket | None) -> Meter:
        """What to report this frame's times to. Without a predictor, the tracker keeps a run of its own."""
        if ticket is None and self._expects_tickets:
            log.warn_once(
                "this Ultralytics doesn't pass on compute_frame_extras, so class names, the source's rate and "
                "result.reid are missing. Upgrade ultralytics-reid-plus, or go back to an earlier Ultralytics."
            )
        if ticket is not None:
            self._run = ticket.run
        elif self._settings.profiled:
            self._run = self._run if self._run is not None and not self._run.finished else new_run(self)
        if self._run is None:
            return OFF
        self._run.profiler._switch(OTHER)
        return self._run.profiler

    def _prepare(
        self, boxes: Any, image: Any, timestamp: float | None, ticket: Ticket | None, meter: Meter, features: Any = None
    ) -> Frame:
        """Everything before the encoder: time, detections, camera motion, prediction and the choice of crops."""
        settings, image = self._settings, _usable(image)
        if ticket is not None:
            self._clock.source_rate, features = ticket.rate, ticket.features
            if ticket.names != self._names:
                self._names, self._classes = dict(ticket.names), Classes(ticket.names)
        self._use_classes()
        if self._link is not None and ticket is not None and ticket.camera:
            self._link.camera = ticket.camera
        self._clock.tick(timestamp)
        with meter.profile("association"):
            found = read_detections(
                boxes, None if image is None else image.shape, self._classes, settings.track_low_thresh
            )
            with meter.profile("camera_motion"):
                movement = self._camera.measure(image, found.xyxy)
            self._engine.advance(self._clock.now, self._clock.step, movement)
            quality = None
            if image is not None and settings.with_reid:
                with meter.profile("quality_filter"):
                    quality = judge_boxes(
                        found.xyxy, found.regions, found.score, found.occlusion, image.shape, settings
                    )
            return Frame(image, self._engine.plan(found, quality), features)

    def _end(self, frame: Frame, shown: Shown, ticket: Ticket | None, meter: Meter) -> None:
        stage, boxes, encoded = self._engine.stage, len(frame.plan.found), len(frame.plan.wanted)
        self.frame_id += 1
        if ticket is not None:
            ticket.report = Report.of(shown.tracklets, stage.outcome.merged)
            ticket.holding = bool(self._engine.tracks.unshown.any())
        if self._run is None:
            return
        meter.count("boxes", boxes)
        meter.count("crops_encoded", encoded)
        meter.count("crops_skipped", boxes - encoded)
        meter.count("crops_rejected", encoded - sum(view.clean for view in frame.views.values()))
        meter.count("ids_restored", stage.outcome.restored)
        meter.count("evictions", stage.registry.evictions - stage.outcome.evictions_before)
        meter.count("registry_size", len(stage.registry))
        if ticket is None:
            self._run.commit(self._settings.cameras(1) or ["frames"])
            self._run.profiler._switch("between_frames")


def encode_together(trackers: Sequence[BOTSORTReIDPlus], inputs: Sequence[tuple[Any, Pixels, Ticket]]) -> None:
    """Take a frame of each stream as far as the encoder, so that all their crops share one forward pass."""
    frames = []
    for tracker, (boxes, image, ticket) in zip(trackers, inputs, strict=False):
        ticket.frame = tracker._ahead = tracker._prepare(boxes, image, None, ticket, ticket.meter)
        frames.append(ticket.frame)
    trackers[0]._encoders.encode(frames, inputs[0][2].meter)


def new_run(tracker: object) -> Run | None:
    """A run to profile, if the tracker is ours and its settings ask for one."""
    if not isinstance(tracker, BOTSORTReIDPlus) or not (settings := tracker._settings).profiled:
        return None
    return Run(Path(settings.results_dir).expanduser() if settings.dev else None, settings.device)


def _usable(image: Pixels | None) -> Pixels | None:
    if image is None:
        log.warn_once("update() was given no image, so motion alone decides such frames.")
        return None
    if max(getattr(image, "shape", ()), default=0) > limits.FRAME_SIDE:
        log.warn_once(f"motion alone decides frames with a side over {limits.FRAME_SIDE} pixels. Shrink them.")
        return None
    try:
        return as_bgr(image)
    except ValueError as error:
        log.warn_once(f"motion alone decides frames that can't be read. {error}", topic="unreadable frame")
        return None
