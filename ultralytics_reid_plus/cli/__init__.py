"""The `reidplus` command: one file per subcommand, each only reading arguments and printing."""

from __future__ import annotations

import sys

import typer

from . import demo, doctor, export

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(demo.demo)
app.command()(doctor.doctor)
app.command()(export.export)


@app.callback()
def _root() -> None:
    """Tools for the botsort_reidplus tracker.

    Example: reidplus demo
    """


def main() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"reidplus: {' '.join(str(error).split())}")
