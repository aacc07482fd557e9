"""Adds the trackers of the entry-point group to Ultralytics, and lets it find our YAML file by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any

from .. import log
from ..config import TRACKER_TYPE, packaged
from ..tracking.tracker import BOTSORTReIDPlus

GROUP = "ultralytics.trackers"


def register(track: ModuleType) -> None:
    """Extend `ultralytics.trackers.track`. A name that is already taken is left alone."""
    if TRACKER_TYPE in track.TRACKER_MAP:
        return
    track.check_yaml = _finding_ours(track.check_yaml)  # type: ignore[attr-defined]
    track.TRACKER_MAP[TRACKER_TYPE] = BOTSORTReIDPlus  # also where the package is on the path but not installed
    for entry in entry_points(group=GROUP):
        if entry.name not in track.TRACKER_MAP:
            try:
                track.TRACKER_MAP[entry.name] = entry.load()
            except Exception as error:
                log.warn(f"the tracker '{entry.name}' ({entry.value}) could not be loaded: {error!r}")


def _finding_ours(check_yaml: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(check_yaml)
    def check(file: Any, *args: Any, **kwargs: Any) -> Any:
        return check_yaml(packaged(file), *args, **kwargs)

    return check
