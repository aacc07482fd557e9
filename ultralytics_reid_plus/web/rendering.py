"""Renders a view in the page's frame, with its navigation and the outcome of the action that led to it."""

from __future__ import annotations

import secrets
from functools import partial
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import HTMLResponse

from ..results import pages
from .actions import pin


class Tab(NamedTuple):
    """An entry of the navigation."""

    label: str
    path: str


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    """`template` is in web/templates/, and extends layout.html. It may import the macros in results/templates/."""
    state = request.app.state
    html = (
        pages.environment(__package__)
        .get_template(template)
        .render(
            values,
            request=request,
            collection=state.collection,
            tabs=state.tabs,
            label=state.label,
            version=state.collection.version() if state.collection and status < 500 else "",
            here=partial(_here, request),
            pin=partial(pin, state.collection),
            receipt=state.receipts.get(request.query_params.get("done")),
            new_key=lambda: secrets.token_urlsafe(12),
        )
    )
    return HTMLResponse(html.encode(errors="backslashreplace"), status)  # a file's name may not be UTF-8


def _here(request: Request, **changes: object) -> str:
    """The path and query of this view, without its receipt."""
    url = request.url.remove_query_params("done").include_query_params(**changes)
    return f"{url.path}?{url.query}".removesuffix("?")
