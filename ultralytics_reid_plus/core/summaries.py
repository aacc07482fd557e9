"""The table's rows as the `Track`s of a result."""

from __future__ import annotations

from collections.abc import Mapping

from .memory import Place
from .protocols import Spaces
from .result import Track
from .table import TrackTable
from .tracklet import View


def summaries(table: TrackTable, spaces: Spaces, boxes: Mapping[int, int], views: Mapping[int, View]) -> list[Track]:
    """One for each row. `boxes` and `views` are by row."""
    names = {cls: spaces.kind_of(cls)[1] for cls in set(table.cls.tolist())}
    columns = (table.key, table.cls, table.strays, table.seen, table.box, table.unbroken, table.unknown)
    lists = (column.tolist() for column in (*columns, table.identity, table.views, table.origin))
    travel = table.travel
    tracks = []
    for row, values in enumerate(zip(*lists, strict=True)):
        key, cls, strays, seen, (x, y, width, height), whole, unknown, identity, own, origin = values
        fields = (
            key,
            identity.id,
            identity.name,
            names[cls],
            strays,
            identity.space,
            _made(Place, (seen, x, y, width if width > height else height, travel)),
            origin,
            boxes.get(row, -1),
            whole,
            unknown,
            own.embedding,
            views.get(row),
            own.settled,
        )
        tracks.append(_made(Track, fields))
    return tracks


_made = tuple.__new__  # in half the time of a named tuple's own constructor
