"""Adds the trackers of the entry-point group to Ultralytics, and lets it read a tracker as our commands do."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ultralytics.utils import YAML

from ..common import log
from ..common.settings import DEFAULTS_FILE, TRACKER_TYPE, packaged, read_file
from .specs import split_spec, with_changes

GROUP = "ultralytics.trackers"


def register(track: ModuleType) -> None:
    """Extend `ultralytics.trackers.track`. A name that is already taken is left alone."""
    if TRACKER_TYPE in track.TRACKER_MAP:
        return
    from .botsort import BOTSORTReIDPlus

    track.TRACKER_MAP[TRACKER_TYPE] = BOTSORTReIDPlus  # also where the package is on the path but not installed
    track.check_yaml = _finding_ours(track.check_yaml)  # type: ignore[attr-defined]
    track.YAML = _AsTyped  # type: ignore[attr-defined]
    for entry in entry_points(group=GROUP):
        if entry.name not in track.TRACKER_MAP:
            try:
                track.TRACKER_MAP[entry.name] = entry.load()
            except Exception as error:
                log.warn(f"the tracker '{entry.name}' ({entry.value}) could not be loaded: {error!r}")


class _AsTyped(YAML):
    """Reads our tracker's YAML. Ultralytics would drop bytes that are not UTF-8, and read camera 010 as 8."""

    @classmethod
    def load(cls, file: Any = "data.yaml", append_filename: bool = False) -> Any:
        file, changes = split_spec(file)
        keys = YAML.load(file, append_filename)
        if keys.get("tracker_type") == TRACKER_TYPE:
            keys |= {key: value for key, value in read_file(file).items() if value != "None"}
        return with_changes(keys, changes, str(file))


def _finding_ours(check_yaml: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `check_yaml`, so that it finds the YAML in this package, and accepts `key=value` after commas."""

    @wraps(check_yaml)
    def check(spec: Any, *args: Any, **kwargs: Any) -> Any:
        file, changes = split_spec(spec)
        found = check_yaml(packaged(file), *args, **kwargs)
        if found and Path(str(file)).name == DEFAULTS_FILE.name and "tracker_type" not in YAML.load(found):
            raise ValueError(f"{found} has no 'tracker_type'. Add the line 'tracker_type: {TRACKER_TYPE}'.")
        return f"{found},{changes}" if changes else found  # for `_AsTyped.load`

    return check
