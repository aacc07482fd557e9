"""Trackers as the commands name them: a YAML file, ours or stock, then any changes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml
from ultralytics.trackers import track
from ultralytics.utils.checks import check_yaml

from ..common import yaml_files
from ..common.settings import DEFAULTS_FILE, TRACKER_TYPE, packaged, read_file, read_settings, suggestion


def read_tracker_file(name: str) -> dict[str, Any]:
    """The keys of a tracker's YAML file, ours or stock, found and read as `model.track` would."""
    if Path(name).suffix.lower() not in (".yaml", ".yml"):
        raise ValueError(f"The tracker '{name}' must be a .yaml file, such as {DEFAULTS_FILE.name} or botsort.yaml.")
    return read_file(check_yaml(packaged(name)))


def read_tracker_spec(spec: str, ours: dict[str, Any] | None = None) -> dict[str, Any]:
    """The keys of `file.yaml,key=value,...`, checked. With more keys of `ours`, it must be this tracker."""
    name, *changes = re.split(r",(?=\w+=)", spec)
    keys = read_tracker_file(name)
    for key, _, text in (change.partition("=") for change in changes):
        if keys.get("tracker_type") != TRACKER_TYPE and key not in keys:
            raise ValueError(f"{name} has no key '{key}'.{suggestion(key, list(keys))}")
        try:
            keys[key] = yaml_files.parse(f"{key}: {text}")[key]
        except yaml.YAMLError:
            raise ValueError(f"'{key}' is '{text}', which is not a YAML value.") from None
    if keys.get("tracker_type") not in list(track.TRACKER_MAP):
        raise ValueError(f"{name} must have a 'tracker_type', one of: {', '.join(track.TRACKER_MAP)}.")
    if keys["tracker_type"] == TRACKER_TYPE:
        read_settings(keys := keys | (ours or {}))
    elif ours is not None:
        raise ValueError(f"{name} is a stock tracker, but this needs 'tracker_type: {TRACKER_TYPE}'.")
    return keys


def gallery_keys(name: str) -> dict[str, Any]:
    """A tracker file's `model`, with its preprocessing keys folded in, and its `class_kinds`."""
    settings = read_settings(read_tracker_file(name))
    models = {cls: {"model": choice.model, **choice.overrides} for cls, choice in settings.models.items()}
    return {"model": models, "class_kinds": settings.class_kinds}
