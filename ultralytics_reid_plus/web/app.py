"""Puts the page together, and serves it."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from ..common.log import redacted
from . import media, places, views
from .actions import Actions
from .clips import CLIPS
from .collection import Collection
from .guard import LOOPBACK, Guard, choose_token
from .rendering import Tab, render

TABS = (
    Tab("Overview", "/"),
    Tab("Questions", "/questions"),
    Tab("Individuals", "/individuals"),
    Tab("Visits", "/visits"),
    Tab("Search", "/search"),
    Tab("Places", "/places"),
    Tab("History", "/history"),
)
CLOSING_SECONDS = 3  # how long a download may hold up the server's end


def open_collection(target: str, gallery: str | None = None) -> Collection:
    """`target` is a results folder, or a gallery's file or URL. `gallery` replaces the address that a folder saved."""
    from .folder import FolderCollection
    from .gallery import GalleryCollection

    if "://" not in target:
        path = Path(target).expanduser()
        if path.is_dir():
            return FolderCollection(path, gallery)
        if not path.exists():
            raise FileNotFoundError(f"{target} doesn't exist. Give a results folder, or a gallery.")
    if gallery:
        raise ValueError("--gallery is for a results folder. Leave it out.")
    return GalleryCollection(target)


def build(collection: Collection | None, routes: Sequence[BaseRoute] = (), tabs: Sequence[Tab] = ()) -> Starlette:
    """The page, without its guard. `routes` and `tabs` are the caller's own, and come first.

    With no collection, there is only the page's frame around those.
    """
    app = Starlette(
        routes=[
            *routes,
            Route("/version", lambda _: PlainTextResponse(collection.version() if collection else "")),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        exception_handlers=dict.fromkeys((HTTPException, ValueError, OSError), _explain),
    )
    app.state.collection = collection
    app.state.tabs = list(tabs)
    app.state.receipts = {}
    app.state.label = collection.about().label if collection else "reidplus"
    if collection is None:
        app.add_route("/", lambda _: RedirectResponse(tabs[0].path))
        return app
    actions = Actions(collection)
    app.add_route("/actions/{verb}", actions.post, methods=["POST"])
    app.routes.extend([*media.routes(collection), *places.routes(collection), *views.routes(collection)])
    app.state.tabs += TABS
    app.state.receipts = actions.receipts
    return app


@contextmanager
def serving(app: Starlette, host: str = LOOPBACK, port: int = 0, exempt: Sequence[str] = ()) -> Iterator[str]:
    """Serve `app` behind the guard, in a thread, and yield its address with the token. Port 0 is any free one."""
    token = choose_token()
    config = uvicorn.Config(
        Guard(app, token, host, exempt),
        access_log=False,  # it would show the token
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=CLOSING_SECONDS,
    )
    server = uvicorn.Server(config)
    with _listen(host, port) as listener:
        name = {"0.0.0.0": LOOPBACK, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        address = f"http://{name}:{listener.getsockname()[1]}/?token={quote(token, safe='')}"
        thread = threading.Thread(target=server.run, args=([listener],), name="reidplus-web")
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
            CLIPS.clear()


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # to a socket, that is every network
        raise ValueError("--host is empty. Give an address of this machine, or leave it out.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        fix = "Give --port 0 for a free port. --host must be an address of this machine."
        raise OSError(f"Can't listen on {host}, port {port}: {reason}. {fix}") from error


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    else:
        status, text = 400 if isinstance(error, ValueError) else 503, str(error)
    heading = "Not found" if status == 404 else "That didn't work"
    return render(request, "layout.html", status, heading=heading, error=redacted(text))
