"""The view in which lines, zones and a ruler are drawn on a camera's picture."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from typing import Any

import yaml
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..common import limits
from ..common.places import DIRECTIONS, check_fit, content_of, in_pixels, shapes_of
from .collection import CameraView, Collection
from .rendering import render


def routes(collection: Collection) -> list[Route]:
    places = _Places(collection)
    return [
        Route("/places", places.page),
        Route("/places", places.post, methods=["POST"]),
        Route("/places/places.yaml", places.file),
    ]


class _Places:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._lock = threading.Lock()
        self._saved_in: str | None = None

    def page(self, request: Request) -> Response:
        cameras = self._collection.cameras()
        name = request.query_params.get("camera", cameras[0].name if cameras else None)
        camera = None if name is None else self._camera(name)
        content = self._collection.places()
        shapes = shapes_of(content).get(name or "", [])
        return render(
            request,
            "media/places.html",
            cameras=cameras,
            camera=camera,
            shapes=in_pixels(shapes, camera.size) if camera and camera.size else shapes,
            counts={count.place: count for count in self._collection.place_counts() if count.camera == name},
            any_places=bool(content),
            saved_in=self._saved_in,
        )

    def file(self, request: Request) -> Response:
        content = content_of(shapes_of(self._collection.places()))
        text = yaml.safe_dump(content, allow_unicode=True, sort_keys=False, default_flow_style=None)
        headers = {"Content-Disposition": 'attachment; filename="places.yaml"'}
        return Response(text, media_type="application/yaml", headers=headers)

    async def post(self, request: Request) -> Response:
        async with request.form(max_files=0) as form:
            fields = {key: str(value) for key, value in form.items()}
        await run_in_threadpool(self._change, fields)
        return Response(status_code=204)

    def _change(self, fields: Mapping[str, str]) -> None:
        """Delete the place that is called `old`, and add the one of `kind`. Either may be left out.

        All other places stay as they are now, so two tabs lose nothing. A repeated request changes nothing.
        """
        camera = self._camera(fields.get("camera", ""))
        with self._lock:
            before = self._collection.places()
            own = dict(before.get(camera.name, {}))
            old = own.pop(fields.get("old", ""), {})
            if "kind" in fields:
                name, shape = _place(fields)
                if "anchor" in old and "metres" not in shape:
                    shape["anchor"] = old["anchor"]
                if not _same(own.setdefault(name, shape), shape):
                    raise ValueError(f"This camera has a place called '{name}' already. Give another name.")
            after = {name: places for name, places in (before | {camera.name: own}).items() if places}
            _check(camera, after.get(camera.name), fields.get("name", "").strip())
            if after != before:
                self._saved_in = str(self._collection.save_places(after))

    def _camera(self, name: str) -> CameraView:
        for camera in self._collection.cameras():
            if camera.name == name:
                return camera
        raise HTTPException(404, "There is no such camera.")


def _place(fields: Mapping[str, str]) -> tuple[str, dict[str, Any]]:
    """A form's place, as a places file has it."""
    typed = {key: fields.get(key, "").strip() for key in ("name", "metres", *DIRECTIONS)}
    if not typed["name"] or any(len(text) > limits.NAME or not text.isprintable() for text in typed.values()):
        raise ValueError(f"A name must be one line of 1 to {limits.NAME} characters.")
    try:
        points = json.loads(fields.get("points", ""))
    except ValueError:
        raise ValueError("The place has no points. Click them on the picture.") from None
    shapes = {
        "line": {"line": points} | {way: typed[way] for way in DIRECTIONS if typed[way]},
        "zone": {"zone": points},
        "ruler": {"line": points, "metres": typed["metres"]},
    }
    if fields["kind"] not in shapes:
        raise ValueError("A place must be a line, a zone or a ruler.")
    return typed["name"], shapes[fields["kind"]]


def _same(stored: Mapping[str, Any], posted: Mapping[str, Any]) -> bool:
    """Numbers may have come back from the file as text."""
    return stored is posted or content_of(shapes_of({"": {"": stored}})) == content_of(shapes_of({"": {"": posted}}))


def _check(camera: CameraView, places: Mapping[str, Any] | None, new: str) -> None:
    try:
        shapes = shapes_of({camera.name: places})[camera.name] if places else []
    except ValueError as error:
        raise ValueError(str(error)[0].upper() + str(error)[1:]) from None
    if camera.size:
        check_fit(camera.name, [shape for shape in shapes if shape.name == new], camera.size)
