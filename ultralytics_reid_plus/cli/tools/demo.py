"""`reidplus demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    source: Annotated[Path | None, typer.Option(help="Your own video, in place of the made clip.")] = None,
    model: Annotated[str | None, typer.Option(help="Your own detector, in place of yolo11n.pt.")] = None,
    reid: Annotated[str, typer.Option(help="The ReID model, as after 'model:' in the tracker's YAML.")] = "auto",
    output: Annotated[Path, typer.Option(help="The video to write. A taken name gets a number.")] = Path(
        "runs/reidplus/demo.mp4"
    ),
) -> None:
    """Run stock BoT-SORT and this tracker side by side, and write the two as a video.

    Example: reidplus demo --source shop.mp4 --model yolo11s.pt
    """
    from ...demo.compare import compare

    comparison = compare(source, model, reid, output)
    if comparison.people is not None:
        typer.echo(f"The clip has {comparison.people} people, who cross, leave and come back.")
    for tracker, ids in comparison.ids.items():
        typer.echo(f"{tracker:22} {len(ids):3} ids: {', '.join(map(str, ids))}")
    for old, new in comparison.merged.items():
        typer.echo(f"{'':22} id {old} turned out to be {new}")
    typer.echo(f"Video: {comparison.video}")
