"""Groups the identities that are more likely one object than two, so that they can be named together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.agglomeration import agglomerate, nearest_pairs
from ..core.metric import Metric
from ..core.tracklet import Tracklet
from . import cameras, reading
from .records import Encoder, Listing
from .store import Store


class _Group(NamedTuple):
    members: list[Listing]
    look: Tracklet


def lookalikes(store: Store, listings: Sequence[Listing]) -> list[list[Listing]]:
    """The largest group first."""
    looks = reading.looks(store, [one.id for one in listings])
    groups = [[one] for one in listings if one.id not in looks]
    by_class = defaultdict(list)
    for one in listings:
        if one.id in looks:
            by_class[one.cls].append(_Group([one], looks[one.id]))
    with store.database.transaction():
        encoders = store.encoders()
        seen = {cls: cameras.of_encoder(store.database, encoders, encoders[cls]) for cls in by_class}
    for cls, own in by_class.items():
        groups += [group.members for group in _grouped(own, encoders[cls], seen[cls])]
    return sorted(groups, key=len, reverse=True)


def _grouped(singles: list[_Group], encoder: Encoder, seen: cameras.Cameras) -> list[_Group]:
    metrics: dict[str, Metric] = {}

    def odds(group: _Group, others: list[_Group]) -> list[float]:
        camera = group.look.camera
        if camera not in metrics:
            metrics[camera] = seen.metric(camera, encoder)
        ratios: list[float] = metrics[camera].llr([group.look], [other.look for other in others])[0].tolist()
        return ratios

    def joined(a: _Group, b: _Group, _: float) -> _Group:
        return _Group(a.members + b.members, a.look.then(b.look))

    return agglomerate(singles, nearest_pairs(np.array([one.look.vector for one in singles])), odds, joined)
