"""Progress bars for long work, on standard error so that results can be piped."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(description), total=total, console=Console(stderr=True), refresh_per_second=2)
