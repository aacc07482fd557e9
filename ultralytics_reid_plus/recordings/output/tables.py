"""The tables that are made of the final boxes: MOT text, `tracks.csv`, `places.csv`, and the totals."""

from __future__ import annotations

import itertools
from collections.abc import Container, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np

from ...common.places import ON_THEIR_FEET, in_pixels, metres_per_pixel, places_of, shapes_of
from ...formats.mot import append_tracks
from ...formats.tables import csv_writer
from ...results.passages import Passage, PassageCounter
from ...results.tables import TABLE_FILES, Tables, Visitor, iso_time, tables_of, write_table
from ...results.travel import Odometer, Travel
from ..joining.anchors import Footage
from ..joining.groups import Group
from ..tracking.boxes import FILLED, FRAME, ID, SECOND, final_boxes
from ..tracking.rows import Labels
from .folder import Outputs
from .visits import VisitRow

TRACKS = ["file", "camera", "frame", "time", "second", "id", "name", "class"]
TRACKS += ["left", "top", "width", "height", "x", "y", "score", "filled"]
PLACES = ["id", "name", "class", "camera", "place", "kind", "direction", "start", "end", "seconds"]


def write_boxes(
    outputs: Outputs,
    footage: Footage,
    labels: Sequence[Labels],
    groups: Sequence[Group],
    places_file: Mapping[str, Any],
    gap: float,
    zone: tzinfo | None,
) -> tuple[list[Passage], dict[int, Travel]]:
    """Write `tracks.csv` and each file's MOT text, as a stream.

    Returns the crossings and stays that the boxes make, and how far each id went.
    """
    places = places_of(places_file)
    objects = {group.id: (group.id, group.name, group.cls) for group in groups}
    on_feet = [group.id for group in groups if group.space.family in ON_THEIR_FEET]
    sizes = {reel.camera: reel.files[0].size for reel in reversed(footage.reels)}  # that the places are drawn on
    counters = {
        camera: PassageCounter(camera, in_pixels(places[camera], sizes[camera]), gap)
        for camera in places.keys() & sizes.keys()
    }
    shapes = shapes_of(places_file)
    scales = {camera: metres_per_pixel(shapes.get(camera, []), size) for camera, size in sizes.items()}
    odometer = Odometer({camera: scale for camera, scale in scales.items() if scale})
    passages = []
    with outputs.file("tracks.csv") as path, path.open("w", encoding="utf-8-sig", newline="") as table:
        write = csv_writer(table)
        write(TRACKS)
        for number, reel in sorted(enumerate(footage.reels), key=lambda one: one[1].offset):
            lots = reel.by_file(final_boxes(footage.rows[number], labels[number], reel.stride))
            for file, own in itertools.groupby(lots, key=lambda one: one[0]):
                with outputs.file(f"{file.name}.txt") as path, path.open("w") as text:
                    for _, lot in own:
                        append_tracks(text, lot[:, :FILLED])
                        times = file.recording.began + lot[:, SECOND]
                        stamps = {time: iso_time(time, zone) for time in set(times.tolist())}
                        for time, row in zip(times.tolist(), lot.tolist(), strict=True):
                            frame, id, left, top, width, height, score, filled, second = row
                            where = left, top, width, height, left + width / 2, top + height / 2
                            when = int(frame), stamps[time], second
                            write([file.name, reel.camera, *when, *objects[int(id)], *where, score, int(filled)])
                        ids = lot[:, ID].astype(int)
                        ltwh = lot[:, 2:6] * np.tile(np.divide(sizes[reel.camera], file.size), 2)
                        odometer.observe(reel.camera, file.frames_before + lot[:, FRAME].astype(int), times, ids, ltwh)
                        if reel.camera in counters:
                            passages += counters[reel.camera].observe(times, ids, ltwh, np.isin(ids, on_feet))
    passages += [passage for _, counter in sorted(counters.items()) for passage in counter.close()]
    return sorted(passages, key=lambda passage: (passage.start, passage.id)), odometer.travels()


def write_totals(
    outputs: Outputs,
    groups: Sequence[Group],
    visits: Sequence[VisitRow],
    passages: Sequence[Passage],
    travels: Mapping[int, Travel],
    returning: Container[int],
    zone: tzinfo | None,
) -> Tables:
    """Write `identities.csv`, `hours.csv` and `moves.csv`. `returning` has the ids that were known before."""
    visitors = {one.id: Visitor(one.name, one.cls, one.id in returning, travels.get(one.id)) for one in groups}
    tables = tables_of(visitors, [visit.presence for visit in visits], passages, zone)
    for name in TABLE_FILES:
        with outputs.file(name) as path:
            write_table(path, name, tables, zone)
    return tables


def write_passages(path: Path, passages: Sequence[Passage], groups: Sequence[Group], zone: tzinfo | None) -> None:
    objects = {group.id: (group.id, group.name, group.cls) for group in groups}
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write = csv_writer(file)
        write(PLACES)
        for id, camera, place, kind, direction, start, end in passages:
            times = iso_time(start, zone), iso_time(end, zone)
            write([*objects[id], camera, place, kind, direction, *times, end - start])
