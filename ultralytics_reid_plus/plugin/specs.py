"""Trackers as users name them: a YAML file, ours or stock, then any changes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml
from ultralytics.trackers import track
from ultralytics.utils.checks import check_yaml

from ..common import log, yaml_files
from ..common.settings import DEFAULTS_FILE, TRACKER_TYPE, packaged, read_file, read_settings, suggestion

_SPEC = re.compile(r"(.*?\.ya?ml)\s*,(.*)", re.IGNORECASE | re.DOTALL)


def split_spec(spec: Any) -> tuple[Any, str]:
    """The file of `file.yaml,key=value,...`, and what follows its comma. A path may have commas of its own."""
    found = _SPEC.fullmatch(str(spec))
    return (found[1], found[2]) if found and not Path(packaged(spec)).is_file() else (spec, "")


def with_changes(keys: dict[str, Any], changes: str, name: str) -> dict[str, Any]:
    """The keys of the file `name`, with `key=value,...` laid over them."""
    changed = dict(keys)
    for change in filter(None, re.split(r",(?=\s*\w+\s*=)", changes.strip(", "))):
        key, _, text = (part.strip() for part in change.partition("="))
        if not key.isidentifier() or "=" not in change:
            raise ValueError(f"What follows {Path(name).name} must be key=value, as in '{Path(name).name},hold=0'.")
        if keys.get("tracker_type") != TRACKER_TYPE and key not in keys:
            raise ValueError(f"{name} has no key '{key}'.{suggestion(key, list(keys))}")
        try:
            changed[key] = None if text == "None" else yaml_files.parse(f"{key}: {text}")[key]
        except yaml.YAMLError:
            raise ValueError(f"'{key}' is '{log.redacted(text)}', which is not a YAML value.") from None
    return changed


def read_tracker_file(spec: str) -> dict[str, Any]:
    """The keys of a tracker's YAML file, ours or stock, and any changes, found and read as `model.track` would."""
    name, changes = split_spec(spec)
    if Path(name).suffix.lower() not in (".yaml", ".yml"):
        raise ValueError(f"The tracker '{name}' must be a .yaml file, such as {DEFAULTS_FILE.name} or botsort.yaml.")
    return with_changes(read_file(check_yaml(packaged(name))), changes, name)


def read_tracker_spec(spec: str, ours: dict[str, Any] | None = None) -> dict[str, Any]:
    """The keys of `file.yaml,key=value,...`, checked. With more keys of `ours`, it must be this tracker."""
    name, _ = split_spec(spec)
    keys = read_tracker_file(spec)
    if keys.get("tracker_type") not in list(track.TRACKER_MAP):
        raise ValueError(f"{name} must have a 'tracker_type', one of: {', '.join(track.TRACKER_MAP)}.")
    if keys["tracker_type"] == TRACKER_TYPE:
        read_settings(keys := keys | (ours or {}))
    elif ours is not None:
        raise ValueError(f"{name} is a stock tracker, but this needs 'tracker_type: {TRACKER_TYPE}'.")
    return keys


def gallery_keys(name: str) -> dict[str, Any]:
    """A tracker file's `model`, with its preprocessing keys folded in, and its keys on classes."""
    settings = read_settings(read_tracker_file(name))
    models = {cls: {"model": choice.model, **choice.overrides} for cls, choice in settings.models.items()}
    return {"model": models, "class_kinds": settings.class_kinds, "class_aliases": settings.class_aliases}
