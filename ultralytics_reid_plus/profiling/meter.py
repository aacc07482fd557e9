"""The stages and counters of a tracker's profile, and the interface through which the tracker reports them."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

OTHER = "other"  # the time that is in no stage
TOTAL = "total"
STAGES = (
    "between_frames",
    "detection",
    "camera_motion",
    "quality_filter",
    "extractor",
    "association",
    "matcher",
    "rendering",
)
COUNTERS = (
    "boxes",
    "crops_encoded",
    "crops_skipped",
    "crops_rejected",
    "padding",
    "ids_restored",
    "evictions",
    "registry_size",
)
LEVELS = ("registry_size",)  # counters that give a present size, so that their sum over frames means nothing
_NOTHING = nullcontext()


class Meter:
    """This base class ignores every report, so that profiling costs nothing while it is off."""

    def profile(self, stage: str) -> AbstractContextManager[None]:
        return _NOTHING

    def count(self, counter: str, amount: float = 1) -> None:
        pass


OFF = Meter()
