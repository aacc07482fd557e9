"""`reidplus track`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from .options import Detections, Device, ImageSize, OneTracker, PlacesFile
from .signals import sigterm_as_ctrl_c

LOST_FOOTAGE = 3  # the exit status


def track(
    videos: Annotated[list[Path], typer.Argument(help="Video files, or folders of them.")],
    output: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("runs/reidplus/track"),
    model: Annotated[str | None, typer.Option(help="The detector, not the encoder. [default: yolo11n.pt]")] = None,
    detections: Detections = None,
    tracker: OneTracker = "botsort_reidplus.yaml",
    cls: Annotated[
        list[str] | None, typer.Option("--class", help="A class to track. [default: all; person for a det.txt]")
    ] = None,
    gallery: Annotated[str | None, typer.Option(help="A gallery, for its ids and names.")] = None,
    camera: Annotated[
        list[str] | None,
        typer.Option(help="The camera of all videos, or once for each. [default: the file's or its folder's name]"),
    ] = None,
    start: Annotated[
        list[str] | None,
        typer.Option(help="Such as 2026-03-01T09:00, for all videos or once for each. [default: the file's own]"),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="That of the cameras' clocks, such as Europe/Paris, if they write local time.")
    ] = None,
    gap: Annotated[float | None, typer.Option(help="Seconds out of sight that end a visit. [default: 10]")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="How many objects there are, as in a tank.")] = None,
    places: PlacesFile = None,
    video: Annotated[bool, typer.Option("--video", help="Also draw the footage with the final ids.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run's results.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=61, help="Processes that each track some of the footage. [default: as many as fit]"),
    ] = None,
    imgsz: ImageSize = None,
    stride: Annotated[str, typer.Option(help="Track every so many frames, or with auto those that matter.")] = "auto",
    device: Device = None,
) -> None:
    """Track recordings to their end, and write final ids, tables and report.html.

    It exits with 3 if it wrote them, but a file was skipped or can be read only in part.

    Example: reidplus track door.mp4 yard.mp4 --class person --output day1
    """
    began = time.monotonic()
    if stride != "auto" and not (stride.isdecimal() and int(stride)):
        raise typer.BadParameter(f"'{stride}' is not auto, or a whole number from 1.", param_hint="'--stride'")

    from ..plugin.specs import read_tracker_spec
    from ..recordings.api import track_recordings
    from ..recordings.tracking.workers import Workers

    keys = {"gallery": gallery, "camera": camera or None, "visit_gap": gap, "device": device}
    settings = read_tracker_spec(tracker, {key: value for key, value in keys.items() if value is not None})
    with sigterm_as_ctrl_c(), Workers(jobs) as executor:
        summary = track_recordings(
            videos,
            output,
            model=model,
            detections=detections,
            tracker=settings,
            classes=cls,
            start=start,
            timezone=timezone,
            count=count,
            places=places,
            video=video,
            overwrite=overwrite,
            imgsz=imgsz,
            stride="auto" if stride == "auto" else int(stride),
            executor=executor,
        )
    speed = summary.seconds / (time.monotonic() - began)
    typer.echo(f"Detected {summary.detected:,} of {summary.frames:,} frames, at {speed:.1f} times real time.")
    result = f"Counted {summary.count}, in {len(summary.visits)} visits. {summary.caveat}".strip()
    typer.echo(f"{result} See {output / 'report.html'}")
    if summary.skipped or summary.unread:
        raise typer.Exit(LOST_FOOTAGE)
