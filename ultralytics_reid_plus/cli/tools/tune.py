"""`reidplus tune`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Device, Labelled, OneTracker, OwnDetector, Rate, Sequences


def tune(
    folder: Sequences,
    output: Annotated[Path, typer.Option(help="The YAML file to write. It must not exist.")] = Path("tuned.yaml"),
    tracker: OneTracker = "botsort_reidplus.yaml",
    model: OwnDetector = None,
    cls: Labelled = "person",
    frame_rate: Rate = None,
    trials: Annotated[int, typer.Option(min=2, help="How many settings to try.")] = 40,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = None,
) -> None:
    """Fit the tracker's settings to your labelled clips, and measure the gain on footage that is held out.

    Example: reidplus tune labelled --output mine.yaml
    """
    from ...evaluation.tuning import tune

    typer.echo(tune(folder, output, tracker, model, cls, frame_rate, trials, seed, device))
