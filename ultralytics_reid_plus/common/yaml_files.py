"""A tracker's YAML, with its text as it was typed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from . import log
from .paths import read_text

_TEXT_KEYS = ("camera", "gallery", "results_dir")
_INTEGER = "tag:yaml.org,2002:int"
_ZERO_PADDED = re.compile(r"[-+]?0[0-9_]*[0-9]$")
_BASE_60 = re.compile(r"[0-9]+(:[0-9]+)+(\.[0-9]*)?")


class _Loader(yaml.SafeLoader):
    """Reads 0600 as 600, as YAML 1.2 does, and not as the octal 384."""

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        return int(node.value.replace("_", "")) if _ZERO_PADDED.match(node.value) else self.construct_yaml_int(node)


_Loader.add_implicit_resolver(_INTEGER, _ZERO_PADDED, list("-+0"))
_Loader.add_constructor(_INTEGER, _Loader.construct_integer)


def parse(text: str, source: str = "the tracker's settings") -> Any:
    """Where a name is wanted, 010 and 12:30 stay as they were typed."""
    keys = yaml.load(text, _Loader)
    if not isinstance(keys, dict):
        return keys
    typed = yaml.load(text, yaml.BaseLoader)
    for doubled in _doubled_keys(yaml.compose(text, yaml.BaseLoader)):
        log.warn_once(f"{source} has {doubled}. Only the last counts, so remove one.")
    for key, value in typed.items():
        if key not in _TEXT_KEYS and isinstance(keys.get(key), (int, float)) and _BASE_60.fullmatch(str(value)):
            raise ValueError(f"In {source}, '{key}' is {value}, but must be a plain number, such as 90 or 1.5.")
    names = (key for key in _TEXT_KEYS if keys.get(key) not in (None, "None") and key in typed)
    return keys | {key: typed[key] for key in names if not (key == "gallery" and isinstance(keys[key], bool))}


def _doubled_keys(node: yaml.Node | None) -> Iterator[str]:
    if not isinstance(node, yaml.MappingNode):
        return
    lines: dict[str, int] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if key.value in lines:
            yield f"'{key.value}' on line {lines[key.value]} and again on line {line}"
        lines[key.value] = line
        yield from _doubled_keys(value)


def read_as_text(path: Path) -> Any:
    """Every key and value as it was typed, so that a place may be called `no` or `007`."""
    text = _decoded(path)
    if "\ufffd" in text:
        read_text(path)  # raises, and names the line
    try:
        if doubled := next(_doubled_keys(yaml.compose(text, yaml.BaseLoader)), None):
            raise ValueError(f"{path} has {doubled}. Rename one, or join the two.")
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise _invalid(path, error) from None


def _decoded(path: Path) -> str:
    """Bytes that are not UTF-8 become U+FFFD, since they do no harm in a comment."""
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def _invalid(path: Path, error: yaml.YAMLError) -> ValueError:
    """PyYAML's own message quotes a part of the line, which may be that of a password."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return ValueError(f"{path} is not valid YAML: on line {error.problem_mark.line + 1}, {error.problem}.")
    return ValueError(f"{path} is not valid YAML: {error}. Save the file as UTF-8.")  # it has a forbidden character


def read(path: Path) -> Any:
    """Bytes that are not UTF-8 are an error, unless they are in a comment."""
    try:
        keys = parse(_decoded(path), str(path))
    except yaml.YAMLError as error:
        read_text(path)  # raises if the encoding is the cause
        raise _invalid(path, error) from None
    if "\ufffd" in str(keys):
        read_text(path)  # raises, and names the line
    return keys
