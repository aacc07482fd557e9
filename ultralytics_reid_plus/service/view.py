"""The live view. Its script asks for each part again once it has the last, so a slow viewer only gets fewer."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from .. import web
from ..appearance.crops import jpeg, shrunk
from ..common.arrays import Pixels
from ..common.places import Place, in_pixels
from ..results import pages
from ..web.collection import Collection
from ..web.rendering import render
from .board import StatusBoard
from .snapshots import PATH, name_of

LONGEST_SIDE = 960  # pixels of a camera's picture


class EncodedPicture(NamedTuple):
    """A camera's picture, which all viewers share."""

    number: int  # it rises with each picture of the camera that is encoded
    image: Pixels
    jpeg: bytes


class LiveView:
    def __init__(
        self,
        board: StatusBoard,
        places: Mapping[str, Sequence[Place]],
        collection: Collection | None,
        is_forgotten: Callable[[int], bool],
    ) -> None:
        self._board = board
        self._places = places
        self._collection = collection
        self._is_forgotten = is_forgotten
        self._encoded: dict[str, EncodedPicture] = {}  # by camera
        self._lock = threading.Lock()  # so that all viewers together keep one core busy at most

    def routes(self) -> list[Route]:
        return [Route("/live", self.page), Route("/live/now", self.now), Route("/live/{number:int}", self.camera)]

    def page(self, request: Request) -> Response:
        """With `?naming=ID`, it has a form for that id's name."""
        asked = request.query_params.get("naming", "")
        naming = int(asked) if self._collection and asked.isdecimal() and len(asked) < 16 else None
        individual = self._collection.individuals().get(naming) if self._collection and naming else None
        return render(
            request,
            "live/page.html",
            cameras=list(self._board.frames),
            can_name=self._collection is not None,
            naming=naming,
            individual=individual,
        )

    def now(self, request: Request) -> Response:
        """Who is there, and the latest events."""
        present = [(camera, one) for camera, frame in self._board.frames.items() if frame for one in frame.present]
        events = self._board.events.copy()
        ids = {one.id for _, one in present} | {event[key] for event in events for key in event.keys() & {"id", "into"}}
        forgotten = set(filter(self._is_forgotten, ids))
        forgotten |= {event["id"] for event in events if event.get("into") in forgotten}
        return _part(
            "live/now.html",
            present=[(camera, one) for camera, one in present if one.id not in forgotten],
            events=[event for event in events if event.get("id") not in forgotten],
            can_name=self._collection is not None,
            own_path=lambda url: PATH + name_of(url),  # the viewer may know this server by another name
        )

    def camera(self, request: Request) -> Response:
        """A camera's picture with its boxes and places. It is empty if that is what `?have=` says the viewer has."""
        cameras = list(self._board.frames)
        if request.path_params["number"] >= len(cameras):
            raise HTTPException(404, "There is no such camera.")
        camera = cameras[request.path_params["number"]]
        frame = self._board.frames[camera]
        if frame is None or frame.image is None or not self._board.is_up(camera):
            return _part("live/camera.html", picture=None, reason=self._board.reasons[camera])
        picture = self._encode(camera, frame.image)
        stamp = f"{picture.number}.{hash(tuple(frame.shown))}"
        if request.query_params.get("have") == stamp:
            return Response(status_code=204)
        height, width = frame.image.shape[:2]
        size = self._board.first_sizes[camera]
        places = in_pixels(self._places.get(camera, ()), size)
        return _part(
            "live/camera.html",
            picture=picture.jpeg,
            stamp=stamp,
            camera=camera,
            width=width,
            height=height,
            shown=frame.shown,
            places=[place._replace(points=place.points / size * (width, height)) for place in places],
        )

    def _encode(self, camera: str, image: Pixels) -> EncodedPicture:
        with self._lock:
            last = self._encoded.get(camera)
            if last is None or last.image is not image:
                number = last.number + 1 if last else 1
                self._encoded[camera] = EncodedPicture(number, image, jpeg(shrunk(image, LONGEST_SIDE)))
            return self._encoded[camera]


def _part(template: str, **values: object) -> Response:
    html = pages.environment(web.__name__).get_template(template).render(values)
    return HTMLResponse(html.encode(errors="backslashreplace"))
