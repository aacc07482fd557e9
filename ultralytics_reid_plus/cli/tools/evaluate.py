"""`reidplus eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..options import Device, Json, Labelled, OwnDetector, Rate, Sequences, Trackers

app = typer.Typer(no_args_is_help=True, help="Score trackers or encoders.\n\nExample: reidplus eval mot MOT17/train")


@app.command()
def mot(
    folder: Sequences,
    tracker: Trackers = None,
    model: OwnDetector = None,
    cls: Labelled = "person",
    frame_rate: Rate = None,
    device: Device = None,
    output: Annotated[Path, typer.Option(help="The folder for the tracks. A taken name gets a number.")] = Path(
        "runs/reidplus/mot"
    ),
    mistakes: Annotated[bool, typer.Option("--mistakes", help="Also write a page of every id switch.")] = False,
    final: Annotated[bool, typer.Option("--final", help="Also score the final ids of 'reidplus track'.")] = False,
    as_json: Json = False,
) -> None:
    """Score trackers with HOTA, IDF1, MOTA and id switches, and write their tracks as MOT text.

    Example: reidplus eval mot MOT17/train --tracker botsort.yaml --tracker botsort_reidplus.yaml
    """
    from ...common.settings import DEFAULTS_FILE
    from ...evaluation.mot import evaluate

    specs = tracker or [DEFAULTS_FILE.name]
    rows, written = evaluate(folder, specs, model, cls, frame_rate, device, output, mistakes, final)
    _print(rows, as_json, left=2)
    typer.echo(f"Tracks: {written}", err=True)


@app.command()
def reid(
    folder: Annotated[Path, typer.Argument(help="Market-1501, MSMT17, or a folder with a folder per identity.")],
    model: Annotated[
        list[str] | None, typer.Option(help="An encoder (ReID model). Repeat it to compare. [default: auto]")
    ] = None,
    device: Device = None,
    output: Annotated[Path, typer.Option(help="The PNG to draw. A taken name gets a number.")] = Path(
        "runs/reidplus/similarity.png"
    ),
    as_json: Json = False,
) -> None:
    """Score encoders with mAP and rank-1, 5 and 10, and draw how well they tell identities apart.

    Example: reidplus eval reid Market-1501 --model auto --model colour
    """
    from ...evaluation.retrieval import evaluate

    rows, written = evaluate(folder, model or ["auto"], device, output)
    _print(rows, as_json, left=1)
    typer.echo(f"Picture: {written}", err=True)


def _print(rows: list[dict[str, Any]], as_json: bool, left: int) -> None:
    from ...formats.tables import ascii_table

    def cell(key: str, value: object) -> str:
        return f"{value:.{2 if key == 'threshold' else 1}f}" if isinstance(value, float) else str(value)

    table = ascii_table(list(rows[0]), [[cell(*item) for item in row.items()] for row in rows], left)
    typer.echo(json.dumps(rows, indent=1) if as_json else table)
