"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Trackers = Annotated[
    list[str] | None,
    typer.Option(help="A tracker's YAML, ours or stock, then any ',key=value'. Repeat it to compare. [default: ours]"),
]
OneTracker = Annotated[str, typer.Option(help="The tracker's YAML, then any ',key=value'.")]
Detector = Annotated[str, typer.Option(help="The detector, not the encoder.")]
Detections = Annotated[list[Path] | None, typer.Option(help="A MOT det.txt, once for each video.")]
ImageSize = Annotated[int | None, typer.Option(min=32, help="The detector's input size. [default: its own]")]
Stride = Annotated[int, typer.Option(min=1, help="Track every so many frames.")]
PlacesFile = Annotated[Path | None, typer.Option(help="A YAML file of lines and zones for each camera.")]
Device = Annotated[str | None, typer.Option(help="Such as cpu or cuda:0. [default: the best there is]")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Sequences = Annotated[Path, typer.Argument(help="A MOTChallenge sequence, or a folder of them.")]
OwnDetector = Annotated[str | None, typer.Option(help="A detector to run in place of det/det.txt.")]
Labelled = Annotated[str, typer.Option("--class", help="What the labels are of.")]
Rate = Annotated[float | None, typer.Option(min=0.001, help="[default: seqinfo.ini's or the video's]")]
