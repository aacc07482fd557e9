"""Groups the identities that are more likely one object than two, so that they can be named together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..common.settings import read_settings
from ..core.identity.clustering import Clustering
from ..core.parameters import Parameters
from ..core.tracklet import Tracklet
from .store import cameras, queries
from .store.identities import Store
from .store.records import Listing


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
        clustering = _Identities(seen[cls].scene_matcher(encoders[cls], read_settings({})), Parameters())
        groups += [group.members for group in clustering.cluster(own)]
    return sorted(groups, key=len, reverse=True)


class _Identities(Clustering[_Group]):
    def appearance(self, group: _Group) -> Tracklet:
        return group.appearance

    def returns(self, group: _Group) -> int:
        return len(group.members) - 1

    def joined(self, a: _Group, b: _Group, odds: float) -> _Group:
        return _Group(a.members + b.members, a.appearance.then(b.appearance))
