"""Options that several commands share."""

from typing import Annotated

import typer

Trackers = Annotated[
    list[str] | None,
    typer.Option(help="A tracker's YAML, ours or stock, then any ',key=value'. Repeat it to compare. [default: ours]"),
]
Detector = Annotated[str, typer.Option(help="The detector.")]
Device = Annotated[str | None, typer.Option(help="Such as cpu or cuda:0. [default: the best there is]")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
