"""The tables that are made of the final boxes: MOT text, `tracks.csv` and `places.csv`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np

from ...common.places import ON_THEIR_FEET, Place, in_pixels
from ...formats.mot import append_tracks
from ...formats.tables import csv_writer
from ...results.passages import Passage, PassageCounter
from ...results.tables import iso_time
from ..joining.anchors import Footage
from ..joining.groups import Group
from ..tracking.boxes import FILLED, ID, SECOND, final_boxes
from ..tracking.rows import Labels
from .folder import Outputs

TRACKS = ["file", "camera", "frame", "time", "second", "id", "name", "class"]
TRACKS += ["left", "top", "width", "height", "x", "y", "score", "filled"]
PLACES = ["id", "name", "class", "camera", "place", "kind", "direction", "start", "end", "seconds"]


def write_boxes(
    outputs: Outputs,
    footage: Footage,
    labels: Sequence[Labels],
    groups: Sequence[Group],
    places: Mapping[str, Sequence[Place]],
    gap: float,
    zone: tzinfo | None,
) -> list[Passage]:
    """Write `tracks.csv` and each file's MOT text, as a stream. Returns the crossings and stays that the boxes make."""
    objects = {group.id: (group.id, group.name, group.cls) for group in groups}
    on_feet = [group.id for group in groups if group.space.family in ON_THEIR_FEET]
    sizes = {reel.camera: reel.files[0].size for reel in reversed(footage.reels)}  # that the places are drawn on
    counters = {
        camera: PassageCounter(camera, in_pixels(places[camera], sizes[camera]), gap)
        for camera in places.keys() & sizes.keys()
    }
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
                        if reel.camera in counters:
                            ids = lot[:, ID].astype(int)
                            ltwh = lot[:, 2:6] * np.tile(np.divide(sizes[reel.camera], file.size), 2)
                            passages += counters[reel.camera].observe(times, ids, ltwh, np.isin(ids, on_feet))
    passages += [passage for _, counter in sorted(counters.items()) for passage in counter.close()]
    return sorted(passages, key=lambda passage: (passage.start, passage.id))


def write_passages(path: Path, passages: Sequence[Passage], groups: Sequence[Group], zone: tzinfo | None) -> None:
    objects = {group.id: (group.id, group.name, group.cls) for group in groups}
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write = csv_writer(file)
        write(PLACES)
        for id, camera, place, kind, direction, start, end in passages:
            write(
                [*objects[id], camera, place, kind, direction, iso_time(start, zone), iso_time(end, zone), end - start]
            )
