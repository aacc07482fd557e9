"""What a frame's step gives. Events, recordings and a gallery read this, and nothing else of the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Ints, Records
from ..common.classes import Space
from .compiled import compiled
from .identity.decisions import IdChanges
from .identity.scores import Metric
from .motion.batch import Batch
from .stream import Stream, StreamFrame
from .tracklet import Location, Name, View


class Track(NamedTuple):
    """A track as it is after a frame."""

    key: int  # the same on every frame
    id: int  # 0 while it is tentative
    name: Name | None
    cls: str  # that most of its boxes had
    strays: float  # the share of its boxes that were of another family
    space: Space
    where: tuple[float, ...]  # `place`, as a plain tuple, which the garbage collector soon leaves alone
    origin: Location  # where it began, or last may have changed objects
    box: int  # its place among the frame's boxes, or -1 if it has none
    whole: bool  # nothing has left a doubt that it follows one object
    unknown: bool  # it has shown enough to be none of a gallery's names
    embedding: Floats | None
    view: View | None  # of this frame
    settled: tuple[View, ...]  # its latest views, without those that may turn out to be of another object

    @property
    def place(self) -> Location:
        """Of its last box."""
        return Location._make(self.where)


class Result(NamedTuple):
    now: float
    rows: Floats  # [box, id, score, class, detection index]
    shown: list[Track]  # one for each row
    tracks: list[Track]  # all that go on
    changes: IdChanges
    xyxy: Floats  # the frame's usable boxes, as they were given
    scores: Floats
    real: Floats  # the log odds of each
    remembered: int  # identities that no track holds
    metric: Callable[[Space], Metric]


_COLUMNS = ("key", "cls", "strays", "seen", "col", "unbroken", "unknown")
_made = tuple.__new__  # in half the time of a named tuple's own constructor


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
    """`rows`, `cols` and `xyxy` are of the boxes that are shown. `views` are by each stream's own rows."""
    tracks = _tracks(streams, batch, views)
    going_on = (~batch.tracks["ended"]).tolist()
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
            tracks=list(compress(tracks[own_rows], going_on[own_rows])),
            changes=stream.life.changes,
            xyxy=found.boxes["xyxy"],
            scores=found.boxes["score"],
            real=real[batch.own_cols(place)],
            remembered=len(stream.life.registry),
            metric=stream.identity_stage.metric,
        )
        answers.append(result)
    return answers


def _tracks(streams: Sequence[Stream], batch: Batch, views: Sequence[Mapping[int, View]]) -> list[Track]:
    """One for each row."""
    columns = [batch.tracks[field].tolist() for field in _COLUMNS]
    names = {cls: streams[0].spaces.kind_of(cls)[1] for cls in set(columns[1])}
    records = zip(*columns, *batch.tracks["box"].T.tolist(), strict=True)
    tracks = []
    for table, viewed in zip(batch.tables, views, strict=True):
        travel = table.travel
        objects = zip(table.identity.tolist(), table.views.tolist(), table.origin.tolist(), records, strict=False)
        for row, (identity, own, origin, record) in enumerate(objects):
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
                own.embedding,
                viewed.get(row),
                own.settled,
            )
            tracks.append(_made(Track, fields))
    return tracks


@compiled
def rows_of(xyxy: Floats, boxes: Records, cols: Ints) -> Floats:
    """Rows of `[xyxy, id, score, class, detection index]`, whose ids are yet to be filled in."""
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
    """Put the rows' boxes in place of their detections'. Returns each detection's id or 0, and its row or -1."""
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
