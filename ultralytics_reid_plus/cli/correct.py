"""`reidplus correct`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

USAGE = {
    "merge": "merge 9 4",
    "split": "split 8 --frame 656",
    "drop": "drop 7",
    "name": "name 4 Ann",
    "answer": "answer 1=same 2=different",
    "undo": "undo",
    "list": "list",
}


def correct(
    folder: Annotated[Path, typer.Argument(help="The --output of 'reidplus track'.")],
    action: Annotated[str, typer.Argument(help=f"One of: {'; '.join(USAGE.values())}.")],
    words: Annotated[list[str] | None, typer.Argument(help="Its ids, name or answers.")] = None,
    frame: Annotated[int | None, typer.Option(min=1, help="For split: the first frame of the other object.")] = None,
    file: Annotated[str | None, typer.Option(help="For split: the video that the frame is of.")] = None,
    gallery: Annotated[str | None, typer.Option(help="The run's gallery, if it has moved or needs a password.")] = None,
) -> None:
    """Correct a run's ids, and write all its results again. The corrections hold for later runs into that folder.

    Example: reidplus correct day1 merge 9 4
    """
    from ..common.settings import suggestion
    from ..recordings.correct import Corrector, correcting

    if action not in USAGE:
        hint = suggestion(action, list(USAGE)) or f" Give one of: {', '.join(USAGE)}."
        raise ValueError(f"There is no action '{action}'.{hint}")
    words = words or []
    ids = [int(word) for word in words if word.isdecimal()]
    only_ids = len(ids) == len(words)
    with nullcontext(Corrector(folder, gallery)) if action == "list" else correcting(folder, gallery) as corrector:
        if action == "split" and only_ids and len(ids) == 1 and frame:
            lines = corrector.split(ids[0], frame, file)
        elif frame or file:
            lines = None
        elif action == "merge" and only_ids and len(ids) == 2:
            lines = corrector.merge(*ids)
        elif action == "drop" and only_ids and ids:
            lines = corrector.drop(ids)
        elif action == "name" and len(words) == 2 and words[0].isdecimal():
            lines = corrector.name(ids[0], words[1])
        elif action == "answer" and words:
            lines = corrector.answer(words)
        elif action == "undo" and only_ids and len(ids) <= 1:
            lines = corrector.undo(ids[0] if ids else None)
        elif action == "list" and not words:
            lines = [f"{number}. {one}" for number, one in enumerate(corrector.statements, 1)] or ["No corrections."]
        else:
            lines = None
    if lines is None:
        raise ValueError(f"'{action}' is used like this: reidplus correct {folder} {USAGE[action]}")
    typer.echo("\n".join(lines))
