"""The `reidplus` command: one file per subcommand, each only reading arguments and printing."""

from __future__ import annotations

import errno
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from ..common import paths
from ..common.log import redacted
from . import correct, doctor, gallery, learn, review, track, watch
from .tools import demo, evaluate, export, profile, tune

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    correct.correct,
    demo.demo,
    doctor.doctor,
    export.export,
    learn.learn,
    profile.profile,
    review.review,
    track.track,
    tune.tune,
    watch.watch,
):
    app.command()(command)
app.add_typer(evaluate.app, name="eval")
app.add_typer(gallery.app, name="gallery")


@app.callback()
def _root() -> None:
    """Tools for the botsort_reidplus tracker.

    Example: reidplus demo
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the console's code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _messages_on_stderr():
            sys.exit(app(standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except Exception as error:
        if hasattr(error, "format_message"):  # a mistake in the arguments
            text = error.format_message()
            sys.exit(text if text.startswith("Usage:") else _line(f"{text} See --help."))
        if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
            sys.exit(_line(paths.too_long("A path", error.filename)))
        if not isinstance(error, (ValueError, OSError)):
            raise
        sys.exit(_line(str(error)))


def _line(text: str) -> str:
    return redacted(f"reidplus: {' '.join(text.split())}")


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """Send Ultralytics' log to standard error, without the passwords in URLs. Standard output is for results."""

    def divert(record: logging.LogRecord) -> bool:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        if message := record.getMessage().strip():
            print(label + redacted(message), file=sys.stderr)
        return False

    logging.getLogger("ultralytics").addFilter(divert)
    try:
        yield
    finally:
        logging.getLogger("ultralytics").removeFilter(divert)
