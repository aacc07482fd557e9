"""What the tracker reports to. This one ignores it all, so that profiling costs nothing while it is off."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

OTHER, TOTAL = "other", "total"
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
LEVELS = ("registry_size",)  # counters that are a state, and so have no sum
_NOTHING = nullcontext()


class Meter:
    def profile(self, stage: str) -> AbstractContextManager[None]:
        return _NOTHING

    def count(self, counter: str, amount: float = 1) -> None:
        pass


OFF = Meter()
