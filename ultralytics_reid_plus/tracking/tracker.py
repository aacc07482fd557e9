"""The tracker that Ultralytics builds and drives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ultralytics.trackers.bot_sort import BOTSORT

from .. import log
from ..appearance.crops import as_bgr
from ..arrays import Floats, Pixels
from ..classes import Classes
from ..config import read_settings
from ..identity.stage import IdentityStage
from .camera import CameraMotion
from .clock import Clock, Rate
from .detections import read_detections
from .encoders import Encoders, Frame
from .engine import Engine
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
    features: Floats | None = None
    frame: Frame | None = None  # if it was prepared and encoded ahead, together with other streams' frames
    report: Report | None = None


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
        self.reset()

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
        frame = self._ahead
        if frame is None or ticket is None or ticket.frame is not frame:
            frame = self._prepare(boxes, image, timestamp, ticket, extras.get("feats"))
            self._encoders.encode([frame])
        self._ahead = None
        matches = self._engine.associate(frame.plan, frame.views)
        shown = self._engine.identify(frame.plan, frame.views, matches)
        if ticket is not None:
            ticket.report = Report.of(shown.tracklets, self._engine.stage.outcome.merged)
        self.frame_id += 1
        return shown.rows

    def reset(self) -> None:
        """Forget every track and identity, and count ids from 1 again."""
        if self._ahead is not None and self.frame_id == 0:
            return  # Ultralytics resets a new tracker between the two halves of its first frame
        self.frame_id, self._ahead = 0, None
        self._clock.restart()
        self._camera.reset()
        stage = IdentityStage(self._settings, self._encoders.prior)
        self._engine = Engine(self._settings, stage, self._encoders.space_of, self._encoders.smallest_chunk())

    def close(self) -> None:
        """End the run and let go of its tracks. The tracker starts afresh if it is used again."""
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

    def _prepare(
        self, boxes: Any, image: Pixels | None, timestamp: float | None, ticket: Ticket | None, features: Any = None
    ) -> Frame:
        """Everything before the encoder: time, detections, camera motion, prediction and the choice of crops."""
        if ticket is not None:
            self._clock.source_rate, features = ticket.rate, ticket.features
            if ticket.names != self._names:
                self._names, self._classes = dict(ticket.names), Classes(ticket.names)
        self._encoders.use(self._classes)
        self._clock.tick(timestamp)
        image = _usable(image)
        shape = None if image is None else image.shape
        found = read_detections(boxes, shape, self._classes, self._settings.track_low_thresh)
        self._engine.advance(self._clock.now, self._clock.step, self._camera.measure(image, found.xyxy))
        return Frame(image, self._engine.plan(found, shape), features)


def encode_together(trackers: Sequence[BOTSORTReIDPlus], inputs: Sequence[tuple[Any, Pixels, Ticket]]) -> None:
    """Take a frame of each stream as far as the encoder, so that all their crops share one forward pass."""
    frames = []
    for tracker, (boxes, image, ticket) in zip(trackers, inputs, strict=False):
        ticket.frame = tracker._ahead = tracker._prepare(boxes, image, None, ticket)
        frames.append(ticket.frame)
    trackers[0]._encoders.encode(frames)


def needs_features(tracker: BOTSORTReIDPlus) -> bool:
    return tracker._encoders.needs_features


def _usable(image: Pixels | None) -> Pixels | None:
    if image is None:
        log.warn_once("update() was given no image, so motion alone decides such frames.")
        return None
    try:
        return as_bgr(image)
    except ValueError as error:
        log.warn_once(f"motion alone decides frames that can't be read. {error}", topic="unreadable frame")
        return None
