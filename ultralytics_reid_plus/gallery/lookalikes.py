"""Groups the identities that are more likely one object than two, so that they can be named together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.settings import read_settings
from ..core.identity.clustering import agglomerate, nearest_pairs
from ..core.identity.matcher import Matcher
from ..core.tracklet import Tracklet
from .store import cameras, queries
from .store.identities import Store
from .store.records import Encoder, Listing


class _Group(NamedTuple):
    members: list[Listing]
    appearance: Tracklet


def lookalikes(store: Store, listings: Sequence[Listing]) -> list[list[Listing]]:
    """The largest group first."""
    appearances = queries.appearances(store, [one.id for one in listings])
    groups = [[one] for one in listings if one.id not in appearances]
    by_class = defaultdict(list)
    for one in listings:
        if one.id in appearances:
            by_class[one.cls].append(_Group([one], appearances[one.id]))
    with store.database.transaction():
        encoders = store.encoders()
        seen = {cls: cameras.of_encoder(store.database, encoders, encoders[cls]) for cls in by_class}
    for cls, own in by_class.items():
        groups += [group.members for group in _grouped(own, encoders[cls], seen[cls])]
    return sorted(groups, key=len, reverse=True)


def _grouped(singles: list[_Group], encoder: Encoder, seen: cameras.Cameras) -> list[_Group]:
    settings = read_settings({})
    matchers: dict[str, Matcher] = {}

    def odds(group: _Group, others: list[_Group]) -> list[float]:
        camera = group.appearance.camera
        if camera not in matchers:
            matchers[camera] = seen.matcher(camera, encoder, settings)
        evidence = matchers[camera].compare([group.appearance], [other.appearance for other in others])
        ratios: list[float] = evidence.ratios[0].tolist()
        return ratios

    def joined(a: _Group, b: _Group, _: float) -> _Group:
        return _Group(a.members + b.members, a.appearance.then(b.appearance))

    return agglomerate(singles, nearest_pairs(np.array([one.appearance.vector for one in singles])), odds, joined)
