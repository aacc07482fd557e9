"""The view that finds individuals by a photo. The photo is only ever in memory."""

from __future__ import annotations

import io

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..appearance.crops import cut, jpeg, shrunk
from ..common.arrays import Pixels
from .collection import Collection, PhotoObject
from .guard import MOST_UPLOAD_BYTES
from .rendering import render

FORMATS = ("JPEG", "MPO", "PNG", "HEIF", "AVIF", "WEBP", "GIF", "BMP", "TIFF")  # as Pillow calls them
MOST_PIXELS = 80_000_000
LONGEST_SIDE = 4096  # a larger photo is scaled down to this
SMALLEST_SIDE = 8
MOST_OBJECTS = 40  # that are offered


def routes(collection: Collection) -> list[Route]:
    def page(request: Request) -> Response:
        return render(request, "media/search.html", most_bytes=MOST_UPLOAD_BYTES, upload=None)

    async def upload(request: Request) -> Response:
        """The body is the photo itself, since a form's file would be spooled to disk."""
        return await run_in_threadpool(_results, request, collection, await request.body())

    return [Route("/search", page), Route("/search", upload, methods=["POST"])]


def _results(request: Request, collection: Collection, content: bytes) -> Response:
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
