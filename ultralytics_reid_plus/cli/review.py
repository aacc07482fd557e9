"""`reidplus review`."""

import threading
import time
import webbrowser
from contextlib import closing
from typing import Annotated

import typer

from .signals import stop_requests


def review(
    target: Annotated[str, typer.Argument(help="The --output of 'reidplus track', or a gallery's file or URL.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free port.")] = 0,
    host: Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other machines in.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    gallery: Annotated[str | None, typer.Option(help="The run's gallery, if it has moved or needs a password.")] = None,
) -> None:
    """Serve a page on which to see who came, play their visits, and correct ids and names. Ctrl-C ends it.

    Example: reidplus review day1
    """
    from ..web.app import build, open_collection, serving

    with (
        closing(open_collection(target, gallery)) as collection,
        stop_requests() as stopping,
        serving(build(collection), host, port) as address,
    ):
        typer.echo(address)
        typer.echo("Open that address. Whoever has it can see and change these results. Ctrl-C ends it.", err=True)
        if browser:  # some browsers' commands don't return until their window is closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while not stopping():
            time.sleep(0.1)
