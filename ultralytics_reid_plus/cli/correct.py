"""`reidplus correct`."""

from pathlib import Path
from typing import Annotated

import typer

from ..corrections.commands import USAGE, parse


def correct(
    folder: Annotated[Path, typer.Argument(help="The --output of 'reidplus track'.")],
    action: Annotated[str, typer.Argument(help=f"One of: {'; '.join(USAGE.values())}.")],
    words: Annotated[list[str] | None, typer.Argument(help="Its ids, names, visits such as v27, or answers.")] = None,
    frame: Annotated[int | None, typer.Option(min=1, help="For split and swap: the first that changes.")] = None,
    file: Annotated[str | None, typer.Option(help="The video that the frame is of.")] = None,
    gallery: Annotated[str | None, typer.Option(help="The run's gallery, if it has moved or needs a password.")] = None,
) -> None:
    """Correct a run's ids, and write all its results again. The corrections hold for later runs into that folder.

    Example: reidplus correct day1 merge 9 4
    """
    from ..recordings.correct import Corrector

    command = parse(action, words or [], frame, file, f"reidplus correct {folder}")
    typer.echo("\n".join(Corrector(folder, gallery).correct(command)))
