"""The adapter that Ultralytics builds and drives."""

from __future__ import annotations

from typing import Any, NamedTuple

from ultralytics.trackers.bot_sort import BOTSORT

from ..common.arrays import Floats, Pixels
from ..common.settings import read_settings
from ..core.clock import Timestamp
from ..core.result import Track
from ..core.visits import Event
from ..tracker.pipeline import Pipeline
from . import callbacks


class TrackSummary(NamedTuple):
    """As much of Ultralytics' `STrack` as it reads from outside a tracker."""

    track_id: int
    is_activated: bool = True


class BOTSORTReIDPlus(BOTSORT):
    """`Tracker`, with the interface of Ultralytics' trackers.

    Args:
        args: Any keys of `botsort_reidplus.yaml`, as a namespace, a mapping or the path of a YAML file.
    """

    setup_predictor = staticmethod(callbacks.install)
    compute_frame_extras = staticmethod(callbacks.make_contexts)

    def __init__(self, args: Any) -> None:
        # BOTSORT's own set-up is skipped: its per-track objects, Kalman filter and encoder are all replaced.
        self.args, settings = args, read_settings(args)
        self.pipeline = Pipeline(settings)
        self.untold: list[Event] = []  # of a file that turned out to have ended only after its last frame
        if settings.gallery and not settings.names_classes:
            self.pipeline.use_names(None)  # nothing depends on the detector's names, so a refusal needn't wait

    def update(  # type: ignore[override]
        self, boxes: Any = None, image: Pixels | None = None, timestamp: Timestamp = None, **extras: Any
    ) -> Floats:
        """Track one frame's `Boxes` or `OBB`. Stock's names for the first two, `results` and `img`, work too.

        Returns float32 rows of `[x1, y1, x2, y2, id, score, class, detection index]`; for `OBB` the box is xywhr.
        """
        boxes, image, context = extras.get("results", boxes), extras.get("img", image), extras.get("dets_del")
        result, _ = self.pipeline.step(callbacks.table_of(boxes), image, timestamp, context, extras.get("feats"))
        return result.rows

    def reset(self) -> None:
        self.pipeline.reset()

    def close(self) -> list[Event]:
        return self.take_untold() + self.pipeline.close()

    def take_untold(self) -> list[Event]:
        events, self.untold = self.untold, []
        return events

    @property
    def frame_id(self) -> int:  # type: ignore[override]
        return self.pipeline.stream.frames

    @property
    def tracked_stracks(self) -> list[TrackSummary]:  # type: ignore[override]
        """Tracks with a box on the last frame. A tentative one has id 0 and is not activated."""
        return [TrackSummary(track.id, track.id > 0) for track in self._tracks if track.box >= 0]

    @property
    def lost_stracks(self) -> list[TrackSummary]:  # type: ignore[override]
        return [TrackSummary(track.id) for track in self._tracks if track.box < 0 and track.id]

    @property
    def removed_stracks_frame(self) -> list[TrackSummary]:
        """Ids whose trail ended on the last frame. `ultralytics.solutions` forgets where these were."""
        return [TrackSummary(id) for id in self.pipeline.last.changes.retired] if self.pipeline.last else []

    @property
    def _tracks(self) -> list[Track]:
        return self.pipeline.last.tracks if self.pipeline.last else []
