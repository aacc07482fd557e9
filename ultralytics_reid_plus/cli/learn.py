"""`reidplus learn`."""

import math
import os
from pathlib import Path
from typing import Annotated

import typer

from .options import Detections, Device, ImageSize, OneTracker, Stride
from .signals import sigterm_as_ctrl_c

MOST_THREADS = 8


def learn(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            help="Videos or folders of them, the results of 'reidplus track', a folder with a folder of crops for each "
            "individual, or MOTChallenge sequences."
        ),
    ],
    output: Annotated[Path, typer.Option(help="The file to write.")] = Path("encoder.onnx"),
    cls: Annotated[list[str] | None, typer.Option("--class", help="What the objects are. [default: all]")] = None,
    model: Annotated[str | None, typer.Option(help="The detector, not the encoder. [default: yolo11n.pt]")] = None,
    detections: Detections = None,
    tracker: OneTracker = "botsort_reidplus.yaml",
    base: Annotated[str, typer.Option(help="To begin from: a checkpoint, or timm:<name>. auto is OSNet.")] = "auto",
    minutes: Annotated[float, typer.Option(help="For how long to learn, once the footage is tracked.")] = 5,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    imgsz: ImageSize = None,
    stride: Stride = 1,
    device: Device = None,
) -> None:
    """Make an encoder for your own objects from your own footage, with no labels. Ctrl-C keeps the best so far.

    Example: reidplus learn tank.mp4 --model fish.pt --class fish --output fish.onnx
    """
    if not 0 < minutes < math.inf:
        raise ValueError(f"--minutes is {minutes:g}, but must be a number over 0.")
    # Read before Ultralytics is imported, which sets it to 1.
    threads = os.environ.get("OMP_NUM_THREADS") or min(os.cpu_count() or 1, MOST_THREADS)

    from ..learning import api
    from ..plugin.specs import read_tracker_spec

    keys = read_tracker_spec(tracker, {"device": device} if device else {})
    tracking = {"model": model, "detections": detections, "imgsz": imgsz, "stride": stride}
    inputs = [path.expanduser() for path in inputs]
    with sigterm_as_ctrl_c():
        verdict = api.learn(inputs, output, keys, cls or [], api.Effort(base, minutes, seed, int(threads)), tracking)
    typer.echo(str(verdict))
    if verdict.refusal:
        raise ValueError(f"Nothing was written, because {verdict.refusal}")
    typer.echo(f"Wrote {output}. Use it with 'model: {output}' in the tracker's YAML.")
    typer.echo(f"It began from {api.described(base)}. That licence binds this file too.")
