"""A batch's table as a `Result` for each stream."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress, pairwise

import numpy as np

from ..common.arrays import Floats, Ints
from .batch import Batch, Frame
from .result import Result, Track
from .rows import rows_of
from .stream import Stream
from .tracklet import View

_COLUMNS = ("key", "cls", "strays", "seen", "col", "unbroken", "unknown")
_made = tuple.__new__  # in half the time of a named tuple's own constructor


def results(
    streams: Sequence[Stream],
    frames: Sequence[Frame],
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
            metric=stream.identifier.metric,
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
