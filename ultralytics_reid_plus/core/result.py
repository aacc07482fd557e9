"""The result of tracking a frame. Events, recordings and a gallery read this, and nothing else of the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Ints, Records
from ..common.classes import Space
from .compiled import compiled
from .identity.decisions import IdChanges
from .identity.matcher import Matcher
from .motion.batch import Batch
from .stream import Stream, StreamFrame
from .tracklet import Location, Name, View

_COLUMNS = ("key", "cls", "strays", "seen", "col", "unbroken", "unknown")  # of the track table, that a `Track` needs
_new_tuple = tuple.__new__  # makes a named tuple in half the time of its own constructor


class Track(NamedTuple):
    """A track as it is after a frame."""

    key: int  # identifies the track on every frame, even if its id changes
    id: int  # 0 while it is tentative
    name: Name | None
    cls: str  # the class that most of its boxes had
    strays: float  # the share of its boxes that were of another family
    space: Space
    where: tuple[float, float, float, float, float]  # `place` as a plain tuple, which costs the garbage collector less
    origin: Location  # where it began, or where it last may have switched to another object
    box: int  # the index of its box among the frame's usable boxes, or -1 if it has none
    whole: bool  # there has been no doubt that it follows one object
    unknown: bool  # it has enough views to rule out every name in the gallery
    embedding: Floats | None  # [dimension]: the moving average of its views
    view: View | None  # its view from this frame, if its crop was encoded
    settled: tuple[View, ...]  # its latest views, without those that may turn out to be of another object

    @property
    def place(self) -> Location:
        """Where and when the track had its last box."""
        return Location(*self.where)


class Result(NamedTuple):
    """The boxes and tracks of one stream after a frame."""

    now: float  # seconds on the stream's clock
    rows: Floats  # [shown track, 8 or 9]: xyxy or xywhr, id, score, class and detection index
    shown: list[Track]  # one for each row
    tracks: list[Track]  # all that have not ended, also the lost and the tentative
    changes: IdChanges
    xyxy: Floats  # [box, 4]: the frame's usable boxes, as they were given
    scores: Floats  # [box]
    real: Floats  # [box]: the log odds that it is a real object
    remembered: int  # the count of identities that no track holds
    matcher: Callable[[Space], Matcher]  # gives this camera's matcher for an embedding space


def results(
    streams: Sequence[Stream],
    frames: Sequence[StreamFrame],
    batch: Batch,
    views: Sequence[Mapping[int, View]],
    rows: Ints,
    cols: Ints,
    xyxy: Floats,
    real: Floats,
) -> list[Result]:
    """Split a batch into a result for each stream.

    `rows` are the tracks that are shown, `cols` their boxes, and `xyxy`, of shape `[shown track, 4]`, their smoothed
    coordinates. `real` is `[box]`. Each stream's `views` are keyed by the rows of its own table.
    """
    tracks = _tracks(streams, batch, views)
    alive = (~batch.tracks["ended"]).tolist()
    shown = [tracks[row] for row in rows.tolist()]
    output = rows_of(xyxy, batch.boxes, cols)
    output[:, 4] = [track.id for track in shown]
    answers = []
    for place, (first, end) in enumerate(pairwise(rows.searchsorted(batch.first_rows).tolist())):
        stream = streams[place]
        found = frames[place].found
        own_rows = batch.own_rows(place)
        own = output[first:end]
        stream.canvas.give(own)
        if found.rotated is not None:
            own = np.column_stack([found.rotated[cols[first:end] - batch.first_cols[place]], own[:, 4:]])
        result = Result(
            now=stream.life.now,
            rows=own,
            shown=shown[first:end],
            tracks=list(compress(tracks[own_rows], alive[own_rows])),
            changes=stream.life.changes,
            xyxy=found.boxes["xyxy"],
            scores=found.boxes["score"],
            real=real[batch.own_cols(place)],
            remembered=len(stream.life.registry),
            matcher=stream.identity_stage.matcher,
        )
        answers.append(result)
    return answers


def _tracks(streams: Sequence[Stream], batch: Batch, views: Sequence[Mapping[int, View]]) -> list[Track]:
    """Return a `Track` for each row of the batch."""
    columns = [batch.tracks[field].tolist() for field in _COLUMNS]
    names = {cls: streams[0].spaces.kind_of(cls)[1] for cls in set(columns[1])}
    records = zip(*columns, *batch.tracks["box"].T.tolist(), strict=True)
    tracks = []
    for table, new_views in zip(batch.tables, views, strict=True):
        travel = table.travel
        objects = zip(table.identity.tolist(), table.views.tolist(), table.origin.tolist(), records, strict=False)
        for row, (identity, own_views, origin, record) in enumerate(objects):
            key, cls, strays, seen, col, whole, unknown, x, y, width, height = record
            fields = (
                key,
                identity.id,
                identity.name,
                names[cls],
                strays,
                identity.space,
                (seen, x, y, width if width > height else height, travel),
                origin,
                col,
                whole,
                unknown,
                own_views.embedding,
                new_views.get(row),
                own_views.settled,
            )
            tracks.append(_new_tuple(Track, fields))
    return tracks


@compiled
def rows_of(xyxy: Floats, boxes: Records, cols: Ints) -> Floats:
    """Return the output rows `[len(cols), 8]`: xyxy, id, score, class and detection index. The ids are left unset."""
    rows = np.empty((len(cols), 8), np.float32)
    for place, col in enumerate(cols):
        for column in range(4):
            rows[place, column] = xyxy[place, column]
        rows[place, 5] = boxes[col].score
        rows[place, 6] = boxes[col].cls
        rows[place, 7] = boxes[col].index
    return rows


@compiled
def spread_rows(rows: Floats, xyxy: Floats) -> tuple[Ints, Ints]:
    """Overwrite the detections' boxes `xyxy`, of shape `[detection, 4]`, with those of the output `rows`.

    Returns each detection's id or 0, and its output row or -1.
    """
    ids = np.zeros(len(xyxy), np.int64)
    places = np.empty(len(xyxy), np.int64)
    for index in range(len(xyxy)):
        places[index] = -1
    for place in range(len(rows)):
        index = int(rows[place, -1])
        ids[index] = rows[place, 4]
        places[index] = place
        for axis in range(4):
            xyxy[index, axis] = rows[place, axis]
    return ids, places
