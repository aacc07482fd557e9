"""What a name's photos and corrections have taught."""

from __future__ import annotations

from collections import defaultdict

from ...common.arrays import Floats
from ...core.identity.matcher import PHOTOS, Known
from ...core.tracklet import Tracklet, of_vectors, pooled
from .database import Database
from .records import unpack

MOST_LESSONS = 20  # of a name, and against it: the latest, that count by themselves


def known(database: Database, id: int, name: str, enrolled: Floats | None) -> Known | None:
    """Of two corrections on the same visits, the later counts."""
    rows = database.run(
        "SELECT visits, holder, christened, camera, weight, vectors, views FROM reidplus_corrections "
        "WHERE (holder = ? OR denied = ?) AND views > 0 ORDER BY number",
        *(id, id),
    )
    latest = {}
    for visits, holder, christened, camera, weight, blob, views in rows:
        lesson = of_vectors(unpack(blob, views), camera or PHOTOS, holder)._replace(weight=weight or views)
        enrolled_too = christened and weight is None and holder == id  # as format 2 kept a name's first visit
        latest[blob if visits == "[]" else visits] = None if enrolled_too else lesson
    taught = [lesson for lesson in latest.values() if lesson and lesson.id == id]
    denied = [lesson for lesson in latest.values() if lesson and lesson.id != id]
    appearances = (*appearances_of(enrolled, id), *_by_camera(taught), *taught[-MOST_LESSONS:])
    return Known(id, name, appearances, tuple(denied[-MOST_LESSONS:])) if appearances else None


def appearances_of(photos: Floats | None, id: int) -> tuple[Tracklet, ...]:
    return () if photos is None else (of_vectors(photos, PHOTOS, id),)


def _by_camera(taught: list[Tracklet]) -> list[Tracklet]:
    """The visits of each camera that has several, as one in which a long visit counts no more than a short one."""
    cameras = defaultdict(list)
    for lesson in taught:
        cameras[lesson.camera].append(lesson._replace(weight=min(lesson.weight, 2)))
    return [appearance for own in cameras.values() if len(own) > 1 and (appearance := pooled(own))]
