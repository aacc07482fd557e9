"""The routes that deal in pixels: a visit's player, the clips, pictures and paths of other views, and the search."""

from __future__ import annotations

import base64
import io
import itertools
import re
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from ..appearance.crops import cut, jpeg, shrunk
from ..common.arrays import Pixels
from ..results import pages
from . import clips
from .clips import CLIPS, Clip
from .collection import Collection, PhotoObject, VisitFootage, VisitRecord
from .guard import MOST_UPLOAD_BYTES
from .rendering import render

MOST_OTHERS = 60  # whose boxes are drawn beside a visit's own
MOST_PATH_POINTS = 4000  # in one picture of an individual's paths
BLANK_SIZE = (640, 360)  # of a camera whose size is not known

# Of a photo to search for.
FORMATS = ("JPEG", "MPO", "PNG", "HEIF", "AVIF", "WEBP", "GIF", "BMP", "TIFF")  # as Pillow calls them
MOST_PIXELS = 80_000_000
LONGEST_SIDE = 4096  # a larger photo is scaled down to this
SMALLEST_SIDE = 8
MOST_OBJECTS = 40  # that are offered


def routes(collection: Collection) -> list[Route]:
    media = _Media(collection)
    return [
        Route("/visits/{key}", media.page),
        Route("/visits/{key}/clip.mp4", media.clip),
        Route("/visits/{key}/frame.jpg", media.frame),
        Route("/pictures/{key}", media.picture),
        Route("/individuals/{id:int}/path.svg", media.path),
        *_search_routes(collection),
    ]


class _Media:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    def page(self, request: Request) -> Response:
        """`?frame=` is where it opens, and `?file=` says of which file that is."""
        visit = self._visit(request)
        about = self._collection.about()
        footage = self._collection.footage(visit.key)
        whole = [self._clip(visit, one, one.first_frame, one.last_frame) for one in footage]
        parts = [
            {"file": clip.footage.file, "first": first, "last": last, "start": clip.time(first), "end": clip.time(last)}
            for clip in whole
            for first, last in clips.parts(clip.footage)
        ]
        return render(
            request,
            "media/visit.html",
            about=about,
            visit=visit,
            individuals=self._collection.individuals(),
            parts=parts,
            boxes=sum(len(one.frames) for one in footage),
            incomplete=bool(parts) and (parts[0]["first"], parts[-1]["last"]) != (visit.first_frame, visit.last_frame),
            others=self._beside(visit, visit.start, visit.end),
        )

    def clip(self, request: Request) -> Response:
        """`?around=FRAME` is a moment, `?from=FRAME` the part that has that frame, and `?download` all of the visit."""
        visit = self._visit(request)
        if "download" in request.query_params:
            return self._download(visit)
        if "around" in request.query_params:
            footage, frame = self._moment(request, visit, "around")
            clip = self._clip(visit, footage, *clips.around(footage, frame))
        else:
            footage, frame = self._moment(request, visit, "from")
            clip = self._clip(visit, footage, *next(part for part in clips.parts(footage) if frame <= part[1]))
            clip = clip._replace(others=self._others_in(clip, visit))
        return FileResponse(CLIPS.preview(clip), media_type="video/mp4")

    def frame(self, request: Request) -> Response:
        visit = self._visit(request)
        if visit.pictures and not self._collection.footage(visit.key):
            return self._picture(visit.pictures[0])
        footage, frame = self._moment(request, visit, "frame")
        return Response(jpeg(clips.still(self._clip(visit, footage, frame, frame))), media_type="image/jpeg")

    def picture(self, request: Request) -> Response:
        return self._picture(request.path_params["key"])

    def path(self, request: Request) -> Response:
        """Over the picture of `?camera=`, or of the first camera that saw it."""
        paths = self._collection.paths(request.path_params["id"])
        name = request.query_params.get("camera", next(iter(paths), None))
        lines = [line for line in paths.get(name or "", []) if len(line)]
        camera = next((one for one in self._collection.cameras() if one.name == name), None)
        if camera is None or not lines:
            raise HTTPException(404, "No path of this individual is known.")
        reach = [max(float(line[:, axis].max()) * 1.05 for line in lines) for axis in (0, 1)]
        step = -(-sum(map(len, lines)) // MOST_PATH_POINTS)
        picture = self._collection.picture(camera.picture) if camera.picture else None
        template = pages.environment(__package__).get_template("media/path.svg")
        svg = template.render(
            size=camera.size or [round(max(pair)) for pair in zip(reach, BLANK_SIZE, strict=True)],
            picture=picture and base64.b64encode(picture).decode(),
            lines=[[*line[::step].round().tolist(), line[-1].round().tolist()] for line in lines],
        )
        return Response(svg, media_type="image/svg+xml")

    def _download(self, visit: VisitRecord) -> Response:
        whole = [self._clip(visit, one, one.first_frame, one.last_frame) for one in self._footage(visit)]
        individual = self._collection.individuals().get(visit.id)
        who = (individual and individual.name) or f"id {visit.id}"
        start = datetime.fromtimestamp(visit.start, self._collection.about().zone)
        # Letters and digits of any script, and few enough for any file system's 255 bytes.
        name = "-".join(re.findall(r"\w+", f"{who[:24]} {visit.camera[:24]} {start:%Y-%m-%d_%H-%M-%S} {visit.key}"))
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.mp4"}
        return StreamingResponse(CLIPS.download(whole), media_type="video/mp4", headers=headers)

    def _picture(self, key: str) -> Response:
        picture = self._collection.picture(key)
        if picture is None:
            raise HTTPException(404, "There is no such picture.")
        return Response(picture, media_type="image/jpeg")

    def _visit(self, request: Request) -> VisitRecord:
        visit = self._collection.visits().get(request.path_params["key"])
        if visit is None:
            raise HTTPException(404, "There is no such visit. A correction may have joined or dropped it.")
        return visit

    def _footage(self, visit: VisitRecord) -> list[VisitFootage]:
        footage = self._collection.footage(visit.key)
        if not footage:
            raise HTTPException(404, "The footage of this visit is gone.")
        return footage

    def _moment(self, request: Request, visit: VisitRecord, parameter: str) -> tuple[VisitFootage, int]:
        """The visit's nearest frame to the one that is asked for, and the footage that has it."""
        text = request.query_params.get(parameter) or "1"
        if not re.fullmatch(r"[0-9]{1,10}", text):
            raise ValueError(f"'{parameter}' must be a frame's number, such as 410.")
        frame = int(text)
        footage = self._footage(visit)
        if "file" in request.query_params:
            footage = [one for one in footage if one.file == request.query_params["file"]]
        if not footage:
            raise HTTPException(404, "The visit is not in that file, or the file is gone.")
        having = next((one for one in footage if one.first_frame <= frame <= one.last_frame), footage[0])
        chosen = having if parameter in request.query_params else footage[0]
        return chosen, min(max(frame, chosen.first_frame), chosen.last_frame)

    def _clip(self, visit: VisitRecord, footage: VisitFootage, first: int, last: int) -> Clip:
        return Clip(footage, first, last, visit.id, self._collection.about().zone)

    def _beside(self, visit: VisitRecord, start: float, end: float) -> list[VisitRecord]:
        """The visits of others to the same camera, at some time from `start` to `end`."""
        visits = (one for one in self._collection.visits().values() if one.start <= end and start <= one.end)
        return [one for one in visits if one.camera == visit.camera and one.id != visit.id]

    def _others_in(self, clip: Clip, visit: VisitRecord) -> Mapping[int, VisitFootage]:
        if self._collection.about().kind != "folder":  # a gallery has too few boxes
            return {}
        others = itertools.islice(self._beside(visit, clip.time(clip.first), clip.time(clip.last)), MOST_OTHERS)
        footage = ((other.id, one) for other in others for one in self._collection.footage(other.key))
        return {id: one for id, one in footage if one.file == clip.footage.file}


def _search_routes(collection: Collection) -> list[Route]:
    def page(request: Request) -> Response:
        return render(request, "media/search.html", most_bytes=MOST_UPLOAD_BYTES, upload=None)

    async def upload(request: Request) -> Response:
        """The body is the photo itself, since a form's file would be written to disk."""
        return await run_in_threadpool(_search_results, request, collection, await request.body())

    return [Route("/search", page), Route("/search", upload, methods=["POST"])]


def _search_results(request: Request, collection: Collection, content: bytes) -> Response:
    """`?object=` counts from 0, and the number after the last object stands for the whole photo."""
    photo = _read_photo(content)
    choices: list[PhotoObject | None] = [*collection.objects_in(photo)[:MOST_OBJECTS], None]
    chosen = request.query_params.get("object", "0")
    if chosen not in map(str, range(len(choices))):
        raise ValueError("The photo has no such object. Choose the photo again.")
    hits = collection.search(photo, choices[int(chosen)])
    individuals = collection.individuals()
    upload = {
        "choices": [(found, _thumbnail(photo, found)) for found in choices],
        "chosen": int(chosen),
        "hits": [(hit, individuals[hit.id]) for hit in hits if hit.id in individuals],
    }
    return render(request, "media/search.html", most_bytes=MOST_UPLOAD_BYTES, upload=upload)


def _read_photo(content: bytes) -> Pixels:
    from PIL import Image

    from ..formats.images import upright

    unreadable = "This file can't be read as a photo: it is damaged, or of another kind. Use a JPEG, PNG or HEIC file."
    too_large = f"The photo has over {MOST_PIXELS // 10**6} megapixels. Shrink it."
    try:
        with Image.open(io.BytesIO(content)) as image:
            known, pixels = image.format in FORMATS, image.width * image.height
            photo = upright(image) if known and pixels <= MOST_PIXELS else None
    except Exception as error:  # each of Pillow's readers has errors of its own
        raise ValueError(too_large if isinstance(error, Image.DecompressionBombError) else unreadable) from error
    if photo is None:
        raise ValueError(too_large if known else unreadable)
    if min(photo.shape[:2]) < SMALLEST_SIDE:
        raise ValueError(f"The photo is under {SMALLEST_SIDE} pixels across. Use a larger one.")
    return shrunk(photo, LONGEST_SIDE)


def _thumbnail(photo: Pixels, found: PhotoObject | None) -> bytes:
    crop = None
    if found is not None:
        left, top, width, height = found.box
        crop = cut(photo, (left + width / 2, top + height / 2, width, height))
    return jpeg(shrunk(photo if crop is None else crop, 256))
