"""Renders the HTML pages from the Jinja templates in `templates/`, which escape every value that they are given."""

from __future__ import annotations

import base64
import hashlib
import math
from datetime import datetime, tzinfo
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ..formats.recording import clock_text

if TYPE_CHECKING:
    from jinja2 import Environment


class TimelineBar(NamedTuple):
    """A visit on a camera's timeline. Its times are seconds since the epoch."""

    first: float
    last: float
    tooltip: str


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)


def local_time(seconds: float | None, zone: tzinfo | None = None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds, zone).strftime("%Y-%m-%d %H:%M:%S")


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@cache
def environment(*packages: str) -> Environment:
    """It has this package's templates, and those of `packages`."""
    import jinja2

    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in (*packages, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters.update(
        called=_called,
        clock_text=clock_text,
        counted=_counted,
        duration=duration,
        decimals=_decimals,
        jpeg_url=_jpeg_url,
        local_time=local_time,
        script_hash=_script_hash,
    )
    made.tests.update(nan=math.isnan)
    return made


def _called(id: int, name: str | None) -> str:
    return name or f"Id {id}"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _decimals(value: float, places: int) -> str:
    return f"{value:.{places}f}"


def _jpeg_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _script_hash(script: str) -> str:
    """The source by which a Content-Security-Policy allows exactly this inline script."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"sha256-{base64.b64encode(digest).decode()}"
