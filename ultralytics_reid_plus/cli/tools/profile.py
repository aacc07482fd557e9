"""`reidplus profile`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Detector, Device, Trackers


def profile(
    source: Annotated[
        str, typer.Argument(help="A video, folder, camera number or stream URL; or a saved CSV to draw.")
    ],
    tracker: Trackers = None,
    model: Detector = "yolo11n.pt",
    frames: Annotated[int | None, typer.Option(min=2, help="Stop after so many. [default: all; 300 if live]")] = None,
    imgsz: Annotated[int, typer.Option(min=32, help="The detector's input size.")] = 640,
    device: Device = None,
    results: Annotated[Path, typer.Option(help="The folder for CSV files.")] = Path("results"),
    output: Annotated[Path | None, typer.Option(help="The PNG to draw. [default: beside the CSV]")] = None,
) -> None:
    """Show where each tracker's time goes, as tables and as a picture.

    Example: reidplus profile shop.mp4 --tracker botsort.yaml --tracker botsort_reidplus.yaml
    """
    from ...profiling import csv_log, plot

    if source.lower().endswith(".csv"):
        runs: dict[str, plot.Times] = {source: csv_log.read_times(Path(source))}
        last = Path(source)
    else:
        from ...common.settings import DEFAULTS_FILE
        from ...plugin.profile_runs import profile_trackers

        options = {"imgsz": imgsz, "device": device}
        runs, last = profile_trackers(source, tracker or [DEFAULTS_FILE.name], model, frames, results, options)
    output = output or last.with_suffix(".png")
    plot.draw(runs, output)
    typer.echo(f"Picture: {output}")
