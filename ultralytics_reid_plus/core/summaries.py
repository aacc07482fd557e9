"""The table's rows as the `Track`s of a result."""

from __future__ import annotations

from collections.abc import Mapping

from ..common.arrays import Ints
from .memory import Place
from .protocols import Spaces
from .result import Track
from .table import TrackTable
from .tracklet import View


def summaries(table: TrackTable, spaces: Spaces, boxes: Ints, views: Mapping[int, View]) -> list[Track]:
    """One for each row. `boxes` has each row's box, or -1."""
    names = {cls: spaces.kind_of(cls)[1] for cls in set(table.cls.tolist())}
    columns = (table.key, table.cls, table.strays, table.seen, table.box, boxes, table.unbroken, table.unknown)
    tracks = []
    for row, values in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        key, cls, strays, seen, (x, y, width, height), box, whole, unknown = values
        identity = table.identity[row]
        own = table.views[row]
        track = Track(
            key,
            identity.id,
            identity.name,
            names[cls],
            strays,
            identity.space,
            Place(seen, x, y, max(width, height), table.travel),
            table.origin[row],
            box,
            whole,
            unknown,
            own.embedding,
            views.get(row),
            tuple(own.settled),
        )
        tracks.append(track)
    return tracks
