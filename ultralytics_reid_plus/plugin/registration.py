"""Adds the trackers of the entry-point group to Ultralytics, and lets it read a tracker as our commands do."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import ultralytics
from ultralytics.utils import YAML
from ultralytics.utils.checks import parse_version

from ..common import log
from ..common.settings import DEFAULTS_FILE, TRACKER_TYPE, packaged, read_file
from .specs import split_spec, with_changes

GROUP = "ultralytics.trackers"
OLDEST = "8.4.164"  # as in pyproject.toml


def register(track: ModuleType) -> None:
    """Extend `ultralytics.trackers.track`. A name that is already taken is left alone."""
    if TRACKER_TYPE in track.TRACKER_MAP:
        return
    if too_old := parse_version(ultralytics.__version__) < parse_version(OLDEST):
        track.TRACKER_MAP[TRACKER_TYPE] = _refuse
    else:
        from .botsort import BOTSORTReIDPlus

        track.TRACKER_MAP[TRACKER_TYPE] = BOTSORTReIDPlus  # also where the package is on the path but not installed
    track.check_yaml = _finding_ours(track.check_yaml, too_old)  # type: ignore[attr-defined]
    track.YAML = _AsTyped  # type: ignore[attr-defined]
    for entry in entry_points(group=GROUP):
        if entry.name not in track.TRACKER_MAP:
            try:
                track.TRACKER_MAP[entry.name] = entry.load()
            except Exception as error:
                log.warn(f"the tracker '{entry.name}' ({entry.value}) could not be loaded: {error!r}")


class _AsTyped(YAML):
    """Ultralytics drops the bytes that are not UTF-8, and takes a camera's name for a number."""

    @classmethod
    def load(cls, file: Any = "data.yaml", append_filename: bool = False) -> Any:
        file, changes = split_spec(file)
        keys = YAML.load(file, append_filename)
        if keys.get("tracker_type") == TRACKER_TYPE:
            keys |= {key: value for key, value in read_file(file).items() if value != "None"}
        return with_changes(keys, changes, str(file))


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError(
        f"Ultralytics {ultralytics.__version__} lacks hooks that the tracker {TRACKER_TYPE} needs. Upgrade it to "
        f"{OLDEST} or later: pip install --upgrade ultralytics"
    )


def _finding_ours(check_yaml: Callable[..., Any], too_old: bool) -> Callable[..., Any]:
    @wraps(check_yaml)
    def check(spec: Any, *args: Any, **kwargs: Any) -> Any:
        file, changes = split_spec(spec)
        found = check_yaml(packaged(file), *args, **kwargs)
        if found and Path(str(file)).name == DEFAULTS_FILE.name:
            if too_old:
                _refuse()
            if "tracker_type" not in YAML.load(found):
                raise ValueError(f"{found} has no 'tracker_type'. Add the line 'tracker_type: {TRACKER_TYPE}'.")
        return f"{found},{changes}" if changes else found  # for `_AsTyped.load`

    return check
