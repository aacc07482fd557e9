"""Puts together what `watch --port` serves."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import psutil
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ..common import log
from ..common.places import Place
from ..common.settings import Settings
from ..gallery.store.identities import Store
from ..watching.observers import Observer, PictureMaker
from ..web.app import build, serving
from ..web.gallery import GalleryCollection
from ..web.guard import LOOPBACK
from ..web.rendering import Tab
from . import snapshots
from .board import StatusBoard
from .metrics import WatchMetrics
from .view import LiveView

LIVE = Tab("Live", "/live")
EVERY_NETWORK = {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}


class WatchServer:
    """The loop must be given its `observers` and its `picture`."""

    def __init__(
        self,
        cameras: Sequence[str],
        places: Mapping[str, Sequence[Place]],
        settings: Settings,
        stage_seconds: Callable[[], dict[str, float]],
        waiting: Callable[[], Mapping[str, int]],
    ) -> None:
        self._places = places
        self._gallery = settings.gallery
        self._store: Store | None = None
        self._board = StatusBoard(cameras)
        self._snapshots = snapshots.Snapshots(self._is_forgotten)
        self.metrics = WatchMetrics(self._board, stage_seconds, waiting)
        self.observers: list[Observer] = [self._snapshots, self._board, self.metrics]
        self.picture: PictureMaker | None = self._snapshots.take if settings.thumbnails else None

    @contextmanager
    def serving(self, host: str, port: int) -> Iterator[str]:
        """Serve in a thread, and yield the address of the live view, with the token."""
        with ExitStack() as stack:
            collection = None
            if self._gallery:
                collection = stack.enter_context(closing(GalleryCollection(self._gallery)))
                self._store = Store(self._gallery, create=False)
                stack.callback(self._store.database.close)
            view = LiveView(self._board, self._places, collection, self._is_forgotten)
            # An app of their own, since the page's errors would name the gallery to someone without the token.
            public = Starlette(routes=[Route("/health", self._health), Route(snapshots.PATH + "{name}", self._picture)])
            routes = [
                Route("/health", public),
                Route(snapshots.PATH + "{rest:path}", public),
                Route("/metrics", self._metrics),
                *view.routes(),
            ]
            app = build(collection, routes, [LIVE])
            address = urlsplit(stack.enter_context(serving(app, host, port, ["/health", snapshots.PATH])))
            authority = f"{_own_address(EVERY_NETWORK[host])}:{address.port}" if host in EVERY_NETWORK else None
            address = address._replace(netloc=authority or address.netloc, path=LIVE.path)
            self._snapshots.root = f"http://{address.netloc}"
            yield address.geturl()

    async def _health(self, request: Request) -> Response:
        """It is a coroutine so that it needs none of the threads, which viewers may all be using."""
        is_turning = self._board.is_turning
        cameras_up = sum(map(self._board.is_up, self._board.frames))
        return JSONResponse({"turning": is_turning, "cameras_up": cameras_up}, 200 if is_turning else 503)

    def _metrics(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self.metrics.registry), headers={"Content-Type": content_type})

    def _picture(self, request: Request) -> Response:
        try:
            picture = self._snapshots.open(request.path_params["name"])
        except (OSError, ValueError):
            return PlainTextResponse("The gallery can't be read, so no picture is shown. Try again later.", 503)
        if picture is None:
            return PlainTextResponse("There is no such picture, or not any more.", 404)
        return Response(picture, media_type="image/jpeg", headers={"Cross-Origin-Resource-Policy": "cross-origin"})

    def _is_forgotten(self, id: int) -> bool:
        if self._store is None:
            return False
        with self._store.database.transaction():
            return self._store.current(id) is None


def _own_address(family: socket.AddressFamily) -> str:
    """This machine's address in its first network, as a URL has it."""
    are_up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    addresses = (one for name, own in psutil.net_if_addrs().items() if name in are_up for one in own)
    for address in (ipaddress.ip_address(one.address) for one in addresses if one.family == family):
        if not address.is_loopback and not address.is_link_local:
            return f"[{address}]" if address.version == 6 else str(address)
    log.warn("this machine is in no network yet, so the pictures' URLs work only on it. Give its address as --host.")
    return LOOPBACK if family == socket.AF_INET else "[::1]"
