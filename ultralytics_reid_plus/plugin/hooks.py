"""Finding our place among a model's callbacks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ultralytics.trackers import track

from ..tracker.pipeline import Pipeline


def add_once(
    callbacks: dict[str, list[Any]], event: str, callback: Callable[[Any], None], before_tracking: bool = False
) -> None:
    """The lists are the model's own and outlive a predictor, so nothing is added twice.

    Ours go next to Ultralytics' tracking callback, so that the user's later ones see `result.reid`.
    """
    present = callbacks[event]
    if callback not in present:
        tracking = next((place for place, other in enumerate(present) if _is_tracking(other)), None)
        present.insert(len(present) if tracking is None else tracking + (not before_tracking), callback)


def pipelines(predictor: Any) -> list[Pipeline]:
    """One for each stream, or none if the tracker is not ours."""
    trackers = getattr(predictor, "trackers", ())
    return [t.pipeline for t in trackers if isinstance(getattr(t, "pipeline", None), Pipeline)]


def persists(predictor: Any) -> bool:
    """Whether this call of `track` has `persist=True`."""
    return any(cb.keywords.get("persist") for cb in predictor.callbacks["on_predict_start"] if _is_tracking(cb))


def _is_tracking(callback: Any) -> bool:
    return getattr(getattr(callback, "func", None), "__module__", None) == track.__name__
