"""Decides who may reach the page: a request needs the token, one of this server's own names, and its own origin."""

from __future__ import annotations

import hashlib
import ipaddress
import os
import secrets
import socket
from collections.abc import Sequence

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
MOST_UPLOAD_BYTES = 32 * 2**20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # no picture of a person stays on the browser's disk, and Back shows the present
    "Cross-Origin-Resource-Policy": "same-origin",  # a browser sends the cookie from this machine's other ports too
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def choose_token() -> str:
    return os.environ.get("REIDPLUS_TOKEN", "").strip() or secrets.token_urlsafe(24)


class Guard:
    """ASGI middleware. `host` is what the server listens on.

    `exempt` are the paths that need no token. One that ends in a slash stands for all under it.
    """

    def __init__(self, app: ASGIApp, token: str, host: str = LOOPBACK, exempt: Sequence[str] = ()) -> None:
        self._app = app
        self._digest = _digest(token)
        self._exempt = exempt
        self._names = {"localhost", LOOPBACK, "::1", host.lower()}
        self._public = host not in ("localhost", LOOPBACK, "::1")
        if self._public:
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        answer = self._refuse_foreign(request) or self._check_token(request) or _refuse_large(request) or self._app
        await answer(scope, receive, send_with_headers)

    def _refuse_foreign(self, request: Request) -> Response | None:
        """Another site can point its own name at this machine (DNS rebinding), but it can't own an IP address."""
        authority = request.headers.get("host", "").lower()
        name = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        if name not in self._names and not (self._public and _is_ip_address(name)):
            return PlainTextResponse("This server doesn't answer to that name. Use the address that it printed.", 403)
        own_origins = (None, f"http://{authority}", f"https://{authority}")
        from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if request.headers.get("origin") not in own_origins or (from_elsewhere and request.method != "GET"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        return None

    def _check_token(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if any(path == one or (one.endswith("/") and path.startswith(one)) for one in self._exempt):
            return None
        cookie = f"reidplus-{request.scope['server'][1]}"  # browsers don't keep cookies apart by port
        if request.method == "GET" and self._accepts(_digest(request.query_params.get("token", ""))):
            response = RedirectResponse(request.url.remove_query_params("token"), 303)
            response.set_cookie(cookie, self._digest, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if self._accepts(_digest(bearer.strip()) if scheme.lower() == "bearer" else request.cookies.get(cookie, "")):
            return None
        return PlainTextResponse("This page needs its token. Open the whole address that reidplus printed.", 403)

    def _accepts(self, digest: str) -> bool:
        return secrets.compare_digest(digest.encode(errors="replace"), self._digest.encode())


def _refuse_large(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("An upload must state its Content-Length.", 411)
    if int(request.headers.get("content-length", 0)) > MOST_UPLOAD_BYTES:
        return PlainTextResponse(f"The upload is over {MOST_UPLOAD_BYTES // 2**20} MB. Choose a smaller file.", 413)
    return None


def _digest(token: str) -> str:
    """What the cookie holds. Unlike a token of the user's own, it has no character that a cookie can't carry."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
